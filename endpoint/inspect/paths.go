package inspect

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gitgrant/gitgrant/internal/gitwire"
	"github.com/gitgrant/gitgrant/internal/review"
)

// comparison is a diff of two commits; without from, of a commit with all its parents.
type comparison struct{ from, to gitwire.OID }

// fileChange is one changed path. A merge lists only what differs from every parent.
type fileChange struct {
	path   string
	before []gitwire.OID
	after  gitwire.OID // zero where the file is gone
}

// compareTrees lists the paths of each commit and each update, in one git process.
func (in *Inspection) compareTrees(ctx context.Context) error {
	var order []comparison
	want := func(c comparison) {
		if _, wanted := in.diffs[c]; !wanted && c.to != "" {
			in.diffs[c], order = nil, append(order, c)
		}
	}
	// Commits go first, because git keeps the parent that a pair gives a commit.
	for _, commit := range in.Facts.Commits {
		want(comparison{to: commit.ID})
	}
	for _, ref := range in.refs {
		for _, c := range ref.comparisons() {
			want(c)
		}
	}
	if err := in.diffTree(ctx, order); err != nil {
		return err
	}
	for _, ref := range in.refs {
		ref.Files = in.tipFiles(ref)
		pairs := len(ref.Files)
		for _, at := range ref.Commits {
			pairs += len(in.diffs[comparison{to: in.Facts.Commits[at].ID}])
		}
		if err := in.spend(8*pairs + 24*len(ref.Files)); err != nil {
			return err
		}
	}
	return nil
}

// start is what the new tip is compared with: the old tip, or for a new ref its base on the default branch.
func (ref *refState) start() gitwire.OID {
	if ref.oldTip != "" {
		return ref.oldTip
	}
	return ref.newBase
}

// comparisons returns the ref's own, and after a catch-up also the default
// branch's progress and the new tip's distance from it.
func (ref *refState) comparisons() []comparison {
	switch {
	case ref.newTip == "" || ref.start() == "":
		return nil // a new root's commits list all its files
	case ref.catchUp:
		return []comparison{{ref.oldTip, ref.newTip}, {ref.oldBase, ref.newBase}, {ref.newBase, ref.newTip}}
	}
	return []comparison{{ref.start(), ref.newTip}}
}

// tipFiles leaves out what a catch-up took unchanged from the
// default branch, and adds what it should have taken but did not.
func (in *Inspection) tipFiles(ref *refState) []review.File {
	comparisons := ref.comparisons()
	if comparisons == nil {
		return nil
	}
	paths := in.pathSet(comparisons[0])
	if ref.catchUp {
		differs := in.pathSet(comparisons[2])
		for path := range in.pathSet(comparisons[1]) {
			paths[path] = differs[path]
		}
	}
	var files []review.File
	for path, changed := range paths {
		if changed {
			files = append(files, review.File{Path: path})
		}
	}
	slices.SortFunc(files, func(a, b review.File) int { return strings.Compare(a.Path, b.Path) })
	return files
}

func (in *Inspection) pathSet(c comparison) map[string]bool {
	paths := map[string]bool{}
	for _, change := range in.diffs[c] {
		paths[change.path] = true
	}
	return paths
}

func (in *Inspection) diffTree(ctx context.Context, order []comparison) error {
	if order == nil {
		return nil
	}
	var input strings.Builder
	for _, c := range order {
		input.WriteString(strings.TrimSpace(string(c.to+" "+c.from)) + "\n")
	}
	at := -1
	var change *fileChange // awaiting its path
	err := in.git.Records(ctx, strings.NewReader(input.String()), 0, func(record string) error {
		switch {
		case change != nil:
			change.path = record
			in.diffs[order[at]], change = append(in.diffs[order[at]], *change), nil
		case strings.HasPrefix(record, ":") && at >= 0:
			// One mode and then one id for each side, and the status.
			fields := asIDs(record)
			sides := len(fields) / 2
			change = &fileChange{before: fields[sides : 2*sides-1], after: fields[2*sides-1]}
		default:
			if at++; at >= len(order) || record != string(order[at].to) {
				return fmt.Errorf("git diff-tree answered %q out of turn", record)
			}
		}
		return in.spend(len(record) + 64)
	}, "diff-tree", "--stdin", "--always", "-r", "-c", "--raw", "-z", "--root", "--no-renames", "--no-abbrev", "--ignore-submodules=none")
	if err == nil && at != len(order)-1 {
		err = fmt.Errorf("git diff-tree answered %d of %d comparisons", at+1, len(order))
	}
	return err
}
