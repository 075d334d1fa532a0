package inspect

import (
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/gitgrant/gitgrant/internal/gitwire"
	"github.com/gitgrant/gitgrant/internal/lfs"
	"github.com/gitgrant/gitgrant/internal/secrets"
)

// readSmallBlob judges an LFS pointer by what it stands for: that size, and the secrets in that content.
func (in *Inspection) readSmallBlob(obj object, c *content, scanner *secrets.Scanner) error {
	text, err := obj.text()
	if err == nil {
		err = scanner.Scan(string(obj.id), c.paths[obj.id], strings.NewReader(text), obj.size)
	}
	object, isPointer := lfs.ParsePointer(text)
	if err != nil || !isPointer {
		return err
	}
	c.sizes[obj.id] = max(object.Size, obj.size)
	stored := in.q.LFS[object]
	if stored == nil {
		return nil
	}
	in.pointers[obj.id] = object
	return scanner.Scan(string(obj.id), c.paths[obj.id], io.NewSectionReader(stored, 0, object.Size), object.Size)
}

// LFSObjects returns the content that came with the push and that the commits of these updates point to.
func (in *Inspection) LFSObjects(updates []gitwire.Update) []lfs.Object {
	wanted, found := map[gitwire.RefName]bool{}, map[lfs.Object]bool{}
	for _, u := range updates {
		wanted[u.Ref] = len(in.pointers) > 0
	}
	for _, ref := range in.refs {
		if !wanted[ref.Ref] {
			continue
		}
		for _, at := range ref.Commits {
			for _, change := range in.diffs[comparison{to: in.Facts.Commits[at].ID}] {
				if object, ok := in.pointers[change.after]; ok {
					found[object] = true
				}
			}
		}
	}
	return slices.Collect(maps.Keys(found))
}
