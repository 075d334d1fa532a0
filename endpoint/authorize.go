package endpoint

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/gitgrant/gitgrant/internal/grant"
	"github.com/gitgrant/gitgrant/internal/jsonhttp"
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
	_, err = grant.ProofChecker{Origin: c.Verifier.Audience, Seen: c.used}.Check(c.r, token, claims.Key.Thumbprint, now)
	switch {
	case errors.Is(err, grant.ErrOtherKey):
		return c.challenge(invalidToken, err)
	case err != nil:
		return c.challenge(invalidProof, err)
	case claims.Op != grant.OpOf(c.service):
		return jsonhttp.Errorf(http.StatusForbidden, "the grant is for a %s, not a %s; ask for the right one", claims.Op, grant.OpOf(c.service))
	case claims.Repo.Value.Key() != c.repo.Key():
		return jsonhttp.Errorf(http.StatusForbidden, "the grant is for %s, not %s; ask for the right one", claims.Repo.Value, c.repo)
	case c.used.Used(c.grantKey()):
		return c.challenge(invalidToken, errSpent)
	}
	return nil
}

var errSpent = errors.New("the grant is spent")

func (c *call) grantKey() string { return "grant " + c.claims.ID }

// spend uses the grant up. Of requests that race with one grant, one passes.
func (c *call) spend() error {
	first, err := c.used.Use(c.grantKey(), c.claims.LastUse())
	if err == nil && !first {
		err = c.challenge("invalid_token", errSpent)
	}
	return err
}

func (c *call) challenge(code string, cause error) error {
	header := `DPoP algs="EdDSA"`
	if code != "" {
		header = fmt.Sprintf(`DPoP error=%q, algs="EdDSA"`, code)
	}
	c.w.Header().Set("WWW-Authenticate", header)
	return jsonhttp.Errorf(http.StatusUnauthorized, "the gateway refused the grant (%v); run the command again through gitgrant", cause)
}
