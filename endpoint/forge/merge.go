package forge

import (
	"context"
	"fmt"
	"slices"

	"github.com/gitgrant/gitgrant/endpoint/exchange"
	"github.com/gitgrant/gitgrant/endpoint/forge/tools"
	"github.com/gitgrant/gitgrant/endpoint/inspect"
	"github.com/gitgrant/gitgrant/endpoint/repository"
	contract "github.com/gitgrant/gitgrant/internal/contract/forge"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/scan/redact"
)

// merging is the endpoint at work on one call of pr_merge.
type merging struct {
	repo *repository.Repository
	api  tools.Forge
	call contract.Call
}

func (f Forge) merging(ctx context.Context, call contract.Call) (merging, error) {
	repo, err := f.open(ctx, call)
	return merging{repo: repo, api: f, call: call}, err
}

// InspectMerge implements contract.Forge.
func (f Forge) InspectMerge(ctx context.Context, query contract.MergeQuery) (merge contract.Merge, _ error) {
	m, err := f.merging(ctx, query.Call)
	if err != nil {
		return merge, err
	}
	pull, err := tools.ReadPull(ctx, f, query.Call)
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
		merge.Plan = contract.MergePlan{Update: trial.Update, Title: pull.MergeTitle, Result: trial.MergeResult}
		merge.Facts = in.Facts
		if query.Details {
			merge.Details, err = in.Details(ctx, []gitwire.RefName{pull.Base})
		}
		return err
	})
	return merge, err
}

// Merge implements contract.Forge.
func (f Forge) Merge(ctx context.Context, order contract.MergeOrder) (contract.MergeOutcome, error) {
	ctx = context.WithoutCancel(ctx)
	m, err := f.merging(ctx, order.Call)
	if err == nil {
		err = m.checkBase(ctx, order.Plan)
	}
	if err != nil {
		reason := exchange.Message(err)
		refused := review.RefOutcome{Update: order.Plan.Update, Result: review.Refused, Reason: reason}
		return contract.MergeOutcome{RefOutcome: refused}, nil
	}
	outcome := contract.MergeOutcome{RefOutcome: tools.Merge(ctx, f, order)}
	if outcome.Result == review.Landed {
		m.readBack(ctx, order.Plan, &outcome)
	}
	return outcome, nil
}

// inQuarantine runs work on the upstream's present branches and tags, and one more commit.
func (m merging) inQuarantine(ctx context.Context, commit gitwire.OID, work repository.Work) error {
	listed, err := m.repo.CurrentRefs(ctx, "HEAD", gitwire.BranchPrefix, gitwire.TagPrefix)
	if err != nil {
		return err
	}
	isOther := func(ref gitwire.Ref) bool { return !ref.Name.IsBranchOrTag() }
	history := repository.History{
		Refs:          slices.DeleteFunc(slices.Clone(listed), isOther),
		DefaultBranch: repository.HeadOf(listed),
		Extra:         []gitwire.OID{commit},
	}
	return m.repo.InQuarantine(ctx, commit.Format(), history, work)
}

func (m merging) try(ctx context.Context, q *inspect.Quarantine, pull tools.Pull) (inspect.Trial, error) {
	base := repository.TipOf(q.Refs, pull.Base)
	if base == "" {
		return inspect.Trial{}, refusal.Denied.Errorf(
			"the pull request's base branch is gone; open one against another base",
		)
	}
	return q.TryMerge(ctx, inspect.Merge{
		Update: gitwire.Update{Ref: pull.Base, Old: base, New: pull.Head},
		Method: tools.MergeMethod(m.call), Message: pull.MergeTitle + "\n\n" + tools.MergeBody(m.call),
	})
}

// checkBase tries the merge again if the base has moved since the decision, which stands only for the same result.
func (m merging) checkBase(ctx context.Context, plan contract.MergePlan) error {
	listed, err := m.repo.CurrentRefs(ctx, string(plan.Ref))
	if err != nil || repository.TipOf(listed, plan.Ref) == plan.Old {
		return err
	}
	return m.inQuarantine(ctx, plan.New, func(ctx context.Context, q *inspect.Quarantine) error {
		trial, err := m.try(ctx, q, tools.Pull{Base: plan.Ref, Head: plan.New, MergeTitle: plan.Title})
		if err == nil && trial.MergeResult != plan.Result {
			return refusal.Denied.Errorf(
				"the base has moved, and the merge would now do something else; call pr_merge again",
			)
		}
		return err
	})
}

// readBack finds what a merge has really done. GitHub can guard only the head, so the base may have changed.
func (m merging) readBack(ctx context.Context, plan contract.MergePlan, outcome *contract.MergeOutcome) {
	var same bool
	base, err := tools.ReadBase(ctx, m.api, m.call)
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
