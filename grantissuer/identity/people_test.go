package identity

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/gitgrant/gitgrant/grantissuer/sso"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
)

var bo = sso.Identity{Name: "Bo", Subject: "7", Groups: []string{"engineers"}, Refresh: "refresh"}

// providerThatIsDown returns an identity provider that fails every call.
func providerThatIsDown(t *testing.T) *sso.Provider {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	t.Cleanup(server.Close)
	return &sso.Provider{
		Issuer: sso.Issuer{URL: server.URL, HTTP: server.Client()}, Recheck: time.Minute, MaxAge: time.Hour,
	}
}

func TestAccessOutlastsAnOutageOnlyUntilMaxAge(t *testing.T) {
	g := newGateway(t, providerThatIsDown(t))
	session, err := g.people.SignInBySSO(t.Context(), bo)
	g.must(err)
	g.must(g.authenticate(session))
	_, key := g.enrol("bo")

	g.pass(59 * time.Minute)
	g.must(g.people.Recheck(t.Context()))
	g.must(g.access(key))
	g.pass(2 * time.Minute)
	g.must(g.people.Recheck(t.Context()))
	g.refused(g.access(key), "no longer vouches for bo")
	g.refused(g.authenticate(session), "no longer has the user bo")

	_, err = g.people.SignInBySSO(t.Context(), bo)
	g.must(err)
	g.must(g.access(key))
}

func TestANameHasOneHolderUntilItIsForgotten(t *testing.T) {
	g := newGateway(t, providerThatIsDown(t))
	_, err := g.people.SignInBySSO(t.Context(), sso.Identity{Name: "bo", Subject: "6"})
	g.refused(err, "no group that has a role")
	session, err := g.people.SignInBySSO(t.Context(), bo)
	g.must(err)
	g.must(g.authenticate(session))
	_, key := g.enrol("bo")

	successor := bo
	successor.Subject = "8"
	_, err = g.people.SignInBySSO(t.Context(), successor)
	g.refused(err, "belongs to another account")
	_, err = g.people.Forget(t.Context(), grace, "BO")
	g.must(err)
	next, err := g.people.SignInBySSO(t.Context(), successor)
	g.must(err)

	g.refused(g.access(key), "was revoked")
	g.refused(g.authenticate(session), "the token is wrong")
	machines, err := g.machines.List(t.Context(), Caller{Token: next}, jsonhttp.None{})
	if err != nil || len(machines) > 0 {
		t.Fatalf("the next holder inherits %+v, %v", machines, err)
	}
}
