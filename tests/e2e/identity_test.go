package e2e

import (
	"crypto/rand"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/oauth2-proxy/mockoidc"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/tests/stack"
)

// provider is an OIDC provider on loopback.
type provider struct {
	*mockoidc.MockOIDC
	// refusal, where set, is its answer to every refresh.
	refusal  atomic.Pointer[mockoidc.ServerError]
	usedPKCE atomic.Bool
}

func newProvider(t *testing.T) *provider {
	server, err := mockoidc.NewServer(nil)
	must(t, err)
	p := &provider{MockOIDC: server}
	var turn sync.Mutex // its sessions have no lock of their own
	must(t, p.AddMiddleware(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			turn.Lock()
			defer turn.Unlock()
			if r.FormValue("code_challenge_method") == "S256" {
				p.usedPKCE.Store(true)
			}
			if refusal := p.refusal.Load(); refusal != nil && r.FormValue("grant_type") == "refresh_token" {
				p.QueueError(refusal)
			}
			next.ServeHTTP(w, r)
		})
	}))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, p.Start(listener, nil))
	t.Cleanup(func() { _ = p.Shutdown() })
	return p
}

func (p *provider) configure(options string) func(*stack.Stack) {
	return func(s *stack.Stack) {
		s.Gateway.Policy += fmt.Sprintf("\noidc %s/ {\nclient_id %s\nclient_secret %s\n%s\n}\ngroup release release-approvers\ngroup payments read write-payments",
			p.Issuer(), p.ClientID, p.ClientSecret, options)
	}
}

// next says who signs in next.
func (p *provider) next(email string, groups ...string) {
	p.QueueUser(&mockoidc.MockUser{Subject: "id of " + email, Email: email, EmailVerified: true, Groups: groups})
}

// selfEnrol enrols a machine as the person signed in, and returns its agent.
func (v visitor) selfEnrol() repo {
	env := v.Base.With("GITGRANT_HOME=" + v.Path("machine-"+rand.Text()))
	v.confirm(v.start(env, "gitgrant", "enroll", "--sso", "--no-socket", "--ca-file", v.Path("ca.pem"), v.Gateway.URL))
	return v.wired(env)
}

func (w *world) wired(env stack.Env) repo {
	wired, err := w.Wire(env)
	must(w.t, err)
	return w.at(wired, w.Dir)
}

func TestSingleSignOn(t *testing.T) {
	provider := newProvider(t)
	w := newWorld(t, provider.configure("recheck 1s"))
	provider.next("nobody@example.com", "sales")
	contains(t, w.visitor().page("sso"), "is in no group that has a role here")
	provider.QueueUser(&mockoidc.MockUser{Subject: "x", Email: "ada@example.com", Groups: []string{"payments"}})
	contains(t, w.visitor().page("sso"), "has not verified the email address")
	contains(t, w.visitor().page("sso/callback?state=x&code=y"), "this browser did not start the sign-in")

	provider.next("Dev@Example.com", "payments")
	dev := w.visitor()
	contains(t, dev.page("sso"), "dev@example.com")
	equal(t, "PKCE", provider.usedPKCE.Load(), true)
	agent := dev.selfEnrol()
	agent.git("ls-remote", w.RepoURL(payAPI))
	agent.fails("no role of dev@example.com covers", "ls-remote", w.RepoURL("acme/payroll"))

	// Another account cannot take the name over.
	provider.QueueUser(&mockoidc.MockUser{Subject: "other", Email: "dev@example.com", EmailVerified: true, Groups: []string{"release"}})
	contains(t, w.visitor().page("sso"), "belongs to another account")

	provider.refusal.Store(&mockoidc.ServerError{Code: 400, Error: "invalid_grant"})
	eventually(t, "access to end", func() bool { return !ctl[[]api.Person](w, "people", "list")[0].Lapsed.IsZero() })
	agent.fails("no longer vouches for dev@example.com", "ls-remote", w.RepoURL(payAPI))
	contains(t, dev.page(""), "Sign in")

	provider.refusal.Store(nil)
	provider.next("Dev@Example.com", "payments")
	dev.page("sso")
	agent.git("ls-remote", w.RepoURL(payAPI))
	ctl[api.Person](w, "people", "forget", "dev@example.com")
	agent.fails("was revoked", "ls-remote", w.RepoURL(payAPI))
}

// Dex answers 400 invalid_request for a refresh token that was revoked, and 500 invalid_request where the directory
// behind it does not confirm the person, which may also be an outage.
func TestAccessEndsAtAProviderThatAnswersInvalidRequest(t *testing.T) {
	provider := newProvider(t)
	w := newWorld(t, provider.configure("recheck 1s"))
	provider.next("dev@example.com", "payments")
	dev := w.visitor()
	dev.page("sso")
	agent := dev.selfEnrol()
	lapsed := func() bool { return !ctl[[]api.Person](w, "people", "list")[0].Lapsed.IsZero() }

	provider.refusal.Store(&mockoidc.ServerError{Code: 500, Error: "invalid_request"})
	eventually(t, "access to end", lapsed)
	agent.fails("no longer vouches for dev@example.com", "ls-remote", w.RepoURL(payAPI))
	provider.refusal.Store(nil)
	eventually(t, "access to return after an outage", func() bool { return !lapsed() })
	agent.git("ls-remote", w.RepoURL(payAPI))

	provider.refusal.Store(&mockoidc.ServerError{Code: 400, Error: "invalid_request"})
	eventually(t, "access to end", lapsed)
	agent.fails("no longer vouches for dev@example.com", "ls-remote", w.RepoURL(payAPI))
}

func TestAccessEndsWhileTheProviderIsDown(t *testing.T) {
	provider := newProvider(t)
	w := newWorld(t, provider.configure("recheck 1s\nmax_age 3s"))
	provider.refusal.Store(&mockoidc.ServerError{Code: 503, Error: "down"})
	provider.next("dev@example.com", "payments")
	w.visitor().page("sso")
	eventually(t, "access to end", func() bool { return len(w.records(api.EventPerson)) == 2 })
	contains(t, w.records(api.EventPerson)[1].Note, "has not confirmed it within max_age")
}

func TestStoredLoginCannotApprove(t *testing.T) {
	w := newWorld(t, nil)
	clone := w.clone(payAPI)
	clone.commit("a.txt", "a")
	push := clone.background("push", "origin", "main")
	id, terminal := w.request().ID, w.Base.With("GITGRANT_CA_FILE="+w.Path("ca.pem"))

	contains(t, w.run(terminal, "gitgrantctl", "login", " "+w.link("grace")+"\r\n"), "It cannot approve")
	equal(t, "mode", mode(t, w.Path("home", ".config", "gitgrantctl", "login.json")), 0o600)
	contains(t, w.run(w.Base, "gitgrantctl", "machines"), "ada")
	w.fails(w.Base, "a stored login cannot decide", "gitgrantctl", "approvals", "approve", id)
	w.fails(w.Base, "cannot make tokens or sign-in links", "gitgrantctl", "link")
	w.fails(w.Base, "cannot make tokens or sign-in links", "gitgrantctl", "tokens", "create", "--user", "grace")
	w.fails(w.Base, "no token is given", "gitgrantctl", "--url", w.GitURL, "machines")

	automation := w.automation(api.AllRights...)
	w.fails(automation, "only a person decides", "gitgrantctl", "approvals", "approve", id)
	w.fails(automation, "an automation token cannot", "gitgrantctl", "link", "grace")
	brief := ctl[api.Token](w, "tokens", "create", "--name", "brief", "--allow", "list", "--ttl", "1ms")
	w.fails(w.FirstAdmin().With("GITGRANT_TOKEN="+brief.Secret), "expired", "gitgrantctl", "machines")

	w.signedIn("grace").confirm(w.start(terminal, "gitgrantctl", "login", "--approve"))
	w.run(w.Base, "gitgrantctl", "approvals", "approve", id)
	push.succeeds()
	w.run(w.Base, "gitgrantctl", "logout")
	w.fails(w.Base, "no gateway is named", "gitgrantctl", "machines")

	// A damaged login is an error, and is not also called absent.
	write(t, w.Path("home", ".config", "gitgrantctl", "login.json"), "{")
	logout := w.start(w.Base, "gitgrantctl", "logout")
	logout.fails("is damaged")
	lacks(t, logout.output(), "No login is stored")
}

func TestWorkloadEnrolsWithItsPlatformsToken(t *testing.T) {
	platform := newProvider(t)
	w := newWorld(t, func(s *stack.Stack) {
		s.Gateway.Policy += "\nuser ci read\nworkload ci {\nissuer " + platform.Issuer() + "\nclaim repository_owner_id 42\nclaim ref refs/heads/*\n}"
	})
	token := func(changed jwt.MapClaims) string {
		claims := jwt.MapClaims{
			"iss": platform.Issuer(), "aud": w.Gateway.URL, "sub": "repo:acme/pay-api", "exp": time.Now().Add(time.Minute).Unix(),
			"jti": rand.Text(), "repository_owner_id": 42, "ref": "refs/heads/main",
		}
		maps.Copy(claims, changed)
		signed, err := platform.Keypair.SignJWT(claims)
		must(t, err)
		return signed
	}
	var next atomic.Value
	runner := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer runner" && r.FormValue("audience") == w.Gateway.URL {
			fmt.Fprintf(rw, `{"value":%q}`, next.Load())
		}
	}))
	defer runner.Close()
	job := w.Base.With("GITGRANT_HOME="+w.Path("job"), "ACTIONS_ID_TOKEN_REQUEST_URL="+runner.URL+"/?api-version=2", "ACTIONS_ID_TOKEN_REQUEST_TOKEN=runner")
	enrol := []string{
		"enroll", "--replace", "--github-actions", "--no-socket", "--ca-file", w.Path("ca.pem"), w.Gateway.URL,
	}

	for want, refused := range map[string]string{
		"its claim repository_owner_id meets no": token(jwt.MapClaims{"repository_owner_id": 43}),
		"its claim ref meets no":                 token(jwt.MapClaims{"ref": "refs/pull/1/merge"}),
		"expected audience":                      token(jwt.MapClaims{"aud": "another service"}),
		"token is expired":                       token(jwt.MapClaims{"exp": 1}),
		"no workload has the issuer":             token(jwt.MapClaims{"iss": runner.URL}),
		"failed to verify signature":             token(nil) + "AAAA",
	} {
		next.Store(refused)
		w.fails(job, want, "gitgrant", enrol...)
	}
	w.run(w.Gateway.Env(), "caddy", "gitgrant", "backup", "backup.db")
	next.Store(token(jwt.MapClaims{"iat": time.Now().Unix()}))
	contains(t, w.run(job, "gitgrant", enrol...), "Enrolled as ci")
	w.fails(job, "was already used", "gitgrant", enrol...)
	w.wired(job).git("clone", w.RepoURL(payAPI))
	equal(t, "user", w.records(api.EventGrant)[0].User, "ci")

	// The backup does not know that the token was used.
	w.restore("backup.db")
	w.fails(job, "older than the gateway's last restore", "gitgrant", enrol...)
	next.Store(token(jwt.MapClaims{"iat": time.Now().Unix() + 1}))
	w.run(job, "gitgrant", enrol...)

	w.Gateway.Policy = strings.Replace(w.Gateway.Policy, "claim repository_owner_id 42\nclaim ref refs/heads/*", "claim sub *", 1)
	contains(t, fmt.Sprint(w.Gateway.Run("validate")), "anyone on that platform could enrol")
}
