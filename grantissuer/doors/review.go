package doors

import (
	"context"
	"fmt"
	"time"

	"github.com/gitgrant/gitgrant/grantissuer/gate"
	"github.com/gitgrant/gitgrant/grantissuer/policy"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
)

// Review decides a push that the endpoint has inspected. A held push
// comes back here, so machine, roles and rules are checked again as they stand then.
func (d *Doors) Review(ctx context.Context, sub review.Submission) (review.Verdict, error) {
	claims := sub.Grant
	if claims == nil || sub.Facts == nil {
		return review.Verdict{}, refusal.Invalid.Errorf("a review needs a grant and facts")
	}
	machine, err := d.MachineByKey(ctx, claims.Key.Thumbprint)
	if err != nil {
		return review.Verdict{}, err
	}
	actor := gate.Actor{Machine: machine, Asker: api.Asker{Harness: claims.Actor.Harness, Waited: sub.Waited}}
	result, err := d.Gate.Decide(ctx, actor, gate.Attempt{
		Action:   policy.Push{Facts: sub.Facts, Atomic: sub.Atomic},
		Upstream: claims.Upstream, Repo: review.Repo{Name: claims.Repo.Value, ID: claims.Repo.ID},
		Gather: takeListed(sub.Repo), Details: sub.Details, Under: grantEntry(claims),
	})
	if err != nil {
		return review.Verdict{}, err
	}
	return verdictOf(result), nil
}

// takeListed completes an attempt's repository from the endpoint's listing, which has come with the review.
func takeListed(listed *review.Repo) func(context.Context, *gate.Attempt) error {
	return func(_ context.Context, attempt *gate.Attempt) error {
		if listed == nil || listed.ID != attempt.Repo.ID {
			const format = "%s is no longer the repository that was granted; push again"
			return refusal.Denied.Errorf(format, attempt.Repo.Name)
		}
		attempt.Repo = *listed
		return nil
	}
}

func verdictOf(result gate.Result) review.Verdict {
	if result.NeedsDetails {
		held, _ := result.HeldPart()
		return review.Verdict{NeedDetails: namesOf(held.OpenRefs())}
	}
	if result.Hold != nil {
		return review.Verdict{Hold: result.Hold}
	}
	return review.Verdict{
		Allowed: namesOf(result.OpenRefs()), Refused: result.RefusedRefs(), Workflows: result.NeedsWorkflows(),
	}
}

func namesOf(updates []gitwire.Update) (names []gitwire.RefName) {
	for _, u := range updates {
		names = append(names, u.Ref)
	}
	return names
}

func grantEntry(c *grant.Claims) *api.GrantEntry {
	return &api.GrantEntry{ID: c.ID, Audience: c.Audience, Expires: time.Unix(c.Expires, 0).UTC()}
}

// Exempt says what an inspection may leave out. Rules name repositories by their names alone, so it looks none up.
func (d *Doors) Exempt(q review.ExemptionQuery) review.Exemption {
	who := policy.UserAtRepo{User: q.User, Upstream: q.Upstream, Repo: review.Repo{Name: q.Name}}
	return d.policy().ForPush(who).Exemption(q.Refs, q.Branches)
}

// Record stores how a push ended.
func (d *Doors) Record(ctx context.Context, end review.Outcome) error {
	claims := end.Grant
	if claims == nil {
		return refusal.Invalid.Errorf("an outcome needs a grant")
	}
	machine, err := d.MachineByKey(ctx, claims.Key.Thumbprint)
	if err != nil {
		return err
	}
	outcome := gate.Outcome{Refs: end.Refs}
	if end.LFSObjects > 0 {
		outcome.Note = fmt.Sprintf("uploaded %d LFS objects of %d bytes", end.LFSObjects, end.LFSSize)
	}
	return d.Gate.Conclude(ctx, api.Entry{
		User: machine.User, Machine: machine.ID, Harness: claims.Actor.Harness, Grant: grantEntry(claims),
		Upstream: claims.Upstream, Repo: claims.Repo.Value, RepoID: claims.Repo.ID, Op: claims.Op,
	}, outcome)
}
