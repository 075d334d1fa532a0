package inspect

import (
	"context"

	"github.com/gitgrant/gitgrant/endpoint/objects"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/git/lfs"
)

// measureOlder adds the sizes of the files that a ref gains and the repository already holds.
func (in *Inspection) measureOlder(ctx context.Context, sizes map[gitwire.OID]int64) error {
	var older []gitwire.OID
	collect := func(changes []fileChange) {
		for _, change := range changes {
			if change.bringsContent() && !in.fresh[change.after] {
				older = append(older, change.after)
			}
		}
	}
	for _, commit := range in.Facts.Commits {
		collect(in.diffs[comparison{to: commit.ID}])
	}
	for _, ref := range in.refs {
		collect(ref.changes)
	}
	measured, err := in.sizesOf(ctx, gitwire.Distinct(older))
	if err != nil {
		return err
	}
	var small []gitwire.OID
	for id, size := range measured {
		sizes[id] = size
		if size <= lfs.MaxPointer {
			small = append(small, id)
		}
	}
	return in.batch.Each(small, func(obj objects.Object) error {
		text, err := readText(obj)
		if object, isPointer := lfs.ParsePointer(text); isPointer {
			sizes[obj.ID] = max(object.Size, obj.Size)
		}
		return err
	})
}
