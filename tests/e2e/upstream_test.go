package e2e

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/tests/stack"
	"github.com/gitgrant/gitgrant/tests/standin"
)

type interceptor = func(http.ResponseWriter, *http.Request, http.Handler)

func (w *world) intercept(f interceptor) { w.GitHub.Behave(standin.Behaviour{Intercept: f}) }

// times applies f to the first n requests whose path ends in suffix.
func times(n int64, suffix string, f interceptor) interceptor {
	var seen atomic.Int64
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, suffix) && seen.Add(1) <= n {
			f(w, r, next)
			return
		}
		next.ServeHTTP(w, r)
	}
}

func hangUp(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }

func (w *world) lastOutcome() api.UpdateEntry {
	outcomes := w.records(api.EventOutcome)
	return outcomes[len(outcomes)-1].Updates[0]
}

func TestTokensAreNarrowAndMintedOnce(t *testing.T) {
	w := newWorld(t, nil)
	var clones []*running
	for n := range 10 {
		clones = append(clones, w.agent().background("clone", w.RepoURL(payAPI), fmt.Sprint("c", n)))
	}
	for _, clone := range clones {
		clone.succeeds()
	}
	clone := w.at(w.Agent, w.Path("c0"))
	clone.commit("a.txt", "a")
	clone.git("push", "origin", "HEAD:agent/x")
	clone.git("push", "origin", "HEAD:agent/y")
	scopes := func() (all string) {
		for _, mint := range w.GitHub.Mints() {
			all += fmt.Sprintln(len(mint.RepositoryIDs), mint.Permissions)
		}
		return all
	}
	const before = "0 map[metadata:read organization_custom_properties:read]\n1 map[contents:read]\n1 map[contents:write]\n"
	equal(t, "tokens", scopes(), before)

	// Only a rule that names workflows gets that permission.
	clone.commit(".github/workflows/ci.yml", "on: push")
	push := clone.background("push", "origin", "HEAD:agent/x")
	w.request()
	equal(t, "tokens during the hold", scopes(), before)
	w.approve()
	push.succeeds()
	equal(t, "tokens", scopes(), before+"1 map[contents:write workflows:write]\n")

	clone.commit(".github/workflows/other.yml", "on: push")
	w.publish(holdDevelop)
	clone.fails("no rule that names workflows allows", "push", "origin", "HEAD:develop")

	// Nor can one ref ride on another's, even with a commit that the upstream has.
	push = clone.background("push", "origin", "HEAD~1:refs/heads/develop", "HEAD:agent/x")
	w.approve()
	push.fails("no rule that names workflows allows")
	equal(t, "agent/x", w.upstream().ref("agent/x"), clone.ref("HEAD"))
	equal(t, "develop", w.upstream().ref("develop"), "")
}

// Git works though a token has expired or is not yet known to GitHub, and though the clocks differ.
func TestTokenTooOldOrTooNew(t *testing.T) {
	w := newWorld(t, func(s *stack.Stack) { s.GitHub.Behave(standin.Behaviour{Lag: 2, Skew: -time.Hour}) })
	clone := w.clone(payAPI)
	tip := clone.commit("a.txt", "a")
	push := clone.background("push", "origin", "main")
	w.request()
	minted := len(w.GitHub.Mints())
	w.GitHub.ExpireTokens()
	w.approve()
	push.succeeds()
	equal(t, "main", w.upstream().ref("main"), tip)
	equal(t, "new tokens", len(w.GitHub.Mints())-minted, 1)
}

func TestListingPagesAndRelistsOnceAMinute(t *testing.T) {
	w := newWorld(t, func(s *stack.Stack) {
		for n := range 230 {
			must(t, os.Mkdir(s.RepoDir(fmt.Sprint("acme/filler-", n)), 0o755))
		}
		// Only the first of these properties is the organisation's alone.
		for name, property := range map[string]string{"acme/zz-team": "team=other team=Payments", "acme/zz-label": "label=open"} {
			must(t, s.NewRepo(name, nil))
			must(t, os.WriteFile(filepath.Join(s.RepoDir(name), standin.PropertiesFile), []byte(property), 0o644))
		}
		s.Gateway.Policy = strings.Replace(stack.DemoPolicy, "fetch acme/pay-*", "fetch property team=payments\nfetch property label=open\nfetch acme/pay-*", 1)
	})
	equal(t, "repositories", len(ctl[[]api.RepoAccess](w, "repos")), 236)
	w.agent().git("ls-remote", w.RepoURL("acme/zz-team"))
	w.agent().fails("no role of ada covers", "ls-remote", w.RepoURL("acme/zz-label"))

	lists := w.GitHub.Count("list")
	must(t, w.NewRepo("acme/pay-later", nil))
	w.agent().git("ls-remote", w.RepoURL("acme/pay-later"))
	for n := range 5 {
		w.agent().fails("does not list", "ls-remote", w.RepoURL(fmt.Sprint("acme/absent-", n)))
	}
	equal(t, "listings", w.GitHub.Count("list")-lists, 1)
}

func TestRateLimitsAreHonoured(t *testing.T) {
	w := newWorld(t, nil)
	var refused atomic.Int64
	limit := func(seconds string) interceptor {
		return func(rw http.ResponseWriter, _ *http.Request, _ http.Handler) {
			refused.Add(1)
			rw.Header().Set("Retry-After", seconds)
			http.Error(rw, `{"message":"You have exceeded a secondary rate limit"}`, http.StatusForbidden)
		}
	}
	ctl[[]api.RepoAccess](w, "repos")
	w.intercept(times(1, "/access_tokens", limit("1")))
	w.clone(payAPI)

	w.intercept(times(100, "/access_tokens", limit("600")))
	for range 3 {
		w.agent().fails("limiting the gateway's request rate; try again in", "ls-remote", w.RepoURL("acme/pay-web"))
	}
	equal(t, "requests while limited", refused.Load(), 2)
	w.clone(payAPI) // its token is still good
}

// A rename is reported, policy runs on the new name, and the old name's successor shares nothing.
func TestRenamedRepository(t *testing.T) {
	w := newWorld(t, nil)
	clone, oldURL := w.clone(payAPI), w.RepoURL(payAPI)
	must(t, os.Rename(w.RepoDir(payAPI), w.RepoDir("acme/pay-core")))
	clone.fails("acme/pay-api was renamed", "fetch")
	clone.fails("acme/pay-api was renamed to acme/pay-core; run `git remote set-url origin "+w.RepoURL("acme/pay-core"), "fetch")

	// A gateway that never knew the old name asks GitHub.
	w.Gateway.Stop()
	must(t, w.Gateway.Start())
	clone.fails("was renamed to acme/pay-core", "fetch")

	// Policy runs on the new name, and the old one's successor shares nothing with it.
	clone.git("remote", "set-url", "origin", w.RepoURL("acme/pay-core"))
	clone.git("fetch")
	clone.fails("no role that may push acme/pay-core", "push", "origin", "HEAD:agent/x")
	must(t, w.NewRepo(payAPI, nil))
	must(t, os.Rename(w.RepoDir("acme/site"), w.RepoDir("acme/hidden")))
	w.agent().fails("acme/site was renamed", "ls-remote", w.RepoURL("acme/site"))
	w.agent().fails("no role of ada covers its new name", "ls-remote", w.RepoURL("acme/site"))
	equal(t, "refs of the successor", w.agent().git("ls-remote", oldURL), "")
}

func TestRedirectTakesNoTokenAlong(t *testing.T) {
	w := newWorld(t, nil)
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	t.Cleanup(elsewhere.Close)
	w.intercept(times(100, "/info/refs", func(rw http.ResponseWriter, r *http.Request, _ http.Handler) {
		http.Redirect(rw, r, elsewhere.URL+r.URL.Path, http.StatusTemporaryRedirect)
	}))
	w.agent().fails("has moved", "ls-remote", w.RepoURL(payAPI))
}

// Git reports success only where the upstream did, whatever else the upstream answers (property 6).
func TestOnlyTheUpstreamReportsSuccess(t *testing.T) {
	w := newWorld(t, nil)
	w.intercept(times(1, "/git-upload-pack", hangUp))
	clone, upstream := w.clone(payAPI), w.upstream()
	push := []string{"push", "origin", "HEAD:refs/heads/agent/x"}

	// Lost on the way there: read back, then sent again.
	w.intercept(times(1, "/git-receive-pack", hangUp))
	tip := clone.commit("a.txt", "a")
	clone.git(push...)
	equal(t, "the ref", upstream.ref("agent/x"), tip)

	// Lost on the way back: read back, and not sent again.
	loseAnswer := func(_ http.ResponseWriter, r *http.Request, next http.Handler) {
		next.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	}
	w.intercept(times(1, "/git-receive-pack", loseAnswer))
	pushes := w.GitHub.Count("push")
	clone.commit("b.txt", "b")
	clone.git(push...)
	equal(t, "pushes", w.GitHub.Count("push")-pushes, 1)
	equal(t, "outcome", w.lastOutcome().Result, review.Landed)

	// With no way to read back, nobody claims to know.
	w.intercept(times(1, "/git-receive-pack", func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		w.intercept(hangUp)
		loseAnswer(rw, r, next)
	}))
	clone.commit("c.txt", "c")
	clone.fails("the outcome is unknown", push...)
	equal(t, "outcome", w.lastOutcome().Result, review.Unknown)

	// Status 200 alone is no success.
	w.intercept(times(2, "/git-receive-pack", func(rw http.ResponseWriter, _ *http.Request, _ http.Handler) {
		rw.Header().Set("Content-Type", "application/x-git-receive-pack-result")
		_, _ = io.WriteString(rw, "0017\x01000eunpack ok\n00000000")
	}))
	clone.commit("d.txt", "d")
	clone.fails("the outcome is unknown", push...)

	must(t, os.WriteFile(filepath.Join(upstream.dir, "hooks", "pre-receive"), []byte("#!/bin/sh\necho 'error: GH006: Protected branch' >&2\nexit 1\n"), 0o755))
	clone.fails("remote: error: GH006", push...)
	outcome := w.lastOutcome()
	equal(t, "outcome", string(outcome.Result)+": "+outcome.Reason, "rejected: pre-receive hook declined")
}

// slowly trickles both bodies of a request.
func slowly(pause time.Duration) interceptor {
	return func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		answer := httptest.NewRecorder()
		next.ServeHTTP(answer, r)
		rw.Header().Set("Content-Type", answer.Header().Get("Content-Type"))
		rw.WriteHeader(answer.Code)
		for step := max(answer.Body.Len()/12, 50); answer.Body.Len() > 0 && r.Context().Err() == nil; {
			_, _ = rw.Write(answer.Body.Next(step))
			_ = http.NewResponseController(rw).Flush()
			if step > 1000 {
				select {
				case <-time.After(pause):
				case <-r.Context().Done():
				}
			}
		}
	}
}

// grow adds a file upstream, behind the gateway's back.
func (w *world) grow(name string, size int) string {
	direct := w.at(w.Direct, w.t.TempDir())
	direct.git("clone", "--quiet", w.RepoDir(name), ".")
	tip := direct.commit("grown", noise(size))
	direct.git("push", "--quiet", "origin", "main")
	return tip
}

// The idle timeout bounds silence, never the length of a transfer or a hold.
func TestSlowTransferOutlastsTheIdleTimeout(t *testing.T) {
	w := newWorld(t, func(s *stack.Stack) { s.Gateway.Site = "git_grant_issuer\ngit_endpoint {\nidle_timeout 3s\n}" })
	w.grow(payAPI, 100<<10)
	w.grow("acme/pay-web", 100<<10)
	w.intercept(slowly(400 * time.Millisecond))
	clone := w.clone(payAPI)
	w.intercept(slowly(time.Hour))
	w.agent().fails("broke off", "clone", w.RepoURL("acme/pay-web"))

	w.intercept(nil)
	w.Upstream.Limit(100 << 10)
	clone.commit("large", noise(100<<10))
	push := clone.background("push", "origin", "main")
	w.request()
	w.approve()
	push.succeeds()
}

// The upstream's token is in no output, log, argument list or file (property 1).
func TestUpstreamTokenLeaksNowhere(t *testing.T) {
	w := newWorld(t, func(s *stack.Stack) {
		// Every git that the gateway runs leaves its arguments and environment in a file.
		s.Gateway.Global = "debug"
		stock, err := exec.LookPath("git")
		must(t, err)
		must(t, os.Mkdir(s.Path("spy"), 0o755))
		must(t, os.WriteFile(s.Path("spy", "git"), fmt.Appendf(nil, "#!/bin/sh\n{ echo \"$@\"; env; } >>'%s'\nexec '%s' \"$@\"\n", s.Path("git-calls"), stock), 0o755))
		s.Base = s.Base.With("PATH=" + s.Path("spy") + ":" + s.Base.Get("PATH"))
	})
	clone := w.clone(payAPI)
	clone.env = clone.env.With("GIT_TRACE=1", "GIT_TRACE_CURL=1", "GIT_TRACE_PACKET=1")
	clone.commit("a.txt", "a")
	var said bytes.Buffer
	for _, status := range []int{http.StatusForbidden, http.StatusInternalServerError, http.StatusBadRequest} {
		w.intercept(times(100, "/git-receive-pack", func(rw http.ResponseWriter, r *http.Request, _ http.Handler) {
			_, token, _ := r.BasicAuth()
			http.Error(rw, token+" "+r.Header.Get("Authorization"), status)
		}))
		push := clone.background("push", "origin", "HEAD:agent/x")
		push.fails("remote rejected")
		said.WriteString(push.output())
	}
	contains(t, said.String(), "[token]")
	calls, err := os.ReadFile(w.Path("git-calls"))
	must(t, err)
	contains(t, string(calls), "index-pack --stdin --strict")
	must(t, os.WriteFile(w.Path("said"), said.Bytes(), 0o600))
	encoded := base64.StdEncoding.EncodeToString([]byte("x-access-token:ghs_1_" + standin.TokenMarker))[:48]
	must(t, filepath.WalkDir(w.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if text, _ := os.ReadFile(path); bytes.Contains(text, []byte(standin.TokenMarker)) || bytes.Contains(text, []byte(encoded)) {
				t.Errorf("the token is in %s", path)
			}
		}
		return nil
	}))
}

func TestTokenUpstream(t *testing.T) {
	w := newWorld(t, func(s *stack.Stack) {
		must(t, os.WriteFile(s.Path("token"), []byte(s.GitHub.UserToken+"\r\n"), 0o600))
		s.Gateway.Credential = "token {\nsecret {file.token}\nrepos Acme/Pay-API.git\n}"
	})
	clone := w.clone(payAPI)
	tip := clone.commit("a.txt", "a")
	clone.git("push", "origin", "HEAD:agent/x")
	equal(t, "the ref", w.upstream().ref("agent/x"), tip)
	w.agent().fails("does not list acme/pay-web", "ls-remote", w.RepoURL("acme/pay-web"))
	equal(t, "App tokens", len(w.GitHub.Mints()), 0)
}
