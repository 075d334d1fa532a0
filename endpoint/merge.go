package endpoint

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/gitgrant/gitgrant/endpoint/inspect"
	"github.com/gitgrant/gitgrant/endpoint/tools"
	"github.com/gitgrant/gitgrant/internal/contract/forge"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/scan/redact"
)

// merging is the endpoint at work on one call of pr_merge.
type merging struct {
	repo repository
	call forge.Call
}

func (e *Endpoint) merging(ctx context.Context, call forge.Call) (merging, error) {
	if len(call.Repos) != 1 {
		return merging{}, errors.New("a merge covers one repository")
	}
	remote, err := e.Upstreams.Open(ctx, call.Upstream, call.Repos[0].Name, call.Repos[0].ID, e.Limits.IdleTimeout)
	return merging{repository{e, remote}, call}, err
}

// InspectMerge implements forge.Forge.
func (f forgeSide) InspectMerge(ctx context.Context, query forge.MergeQuery) (merge forge.Merge, _ error) {
	m, err := f.endpoint.merging(ctx, query.Call)
	if err != nil {
		return merge, err
	}
	pull, err := tools.ReadPull(ctx, f.Set, query.Call)
	if err != nil {
		return merge, err
	}
	err = m.inQuarantine(ctx, pull.Head, func(ctx context.Context, q *inspect.Quarantine) error {
		trial, err := m.try(ctx, q, pull)
		if err != nil {
			return err
		}
		in, err := q.InspectMerge(ctx, trial)
		if err != nil {
			return err
		}
		merge.Plan = forge.MergePlan{Update: trial.Update, Title: pull.MergeTitle, Result: trial.MergeResult}
		merge.Facts = in.Facts
		if query.Details {
			merge.Details, err = in.Details(ctx, []gitwire.RefName{pull.Base})
		}
		return err
	})
	return merge, err
}

// Merge implements forge.Forge.
func (f forgeSide) Merge(ctx context.Context, order forge.MergeOrder) (forge.MergeOutcome, error) {
	ctx = context.WithoutCancel(ctx)
	m, err := f.endpoint.merging(ctx, order.Call)
	if err == nil {
		err = m.checkBase(ctx, order.Plan)
	}
	if err != nil {
		_, reason := wording(err)
		refused := review.RefOutcome{Update: order.Plan.Update, Result: review.Refused, Reason: reason}
		return forge.MergeOutcome{RefOutcome: refused}, nil
	}
	outcome := forge.MergeOutcome{RefOutcome: tools.Merge(ctx, f.Set, order)}
	if outcome.Result == review.Landed {
		m.readBack(ctx, order.Plan, &outcome)
	}
	return outcome, nil
}

// inQuarantine runs work on the upstream's present branches and tags, and one more commit.
func (m merging) inQuarantine(
	ctx context.Context, commit gitwire.OID, work func(context.Context, *inspect.Quarantine) error,
) error {
	listed, err := m.repo.currentRefs(ctx, "HEAD", gitwire.BranchPrefix, gitwire.TagPrefix)
	if err != nil {
		return err
	}
	repo := review.RepoQuery{Upstream: m.call.Upstream, Name: m.call.Repos[0].Name}
	q := &inspect.Quarantine{
		Limits: m.repo.Limits.inspection(), DefaultBranch: headOf(listed), Exempt: m.repo.exemptionFor(m.call.User, repo),
		Refs: slices.DeleteFunc(slices.Clone(listed), func(ref gitwire.Ref) bool { return !ref.Name.IsBranchOrTag() }),
	}
	mirror, err := m.repo.mirrors.Use(m.repo.remote, commit.Format())
	if err != nil {
		return err
	}
	defer mirror.Release()
	if err := mirror.Ensure(ctx, io.Discard, gitwire.Distinct(append(gitwire.Tips(q.Refs), commit)), nil); err != nil {
		return err
	}
	if q.Repo, err = mirror.Borrow(); err != nil {
		return err
	}
	defer q.Repo.Remove()
	ctx, cancel := m.repo.limitTime(ctx)
	defer cancel()
	err = work(ctx, q)
	if worded, ok := errors.AsType[inspect.Refusal](err); ok {
		return refusal.Denied.Errorf("%s", worded)
	}
	return err
}

func (m merging) try(ctx context.Context, q *inspect.Quarantine, pull tools.Pull) (inspect.Trial, error) {
	base := tipOf(q.Refs, pull.Base)
	if base == "" {
		return inspect.Trial{}, inspect.Refusal("the pull request's base branch is gone; open one against another base")
	}
	return q.TryMerge(ctx, inspect.Merge{
		Update: gitwire.Update{Ref: pull.Base, Old: base, New: pull.Head},
		Method: tools.MergeMethod(m.call), Message: pull.MergeTitle + "\n\n" + tools.MergeBody(m.call),
	})
}

// checkBase tries the merge again if the base has moved since the decision, which stands only for the same result.
func (m merging) checkBase(ctx context.Context, plan forge.MergePlan) error {
	listed, err := m.repo.currentRefs(ctx, string(plan.Ref))
	if err != nil || tipOf(listed, plan.Ref) == plan.Old {
		return err
	}
	return m.inQuarantine(ctx, plan.New, func(ctx context.Context, q *inspect.Quarantine) error {
		trial, err := m.try(ctx, q, tools.Pull{Base: plan.Ref, Head: plan.New, MergeTitle: plan.Title})
		if err == nil && trial.MergeResult != plan.Result {
			return inspect.Refusal("the base has moved, and the merge would now do something else; call pr_merge again")
		}
		return err
	})
}

// readBack finds what a merge has really done. GitHub can guard only the head, so the base may have changed.
func (m merging) readBack(ctx context.Context, plan forge.MergePlan, outcome *forge.MergeOutcome) {
	var same bool
	base, err := tools.ReadBase(ctx, m.repo.Upstreams, m.call)
	if err == nil {
		outcome.Ref = base
		err = m.inQuarantine(ctx, outcome.New, func(ctx context.Context, q *inspect.Quarantine) (err error) {
			outcome.Old, same, err = q.ReadMerged(ctx, outcome.New, plan.Result)
			return err
		})
	}
	switch {
	case err != nil:
		outcome.Old = plan.Old
		outcome.Differs = fmt.Sprintf("the result could not be read back to compare it with the decision (%v)", err)
	case !redact.MayStandFor(string(plan.Ref), string(base)): // a plan from the audit chain is masked
		outcome.Differs = "the result differs from the decision, which was for a merge into " + plan.Ref.Short()
	case !same:
		outcome.Differs = "the result differs from the decision, which was for a merge onto " + plan.Old.Short()
	}
}
