// Package grant implements Git Grant v1alpha1 and the DPoP proofs (RFC 9449) that bind it to a key.
package grant

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/google/uuid"

	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/support/reponame"
)

// Fixed points of the format.
const (
	Type     = "straza-grant+jwt"
	JWKSPath = "/.well-known/straza/jwks.json"
	Lifetime = 120 * time.Second
	Skew     = 60 * time.Second

	maxLifetime = 300 * time.Second
	maxSize     = 8000
	maxRefs     = 1000
)

// Op is what a grant opens.
type Op string

// The operations.
const (
	Fetch Op = "fetch"
	Push  Op = "push"
)

// OpOf returns the operation that a git service performs.
func OpOf(service gitwire.Service) Op {
	if service == gitwire.ReceivePack {
		return Push
	}
	return Fetch
}

// Actor is who acts for the user.
type Actor struct {
	Session string `json:"ses"`
	Kind    string `json:"kind"` // human, agent or service
	Harness string `json:"hrn,omitempty"`
}

// Confirmation names the key that must prove each use of a token.
type Confirmation struct {
	Thumbprint string `json:"jkt"`
}

// Object is the repository that a grant opens.
type Object struct {
	Type  string        `json:"type"`
	Value reponame.Name `json:"value"`
	ID    string        `json:"id"`
}

// Claims are a grant's claims.
type Claims struct {
	Issuer   string           `json:"iss"`
	Audience string           `json:"aud"`
	User     string           `json:"sub"`
	Upstream string           `json:"srv"`
	Actor    Actor            `json:"act"`
	IssuedAt int64            `json:"iat"`
	Expires  int64            `json:"exp"`
	ID       string           `json:"jti"`
	Key      Confirmation     `json:"cnf"`
	Repo     Object           `json:"obj"`
	Op       Op               `json:"op"`
	Refs     []gitwire.Update `json:"refs,omitzero"`
	Decision string           `json:"dec"`
	Approval string           `json:"apr,omitempty"`
	// Updates is gitgrant's extension: the Digest of updates that move only after a review.
	Updates string `json:"gitgrant_updates,omitempty"`

	Unvalidated `json:"-"`
}

// Digest names a set of updates, whatever their order.
func Digest(updates []gitwire.Update) string {
	lines := make([]string, len(updates))
	for i, u := range updates {
		lines[i] = u.String() + "\n"
	}
	slices.Sort(lines)
	return hash(strings.Join(lines, ""))
}

// Names reports whether the grant names exactly these updates.
func (c *Claims) Names(updates []gitwire.Update) bool {
	if c.Refs != nil {
		return Digest(c.Refs) == Digest(updates)
	}
	return c.Updates == Digest(updates)
}

// LastUse returns the time after which no verifier accepts the grant.
func (c *Claims) LastUse() time.Time { return time.Unix(c.Expires, 0).Add(Skew) }

// Verifier checks grants of one issuer for one audience.
type Verifier struct {
	Issuer   string
	Audience string
	Keys     jwt.Keyfunc
}

// Verify returns the claims of a grant that is valid at now.
func (v Verifier) Verify(token string, now time.Time) (*Claims, error) {
	c := new(Claims)
	if err := Parse(token, Type, c, v.Keys); err != nil {
		return nil, err
	}
	if err := c.checkShape(); err != nil {
		return nil, err
	}
	switch {
	case c.Issuer != v.Issuer:
		return nil, errors.New("iss is not this server's issuer")
	case c.Audience != v.Audience:
		return nil, errors.New("aud is not this server's git base URL")
	case c.Expires-c.IssuedAt > int64(maxLifetime.Seconds()):
		return nil, errors.New("exp minus iat is over 300 seconds")
	case time.Unix(c.IssuedAt, 0).After(now.Add(Skew)):
		return nil, errors.New("iat is in the future")
	case now.After(c.LastUse()):
		return nil, errors.New("the grant has expired")
	}
	return c, nil
}

func (c *Claims) checkShape() error {
	name, nameErr := reponame.Parse(string(c.Repo.Value))
	for _, claim := range []struct {
		name string
		ok   bool
	}{
		{"iss", c.Issuer != ""},
		{"aud", c.Audience != ""},
		{"sub", c.User != ""},
		{"srv", c.Upstream != ""},
		{"act", c.Actor.Session != "" && slices.Contains([]string{"human", "agent", "service"}, c.Actor.Kind)},
		{"iat", c.IssuedAt > 0},
		{"exp", c.Expires > c.IssuedAt},
		{"jti", len(c.ID) == 36 && uuid.Validate(c.ID) == nil},
		{"cnf", len(c.Key.Thumbprint) == base64.RawURLEncoding.EncodedLen(sha256.Size)},
		{"obj", c.Repo.Type == "repo" && nameErr == nil && name == c.Repo.Value && c.Repo.ID != ""},
		{"op", c.Op == Fetch || c.Op == Push},
		{"dec", c.Decision != ""},
		{"refs", c.Refs == nil || len(c.Refs) >= 1 && len(c.Refs) <= maxRefs && c.Updates == "" && gitwire.CheckUpdates(c.Refs) == nil},
	} {
		if !claim.ok {
			return fmt.Errorf("claim %s is missing or malformed", claim.name)
		}
	}
	if c.Op == Fetch && (c.Refs != nil || c.Updates != "") {
		return errors.New("refs on a fetch")
	}
	return nil
}

// Signer signs an issuer's tokens.
type Signer struct {
	KeyID string
	Key   ed25519.PrivateKey
}

// Sign returns a compact JWS of the given type.
func (s Signer) Sign(typ string, claims jwt.Claims) (string, error) {
	token := jwt.NewWithClaims(jwt.SigningMethodEdDSA, claims)
	token.Header["typ"], token.Header["kid"] = typ, s.KeyID
	return token.SignedString(s.Key)
}
