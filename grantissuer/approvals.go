package grantissuer

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/gitgrant/gitgrant/grantissuer/policy"
	"github.com/gitgrant/gitgrant/grantissuer/store"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/contract/review"
)

const (
	maxComment     = 1000
	latestRequests = 200
)

// MayDecide reports whether the caller's roles and credential let them decide a request.
func (i *Issuer) MayDecide(c Caller, request api.Request) bool {
	return c.inPerson() && i.InForce().MayDecide(c.User, request.Needs, request.User)
}

// concerns admits those who decide a request, and the person whose work it is.
func (i *Issuer) concerns(c Caller, request api.Request) bool {
	return c.User == request.User || i.InForce().MayDecide(c.User, request.Needs, request.User)
}

func (i *Issuer) maySee(c Caller, request api.Request) bool {
	return c.Admin || i.concerns(c, request)
}

// maySeeDiff keeps a diff from its own user unless they may fetch the repository. A
// user chooses what their push is compared with, and so could read any file through it.
func (i *Issuer) maySeeDiff(ctx context.Context, c Caller, request api.Request) bool {
	if c.User != request.User || len(request.Updates) == 0 {
		return i.concerns(c, request)
	}
	repo, err := i.Forge.Find(ctx, review.RepoQuery{Upstream: request.Upstream, Name: request.Repo})
	if err != nil || repo == nil || repo.ID != request.RepoID {
		return false
	}
	return i.InForce().MayRead(policy.Subject{User: c.User, Upstream: request.Upstream, Repo: *repo})
}

// ListRequests returns the requests that the caller may see.
func (i *Issuer) ListRequests(_ context.Context, c Caller, q api.RequestQuery) (requests []api.Request, err error) {
	if q.All {
		requests, err = i.store.LatestRequests(latestRequests)
	} else {
		requests, err = i.store.OpenRequests()
	}
	return slices.DeleteFunc(requests, func(request api.Request) bool { return !i.maySee(c, request) }), err
}

// visible wraps a lookup so that a request that the caller may not see does not exist.
func (i *Issuer) visible(c Caller, r store.Reader, id string) (api.Request, error) {
	request, err := r.Request(foldID(id))
	if errors.Is(err, store.ErrNotFound) || err == nil && !i.maySee(c, request) {
		return api.Request{}, refusal.NotFound.Errorf("%s has no request %q to see; `gitgrantctl approvals list` shows the open ones", c, id)
	}
	return request, err
}

// FindRequest returns a request without its commits and diff.
func (i *Issuer) FindRequest(c Caller, id string) (api.Request, error) {
	return i.visible(c, i.store.Reader, id)
}

// ShowRequest returns a request, with commits and diff for those who may see them.
func (i *Issuer) ShowRequest(ctx context.Context, c Caller, id string) (api.Request, error) {
	request, err := i.FindRequest(c, id)
	if err == nil && i.maySeeDiff(ctx, c, request) {
		request.Details, err = i.store.RequestDetails(request.ID)
	}
	return request, err
}

// Decide records the caller's vote.
func (i *Issuer) Decide(ctx context.Context, c Caller, decision api.Decision) (request api.Request, _ error) {
	vote := api.Vote{User: c.User, Approve: decision.Approve, Comment: strings.TrimSpace(decision.Comment), Time: time.Now().UTC()}
	if len(vote.Comment) > maxComment {
		return request, refusal.Invalid.Errorf("the comment is over %d bytes; shorten it", maxComment)
	}
	shown, err := i.ShowRequest(ctx, c, decision.Request)
	if err != nil {
		return request, err
	}
	unseen := vote.Approve && shown.Unseen()
	note := vote.Comment
	if unseen {
		note = strings.TrimSpace(note + " (approved without the whole diff)")
	}
	err = i.store.Write(func(tx *store.Tx) (err error) {
		if request, err = current(tx)(i.visible(c, tx.Reader, decision.Request)); err != nil {
			return err
		}
		if err := i.checkVoter(c, request, vote); err != nil {
			return err
		}
		if unseen && !decision.Unseen {
			return refusal.Denied.Errorf("you cannot see all that request %s would land; to approve it all the same, "+
				"tick the box in the console or pass --unseen", request.ID)
		}
		request.Votes = append(request.Votes, vote)
		event := api.EventApproval
		if !vote.Approve {
			request.State, event = api.Denied, api.EventDenial
		} else if i.InForce().Satisfied(request.Needs, request.User, request.Votes) {
			request.State, request.Expires = api.Approved, vote.Time.Add(request.ValidFor)
		}
		if err := tx.SaveRequest(request); err != nil {
			return err
		}
		if err := auditRequest(tx, request, event, vote.User, note); err != nil || request.State == api.Open {
			return err
		}
		return tx.AddNotice(request)
	})
	return request, err
}

// checkVoter also lets an approval that is still in force be taken back by a denial.
func (i *Issuer) checkVoter(c Caller, request api.Request, vote api.Vote) error {
	switch {
	case c.Kind == api.StoredLogin:
		return refusal.Denied.Errorf("a stored login cannot decide a request, since an agent may read it; use the console, or run `gitgrantctl login --approve`")
	case !c.inPerson():
		return refusal.Denied.Errorf("only a person decides a request; use the console, or run `gitgrantctl login --approve`")
	case !i.MayDecide(c, request) && c.User == request.User:
		return refusal.Denied.Errorf("%s cannot decide their own agent's request, since the rule does not name `owner`; ask %s", c.User, request.Needs)
	case !i.MayDecide(c, request):
		return refusal.Denied.Errorf("request %s is for %s to decide, and %s is not among them", request.ID, request.Needs, c.User)
	case request.State != api.Open && (request.State != api.Approved || vote.Approve):
		return refusal.Conflict.Errorf("request %s is already %s", request.ID, request.State)
	case vote.Approve && slices.ContainsFunc(request.Votes, func(earlier api.Vote) bool { return earlier.User == c.User }):
		return refusal.Conflict.Errorf("%s has already approved request %s, which needs %s", c.User, request.ID, request.Needs)
	}
	return nil
}
