package receive

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/gitgrant/gitgrant/endpoint/inspect"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/git/lfs"
	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

// refuseMissingLFS refuses each ref that would gain a pointer to content which nobody could then download.
func (p *push) refuseMissingLFS(ctx context.Context, in *inspect.Inspection, upload *spool) error {
	updates := p.report.Open(p.request.Updates)
	absent := map[gitwire.RefName][]inspect.Pointer{}
	for _, pointer := range in.Pointers(updates) {
		if upload.objects[pointer.Object] == nil && pointer.Size > 0 { // Git LFS stores no empty file
			absent[pointer.Ref] = append(absent[pointer.Ref], pointer)
		}
	}
	unknown := map[lfs.Object]bool{}
	isElsewhere := func(server string) bool { return !p.repo.Remote.IsOwnLFS(server) }
	for _, u := range updates {
		if absent[u.Ref] != nil && slices.ContainsFunc(in.LFSServers(ctx, u.New), isElsewhere) {
			delete(absent, u.Ref)
		}
		for _, pointer := range absent[u.Ref] {
			unknown[pointer.Object] = true
		}
	}
	missing, err := p.repo.Remote.MissingLFS(ctx, slices.Collect(maps.Keys(unknown)))
	if err != nil {
		return err
	}
	isMissing := lfs.SetOf(missing)
	for ref, pointers := range absent {
		at := slices.IndexFunc(pointers, func(each inspect.Pointer) bool { return isMissing[each.Object] })
		if at >= 0 {
			p.report[ref] = fmt.Sprintf(refuseNoContent, safetext.Cut(pointers[at].Path, 200))
		}
	}
	return nil
}

const refuseNoContent = "the Git LFS content of %s neither came with the push nor is at the upstream; " +
	"run git lfs update and do as it says, then push again with the pre-push hook on"

// uploadLFS comes just before the refs move, since a forge refuses a pointer to content that it lacks.
func (p *push) uploadLFS(ctx context.Context, objects []lfs.Object, upload *spool) (err error) {
	p.uploaded, err = p.repo.Remote.UploadLFS(ctx, objects,
		func(o lfs.Object) *io.SectionReader { return upload.objects[o] })
	return err
}
