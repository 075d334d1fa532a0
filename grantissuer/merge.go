package grantissuer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"go.uber.org/zap"

	"github.com/gitgrant/gitgrant/grantissuer/store"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/forge"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
)

// decideMerge adds what the rules on pushes say of the merge's result. Each call
// tries the merge anew, and an approval covers the base, the head and that result.
func (t *toolCall) decideMerge(ctx context.Context) (*review.Hold, error) {
	asTool := t.decision
	for query := (forge.MergeQuery{Call: t.Call}); ; query.Details = true {
		merge, err := t.Forge.InspectMerge(ctx, query)
		if err != nil {
			return nil, err
		}
		rules := t.InForce().ForPush(t.subject)
		if !rules.Gives(&merge.Facts) {
			return nil, refusal.Denied.Errorf(outdatedFacts)
		}
		ref := merge.Facts.Refs[0]
		asPush := rules.Decide(&merge.Facts, ref)
		t.plan, t.details = merge.Plan, merge.Details
		t.covers = fmt.Sprint(t.plan.Ref, " ", t.plan.New, " ", t.plan.Result)
		t.entry.Merge = &forge.MergePlan{Update: t.plan.Update, Result: t.plan.Result} // its title may hold a secret
		t.decision = asTool
		t.decision.Join(asPush)
		t.entry.Updates = []api.UpdateEntry{{Update: ref.Update, Change: ref.Change, Ruling: asPush.Ruling}}
		if hold, err := t.settle(); !errors.Is(err, errNeedDetails) || query.Details {
			return hold, err
		}
	}
}

func (t *toolCall) merge(ctx context.Context) (json.RawMessage, error) {
	end, err := t.Forge.Merge(ctx, forge.MergeOrder{Call: t.Call, Plan: t.plan, Workflows: t.decision.Workflows})
	if err != nil {
		reason := "the outcome is unknown (" + err.Error() + "); call pr_get to see whether it merged"
		end.RefOutcome = review.RefOutcome{Update: t.plan.Update, Result: review.Unknown, Reason: reason}
	}
	outcome := t.outcome()
	outcome.Updates = []api.UpdateEntry{{Update: end.Update, Result: end.Result, Ruling: api.Ruling{Reason: end.Reason}}}
	outcome.Note = end.Differs
	if end.Differs == "" {
		t.recordOutcome(outcome)
	} else {
		t.recordDifference(outcome)
	}
	if end.Result != review.Landed {
		return nil, refusal.Conflict.Errorf("%s", end.Reason)
	}
	return json.Marshal(struct {
		Merged  bool        `json:"merged"`
		Commit  gitwire.OID `json:"commit"`
		Warning string      `json:"warning,omitempty"`
	}{true, end.New, end.Differs})
}

// recordDifference records and announces a merge whose result is not known to be the one that was decided.
func (t *toolCall) recordDifference(outcome api.Entry) {
	t.Log.Warn("a merge differs from its decision", zap.Reflect("outcome", outcome))
	notice := differenceNotice(outcome, t.machine.Name, outcome.Note)
	err := t.store.Write(func(tx *store.Tx) error {
		if err := tx.Audit(outcome); err != nil {
			return err
		}
		return tx.AddNotice(notice)
	})
	if err != nil {
		t.Log.Error("cannot record the outcome of a merge", zap.Error(err))
	}
}

func differenceNotice(e api.Entry, host, differs string) api.Request {
	return api.Request{
		ID: e.Request, State: api.Used, Op: e.Op, User: e.User, Machine: e.Machine, Host: host,
		Harness: e.Harness, Upstream: e.Upstream, Repo: e.Repo, RepoID: e.RepoID, Updates: e.Updates, Tool: e.Tool,
		Differs: differs,
	}
}
