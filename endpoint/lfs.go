package endpoint

import (
	"context"
	"io"
	"net/http"

	"github.com/dustin/go-humanize"
	"go.uber.org/zap"

	"github.com/gitgrant/gitgrant/internal/jsonhttp"
	"github.com/gitgrant/gitgrant/internal/lfs"
)

// downloadLFS streams one object. The storage's URL and its credentials stay here.
func (c *call) downloadLFS() error {
	object := *c.lfs
	if c.note(zap.Stringer("lfs_object", object)); object.Size > c.Limits.LFSSize {
		return jsonhttp.Errorf(http.StatusForbidden, "the LFS object is larger than the gateway's limit of %s; ask its operator to raise max_lfs_size", humanize.IBytes(uint64(c.Limits.LFSSize)))
	}
	content, err := c.remote.DownloadLFS(c.r.Context(), object)
	if err != nil {
		return err
	}
	defer content.Close()
	c.begin("application/x-git-lfs-object")
	return object.Copy(c.w, content)
}

// uploadLFS comes just before the refs move, since a forge refuses a pointer to content that it lacks.
func (p *push) uploadLFS(ctx context.Context, objects []lfs.Object, upload *spool) (err error) {
	p.uploaded, err = p.remote.UploadLFS(ctx, objects, func(o lfs.Object) *io.SectionReader { return upload.objects[o] })
	return err
}
