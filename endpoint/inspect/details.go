package inspect

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/gitgrant/gitgrant/endpoint/objects"
	"github.com/gitgrant/gitgrant/endpoint/patch"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/scan/secrets"
	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

// What one request lists. The refs of a push share each of these, in their order.
const (
	maxAdded   = 2000
	maxDropped = 500
	maxFiles   = 10_000
	maxAuthor  = 300
)

// description is the work of describing some refs for an approver.
type description struct {
	*Inspection
	refs    []*describedRef
	commits map[gitwire.OID]*describedCommit
	budget  *patch.Budget
	// What may still be listed.
	addedLeft, droppedLeft, filesLeft int
}

type describedRef struct {
	*refState
	detail         review.Detail
	added, dropped []gitwire.OID
	fromDefault    map[gitwire.OID]bool
	// net compares the ref's start with its new tip, and sinceDefault the last commit that it shares with
	// the default branch.
	net, sinceDefault comparison
}

type describedCommit struct {
	copies  int // how often the request lists it
	isMerge bool
	author  string
	message *patch.Text
}

// take returns as many of the items as are still allowed.
func take[T any](items []T, left *int) []T {
	items = items[:min(len(items), *left)]
	*left -= len(items)
	return items
}

// Details describes all that the named refs gain, for an approver.
func (in *Inspection) Details(ctx context.Context, names []gitwire.RefName) ([]review.Detail, error) {
	stop, err := in.startReading(ctx)
	if err != nil {
		return nil, err
	}
	defer stop()
	d := &description{
		Inspection: in, commits: map[gitwire.OID]*describedCommit{}, budget: patch.NewBudget(),
		addedLeft: maxAdded, droppedLeft: maxDropped, filesLeft: maxFiles,
	}
	wanted := setOf(names)
	for _, ref := range in.refs {
		if wanted[ref.Ref] {
			findings := in.Facts.AllFindings(ref.RefFacts)
			detail := review.Detail{Update: ref.Update, Change: ref.Change, Findings: findings}
			d.refs = append(d.refs, &describedRef{refState: ref, detail: detail})
		}
	}
	for _, ref := range d.refs {
		if err := d.listAdded(ctx, ref); err != nil {
			return nil, err
		}
		if err := d.listDropped(ctx, ref); err != nil {
			return nil, err
		}
	}
	if err := d.readCommits(ctx); err != nil {
		return nil, err
	}
	diffs, err := d.writeDiffs(ctx)
	if err != nil {
		return nil, err
	}
	d.budget.Settle()
	var details []review.Detail
	for _, ref := range d.refs {
		details = append(details, d.finish(ref, diffs))
	}
	return details, nil
}

// listAdded lists the commits that the ref gains. Where not all fit, those of the default branch give way.
func (d *description) listAdded(ctx context.Context, ref *describedRef) error {
	if ref.newTip == "" {
		return nil
	}
	gained, err := d.gained(ctx, ref)
	if err != nil {
		return err
	}
	if err := d.markDefault(ctx, ref, gained); err != nil {
		return err
	}
	first := slices.DeleteFunc(slices.Clone(gained), func(id gitwire.OID) bool { return ref.fromDefault[id] })
	rest := slices.DeleteFunc(slices.Clone(gained), func(id gitwire.OID) bool { return !ref.fromDefault[id] })
	listed := setOf(take(slices.Concat(first, rest), &d.addedLeft))
	ref.added = slices.DeleteFunc(slices.Clone(gained), func(id gitwire.OID) bool { return !listed[id] })
	ref.detail.Added.Total = len(gained)
	return nil
}

// gained asks git only where the facts lack some commits, or their order matters.
func (d *description) gained(ctx context.Context, ref *describedRef) (ids []gitwire.OID, _ error) {
	if ref.own || len(ref.Commits) > 1 && d.addedLeft > 0 {
		return d.revList(ctx, []gitwire.OID{ref.newTip}, d.stop(ref.refState))
	}
	for _, at := range ref.Commits {
		ids = append(ids, d.Facts.Commits[at].ID)
	}
	return ids, nil
}

// markDefault finds which of the gained commits the default branch has. A new ref gains none of those.
func (d *description) markDefault(ctx context.Context, ref *describedRef, gained []gitwire.OID) error {
	older := slices.DeleteFunc(slices.Clone(gained), d.isFresh)
	mainline := d.mainline(ref.refState)
	if len(older) == 0 || mainline == "" || ref.oldTip == "" {
		return nil
	}
	others, err := d.revList(ctx, ref.roots, ref.oldTip, mainline)
	if err != nil {
		return err
	}
	ref.fromDefault = setOf(older)
	for _, id := range others {
		delete(ref.fromDefault, id)
	}
	if len(ref.fromDefault) == 0 {
		return nil
	}
	base, err := d.mergeBase(ctx, mainline, ref.roots...)
	ref.sinceDefault = comparison{base, ref.newTip}
	return err
}

// listDropped lists what the ref loses. For a delete, that is what the default branch does not keep.
func (d *description) listDropped(ctx context.Context, ref *describedRef) error {
	if ref.oldTip == "" || ref.Change == review.Update {
		return nil
	}
	dropped, err := d.revList(ctx, []gitwire.OID{ref.oldTip}, cmp.Or(ref.newTip, d.mainline(ref.refState)))
	ref.dropped, ref.detail.Dropped.Total = take(dropped, &d.droppedLeft), len(dropped)
	return err
}

func (d *description) readCommits(ctx context.Context) error {
	for _, ref := range d.refs {
		for _, id := range slices.Concat(ref.added, ref.dropped) {
			if d.commits[id] == nil {
				d.commits[id] = new(describedCommit)
			}
			d.commits[id].copies++
		}
	}
	return d.batch.Each(slices.Sorted(maps.Keys(d.commits)), func(obj objects.Object) error {
		text, err := readText(obj)
		if err != nil {
			return err
		}
		draft := parseDraft(text)
		facts := draft.facts(obj.ID)
		author := facts.Author + " <" + facts.Email + ">"
		if err := secrets.Mask(ctx, &author, &facts.Message); err != nil {
			return err
		}
		c := d.commits[obj.ID]
		c.isMerge, c.author = len(draft.parents) > 1, safetext.Cut(author, maxAuthor)
		c.message = d.budget.Add(facts.Message, c.copies)
		return nil
	})
}

func (d *description) brief(id gitwire.OID) review.CommitBrief {
	c := d.commits[id]
	return review.CommitBrief{
		ID: id, Author: c.author, Message: c.message.String(), New: d.fresh[id], Trial: d.q.trial[id],
	}
}

func (d *description) finish(ref *describedRef, diffs *diffSet) review.Detail {
	detail := ref.detail
	paths := map[string]bool{}
	write := func(c comparison) string {
		text, cut := diffs.text(c)
		detail.DiffCut = detail.DiffCut || cut
		for _, change := range diffs.changes[c] {
			paths[change.path] = true
			paths[cmp.Or(change.renamedFrom, change.path)] = true
		}
		return text
	}
	detail.Diff = write(ref.net)
	for _, id := range ref.added {
		commit := d.brief(id)
		commit.FromDefault, commit.Diff = ref.fromDefault[id], write(comparison{to: id})
		detail.Added.Items = append(detail.Added.Items, commit)
		detail.DiffCut = detail.DiffCut || d.commits[id].message.Cut()
	}
	for _, id := range ref.dropped {
		detail.Dropped.Items = append(detail.Dropped.Items, d.brief(id))
	}
	detail.DiffCut = detail.DiffCut || len(ref.added) < detail.Added.Total
	detail.Files = review.Listing[string]{Items: take(slices.Sorted(maps.Keys(paths)), &d.filesLeft), Total: len(paths)}
	if ref.sinceDefault.from != "" {
		differing := pathsOf(diffs.changes[ref.sinceDefault])
		for _, change := range diffs.shown(ref.net) {
			if !differing[change.path] && !differing[change.renamedFrom] {
				detail.FromDefault = append(detail.FromDefault, change.path)
			}
		}
	}
	return detail
}
