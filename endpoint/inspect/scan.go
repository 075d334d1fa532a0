package inspect

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/gitgrant/gitgrant/endpoint/objects"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/git/lfs"
	"github.com/gitgrant/gitgrant/internal/scan/secrets"
)

// maxEdited bounds a version that is compared with the one before it. A larger one is scanned whole, as a stream.
const maxEdited = 16 << 20

// listEdits returns the changes to scan, each file's from the oldest on. Content that the upstream
// has holds no new secret, so it is scanned only where a rule confines a secret to some paths.
func (r *reading) listEdits(ctx context.Context) (edits []fileChange, _ error) {
	listed := map[scanned]bool{}
	for _, commit := range slices.Backward(r.Facts.Commits) {
		if !commit.New {
			continue
		}
		for _, change := range r.diffs[comparison{to: commit.ID}] {
			if !change.bringsContent() || listed[change.scanned()] {
				continue
			}
			if !r.fresh[change.after] {
				free, err := r.secretsMayMove(ctx)
				if err != nil {
					return nil, err
				}
				if free {
					continue
				}
			}
			listed[change.scanned()] = true
			edits = append(edits, change)
		}
	}
	slices.SortStableFunc(edits, func(a, b fileChange) int { return strings.Compare(a.path, b.path) })
	return edits, nil
}

// scanEdits reads each version once where one edit follows another, and scans only what it changes.
func (r *reading) scanEdits(edits []fileChange) error {
	var ids []gitwire.OID
	var steps []*fileChange // nil for a version that is read only to be compared with
	for n, edit := range edits {
		if isBlob(edit.oldMode) && (n == 0 || edits[n-1].after != edit.before[0]) {
			ids = append(ids, edit.before[0])
			steps = append(steps, nil)
		}
		ids = append(ids, edit.after)
		steps = append(steps, &edits[n])
	}
	var last, spare []byte
	return r.batch.Each(ids, func(obj objects.Object) error {
		edit := steps[0]
		steps = steps[1:]
		if err := r.measure(obj); err != nil {
			return err
		}
		if obj.Kind != objects.Blob {
			return missingFromMirror(obj.ID)
		}
		before := last
		if edit != nil && !isBlob(edit.oldMode) {
			before = nil
		}
		if obj.Size > maxEdited {
			last = last[:0]
			return r.scanStream(edit, obj.Content, obj.Size)
		}
		text := slices.Grow(spare[:0], int(obj.Size))[:obj.Size]
		if _, err := io.ReadFull(obj.Content, text); err != nil {
			return err
		}
		last, spare = text, last
		if edit == nil {
			return nil
		}
		if err := r.scanner.ScanEdit(edit.scanned(), edit.content(), before, text); err != nil {
			return err
		}
		return r.scanPointed(edit, text)
	})
}

func (c fileChange) content() secrets.Content {
	return secrets.Content{ID: string(c.after), Paths: []string{c.path}}
}

func (r *reading) scanStream(edit *fileChange, content io.Reader, size int64) error {
	if edit == nil {
		return nil
	}
	return r.scanner.Scan(edit.scanned(), edit.content(), content, size)
}

// scanPointed judges a fresh LFS pointer by what it stands for: that size, and the secrets in that content.
func (r *reading) scanPointed(edit *fileChange, text []byte) error {
	if len(text) > lfs.MaxPointer || !r.fresh[edit.after] {
		return nil
	}
	object, isPointer := lfs.ParsePointer(string(text))
	if !isPointer {
		return nil
	}
	r.sizes[edit.after] = max(object.Size, int64(len(text)))
	r.pointers[edit.after] = object
	stored := r.q.LFS[object]
	if stored == nil {
		return nil
	}
	return r.scanStream(edit, io.NewSectionReader(stored, 0, object.Size), object.Size)
}
