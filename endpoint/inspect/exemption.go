package inspect

import (
	"context"
	"fmt"
	"slices"

	"github.com/gitgrant/gitgrant/endpoint/objects"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
)

// Past these, a base is ignored, and what comes from it is judged.
const (
	maxMeetings = 1000
	maxBases    = 8
)

// applyExemption marks the own branches among the updates that do more than add fresh commits.
func (in *Inspection) applyExemption(ctx context.Context, refs []*refState) (err error) {
	for _, ref := range refs {
		if ref.Ref.IsBranch() && ref.Ref != in.q.DefaultBranch {
			in.tangled = append(in.tangled, review.RefFacts{Update: ref.Update, Change: ref.Change})
		}
	}
	if len(in.tangled) == 0 {
		return nil
	}
	if err := in.needExemption(ctx); err != nil {
		return err
	}
	own, guarded := setOf(in.Facts.Exemption.Own), setOf(in.Facts.Exemption.Guarded)
	for _, ref := range in.q.Refs {
		if guarded[ref.Name] || ref.Name == in.q.DefaultBranch {
			in.sources = append(in.sources, ref.ID)
		}
	}
	in.sources = gitwire.Distinct(in.sources)
	for _, ref := range refs {
		ref.own = own[ref.Ref] && len(in.sources) > 0
		if !ref.own {
			continue
		}
		if ref.newBases, err = in.bases(ctx, ref.roots); err != nil {
			return err
		}
		if ref.oldTip == "" {
			continue
		}
		if ref.oldBases, err = in.bases(ctx, []gitwire.OID{ref.oldTip}); err != nil {
			return err
		}
	}
	return nil
}

func setOf[T comparable](items []T) map[T]bool {
	set := make(map[T]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}

// needExemption asks once. Most pushes never need to.
func (in *Inspection) needExemption(ctx context.Context) (err error) {
	if !in.asked {
		in.asked = true
		in.Facts.Exemption, err = in.askExemption(ctx)
	}
	return err
}

func (in *Inspection) secretsMayMove(ctx context.Context) (bool, error) {
	err := in.needExemption(ctx)
	return in.Facts.Exemption.SecretsMayMove, err
}

func (in *Inspection) askExemption(ctx context.Context) (review.Exemption, error) {
	var branches []gitwire.RefName
	for _, ref := range in.q.Refs {
		if len(in.tangled) > 0 && ref.Name.IsBranch() {
			branches = append(branches, ref.Name)
		}
	}
	return in.q.Exempt(ctx, in.tangled, branches)
}

// Outdated reports whether the policy now gives another exemption than the one that went into the facts.
func (in *Inspection) Outdated(ctx context.Context) (bool, error) {
	if !in.asked {
		return false, nil
	}
	now, err := in.askExemption(ctx)
	used := in.Facts.Exemption
	sameBranches := slices.Equal(now.Own, used.Own) && slices.Equal(now.Guarded, used.Guarded)
	return !sameBranches || now.SecretsMayMove != used.SecretsMayMove, err
}

// bases returns the newest commits that the tips share with the sources. None is an ancestor of another.
func (in *Inspection) bases(ctx context.Context, tips []gitwire.OID) ([]gitwire.OID, error) {
	return in.remembered(fmt.Sprint("bases", tips), func() ([]gitwire.OID, error) {
		met, err := in.reader.Meetings(ctx, objects.Range{Tips: tips, Stops: in.sources})
		met = gitwire.Distinct(met)
		if err != nil || len(met) < 2 {
			return met, err
		}
		newest, err := in.reader.Independent(ctx, met[:min(len(met), maxMeetings)])
		newest = gitwire.Distinct(newest)
		return newest[:min(len(newest), maxBases)], err
	})
}

// fromBases compares the new tip with each of its bases.
func (ref *refState) fromBases() (comparisons []comparison) {
	for _, base := range ref.newBases {
		comparisons = append(comparisons, comparison{base, ref.newTip})
	}
	return comparisons
}

// betweenBases compares the old tip's bases with those that have taken their place.
func (ref *refState) betweenBases() (comparisons []comparison) {
	for _, from := range ref.oldBases {
		for _, to := range ref.newBases {
			bothStay := slices.Contains(ref.newBases, from) && slices.Contains(ref.oldBases, to)
			if !bothStay && from != to {
				comparisons = append(comparisons, comparison{from, to})
			}
		}
	}
	return comparisons
}

// ownWork returns the changes to an own branch that are its user's work. A path that has changed
// in the sources is theirs exactly where the new tip differs from every base, so undoing a source's
// change is their work too. Any other path is theirs where the old and the new tip differ.
func (in *Inspection) ownWork(ref *refState) (work []fileChange) {
	comparisons := ref.fromBases()
	differing := slices.Clone(in.diffs[comparisons[0]])
	for _, c := range comparisons[1:] {
		paths := pathsOf(in.diffs[c])
		differing = slices.DeleteFunc(differing, func(change fileChange) bool { return !paths[change.path] })
	}
	if len(ref.oldBases) == 0 {
		return differing
	}
	moved := map[string]bool{}
	for _, c := range ref.betweenBases() {
		for _, change := range in.diffs[c] {
			moved[change.path] = true
		}
	}
	for _, change := range differing {
		if moved[change.path] {
			work = append(work, change)
		}
	}
	for _, change := range in.diffs[comparison{ref.start, ref.newTip}] {
		if !moved[change.path] {
			work = append(work, change)
		}
	}
	return work
}
