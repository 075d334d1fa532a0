package doors

import (
	"context"
	"encoding/json"
	"fmt"

	"go.uber.org/zap"

	"github.com/gitgrant/gitgrant/grantissuer/gate"
	"github.com/gitgrant/gitgrant/grantissuer/policy"
	"github.com/gitgrant/gitgrant/internal/contract/forge"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
)

// tryMerge adds a merge's result to the attempt, so that it meets the rules on pushes.
// Each call tries the merge anew, and an approval covers the base, the head and that result.
func (t *toolCall) tryMerge(ctx context.Context, action policy.Tool, attempt *gate.Attempt) error {
	// A caller who may not use the tool learns nothing of the pull request, and costs the endpoint nothing.
	who := policy.UserAtRepo{User: t.call.User, Upstream: attempt.Upstream, Repo: attempt.Repo}
	if asTool := t.doors.policy().Decide(who, action); asTool.Refused() {
		return nil
	}
	t.call.Repos = []review.Repo{attempt.Repo}
	merge, err := t.doors.Gate.Forge.InspectMerge(ctx, forge.MergeQuery{Call: t.call, Details: t.describe})
	if err != nil {
		return err
	}
	t.plan, action.Merge = merge.Plan, &merge.Facts
	attempt.Action, attempt.Details = action, merge.Details
	attempt.Covers = fmt.Sprint(t.plan.Ref, " ", t.plan.New, " ", t.plan.Result)
	attempt.Merge = &forge.MergePlan{Update: t.plan.Update, Result: t.plan.Result} // its title may hold a secret
	return nil
}

func (t *toolCall) merge(ctx context.Context) (json.RawMessage, error) {
	order := forge.MergeOrder{Call: t.call, Plan: t.plan, Workflows: t.result.NeedsWorkflows()}
	end, err := t.doors.Gate.Forge.Merge(ctx, order)
	if err != nil {
		reason := "the outcome is unknown (" + err.Error() + "); call pr_get to see whether it merged"
		end.RefOutcome = review.RefOutcome{Update: t.plan.Update, Result: review.Unknown, Reason: reason}
	}
	if end.Differs != "" {
		t.doors.Gate.Log.Warn("a merge differs from its decision",
			zap.String("decision", t.result.Record.ID), zap.String("how", end.Differs))
	}
	t.conclude(ctx, gate.Outcome{Refs: []review.RefOutcome{end.RefOutcome}, Differs: end.Differs})
	if end.Result != review.Landed {
		return nil, refusal.Conflict.Errorf("%s", end.Reason)
	}
	return json.Marshal(struct {
		Merged  bool        `json:"merged"`
		Commit  gitwire.OID `json:"commit"`
		Warning string      `json:"warning,omitempty"`
	}{true, end.New, end.Differs})
}
