package inspect

import (
	"context"
	"slices"

	"github.com/gitgrant/gitgrant/endpoint/objects"
	"github.com/gitgrant/gitgrant/endpoint/patch"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
)

// comparison is a diff of two commits; without from, of a commit with all its parents.
type comparison struct{ from, to gitwire.OID }

// fileChange is one changed path. A merge lists only what differs from every parent.
type fileChange struct {
	path             string
	renamedFrom      string        // only where renames were looked for
	before           []gitwire.OID // one for each parent
	after            gitwire.OID   // zero where the file is gone
	oldMode, newMode patch.Mode    // the old one is the first parent's
}

// bringsContent reports whether the path gets a blob that it did not have.
func (c fileChange) bringsContent() bool {
	return isBlob(c.newMode) && c.after != c.before[0]
}

func isBlob(mode patch.Mode) bool { return mode != patch.Absent && mode != patch.Submodule }

func isLink(mode patch.Mode) bool { return mode == patch.Symlink || mode == patch.Submodule }

func (c fileChange) file(sizes map[gitwire.OID]int64) review.File {
	file := review.File{Path: c.path, Link: isLink(c.oldMode) || isLink(c.newMode)}
	if c.bringsContent() {
		file.Size = sizes[c.after]
	}
	return file
}

func pathsOf(changes []fileChange) map[string]bool {
	paths := make(map[string]bool, len(changes))
	for _, change := range changes {
		paths[change.path] = true
	}
	return paths
}

// compareTrees lists the paths of each commit and each update, in one git process.
func (in *Inspection) compareTrees(ctx context.Context) (err error) {
	var wanted []comparison
	for _, commit := range in.Facts.Commits {
		wanted = append(wanted, comparison{to: commit.ID})
	}
	for _, ref := range in.refs {
		if ref.newTip != "" && ref.start != "" { // without a start, the commits list every file
			wanted = append(wanted, comparison{ref.start, ref.newTip})
		}
		wanted = append(wanted, slices.Concat(ref.fromBases(), ref.betweenBases())...)
	}
	in.diffs, err = in.diffTree(ctx, wanted, withoutRenames)
	if err != nil {
		return err
	}
	for _, ref := range in.refs {
		switch {
		case len(ref.newBases) > 0:
			ref.changes = in.ownWork(ref)
		case ref.start != "":
			ref.changes = in.diffs[comparison{ref.start, ref.newTip}]
		}
		pairs := len(ref.changes)
		for _, at := range ref.Commits {
			pairs += len(in.diffs[comparison{to: in.Facts.Commits[at].ID}])
		}
		if err := in.spend(8*pairs + 32*len(ref.changes)); err != nil {
			return err
		}
	}
	return nil
}

// renames says whether a diff looks for renamed files.
type renames bool

const (
	withRenames    renames = true
	withoutRenames renames = false
)

// diffTree makes each of the comparisons once.
func (in *Inspection) diffTree(
	ctx context.Context, wanted []comparison, option renames,
) (map[comparison][]fileChange, error) {
	diffs := map[comparison][]fileChange{}
	var distinct []objects.Comparison
	for _, c := range wanted {
		if _, seen := diffs[c]; !seen {
			diffs[c] = nil
			distinct = append(distinct, objects.Comparison{From: c.from, To: c.to})
		}
	}
	if err := in.spend(bytesPerRecord * len(distinct)); err != nil {
		return nil, err
	}
	err := in.reader.Diff(ctx, distinct, bool(option), func(of objects.Comparison, change objects.Change) error {
		c := comparison{of.From, of.To}
		diffs[c] = append(diffs[c], fileChange{
			path: change.Path, renamedFrom: change.RenamedFrom, before: change.Before, after: change.After,
			oldMode: change.OldMode, newMode: change.NewMode,
		})
		return in.spend(bytesPerRecord*(1+len(change.Before)) + len(change.Path) + len(change.RenamedFrom))
	})
	return diffs, err
}
