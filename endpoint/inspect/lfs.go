package inspect

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/git/lfs"
)

// Pointer is a new LFS pointer in a commit that a ref gains.
type Pointer struct {
	lfs.Object
	Ref  gitwire.RefName
	Path string
}

// Pointers returns those of these updates.
func (in *Inspection) Pointers(updates []gitwire.Update) (found []Pointer) {
	if len(in.pointers) == 0 {
		return nil
	}
	wanted := map[gitwire.RefName]bool{}
	for _, u := range updates {
		wanted[u.Ref] = true
	}
	for _, ref := range in.refs {
		if !wanted[ref.Ref] {
			continue
		}
		for _, at := range ref.Commits {
			for _, change := range in.diffs[comparison{to: in.Facts.Commits[at].ID}] {
				if object, ok := in.pointers[change.after]; ok {
					found = append(found, Pointer{object, ref.Ref, change.path})
				}
			}
		}
	}
	return found
}

// LFSObjects returns the content that came with the push and that the commits of these updates point to.
func (in *Inspection) LFSObjects(updates []gitwire.Update) []lfs.Object {
	found := map[lfs.Object]bool{}
	for _, pointer := range in.Pointers(updates) {
		if in.q.LFS[pointer.Object] != nil {
			found[pointer.Object] = true
		}
	}
	return slices.Collect(maps.Keys(found))
}

// LFSServers returns the URLs that a commit's .lfsconfig names.
func (in *Inspection) LFSServers(ctx context.Context, commit gitwire.OID) (urls []string) {
	const keys = `^(lfs\.(push)?url|remote\..*\.lfs(push)?url)$`
	blob := string(commit) + ":.lfsconfig"
	// It fails where there is no such file or key, and then the content belongs at the upstream.
	listed, _ := in.git.Output(ctx, nil, "config", "--no-includes", "--blob", blob, "-z", "--get-regexp", keys)
	for entry := range strings.SplitSeq(listed, "\x00") {
		if _, url, _ := strings.Cut(entry, "\n"); url != "" {
			urls = append(urls, url)
		}
	}
	return urls
}
