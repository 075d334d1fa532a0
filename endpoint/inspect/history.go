package inspect

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/gitgrant/gitgrant/endpoint/gitcmd"
	"github.com/gitgrant/gitgrant/internal/gitwire"
	"github.com/gitgrant/gitgrant/internal/review"
)

func asIDs(text string) []gitwire.OID {
	var ids []gitwire.OID
	for field := range strings.FieldsSeq(text) {
		ids = append(ids, gitwire.OID(field))
	}
	return ids
}

// traceHistory classifies each update and lists its commits. The new commits are walked in memory.
// Git is asked only about the older history below them, which for an ordinary push is the old tip alone.
func (in *Inspection) traceHistory(ctx context.Context) error {
	for _, ref := range in.refs {
		if ref.newTip == "" {
			continue
		}
		added, roots := in.walkFresh(ref.newTip)
		if err := in.relate(ctx, ref, roots); err != nil {
			return err
		}
		older, err := in.revList(ctx, roots, ref.oldTip, in.mainline(ref))
		if err != nil {
			return err
		}
		for _, id := range slices.Concat(added, older) {
			at, seen := in.commitAt[id]
			if !seen {
				at = len(in.Facts.Commits)
				in.commitAt[id], in.Facts.Commits = at, append(in.Facts.Commits, review.Commit{ID: id, New: in.fresh[id]})
			}
			ref.Commits = append(ref.Commits, at)
		}
		if err := in.spend(16 * len(ref.Commits)); err != nil {
			return err
		}
	}
	return nil
}

// mainline returns the tip of the default branch, unless the ref is that branch.
func (in *Inspection) mainline(ref *refState) gitwire.OID {
	if ref.Ref == in.q.DefaultBranch {
		return ""
	}
	return in.defaultTip
}

// walkFresh returns the new commits that tip reaches, newest first, and the older ones that they stand on.
func (in *Inspection) walkFresh(tip gitwire.OID) (added, roots []gitwire.OID) {
	seen := map[gitwire.OID]bool{tip: true}
	for queue := []gitwire.OID{tip}; len(queue) > 0; queue = queue[1:] {
		if !in.fresh[queue[0]] {
			roots = append(roots, queue[0])
			continue
		}
		added = append(added, queue[0])
		for _, parent := range in.parents[queue[0]] {
			if !seen[parent] {
				seen[parent], queue = true, append(queue, parent)
			}
		}
	}
	return added, gitwire.Distinct(roots)
}

// relate places an update against its old tip and the default branch.
func (in *Inspection) relate(ctx context.Context, ref *refState, roots []gitwire.OID) (err error) {
	if ref.Change == review.Update {
		if kept, err := in.reaches(ctx, roots, ref.oldTip); err != nil {
			return err
		} else if !kept {
			ref.Change = review.Force
		}
	}
	mainline := in.mainline(ref)
	if mainline == "" || len(roots) == 0 || slices.Equal(roots, []gitwire.OID{ref.oldTip}) {
		return nil
	}
	if ref.newBase, err = in.mergeBase(ctx, mainline, roots...); err != nil || ref.oldTip == "" || ref.newBase == "" {
		return err
	}
	if ref.oldBase, err = in.mergeBase(ctx, mainline, ref.oldTip); err != nil || ref.oldBase == "" || ref.oldBase == ref.newBase {
		return err
	}
	ref.catchUp, err = in.reaches(ctx, []gitwire.OID{ref.newBase}, ref.oldBase)
	return err
}

// reaches is true only where git has shown that the tips reach the commit.
func (in *Inspection) reaches(ctx context.Context, tips []gitwire.OID, commit gitwire.OID) (bool, error) {
	if len(tips) == 0 || commit == "" {
		return false, nil
	}
	base, err := in.mergeBase(ctx, commit, tips...)
	return base == commit, err
}

// mergeBase returns the newest commit that one shares with any of the others, or "".
func (in *Inspection) mergeBase(ctx context.Context, one gitwire.OID, others ...gitwire.OID) (gitwire.OID, error) {
	if slices.Contains(others, one) {
		return one, nil
	}
	args := []string{"merge-base", string(one)}
	for _, id := range others {
		args = append(args, string(id))
	}
	bases, err := in.remembered(strings.Join(args, " "), func() ([]gitwire.OID, error) {
		out, err := in.git.Output(ctx, nil, args...)
		failure, failed := errors.AsType[*gitcmd.Error](err)
		if exit, exited := errors.AsType[*exec.ExitError](err); failed && exited && exit.ExitCode() == 1 && failure.Stderr == "" {
			return nil, nil // unrelated histories
		}
		return asIDs(out), err
	})
	if len(bases) == 0 {
		return "", err
	}
	return bases[0], err
}

// revList returns the commits that tips reach and stops do not. Empty stops are ignored.
func (in *Inspection) revList(ctx context.Context, tips []gitwire.OID, stops ...gitwire.OID) ([]gitwire.OID, error) {
	stops = slices.DeleteFunc(slices.Clone(stops), func(id gitwire.OID) bool { return id == "" })
	if !slices.ContainsFunc(tips, func(id gitwire.OID) bool { return !slices.Contains(stops, id) }) {
		return nil, nil
	}
	return in.remembered(fmt.Sprint(tips, stops), func() (ids []gitwire.OID, _ error) {
		err := in.git.Records(ctx, gitcmd.Revs(tips, stops...), '\n', func(line string) error {
			ids = append(ids, gitwire.OID(line))
			return in.spend(64)
		}, "rev-list", "--stdin")
		return ids, err
	})
}

func (in *Inspection) remembered(question string, ask func() ([]gitwire.OID, error)) (ids []gitwire.OID, err error) {
	ids, known := in.answers[question]
	if !known {
		ids, err = ask()
		in.answers[question] = ids
	}
	return ids, err
}
