package approval

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gitgrant/gitgrant/grantissuer/store"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
)

const maxComment = 1000

// Vote records the viewer's approval or denial. A denial also takes back an approval that is still unused.
func (d *Desk) Vote(ctx context.Context, v Viewer, ballot api.Ballot) (request api.Request, _ error) {
	comment := strings.TrimSpace(ballot.Comment)
	vote := api.Vote{User: v.User, Approve: ballot.Approve, Comment: comment, Time: d.Now().UTC()}
	if len(vote.Comment) > maxComment {
		return request, refusal.Invalid.Errorf("the comment is over %d bytes; shorten it", maxComment)
	}
	shown, err := d.Show(ctx, v, ballot.Request)
	if err != nil {
		return request, err
	}
	err = d.Store.Write(ctx, func(tx *store.Tx) (err error) {
		if request, err = tx.Request(shown.ID); err != nil {
			return fmt.Errorf("read request %s: %w", shown.ID, err)
		}
		if err := d.expireIfDue(tx, &request); err != nil {
			return err
		}
		if err := d.checkVote(v, request, vote); err != nil {
			return err
		}
		note, err := noteOf(vote, shown, ballot.Unseen)
		if err != nil {
			return err
		}
		request.Votes = append(request.Votes, vote)
		return apply(tx, &request, d.outcomeOf(vote, &request), vote.User, note)
	})
	return request, err
}

func (d *Desk) checkVote(v Viewer, request api.Request, vote api.Vote) error {
	switch {
	case v.CannotDecide != nil:
		return v.CannotDecide
	case !d.MayDecide(v, request) && v.User == request.User:
		const format = "%s cannot decide their own agent's request, since the rule does not name `owner`; ask %s"
		return refusal.Denied.Errorf(format, v.User, request.Needs)
	case !d.MayDecide(v, request):
		const format = "request %s is for %s to decide, and %s is not among them"
		return refusal.Denied.Errorf(format, request.ID, request.Needs, v.User)
	case !vote.Approve:
		return allows(request, deny)
	}
	if err := allows(request, approve); err != nil {
		return err
	}
	if slices.ContainsFunc(request.Votes, func(earlier api.Vote) bool { return earlier.User == v.User }) {
		const format = "%s has already approved request %s, which needs %s"
		return refusal.Conflict.Errorf(format, v.User, request.ID, request.Needs)
	}
	return nil
}

// noteOf returns what the record says of a vote. Approving what one cannot wholly see must be confirmed.
func noteOf(vote api.Vote, shown api.Request, confirmed bool) (string, error) {
	switch {
	case !vote.Approve || !shown.Unseen():
		return vote.Comment, nil
	case confirmed:
		return strings.TrimSpace(vote.Comment + " (approved without the whole diff)"), nil
	}
	return "", refusal.Denied.Errorf("you cannot see all that request %s would land; to approve it all the same, "+
		"tick the box in the console or pass --unseen", shown.ID)
}

// outcomeOf returns what a vote that has been added does to its request, and starts the time of a complete approval.
func (d *Desk) outcomeOf(vote api.Vote, request *api.Request) event {
	switch {
	case !vote.Approve:
		return deny
	case !d.Policy().Satisfied(request.Needs, request.User, request.Votes):
		return approve
	}
	request.Expires = vote.Time.Add(request.ValidFor)
	return complete
}
