package inspect

import (
	"context"
	"fmt"
	"slices"
	"strings"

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

// renames is git's option on finding renamed files.
type renames string

const (
	withRenames    renames = "--find-renames"
	withoutRenames renames = "--no-renames"
)

// diffTree makes the comparisons in one git process.
func (in *Inspection) diffTree(
	ctx context.Context, wanted []comparison, option renames,
) (map[comparison][]fileChange, error) {
	diffs := map[comparison][]fileChange{}
	var commits, pairs []comparison
	for _, c := range wanted {
		if _, seen := diffs[c]; seen {
			continue
		}
		diffs[c] = nil
		if c.from == "" {
			commits = append(commits, c)
		} else {
			pairs = append(pairs, c)
		}
	}
	// Commits go first, because git keeps the parent that a pair gives a commit.
	parser := rawParser{order: slices.Concat(commits, pairs), diffs: diffs, at: -1}
	if len(parser.order) == 0 {
		return diffs, nil
	}
	var input strings.Builder
	for _, c := range parser.order {
		input.WriteString(strings.TrimSpace(string(c.to+" "+c.from)) + "\n")
	}
	err := in.git.Records(ctx, strings.NewReader(input.String()), 0, func(record string) error {
		if err := parser.take(record); err != nil {
			return err
		}
		return in.spend(len(record) + 64)
	}, "diff-tree", "--stdin", "--always", "-r", "-c", "--raw", "-z", "--root", string(option), "--no-abbrev",
		"--ignore-submodules=none")
	if err == nil && parser.at != len(parser.order)-1 {
		err = fmt.Errorf("git diff-tree answered %d of %d comparisons", parser.at+1, len(parser.order))
	}
	return diffs, err
}

// rawParser reads what git diff-tree prints: a commit's id, and then for each change a line of modes and its paths.
type rawParser struct {
	order     []comparison
	diffs     map[comparison][]fileChange
	at        int
	change    fileChange
	pathsLeft int
}

func (p *rawParser) take(record string) error {
	switch {
	case p.pathsLeft == 2:
		p.change.renamedFrom, p.pathsLeft = record, 1
	case p.pathsLeft == 1:
		p.change.path, p.pathsLeft = record, 0
		p.diffs[p.order[p.at]] = append(p.diffs[p.order[p.at]], p.change)
	case strings.HasPrefix(record, ":") && p.at >= 0:
		// One mode and then one id for each side, and the status.
		fields := asIDs(strings.TrimLeft(record, ":"))
		sides := len(fields) / 2
		p.change = fileChange{
			oldMode: patch.Mode(fields[0]), newMode: patch.Mode(fields[sides-1]),
			before: fields[sides : 2*sides-1], after: fields[2*sides-1],
		}
		p.pathsLeft = 1
		if sides == 2 && fields[4][0] == 'R' {
			p.pathsLeft = 2
		}
	default:
		p.at++
		if p.at >= len(p.order) || record != string(p.order[p.at].to) {
			return fmt.Errorf("git diff-tree answered %q out of turn", record)
		}
	}
	return nil
}
