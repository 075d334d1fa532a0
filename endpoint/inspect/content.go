package inspect

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/gitgrant/gitgrant/endpoint/objects"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/scan/secrets"
)

// reading is the work of reading a push's objects: measuring each, and scanning what is new.
type reading struct {
	*Inspection
	scanner  *secrets.Scanner[scanned]
	sizes    map[gitwire.OID]int64
	texts    map[gitwire.OID]string // of commits and tags
	inflated int64
}

// scanned names one scan: of a commit's or tag's own text, or of what a change has made of a file.
type scanned struct {
	id, before gitwire.OID
	path       string
}

func (c fileChange) scanned() scanned { return scanned{c.after, c.before[0], c.path} }

// readContent reads each commit, measures every file that a ref gains, and scans what the fresh commits add.
func (in *Inspection) readContent(ctx context.Context) error {
	scanner, err := secrets.NewScanner[scanned](ctx)
	if err != nil {
		return err
	}
	r := &reading{Inspection: in, scanner: scanner, sizes: map[gitwire.OID]int64{}, texts: map[gitwire.OID]string{}}
	readErr := r.readAll(ctx)
	matches, scanErr := scanner.Wait()
	if err := cmp.Or(readErr, scanErr); err != nil {
		return err
	}
	if err := in.measureOlder(ctx, r.sizes); err != nil {
		return err
	}
	for i := range in.Facts.Commits {
		commit := &in.Facts.Commits[i]
		*commit = parseCommit(commit.ID, r.texts[commit.ID])
		commit.New = in.fresh[commit.ID]
		for _, change := range in.diffs[comparison{to: commit.ID}] {
			commit.Files = append(commit.Files, change.file(r.sizes))
		}
	}
	for _, ref := range in.refs {
		for _, change := range ref.changes {
			ref.Files = append(ref.Files, change.file(r.sizes))
		}
	}
	return r.report(ctx, matches)
}

func (r *reading) readAll(ctx context.Context) error {
	edits, err := r.listEdits(ctx)
	if err != nil {
		return err
	}
	if err := r.scanEdits(edits); err != nil {
		return err
	}
	rest := slices.Collect(maps.Keys(r.fresh))
	rest = slices.DeleteFunc(rest, func(id gitwire.OID) bool {
		_, measured := r.sizes[id]
		return measured
	})
	for _, commit := range r.Facts.Commits {
		rest = append(rest, commit.ID)
	}
	return r.batch.Each(gitwire.Distinct(rest), r.readOther)
}

// measure notes an object's size, and holds a fresh one to the limits.
func (r *reading) measure(obj objects.Object) error {
	if _, measured := r.sizes[obj.ID]; measured || !r.fresh[obj.ID] {
		return nil
	}
	limits := r.q.Limits
	r.sizes[obj.ID] = obj.Size
	r.inflated += obj.Size
	if obj.Size > limits.ObjectSize {
		return tooLarge(limits.ObjectSize)
	}
	if r.inflated > limits.InflatedSize {
		return refusal.Denied.Errorf(
			"the push unpacks to more than the gateway's limit of %s; push the history in parts",
			humanize.IBytes(uint64(limits.InflatedSize)),
		)
	}
	return nil
}

// readOther reads an object that no change of a fresh commit brings.
func (r *reading) readOther(obj objects.Object) error {
	if err := r.measure(obj); err != nil {
		return err
	}
	switch obj.Kind {
	case objects.Tree:
		return nil
	case objects.Commit, objects.Tag:
		text, err := readText(obj)
		if err != nil {
			return err
		}
		r.texts[obj.ID] = text
		if r.fresh[obj.ID] {
			err = r.scanner.Scan(scanned{id: obj.ID}, secrets.Content{}, strings.NewReader(text), obj.Size)
		}
		if err != nil {
			return err
		}
		return r.spend(int(obj.Size))
	}
	return fmt.Errorf("object %s is %s, and no commit lists it", obj.ID, obj.Kind)
}
