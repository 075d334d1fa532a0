package doors

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/gitgrant/gitgrant/grantissuer/gate"
	"github.com/gitgrant/gitgrant/grantissuer/policy"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/support/reponame"
)

// Grant answers a request for a grant. Its record is on disk before the grant is signed.
func (d *Doors) Grant(ctx context.Context, a Agent, req api.GrantRequest) (api.GrantAnswer, error) {
	attempt, err := attemptOf(req)
	if err != nil {
		return api.GrantAnswer{}, refusal.Invalid.Errorf("%v", err)
	}
	upstream := d.upstreamAt(req.Origin)
	attempt.Upstream = upstream.Name
	attempt.Gather = func(ctx context.Context, attempt *gate.Attempt) error {
		if err := d.locate(ctx, a.Machine.User, upstream, attempt); err != nil {
			return err
		}
		// The grant's time starts only now, since a first listing can be slow.
		expires := d.Gate.Now().Add(grant.Lifetime).Truncate(time.Second).UTC()
		attempt.Issues = &api.GrantEntry{ID: uuid.NewString(), Audience: d.EndpointURL, Expires: expires}
		return nil
	}
	result, err := d.Gate.Decide(ctx, gate.Actor{Machine: a.Machine, Asker: req.Asker}, attempt)
	if err != nil {
		return api.GrantAnswer{}, err
	}
	answer := api.GrantAnswer{Hold: result.Hold, Refused: result.RefusedRefs()}
	if result.Pending() || result.Refused() {
		return answer, nil
	}
	if answer.Grant, err = d.Sign(d.claims(a, result)); err != nil {
		return api.GrantAnswer{}, fmt.Errorf("sign the grant: %w", err)
	}
	answer.RepoID = result.Record.RepoID
	answer.RepoURL = fmt.Sprintf("%s/git/%s.git", d.EndpointURL, result.Record.Repo)
	return answer, nil
}

func attemptOf(req api.GrantRequest) (attempt gate.Attempt, _ error) {
	name, err := reponame.Parse(string(req.Repo))
	if err != nil {
		return attempt, err
	}
	attempt.Repo = review.Repo{Name: name}
	switch {
	case req.Op == grant.Push:
		attempt.Action = policy.OpenPush{
			Updates: req.Updates, Atomic: req.Atomic, HasOptions: req.HasOptions, Signed: req.Signed,
		}
	case req.Op == grant.Fetch && len(req.Updates) == 0:
		attempt.Action = policy.Fetch{}
	default:
		return attempt, errors.New("a grant is for a fetch or a push, and only a push has updates")
	}
	if req.LFS && req.Op == grant.Fetch {
		attempt.Note = "LFS download"
	}
	return attempt, gitwire.CheckUpdates(req.Updates)
}

// claims returns the grant that a record says was issued.
func (d *Doors) claims(a Agent, result gate.Result) *grant.Claims {
	record := result.Record
	claims := &grant.Claims{
		Issuer: d.URL, Audience: d.EndpointURL, ID: record.Grant.ID, User: record.User, Upstream: record.Upstream,
		IssuedAt: record.Grant.Expires.Add(-grant.Lifetime).Unix(), Expires: record.Grant.Expires.Unix(),
		Actor: grant.Actor{Session: a.Session, Kind: "agent", Harness: record.Harness},
		Key:   grant.Confirmation{Thumbprint: a.Thumbprint},
		Repo:  grant.Object{Type: "repo", Value: record.Repo, ID: record.RepoID},
		Op:    record.Op, Decision: record.ID, Approval: record.Request,
	}
	if a.Machine.Workload != "" {
		claims.Actor.Kind = "service"
	}
	if result.ByRef() {
		claims.Updates = grant.Digest(result.OpenRefs())
	}
	return claims
}
