package forge

import (
	"cmp"
	"context"

	"github.com/gitgrant/gitgrant/endpoint/forge/tools"
	"github.com/gitgrant/gitgrant/endpoint/repository"
	contract "github.com/gitgrant/gitgrant/internal/contract/forge"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/scan/redact"
)

// ReadBack implements contract.Witness.
func (f Forge) ReadBack(ctx context.Context, q contract.Inquiry) (found contract.Findings, _ error) {
	repo, err := f.open(ctx, q.Call)
	if err != nil {
		return found, err
	}
	if q.Merge != nil {
		return merging{repo: repo, api: f, call: q.Call}.find(ctx, *q.Merge)
	}
	found.Refs, err = findUpdates(ctx, repo, q.Updates)
	return found, err
}

func (m merging) find(ctx context.Context, plan contract.MergePlan) (contract.Findings, error) {
	ref, err := tools.FindMerge(ctx, m.api, m.call, plan.Update)
	if err != nil {
		return contract.Findings{}, err
	}
	outcome := contract.MergeOutcome{RefOutcome: ref}
	if outcome.Result == review.Landed {
		m.readBack(ctx, plan, &outcome)
	}
	return contract.Findings{Refs: []review.RefOutcome{outcome.RefOutcome}, Differs: outcome.Differs}, nil
}

func findUpdates(
	ctx context.Context, repo *repository.Repository, updates []gitwire.Update,
) ([]review.RefOutcome, error) {
	refs, err := repo.CurrentRefs(ctx, gitwire.BranchPrefix, gitwire.TagPrefix)
	if err != nil {
		return nil, err
	}
	current := repository.ValuesOf(refs)
	var outcomes []review.RefOutcome
	for _, u := range updates {
		outcome := review.RefOutcome{Update: u}
		if !u.Ref.Valid() {
			u.Ref = unmasked(u, refs)
		}
		switch {
		case u.Ref == redact.Withheld:
			outcome.Result, outcome.Reason = review.Unknown, "the ref's name was withheld from the record"
		case u.Old == u.New:
			outcome.Result, outcome.Reason = review.Unknown, "the update moves no ref, so the refs cannot tell"
		case current.Holds(u.Ref, u.New):
			outcome.Result = review.Landed
		case current.Holds(u.Ref, u.Old):
			outcome.Result = review.Unchanged
		default:
			outcome.Result = review.Unknown
			now := cmp.Or(string(current[u.Ref]), "none")
			outcome.Reason = "the ref has neither its old nor its new value, but " + now
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes, nil
}

// unmasked finds the ref that a record names with a secret masked. Of several, it takes one with the update's
// new or old value. With none, it returns the masked name, which no ref has.
func unmasked(u gitwire.Update, refs []gitwire.Ref) gitwire.RefName {
	found, hasOld := u.Ref, false
	for _, ref := range refs {
		name := string(ref.Name)
		if !redact.MayStandFor(string(u.Ref), name) || redact.Text(name) != string(u.Ref) {
			continue
		}
		if ref.ID == u.New {
			return ref.Name
		}
		if !hasOld {
			found, hasOld = ref.Name, ref.ID == u.Old
		}
	}
	return found
}
