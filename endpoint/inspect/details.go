package inspect

import (
	"cmp"
	"context"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/gitgrant/gitgrant/internal/gitwire"
	"github.com/gitgrant/gitgrant/internal/review"
	"github.com/gitgrant/gitgrant/internal/safetext"
	"github.com/gitgrant/gitgrant/internal/secrets"
)

// What one request stores. The refs of a push share each of these, in their order.
const (
	maxDiff          = 2 << 20
	maxDiffs         = 50
	maxListedCommits = 500
	maxListedFiles   = 10_000
	maxMessage       = 4 << 10
	// maskMargin is kept past a cut until secrets are masked, so that the cut cannot hide one from the scan.
	maskMargin = 32 << 10
	// maxPathspecs is how many paths a diff can be narrowed to.
	maxPathspecs = 500
)

type allowance struct{ diff, diffs, commits, files int }

// take returns as many of the items as are still allowed.
func take[T any](items []T, left *int) []T {
	items = items[:min(len(items), *left)]
	*left -= len(items)
	return items
}

// Details describes the named refs for an approver.
func (in *Inspection) Details(ctx context.Context, names []gitwire.RefName) ([]review.Detail, error) {
	stop, err := in.startReading(ctx)
	if err != nil {
		return nil, err
	}
	defer stop()
	wanted := map[gitwire.RefName]bool{}
	for _, name := range names {
		wanted[name] = true
	}
	left := &allowance{maxDiff, maxDiffs, maxListedCommits, maxListedFiles}
	var details []review.Detail
	for _, ref := range in.refs {
		if wanted[ref.Ref] {
			detail, err := in.detail(ctx, ref, left)
			if err != nil {
				return nil, err
			}
			details = append(details, detail)
		}
	}
	return details, nil
}

func (in *Inspection) detail(ctx context.Context, ref *refState, left *allowance) (review.Detail, error) {
	d := review.Detail{Update: ref.Update, Change: ref.Change, Findings: in.Facts.AllFindings(ref.RefFacts)}
	paths := map[string]bool{}
	for _, file := range ref.Files {
		paths[file.Path] = true
	}
	for _, at := range ref.Commits {
		for _, file := range in.Facts.Commits[at].Files {
			paths[file.Path] = true
		}
	}
	files := slices.Sorted(maps.Keys(paths))
	d.Files = review.Listing[string]{Items: take(files, &left.files), Total: len(files)}
	d.Added.Total = len(ref.Commits)
	for _, at := range take(ref.Commits, &left.commits) {
		d.Added.Items = append(d.Added.Items, brief(in.Facts.Commits[at]))
	}
	err := cmp.Or(in.listDropped(ctx, ref, &d, left), in.countMerged(ctx, ref, &d), in.writeDiff(ctx, ref, &d, files, left))
	if err != nil {
		return d, err
	}
	return d, in.maskAndCut(ctx, &d, left)
}

func brief(c review.Commit) review.CommitBrief {
	return review.CommitBrief{ID: c.ID, Author: c.Author + " <" + c.Email + ">", Message: safetext.Cut(c.Message, maxMessage+maskMargin), New: c.New}
}

// listDropped lists what the ref loses. For a delete, that is what the default branch does not keep.
func (in *Inspection) listDropped(ctx context.Context, ref *refState, d *review.Detail, left *allowance) error {
	if ref.oldTip == "" || ref.Change == review.Update {
		return nil
	}
	dropped, err := in.revList(ctx, []gitwire.OID{ref.oldTip}, cmp.Or(ref.newTip, in.mainline(ref)))
	if err != nil {
		return err
	}
	d.Dropped.Total = len(dropped)
	return in.objects.each(take(dropped, &left.commits), func(obj object) error {
		text, err := obj.text()
		d.Dropped.Items = append(d.Dropped.Items, brief(parseCommit(obj.id, text)))
		return err
	})
}

func (in *Inspection) countMerged(ctx context.Context, ref *refState, d *review.Detail) error {
	if ref.oldTip == "" || ref.newBase == ref.oldBase {
		return nil
	}
	gained, err := in.revList(ctx, []gitwire.OID{ref.newTip}, ref.oldTip)
	d.Merged = max(len(gained)-len(ref.Commits), 0)
	return err
}

func (in *Inspection) writeDiff(ctx context.Context, ref *refState, d *review.Detail, files []string, left *allowance) error {
	if ref.newTip == "" || len(files) == 0 {
		return nil
	}
	if left.diffs--; left.diffs < 0 || left.diff <= 0 {
		d.DiffCut = true
		return nil
	}
	from := cmp.Or(ref.start(), ref.newTip.Format().EmptyTree())
	args := []string{"-c", "core.quotePath=false", "diff-tree", "-r", "-p", "-M", "--no-ext-diff", "--no-textconv", string(from), string(ref.newTip), "--"}
	if ref.catchUp && len(files) <= maxPathspecs {
		args = append(args, files...)
	}
	process, err := in.git.Start(ctx, strings.NewReader(""), args...)
	if err != nil {
		return err
	}
	limit := left.diff + maskMargin
	diff, err := io.ReadAll(io.LimitReader(process.Out, int64(limit)))
	if d.Diff = string(diff); len(diff) == limit || err != nil {
		process.Kill()
		return err
	}
	return process.Wait()
}

func (in *Inspection) maskAndCut(ctx context.Context, d *review.Detail, left *allowance) error {
	commits := [][]review.CommitBrief{d.Added.Items, d.Dropped.Items}
	texts := []*string{&d.Diff}
	for _, list := range commits {
		for i := range list {
			texts = append(texts, &list[i].Message, &list[i].Author)
		}
	}
	// Masking keeps lines, so the cut is chosen before it and applied after.
	keep := -1
	if d.Diff != "" && len(d.Diff) > left.diff {
		keep, d.DiffCut = strings.Count(d.Diff[:left.diff], "\n"), true
	}
	left.diff -= len(d.Diff)
	if err := secrets.Mask(ctx, slices.Concat(slices.Collect(maps.Values(in.matches))...), d.Files.Items, texts...); err != nil {
		return err
	}
	if keep >= 0 {
		d.Diff = strings.Join(strings.SplitAfterN(d.Diff, "\n", keep+1)[:keep], "")
	}
	for _, list := range commits {
		for i := range list {
			list[i].Message, list[i].Author = safetext.Cut(list[i].Message, maxMessage), safetext.Cut(list[i].Author, 300)
		}
	}
	return nil
}
