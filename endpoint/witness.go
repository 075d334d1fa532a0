package endpoint

import (
	"cmp"
	"context"
	"errors"

	"github.com/gitgrant/gitgrant/endpoint/tools"
	"github.com/gitgrant/gitgrant/internal/contract/forge"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/scan/redact"
)

// ReadBack implements forge.Witness.
func (f forgeSide) ReadBack(ctx context.Context, q forge.Inquiry) (found forge.Findings, _ error) {
	if len(q.Repos) != 1 {
		return found, errors.New("an inquiry covers one repository")
	}
	remote, err := f.Open(ctx, q.Upstream, q.Repos[0].Name, q.Repos[0].ID, f.endpoint.Limits.IdleTimeout)
	if err != nil {
		return found, err
	}
	repo := repository{f.endpoint, remote}
	if q.Merge != nil {
		return merging{repo, q.Call}.find(ctx, *q.Merge)
	}
	found.Refs, err = repo.findUpdates(ctx, q.Updates)
	return found, err
}

func (m merging) find(ctx context.Context, plan forge.MergePlan) (forge.Findings, error) {
	ref, err := tools.FindMerge(ctx, m.repo.Upstreams, m.call, plan.Update)
	if err != nil {
		return forge.Findings{}, err
	}
	outcome := forge.MergeOutcome{RefOutcome: ref}
	if outcome.Result == review.Landed {
		m.readBack(ctx, plan, &outcome)
	}
	return forge.Findings{Refs: []review.RefOutcome{outcome.RefOutcome}, Differs: outcome.Differs}, nil
}

func (r repository) findUpdates(ctx context.Context, updates []gitwire.Update) ([]review.RefOutcome, error) {
	refs, err := r.currentRefs(ctx, gitwire.BranchPrefix, gitwire.TagPrefix)
	if err != nil {
		return nil, err
	}
	current := map[gitwire.RefName]gitwire.OID{}
	for _, ref := range refs {
		current[ref.Name] = ref.ID
	}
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
		case holds(current, u.Ref, u.New):
			outcome.Result = review.Landed
		case holds(current, u.Ref, u.Old):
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
