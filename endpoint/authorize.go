package endpoint

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gitgrant/gitgrant/endpoint/upstream"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/contract/review"
)

// authorize makes the format's checks in their order. A push's commands are checked once they are read.
func (c *call) authorize() error {
	const invalidToken, invalidProof = "invalid_token", "invalid_dpop_proof"
	now := time.Now()
	token, err := grant.TokenOf(c.r)
	if err != nil {
		code := invalidToken
		if c.r.Header.Get("Authorization") == "" {
			code = ""
		}
		return c.challenge(code, err)
	}
	claims, err := c.Verifier.Verify(token, now)
	if err != nil {
		return c.challenge(invalidToken, err)
	}
	c.claims = claims
	proof, err := grant.CheckProof(c.r, c.Verifier.Audience, token, c.machine(), now)
	switch {
	case errors.Is(err, grant.ErrOtherKey):
		return c.challenge(invalidToken, err)
	case err != nil:
		return c.challenge(invalidProof, err)
	}
	standing, err := c.admit(c.r.Context(), review.Admission{Use: proof.ID, Until: proof.LastUse, Unused: c.grantKey()})
	switch {
	case err != nil:
		return err
	case standing.Repeated:
		return c.challenge(invalidProof, grant.ErrProofUsed)
	case claims.Op != grant.OpOf(c.service):
		return refusal.Denied.Errorf("the grant is for a %s, not a %s; ask for the right one", claims.Op, grant.OpOf(c.service))
	case claims.Repo.Value.Key() != c.repo.Key():
		return refusal.Denied.Errorf("the grant is for %s, not %s; ask for the right one", claims.Repo.Value, c.repo)
	case standing.Spent:
		return c.challenge(invalidToken, errSpent)
	}
	return nil
}

var errSpent = errors.New("the grant is spent")

func (c *call) grantKey() string { return "grant " + c.claims.ID }

// spend uses the grant up. Of requests that race with one grant, one passes.
func (c *call) spend() error {
	standing, err := c.admit(c.r.Context(), review.Admission{Use: c.grantKey(), Until: c.claims.LastUse()})
	if err == nil && standing.Repeated {
		err = c.challenge("invalid_token", errSpent)
	}
	return err
}

func (c *call) machine() string { return c.claims.Key.Thumbprint }

// admit asks the issuer. Another issuer has no call for it, so there this endpoint alone remembers.
func (c *call) admit(ctx context.Context, a review.Admission) (review.Standing, error) {
	if a.Machine = c.machine(); c.Issuer == nil {
		return a.Against(c.used)
	}
	return c.Issuer.Admit(ctx, a)
}

// reportRunning tells the issuer that this replica is still at work on the push, even if git has left.
func (c *call) reportRunning(ctx context.Context) error {
	_, err := c.admit(ctx, review.Admission{Running: c.claims.ID})
	return err
}

// watchAccess ends a long request soon after its machine has lost access. An issuer that does not answer ends nothing.
func (c *call) watchAccess() (stop func()) {
	const every = 2 * time.Second
	ctx, cancel := context.WithCancelCause(c.r.Context())
	c.r = c.r.WithContext(ctx)
	timer := time.AfterFunc(every, func() {
		for ctx.Err() == nil {
			_, err := c.admit(ctx, review.Admission{})
			if worded, ok := refusal.As(err); ok && worded.Kind == refusal.Denied {
				cancel(worded)
			}
			_ = upstream.Sleep(ctx, every) // the loop looks at ctx
		}
	})
	return func() { timer.Stop(); cancel(nil) }
}

func (c *call) challenge(code string, cause error) error {
	header := `DPoP algs="EdDSA"`
	if code != "" {
		header = fmt.Sprintf(`DPoP error=%q, algs="EdDSA"`, code)
	}
	c.w.Header().Set("WWW-Authenticate", header)
	return refusal.Unauthenticated.Errorf("the gateway refused the grant (%v); run the command again through gitgrant", cause)
}
