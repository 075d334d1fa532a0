package endpoint

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/dustin/go-humanize"
	"go.uber.org/zap"

	"github.com/gitgrant/gitgrant/endpoint/inspect"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/git/lfs"
	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

// downloadLFS streams one object. The storage's URL and its credentials stay here.
func (c *call) downloadLFS() error {
	object := *c.lfs
	if c.note(zap.Stringer("lfs_object", object)); object.Size > c.Limits.LFSSize {
		return refusal.Denied.Errorf("the LFS object is larger than the gateway's limit of %s; ask its operator to raise max_lfs_size", humanize.IBytes(uint64(c.Limits.LFSSize)))
	}
	content, err := c.remote.DownloadLFS(c.r.Context(), object)
	if err != nil {
		return err
	}
	defer content.Close()
	c.begin("application/x-git-lfs-object")
	return object.Copy(c.w, content)
}

// refuseMissingLFS refuses each ref that would gain a pointer to content which nobody could then download.
func (p *push) refuseMissingLFS(ctx context.Context, in *inspect.Inspection, upload *spool) error {
	updates := p.report.Open(p.Updates)
	absent := map[gitwire.RefName][]inspect.Pointer{}
	for _, pointer := range in.Pointers(updates) {
		if upload.objects[pointer.Object] == nil && pointer.Size > 0 { // Git LFS stores no empty file
			absent[pointer.Ref] = append(absent[pointer.Ref], pointer)
		}
	}
	unknown := map[lfs.Object]bool{}
	isElsewhere := func(server string) bool { return !p.remote.IsOwnLFS(server) }
	for _, u := range updates {
		if absent[u.Ref] != nil && slices.ContainsFunc(in.LFSServers(ctx, u.New), isElsewhere) {
			delete(absent, u.Ref)
		}
		for _, pointer := range absent[u.Ref] {
			unknown[pointer.Object] = true
		}
	}
	missing, err := p.remote.MissingLFS(ctx, slices.Collect(maps.Keys(unknown)))
	if err != nil {
		return err
	}
	isMissing := lfs.SetOf(missing)
	for ref, pointers := range absent {
		if at := slices.IndexFunc(pointers, func(each inspect.Pointer) bool { return isMissing[each.Object] }); at >= 0 {
			p.report[ref] = fmt.Sprintf(refuseNoContent, safetext.Cut(pointers[at].Path, 200))
		}
	}
	return nil
}

const refuseNoContent = "the Git LFS content of %s neither came with the push nor is at the upstream; " +
	"run git lfs update and do as it says, then push again with the pre-push hook on"

// uploadLFS comes just before the refs move, since a forge refuses a pointer to content that it lacks.
func (p *push) uploadLFS(ctx context.Context, objects []lfs.Object, upload *spool) (err error) {
	p.uploaded, err = p.remote.UploadLFS(ctx, objects, func(o lfs.Object) *io.SectionReader { return upload.objects[o] })
	return err
}
