package service

import (
	"bytes"
	"context"
	"io"
	"net/http"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/git/lfs"
)

// surveyLFS passes one list of objects to a route of the endpoint, and its answer back.
func (c *connection) surveyLFS(ctx context.Context, route string, request api.GrantRequest) error {
	objects, err := lfs.ReadList(c.fromGit)
	if err != nil {
		return err
	}
	p, err := c.ask(ctx, request)
	if err != nil {
		return err
	}
	resp, err := c.request(ctx, p, route, http.Header{}, bytes.NewReader(lfs.EncodeList(objects)))
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	_, err = io.Copy(c.toGit, resp.Body)
	return brokeOff(err)
}
