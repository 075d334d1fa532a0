package sso

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/golang-jwt/jwt/v5"

	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

// Workload lets a platform's jobs enrol with the tokens that it gives them.
type Workload struct {
	Issuer
	Name, User, Audience string
	// Conditions must all hold.
	Conditions []Condition
	Lifetime   time.Duration // of an enrolment
}

// Condition holds where a value of the claim matches one of the patterns, in which * stays within slashes and ** does not.
type Condition struct {
	Claim    string   `json:"claim"`
	Patterns []string `json:"patterns"`
}

// CheckConditions refuses conditions that every customer of the platform could meet.
func CheckConditions(conditions []Condition) error {
	narrow := false
	for _, c := range conditions {
		if len(c.Patterns) == 0 || slices.ContainsFunc(c.Patterns, func(p string) bool { return !doublestar.ValidatePattern(p) }) {
			return fmt.Errorf("claim %s needs valid patterns: write `claim NAME PATTERN...`", c.Claim)
		}
		narrow = narrow || c.Claim != "iss" && c.Claim != "aud" && !slices.ContainsFunc(c.Patterns, func(p string) bool { return strings.IndexAny(p, "*?") == 0 })
	}
	if !narrow {
		return errors.New("anyone on that platform could enrol: add a condition that names your own jobs, such as `claim repository_owner_id 123`")
	}
	return nil
}

// Job is a verified token.
type Job struct {
	Workload *Workload
	Subject  string
	// TokenID names the token however its signature is spelled.
	TokenID         string
	Issued, Expires time.Time
}

// Identify returns the first workload that a token belongs to.
func Identify(ctx context.Context, workloads []*Workload, token string) (Job, error) {
	// The token only picks among the configured issuers. It never names a URL to call.
	var unverified jwt.RegisteredClaims
	if _, _, err := jwt.NewParser().ParseUnverified(token, &unverified); err != nil {
		return Job{}, errors.New("it is not a JWT; pass the platform's token as it is")
	}
	err := fmt.Errorf("no workload has the issuer %.200q; ask an admin to add one", unverified.Issuer)
	for _, w := range workloads {
		if w.is(unverified.Issuer) {
			var job Job
			if job, err = w.verify(ctx, token); err == nil {
				return job, nil
			}
		}
	}
	return Job{}, err
}

func (w *Workload) verify(ctx context.Context, token string) (Job, error) {
	ctx, cancel, found, err := w.discover(ctx)
	defer cancel()
	if err != nil {
		return Job{}, err
	}
	var all claims
	verified, err := found.Verifier(&oidc.Config{ClientID: w.Audience}).Verify(ctx, token)
	if err == nil {
		err = verified.Claims(&all)
	}
	if err != nil {
		return Job{}, fmt.Errorf("%s; ask the platform for a new one with the audience %s", safetext.Cut(err.Error(), 300), w.Audience)
	}
	for _, c := range w.Conditions {
		if !slices.ContainsFunc(all.values(c.Claim), func(value string) bool {
			return slices.ContainsFunc(c.Patterns, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, value) })
		}) {
			return Job{}, fmt.Errorf("its claim %s meets no workload's condition; ask an admin", c.Claim)
		}
	}
	signed := token[:strings.LastIndex(token, ".")]
	id := fmt.Sprintf("%x", sha256.Sum256([]byte(signed)))
	return Job{w, verified.Subject, id, verified.IssuedAt, verified.Expiry}, nil
}
