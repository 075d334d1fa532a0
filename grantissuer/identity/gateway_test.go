package identity

import (
	"context"
	"crypto/ed25519"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/gitgrant/gitgrant/grantissuer/keys"
	"github.com/gitgrant/gitgrant/grantissuer/policy"
	"github.com/gitgrant/gitgrant/grantissuer/sso"
	"github.com/gitgrant/gitgrant/grantissuer/store"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/contract/review"
)

const gatewayURL = "https://gateway.example"

var (
	grace = Caller{Token: api.Token{Kind: api.Console, User: "grace"}, Admin: true}
	ada   = Caller{Token: api.Token{Kind: api.Console, User: "ada"}}
)

// gateway is identity on a real store, with a clock that only the test moves.
type gateway struct {
	*testing.T
	now      time.Time
	store    *store.Store
	people   *People
	machines *Machines
	tokens   *Tokens
}

func newGateway(t *testing.T, provider *sso.Provider) *gateway {
	g := &gateway{T: t, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	clock := func() time.Time { return g.now }
	s, err := store.Open(t.Context(), store.InFolder(t.TempDir()))
	g.must(err)
	t.Cleanup(func() { s.Close() })
	s.Now, g.store = clock, s
	compiled, err := policy.Compile(policy.Config{
		Roles: []policy.Role{
			{Name: "admins", Admin: true}, {Name: "dev", Fetch: policy.Coverage{Repos: []string{"acme/*"}}},
		},
		Users:  []policy.User{{Name: "grace", Roles: []string{"admins"}}, {Name: "ada", Roles: []string{"dev"}}},
		Groups: []policy.User{{Name: "engineers", Roles: []string{"dev"}}},
	}, []string{"github"})
	g.must(err)
	config := PeopleConfig{URL: gatewayURL, Policy: compiled, SSO: provider, Now: clock, Log: zap.NewNop()}
	g.people, err = LoadPeople(t.Context(), s, config)
	g.must(err)
	ring, err := keys.Open(t.Context(), s, clock)
	g.must(err)
	g.machines = &Machines{
		Store: s, People: g.people, Keys: ring, Rates: NewRates(clock), URL: gatewayURL, Rate: 2, Now: clock,
		Ledger: func(ctx context.Context) review.Ledger { return s.Read(ctx) },
	}
	g.tokens = &Tokens{Store: s, People: g.people, URL: gatewayURL, Now: clock, Log: zap.NewNop()}
	return g
}

func (g *gateway) pass(d time.Duration) { g.now = g.now.Add(d) }

func (g *gateway) must(err error) {
	g.Helper()
	if err != nil {
		g.Fatal(err)
	}
}

func (g *gateway) refused(err error, text string) {
	g.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		g.Fatalf("want %q, got %v", text, err)
	}
}

func (g *gateway) invite(user string) api.EnrolRequest {
	invitation, err := g.tokens.Invite(g.Context(), grace, api.InviteRequest{User: user, TTL: time.Hour})
	g.must(err)
	return api.EnrolRequest{Token: invitation.Token}
}

// enrol returns a new machine of the user, and its key.
func (g *gateway) enrol(user string) (api.Machine, ed25519.PrivateKey) {
	public, key, err := ed25519.GenerateKey(nil)
	g.must(err)
	machine, err := g.machines.Enrol(g.Context(), grant.PublicJWK(public).Thumbprint(), g.invite(user))
	g.must(err)
	return machine, key
}

// call returns a request with a fresh proof.
func (g *gateway) call(key ed25519.PrivateKey, session string) *http.Request {
	req := httptest.NewRequest(http.MethodPost, gatewayURL+"/call", nil)
	g.must(grant.Prove(req, key, session, g.now))
	return req
}

// access returns why a machine is refused now.
func (g *gateway) access(key ed25519.PrivateKey) error {
	agent, err := g.machines.ByKey(g.call(key, ""))
	if err != nil {
		return err
	}
	return g.people.CheckAccess(agent.Machine)
}

// link returns the secret of a sign-in link.
func (g *gateway) link(user string) string {
	link, err := g.tokens.CreateLink(g.Context(), grace, api.InviteRequest{User: user, TTL: time.Hour})
	g.must(err)
	_, secret, _ := strings.Cut(link.URL, "#")
	return secret
}

// authenticate returns why a token is refused now.
func (g *gateway) authenticate(token api.Token) error {
	_, err := g.tokens.Authenticate(g.Context(), token.Secret, token.Kind == api.Console)
	return err
}
