package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/google/go-github/v93/github"

	"github.com/gitgrant/gitgrant/endpoint/upstream"
	"github.com/gitgrant/gitgrant/internal/contract/forge"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
)

// Pull is what an open pull request would merge, and where.
type Pull struct {
	Base gitwire.RefName
	Head gitwire.OID
	// MergeTitle is the first line of the commit that the call would make, worded as GitHub does by default.
	MergeTitle string
}

// MergeMethod returns the method that a call of pr_merge asks for.
func MergeMethod(order forge.Call) forge.MergeMethod {
	return cmp.Or(forge.MergeMethod(order.Args.Method), forge.ByMerge)
}

// MergeBody returns what follows the title in the commit of a merge or a squash.
func MergeBody(order forge.Call) string {
	return "Merged by an agent acting for " + order.User + ", through gitgrant."
}

// ReadBase asks GitHub for the base of a pull request in any state.
func ReadBase(ctx context.Context, api Forge, order forge.Call) (gitwire.RefName, error) {
	t, err := with(ctx, api, order, permissions{PullRequests: read}, (*call).pull)
	return gitwire.RefName(gitwire.BranchPrefix + t.Base), err
}

// ReadPull asks GitHub how a pull request stands now.
func ReadPull(ctx context.Context, api Forge, order forge.Call) (Pull, error) {
	return with(ctx, api, order, permissions{PullRequests: read}, (*call).openPull)
}

func (c *call) openPull(ctx context.Context) (Pull, error) {
	t, err := c.pull(ctx)
	pull := Pull{Base: gitwire.RefName(gitwire.BranchPrefix + t.Base), Head: gitwire.OID(t.HeadCommit)}
	switch MergeMethod(c.Call) {
	case forge.ByMerge:
		pull.MergeTitle = fmt.Sprintf("Merge pull request #%d from %s/%s", t.Number, cmp.Or(t.headOwner, c.owner),
			t.Head)
	case forge.BySquash:
		pull.MergeTitle = fmt.Sprintf("%s (#%d)", t.Title, t.Number)
	}
	switch {
	case err != nil:
	case t.State != "open":
		err = mistake("pull request #%d is %s, so there is nothing to merge", t.Number, t.State)
	case !pull.Base.Valid() || !pull.Head.Valid():
		err = errors.New("the pull request has no valid base and head")
	}
	return pull, err
}

// Merge reads base and head once more. GitHub itself then merges only that head.
func Merge(ctx context.Context, api Forge, order forge.MergeOrder) review.RefOutcome {
	needs := permissions{Contents: write, PullRequests: read}
	if order.Workflows {
		needs.Workflows = write
	}
	outcome := review.RefOutcome{Update: order.Plan.Update, Result: review.Refused}
	_, err := with(ctx, api, order.Call, needs, func(c *call, ctx context.Context) (bool, error) {
		pull, err := c.openPull(ctx)
		if err != nil {
			return false, err
		}
		if pull.Base != order.Plan.Ref || pull.Head != order.Plan.New {
			return false, mistake("the pull request's head or base changed after the decision; call pr_merge again")
		}
		// The title is sent too, so that the message is the one that was judged.
		options := &github.PullRequestOptions{
			SHA: string(pull.Head), MergeMethod: string(MergeMethod(c.Call)), CommitTitle: order.Plan.Title,
		}
		merged, resp, err := c.client.PullRequests.Merge(ctx, c.owner, c.name, c.Args.Number, MergeBody(c.Call),
			options)
		switch {
		case merged.GetMerged():
			outcome.Result, outcome.New = review.Landed, gitwire.OID(merged.GetSHA())
		case resp != nil && resp.StatusCode/100 == 4:
			outcome.Result = review.Rejected
		default:
			outcome.Result, err = review.Unknown, upstream.Failure(
				"GitHub's answer was lost, so the outcome is unknown; "+
					"call pr_get to see whether it merged",
			)
		}
		return true, err
	})
	if err != nil {
		outcome.Reason = err.Error()
	}
	return outcome
}
