package caddymodules

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/gitgrant/gitgrant/grantissuer/console"
	"github.com/gitgrant/gitgrant/grantissuer/policy"
	"github.com/gitgrant/gitgrant/grantissuer/sso"
	"github.com/gitgrant/gitgrant/internal/support/baseurl"
)

// OIDC is the identity provider that people sign in with.
type OIDC struct {
	Issuer   string `json:"issuer"`
	ClientID string `json:"client_id"`
	// ClientSecret is left out for a public client.
	ClientSecret string `json:"client_secret,omitempty"`
	// Scopes default to openid, email and profile, and to groups and offline_access where the provider has them.
	Scopes []string `json:"scopes,omitempty"`
	// UserClaim names the user. Default: email, which must be verified.
	UserClaim string `json:"user_claim,omitempty"`
	// GroupsClaim defaults to groups.
	GroupsClaim string `json:"groups_claim,omitempty"`
	// Recheck is how often the provider is asked about each person. Default 15 minutes.
	Recheck caddy.Duration `json:"recheck,omitempty"`
	// MaxAge ends the access of a person whom the provider has not confirmed for so long. Default 12 hours.
	MaxAge caddy.Duration `json:"max_age,omitempty"`
	CAFile string         `json:"ca_file,omitempty"`
}

// Workload lets a platform's jobs enrol with their OIDC tokens.
type Workload struct {
	Name   string `json:"name"`
	Issuer string `json:"issuer"`
	// Audience defaults to public_url.
	Audience string          `json:"audience,omitempty"`
	Claims   []sso.Condition `json:"claims"`
	// User is whose roles the jobs get. Default: the workload's name.
	User string `json:"user,omitempty"`
	// Lifetime is how long an enrolment lasts. Default an hour.
	Lifetime caddy.Duration `json:"lifetime,omitempty"`
	CAFile   string         `json:"ca_file,omitempty"`
}

func (w *Workload) user() string { return policy.Fold(cmp.Or(w.User, w.Name)) }

func (a *App) parseOIDC(d *caddyfile.Dispenser) error {
	o := new(OIDC)
	if err := value(&o.Issuer, baseurl.Parse).parse(d); err != nil {
		return err
	}
	a.OIDC = o
	return parseBlock(d, options{
		"client_id":     text(&o.ClientID).required(),
		"client_secret": text(&o.ClientSecret),
		"scopes":        list(&o.Scopes),
		"user_claim":    text(&o.UserClaim),
		"groups_claim":  text(&o.GroupsClaim),
		"recheck":       duration(&o.Recheck),
		"max_age":       duration(&o.MaxAge),
		"ca_file":       text(&o.CAFile),
	})
}

func (a *App) parseWorkload(d *caddyfile.Dispenser, name string) error {
	w := &Workload{Name: name}
	a.Workloads = append(a.Workloads, w)
	return parseBlock(d, options{
		"issuer":   value(&w.Issuer, baseurl.Parse).required(),
		"audience": text(&w.Audience),
		"user":     text(&w.User),
		"lifetime": duration(&w.Lifetime),
		"ca_file":  text(&w.CAFile),
		"claim": {repeats: true, parse: func(d *caddyfile.Dispenser) error {
			if !d.NextArg() {
				return d.Err("claim needs a name and patterns: write `claim NAME PATTERN...`")
			}
			w.Claims = append(w.Claims, sso.Condition{Claim: d.Val(), Patterns: d.RemainingArgs()})
			return nil
		}},
	})
}

func (a *App) checkWorkloads(compiled *policy.Policy) error {
	for n, w := range a.Workloads {
		err := sso.CheckConditions(w.Claims)
		switch {
		case !compiled.HasUser(w.user()):
			err = fmt.Errorf("it acts as the user %s: add `user %[1]s ROLE`", w.user())
		case slices.ContainsFunc(a.Workloads[:n], func(other *Workload) bool { return strings.EqualFold(other.Name, w.Name) }):
			err = errors.New("the name is used twice: rename one")
		case w.Lifetime < 0:
			err = errors.New("lifetime is negative")
		}
		if err != nil {
			return &policy.ConfigError{Kind: "workload", Index: n, Name: w.Name, Msg: err.Error()}
		}
	}
	return nil
}

func provisionIssuer(into *sso.Issuer, url, caFile string) (err error) {
	if into.URL, err = baseurl.Parse(url); err == nil {
		into.HTTP, _, err = httpClient(caFile)
	}
	return err
}

func (a *App) provisionIdentity() (err error) {
	a.issuing.MachineLifetime = time.Duration(a.MachineLifetime)
	for _, w := range a.Workloads {
		workload := &sso.Workload{
			Name: policy.Fold(w.Name), User: w.user(), Audience: cmp.Or(w.Audience, a.PublicURL), Conditions: w.Claims,
			Lifetime: cmp.Or(time.Duration(w.Lifetime), time.Hour),
		}
		if err := provisionIssuer(&workload.Issuer, w.Issuer, w.CAFile); err != nil {
			return fmt.Errorf("workload %s: %w", w.Name, err)
		}
		a.issuing.Workloads = append(a.issuing.Workloads, workload)
	}
	o := a.OIDC
	if o == nil {
		return nil
	}
	p := &sso.Provider{
		RedirectURL: a.PublicURL + console.CallbackPath, Scopes: o.Scopes, UserClaim: cmp.Or(o.UserClaim, "email"), GroupsClaim: cmp.Or(o.GroupsClaim, "groups"),
		Recheck: cmp.Or(time.Duration(o.Recheck), 15*time.Minute), MaxAge: cmp.Or(time.Duration(o.MaxAge), 12*time.Hour),
	}
	if p.ClientID, err = resolve("client_id", o.ClientID); err == nil && o.ClientSecret != "" {
		p.ClientSecret, err = resolve("client_secret", o.ClientSecret)
	}
	if min(o.Recheck, o.MaxAge) < 0 {
		err = errors.New("recheck or max_age is negative")
	}
	if err == nil {
		err = provisionIssuer(&p.Issuer, o.Issuer, o.CAFile)
	}
	if err != nil {
		return fmt.Errorf("oidc: %w", err)
	}
	a.issuing.SSO = p
	return nil
}
