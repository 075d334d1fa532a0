package tools

import (
	"context"
	"fmt"

	"github.com/gitgrant/gitgrant/internal/contract/forge"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
)

// FindMerge asks GitHub what became of a pull request whose merge was allowed. The update's New is its head.
// The base's value cannot tell, since GitHub chooses the id of the commit.
func FindMerge(
	ctx context.Context, api Forge, order forge.Call, allowed gitwire.Update,
) (review.RefOutcome, error) {
	ask := func(c *call, ctx context.Context) (review.RefOutcome, error) {
		outcome := review.RefOutcome{Update: allowed}
		pull, _, err := c.client.PullRequests.Get(ctx, c.owner, c.name, c.Args.Number)
		if err != nil {
			return outcome, err
		}
		head, commit := gitwire.OID(pull.GetHead().GetSHA()), gitwire.OID(pull.GetMergeCommitSHA())
		switch {
		case pull.GetMergedAt().IsZero():
			outcome.Result = review.Unchanged
		case head == allowed.New && commit.Valid():
			outcome.Result, outcome.New = review.Landed, commit
		default:
			outcome.Result = review.Unknown
			outcome.Reason = fmt.Sprintf("the pull request was merged with head %s, perhaps by somebody else", head)
		}
		return outcome, nil
	}
	return with(ctx, api, order, permissions{PullRequests: read}, ask)
}
