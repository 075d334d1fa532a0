package inspect

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/gitgrant/gitgrant/endpoint/objects"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
)

// traceHistory classifies each update and lists the commits that it gains. The fresh commits are walked in memory.
// Git is asked only about the older history below them, which for an ordinary push is the old tip alone.
func (in *Inspection) traceHistory(ctx context.Context) error {
	var tangled []*refState
	for _, ref := range in.refs {
		if ref.newTip == "" {
			continue
		}
		added, roots := in.walkFresh(ref.newTip)
		ref.roots = roots
		if err := in.place(ctx, ref); err != nil {
			return err
		}
		if err := in.addCommits(ref, added); err != nil {
			return err
		}
		if len(roots) > 1 || len(roots) == 1 && roots[0] != ref.start {
			tangled = append(tangled, ref)
		}
	}
	if err := in.applyExemption(ctx, tangled); err != nil {
		return err
	}
	for _, ref := range tangled {
		stops := []gitwire.OID{in.stop(ref)}
		if ref.own {
			stops = append(stops, in.sources...)
		}
		older, err := in.revList(ctx, ref.roots, stops...)
		if err != nil {
			return err
		}
		if err := in.addCommits(ref, older); err != nil {
			return err
		}
	}
	return nil
}

func (in *Inspection) addCommits(ref *refState, ids []gitwire.OID) error {
	for _, id := range ids {
		at, seen := in.commitAt[id]
		if !seen {
			at = len(in.Facts.Commits)
			in.commitAt[id] = at
			in.Facts.Commits = append(in.Facts.Commits, review.Commit{ID: id, New: in.fresh[id]})
		}
		ref.Commits = append(ref.Commits, at)
	}
	return in.spend(16 * len(ids))
}

// stop returns the commit whose history the ref does not gain, or "".
func (in *Inspection) stop(ref *refState) gitwire.OID {
	if ref.oldTip != "" {
		return ref.oldTip
	}
	return in.mainline(ref)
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

// place finds where an update starts, and whether it is a force push.
func (in *Inspection) place(ctx context.Context, ref *refState) (err error) {
	if ref.Change == review.Update {
		kept, err := in.reaches(ctx, ref.roots, ref.oldTip)
		if err != nil {
			return err
		}
		if !kept {
			ref.Change = review.Force
		}
	}
	ref.start = ref.oldTip
	if mainline := in.mainline(ref); ref.start == "" && mainline != "" && len(ref.roots) > 0 {
		ref.start, err = in.mergeBase(ctx, mainline, ref.roots...)
	}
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
	bases, err := in.remembered(fmt.Sprint("merge-base", one, others), func() ([]gitwire.OID, error) {
		base, err := in.reader.MergeBase(ctx, one, others)
		return []gitwire.OID{base}, err
	})
	if len(bases) == 0 {
		return "", err
	}
	return bases[0], err
}

// revList returns the commits that tips reach and stops do not, children first. Empty stops are ignored.
func (in *Inspection) revList(ctx context.Context, tips []gitwire.OID, stops ...gitwire.OID) ([]gitwire.OID, error) {
	stops = slices.DeleteFunc(slices.Clone(stops), func(id gitwire.OID) bool { return id == "" })
	if !slices.ContainsFunc(tips, func(id gitwire.OID) bool { return !slices.Contains(stops, id) }) {
		return nil, nil
	}
	return in.remembered(fmt.Sprint("rev-list", tips, stops), func() (ids []gitwire.OID, _ error) {
		err := in.reader.Commits(ctx, objects.Range{Tips: tips, Stops: stops}, func(id gitwire.OID) error {
			ids = append(ids, id)
			return in.spend(64)
		})
		return ids, err
	})
}

func (in *Inspection) remembered(question string, ask func() ([]gitwire.OID, error)) (ids []gitwire.OID, err error) {
	key := sha256.Sum256([]byte(question)) // a question may name every branch
	ids, known := in.answers[key]
	if !known {
		ids, err = ask()
		in.answers[key] = ids
	}
	return ids, err
}
