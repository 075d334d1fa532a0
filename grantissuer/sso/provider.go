// Package sso is the issuer's side of OpenID Connect: people's sign-in, and workloads' tokens.
package sso

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

// Timeout bounds one exchange with a provider.
const Timeout = 15 * time.Second

// Issuer is an OIDC issuer. It is looked up at first use, so that its outage does not stop the gateway from starting.
type Issuer struct {
	URL   string
	HTTP  *http.Client
	found atomic.Pointer[oidc.Provider]
}

func (i *Issuer) is(url string) bool {
	return strings.TrimRight(url, "/") == strings.TrimRight(i.URL, "/")
}

// discover returns a context for calls to the issuer, which the caller cancels.
func (i *Issuer) discover(ctx context.Context) (context.Context, context.CancelFunc, *oidc.Provider, error) {
	ctx, cancel := context.WithTimeout(oidc.ClientContext(ctx, &http.Client{Transport: i.HTTP.Transport, Timeout: Timeout}), Timeout)
	if found := i.found.Load(); found != nil {
		return ctx, cancel, found, nil
	}
	found, err := oidc.NewProvider(ctx, i.URL)
	if mismatch, ok := errors.AsType[*oidc.IssuerMismatchError](err); ok && i.is(mismatch.Discovered) {
		found, err = oidc.NewProvider(ctx, mismatch.Discovered)
	}
	if err != nil {
		return ctx, cancel, nil, fmt.Errorf("the identity provider at %s cannot be reached (%s)", i.URL, safetext.Cut(err.Error(), 300))
	}
	i.found.Store(found)
	return ctx, cancel, found, nil
}

// Provider signs people in.
type Provider struct {
	Issuer
	ClientID, ClientSecret, RedirectURL string
	// Scopes default to openid, email and profile, and to groups and offline_access where the provider has them.
	Scopes                 []string
	UserClaim, GroupsClaim string
	// Recheck is how often the provider is asked again. MaxAge ends the access of someone whom it has not confirmed.
	Recheck, MaxAge time.Duration

	style atomic.Int64 // the oauth2.AuthStyle that the provider last accepted
}

// Identity is what the provider says of someone.
type Identity struct {
	Name, Subject string
	Groups        []string
	Refresh       string
}

// Attempt is one sign-in under way. The browser keeps it.
type Attempt struct{ State, Nonce, Verifier string }

func (p *Provider) client(found *oidc.Provider) *oauth2.Config {
	scopes := p.Scopes
	if scopes == nil {
		var offered struct {
			Scopes []string `json:"scopes_supported"`
		}
		_ = found.Claims(&offered) // the list is optional
		scopes = append([]string{"email", "profile"}, slices.DeleteFunc(offered.Scopes, func(s string) bool { return s != "groups" && s != oidc.ScopeOfflineAccess })...)
	}
	if !slices.Contains(scopes, oidc.ScopeOpenID) {
		scopes = append([]string{oidc.ScopeOpenID}, scopes...)
	}
	return &oauth2.Config{ClientID: p.ClientID, ClientSecret: p.ClientSecret, RedirectURL: p.RedirectURL, Endpoint: found.Endpoint(), Scopes: scopes}
}

// Start returns where to send the browser.
func (p *Provider) Start(ctx context.Context) (string, Attempt, error) {
	_, cancel, found, err := p.discover(ctx)
	defer cancel()
	if err != nil {
		return "", Attempt{}, err
	}
	a := Attempt{rand.Text(), rand.Text(), oauth2.GenerateVerifier()}
	return p.client(found).AuthCodeURL(a.State, oidc.Nonce(a.Nonce), oauth2.S256ChallengeOption(a.Verifier)), a, nil
}

// Finish takes what the browser came back with.
func (p *Provider) Finish(ctx context.Context, a Attempt, state, code string) (Identity, error) {
	if a.State == "" || a.Nonce == "" || subtle.ConstantTimeCompare([]byte(a.State), []byte(state)) != 1 {
		return Identity{}, errors.New("this browser did not start the sign-in, or took too long")
	}
	ctx, cancel, found, err := p.discover(ctx)
	defer cancel()
	if err != nil {
		return Identity{}, err
	}
	token, failures := p.askForToken(found, func(client *oauth2.Config) (*oauth2.Token, error) {
		return client.Exchange(ctx, code, oauth2.VerifierOption(a.Verifier))
	})
	if token == nil {
		return Identity{}, exchangeFailure(failures)
	}
	return p.identify(ctx, found, token, a.Nonce)
}

// Refresh asks about someone again. Even beside an error, the result holds the refresh token if it has changed.
func (p *Provider) Refresh(ctx context.Context, subject, refresh string) (Identity, error) {
	if refresh == "" {
		return Identity{}, errors.New("the provider gave no refresh token")
	}
	ctx, cancel, found, err := p.discover(ctx)
	defer cancel()
	if err != nil {
		return Identity{}, err
	}
	token, failures := p.askForToken(found, func(client *oauth2.Config) (*oauth2.Token, error) {
		return client.TokenSource(ctx, &oauth2.Token{RefreshToken: refresh}).Token()
	})
	if token == nil {
		return Identity{}, refreshFailure(failures)
	}
	id, err := p.identify(ctx, found, token, "")
	if id.Refresh = token.RefreshToken; err == nil && id.Subject != subject {
		err = ErrGone
	}
	return id, err
}

// identify reads the ID token, and the userinfo endpoint for what that leaves out. Only a refresh may come without one.
func (p *Provider) identify(ctx context.Context, found *oidc.Provider, token *oauth2.Token, nonce string) (Identity, error) {
	all := claims{}
	if raw, _ := token.Extra("id_token").(string); raw != "" || nonce != "" {
		verified, err := found.Verifier(&oidc.Config{ClientID: p.ClientID}).Verify(ctx, raw)
		if err == nil && nonce != "" && verified.Nonce != nonce {
			err = errors.New("its nonce is another sign-in's")
		}
		if err == nil {
			err = verified.Claims(&all)
		}
		if err != nil {
			return Identity{}, fmt.Errorf("the ID token is not valid: %w", err)
		}
	}
	if (all[p.UserClaim] == nil || all[p.GroupsClaim] == nil) && found.UserInfoEndpoint() != "" {
		more := claims{}
		info, err := found.UserInfo(ctx, oauth2.StaticTokenSource(token))
		if err != nil || info.Claims(&more) != nil || all["sub"] != nil && info.Subject != all.one("sub") {
			return Identity{}, errors.New("the provider's userinfo endpoint failed, or named another account")
		}
		maps.Copy(more, all)
		all = more
	}
	id := Identity{Name: all.one(p.UserClaim), Subject: strings.TrimRight(p.URL, "/") + " " + all.one("sub"), Groups: all.values(p.GroupsClaim), Refresh: token.RefreshToken}
	slices.Sort(id.Groups)
	switch {
	case id.Name == "" || all.one("sub") == "":
		return id, fmt.Errorf("the provider sent no %s claim; an admin can choose another with user_claim", p.UserClaim)
	case p.UserClaim == "email" && all.one("email_verified") != "true":
		return id, errors.New("the provider has not verified the email address; verify it, or ask an admin to choose another user_claim")
	}
	return id, nil
}

// claims are a token's claims, whose names and types only the configuration knows.
type claims map[string]json.RawMessage

// values returns a claim as text: each item of a list, or else the one value.
func (c claims) values(name string) (values []string) {
	var items []json.RawMessage
	if json.Unmarshal(c[name], &items) != nil && c[name] != nil {
		items = []json.RawMessage{c[name]}
	}
	for _, item := range items {
		var text string
		if json.Unmarshal(item, &text) != nil {
			text = string(item) // a number, true or false
		}
		values = append(values, text)
	}
	return values
}

func (c claims) one(name string) string {
	if values := c.values(name); len(values) == 1 {
		return values[0]
	}
	return ""
}
