package objects

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gitgrant/gitgrant/endpoint/patch"
)

func (g gitReader) Diff(
	ctx context.Context, wanted []Comparison, findRenames bool, each func(Comparison, Change) error,
) error {
	if len(wanted) == 0 {
		return nil
	}
	var commits, pairs []Comparison
	for _, c := range wanted {
		if c.From == "" {
			commits = append(commits, c)
		} else {
			pairs = append(pairs, c)
		}
	}
	// Commits go first, because git keeps the parent that a pair gives a commit.
	parser := rawParser{order: slices.Concat(commits, pairs), each: each, at: -1}
	var input strings.Builder
	for _, c := range parser.order {
		input.WriteString(strings.TrimSpace(string(c.To+" "+c.From)) + "\n")
	}
	renames := "--no-renames"
	if findRenames {
		renames = "--find-renames"
	}
	err := g.repo.Records(ctx, strings.NewReader(input.String()), 0, parser.take, "diff-tree", "--stdin", "--always",
		"-r", "-c", "--raw", "-z", "--root", renames, "--no-abbrev", "--ignore-submodules=none")
	if err == nil && parser.at != len(parser.order)-1 {
		return fmt.Errorf("git diff-tree answered %d of %d comparisons", parser.at+1, len(parser.order))
	}
	return err
}

func (g gitReader) Patch(ctx context.Context, c Comparison, each func(line string) error) error {
	return g.repo.Records(ctx, strings.NewReader(""), '\n', each, "diff-tree", "-r", "-p", "--full-index",
		"--no-renames", "--ignore-submodules=none", string(c.From), string(c.To))
}

// rawParser reads what git diff-tree prints: a commit's id, and then for each change a line of modes and its paths.
type rawParser struct {
	order     []Comparison
	each      func(Comparison, Change) error
	at        int
	change    Change
	pathsLeft int
}

func (p *rawParser) take(record string) error {
	switch {
	case p.pathsLeft == 2:
		p.change.RenamedFrom, p.pathsLeft = record, 1
	case p.pathsLeft == 1:
		p.change.Path, p.pathsLeft = record, 0
		return p.each(p.order[p.at], p.change)
	case strings.HasPrefix(record, ":") && p.at >= 0:
		// One mode and then one id for each side, and the status.
		fields := asIDs(strings.TrimLeft(record, ":"))
		sides := len(fields) / 2
		p.change = Change{
			OldMode: patch.Mode(fields[0]), NewMode: patch.Mode(fields[sides-1]),
			Before: fields[sides : 2*sides-1], After: fields[2*sides-1],
		}
		p.pathsLeft = 1
		if sides == 2 && fields[4][0] == 'R' {
			p.pathsLeft = 2
		}
	default:
		p.at++
		if p.at >= len(p.order) || record != string(p.order[p.at].To) {
			return fmt.Errorf("git diff-tree answered %q out of turn", record)
		}
	}
	return nil
}
