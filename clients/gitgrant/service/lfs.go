package service

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/git/lfs"
	"github.com/gitgrant/gitgrant/internal/git/pktline"
)

// lfsSharing is how long the agents that Git LFS starts together share one grant, and so one audit record.
const lfsSharing = 5 * time.Second

type lfsKey struct {
	target  api.Target
	harness string
}

type sharedPermit struct {
	mu     sync.Mutex
	permit *permit
}

func (c *connection) serveLFS(ctx context.Context) error {
	var p *permit
	for {
		packet, err := c.fromGit.Next()
		if err != nil {
			return nil //nolint:nilerr // the agent has no more objects
		}
		object, err := lfs.ParseObject(packet.Text())
		if err == nil && (p == nil || p.aging()) {
			p, err = c.lfsPermit(ctx)
		}
		if err == nil {
			err = c.downloadLFS(ctx, p, object)
		}
		if err == nil {
			_, err = io.WriteString(c.helper, pktline.FlushPkt)
		} else {
			err = c.fail(err)
		}
		if err != nil {
			return err
		}
	}
}

func (c *connection) lfsPermit(ctx context.Context) (_ *permit, err error) {
	stored, _ := c.account.lfsPermits.LoadOrStore(lfsKey{c.target, c.harness}, new(sharedPermit))
	shared := stored.(*sharedPermit)
	shared.mu.Lock()
	defer shared.mu.Unlock()
	if shared.permit == nil || time.Since(shared.permit.taken) > lfsSharing {
		shared.permit, err = c.ask(ctx, api.GrantRequest{Op: grant.Fetch, LFS: true})
	}
	return shared.permit, err
}

func (c *connection) downloadLFS(ctx context.Context, p *permit, object lfs.Object) error {
	resp, err := c.request(ctx, p, lfs.Route+object.String(), http.Header{}, nil)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if _, err := io.Copy(c.toGit, resp.Body); err != nil {
		return fmt.Errorf("LFS object %.10s broke off, or does not match its hash; try again", object.OID)
	}
	return nil
}
