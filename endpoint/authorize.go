package endpoint

import (
	"errors"
	"fmt"
	"time"

	"github.com/gitgrant/gitgrant/endpoint/exchange"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/contract/review"
)

// The error codes of a DPoP challenge.
const (
	invalidToken = "invalid_token"
	invalidProof = "invalid_dpop_proof"
)

// challenge refuses a grant or a proof.
type challenge struct {
	code  string // empty where no credential was shown
	cause error
}

func (c challenge) Error() string { return c.Unwrap().Error() }

func (c challenge) Unwrap() error {
	const format = "the gateway refused the grant (%v); run the command again through gitgrant"
	return refusal.Unauthenticated.Errorf(format, c.cause)
}

func (c challenge) header() string {
	if c.code == "" {
		return `DPoP algs="EdDSA"`
	}
	return fmt.Sprintf(`DPoP error=%q, algs="EdDSA"`, c.code)
}

// authorize makes the format's checks in their order. A push's commands are checked once they are read.
func (e *Endpoint) authorize(x *exchange.Exchange, to route) (*admission, error) {
	now := time.Now()
	token, err := grant.TokenOf(x.Request)
	if err != nil {
		if x.Request.Header.Get("Authorization") == "" {
			return nil, challenge{cause: err}
		}
		return nil, challenge{invalidToken, err}
	}
	claims, err := e.config.Verifier.Verify(token, now)
	if err != nil {
		return nil, challenge{invalidToken, err}
	}
	x.Claims = claims
	proof, err := grant.CheckProof(x.Request, e.config.Verifier.Audience, token, x.Machine(), now)
	switch {
	case errors.Is(err, grant.ErrOtherKey):
		return nil, challenge{invalidToken, err}
	case err != nil:
		return nil, challenge{invalidProof, err}
	}
	a := &admission{claims: claims, admitter: e.config.Issuer}
	if e.config.Issuer == nil {
		a.admitter = ownLedger{e.state.used}
	}
	use := review.Admission{Machine: x.Machine(), Use: proof.ID, Until: proof.LastUse, Unused: a.grantKey()}
	mismatch := checkScope(claims, to)
	_, isApart := e.config.Issuer.(review.AdmittingReviewer)
	a.withReview = isApart && to.isPush() && mismatch == nil
	err = a.require(x.Context(), use)
	if mismatch != nil && (err == nil || errors.Is(err, errSpent)) {
		return nil, mismatch
	}
	return a, err
}

func checkScope(claims *grant.Claims, to route) error {
	if op := grant.OpOf(to.service); claims.Op != op {
		return refusal.Denied.Errorf("the grant is for a %s, not a %s; ask for the right one", claims.Op, op)
	}
	if granted := claims.Repo.Value; granted.Key() != to.repo.Key() {
		return refusal.Denied.Errorf("the grant is for %s, not %s; ask for the right one", granted, to.repo)
	}
	return nil
}
