package e2e

import (
	"crypto/rand"
	"crypto/tls"
	"net/http/httptest"
	"net/http/httputil"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/tests/stack"
)

// crossings are the calls between an issuer and an endpoint that run apart.
type crossings struct {
	mu    sync.Mutex
	calls []string
}

// proxy puts a proxy that notes such calls before a Caddy, and makes that its public URL.
func (c *crossings) proxy(t *testing.T, s *stack.Stack, caddy *stack.Caddy) {
	forward := &httputil.ReverseProxy{Transport: s.HTTP.Transport, FlushInterval: -1}
	forward.Rewrite = func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host = "https", caddy.Listen
		// The listing is refreshed by the clock, apart from any push.
		if call, ok := strings.CutPrefix(r.In.URL.Path, "/gitgrant/v1/peer/"); ok && call != "listing" {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.calls = append(c.calls, call)
		}
	}
	certificate, err := tls.LoadX509KeyPair(s.Path("cert.pem"), s.Path("key.pem"))
	must(t, err)
	server := httptest.NewUnstartedServer(forward)
	server.EnableHTTP2, server.TLS = true, &tls.Config{Certificates: []tls.Certificate{certificate}}
	server.StartTLS()
	t.Cleanup(server.Close)
	caddy.URL = server.URL
}

// take returns the calls since it was last called.
func (c *crossings) take() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	calls := strings.Join(c.calls, " ")
	c.calls = nil
	return calls
}

func TestPushCrossesThreeTimesBetweenIssuerAndEndpoint(t *testing.T) {
	t.Parallel()
	var crossed crossings
	w := start(t, stack.Options{Split: true}, func(s *stack.Stack) {
		crossed.proxy(t, s, s.Gateway)
		crossed.proxy(t, s, s.Endpoint)
		s.Gateway.Peer, s.Endpoint.Peer = "endpoint "+s.Endpoint.URL, "issuer "+s.Gateway.URL
	})
	clone := w.clone(payAPI)
	eventually(t, "the issuer's copy of the listing", func() bool {
		crossed.take()
		w.holder().grant(grant.Push)
		return crossed.take() == ""
	})
	// On a busy machine a push can last until the first check for revocation, so it has three tries.
	expect := func(want string, change func()) {
		t.Helper()
		var got []string
		for len(got) < 3 && !slices.Contains(got, want) {
			change()
			crossed.take()
			clone.git("push", "--force", "origin", "HEAD:refs/heads/agent/x")
			got = append(got, crossed.take())
		}
		equal(t, "the crossings", got[len(got)-1], want)
	}
	expect("admit admit-and-review record", func() { clone.commit("a.txt", noise(100)) })
	expect("admit admit-and-review record", func() { clone.commit("large", noise(2<<20)) })
	expect("admit exempt admit-and-review record", func() { clone.git("commit", "--amend", "-m", rand.Text()) })
}

// A push whose admission travels with its review is still taken once, and not after a revocation.
// One that is not admitted learns nothing, and leaves no outcome in the record.
func TestPushIsAdmittedOnceWithEndpointApart(t *testing.T) {
	t.Parallel()
	w := start(t, stack.Options{Split: true}, nil)
	h, clone := w.holder(), w.clone(payAPI)
	tip := clone.commit("a.txt", "a")
	updates := []gitwire.Update{create("refs/heads/agent/x", tip)}
	body, token := clone.pushBody(updates, tip), h.grant(grant.Push, updates...)

	probe := h.request(pushPost, token, []byte("0000"))
	h.expect(probe, 200, "")
	moved := h.request(pushPost, token, body)
	moved.Header = probe.Header
	h.expect(moved, 401, "the proof was already used")

	first := h.request(pushPost, token, body)
	h.expect(first, 200, "ok refs/heads/agent/x")
	replays := func() {
		h.expect(to(w.Endpoint, first), 401, "the proof was already used")
		h.expect(h.request(pushPost, token, body), 401, "the grant is spent")
	}
	replays() // the ref has moved, so these end before any review
	w.upstream().git("update-ref", "-d", "refs/heads/agent/x")
	replays()

	unused := h.grant(grant.Push, updates...)
	w.run(w.Admin, "gitgrantctl", "revoke", w.records(api.EventOutcome)[0].Machine)
	h.expect(h.request(pushPost, unused, body), 403, "was revoked")
	equal(t, "pushes upstream", w.GitHub.Count("push"), 1)
	equal(t, "outcomes", len(w.records(api.EventOutcome)), 1)
}
