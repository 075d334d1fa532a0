package e2e

import (
	"crypto/ed25519"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/support/baseurl"
)

// The endpoint behind another issuer of the public format, of which it knows only the URL.
func TestEndpointBehindAnotherIssuer(t *testing.T) {
	w := newWorld(t, nil)
	clone, upstream := w.clone(payAPI), w.upstream()
	repoID := ctl[[]review.Repo](w, "repos")[0].ID
	_, key, _ := ed25519.GenerateKey(nil)
	signer := grant.Signer{KeyID: "theirs", Key: key}
	var keyReads atomic.Int64
	issuer := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		public := grant.PublicJWK(key.Public())
		public.ID = "theirs"
		if keyReads.Add(1); r.URL.Path == grant.JWKSPath {
			_ = json.NewEncoder(rw).Encode(map[string][]grant.JWK{"keys": {public}})
		}
	}))
	t.Cleanup(issuer.Close)
	h := w.holder()
	ours := h.grant(grant.Fetch)
	var err error
	w.Endpoint, err = w.NewCaddy("alone")
	must(t, err)
	w.Endpoint.Peer, w.Endpoint.Site = "issuer "+issuer.URL, "git_endpoint"
	must(t, w.Endpoint.Start())

	issue := func(op grant.Op, edit func(*grant.Claims)) string {
		claims := &grant.Claims{
			Issuer: issuer.URL, Audience: w.Endpoint.URL, User: "ada", Upstream: baseurl.Host(w.GitURL), Actor: grant.Actor{Session: "s", Kind: "human"},
			IssuedAt: time.Now().Unix(), Expires: time.Now().Unix() + 120, ID: uuid.NewString(), Op: op, Decision: "d",
			Key: grant.Confirmation{Thumbprint: grant.PublicJWK(h.key.Public()).Thumbprint()}, Repo: grant.Object{Type: "repo", Value: payAPI, ID: repoID},
		}
		edit(claims)
		token, err := signer.Sign(grant.Type, claims)
		must(t, err)
		return token
	}
	push := func(want string, u gitwire.Update) {
		t.Helper()
		token := issue(grant.Push, func(c *grant.Claims) { c.Refs = []gitwire.Update{u} })
		h.expect(h.request(pushPost, token, clone.pushBody([]gitwire.Update{u}, "HEAD")), 200, want)
	}

	h.expect(h.request(fetchPost, issue(grant.Fetch, func(*grant.Claims) {}), fetchBody(upstream.ref("main"))), 200, "PACK")
	h.expect(h.request(fetchRefs, issue(grant.Fetch, func(c *grant.Claims) { c.Repo.ID = "1" }), nil), 404, "no longer lists")
	h.expect(h.request(fetchRefs, issue(grant.Fetch, func(c *grant.Claims) { c.Upstream = "other" }), nil), 502, "no upstream named")
	for range 20 {
		h.expect(h.request(fetchRefs, ours, nil), 401, "kid is not a key of the issuer")
	}
	if reads := keyReads.Load(); reads > 5 {
		t.Errorf("unknown key ids caused %d reads of the keys", reads)
	}

	first, second := clone.commit("a.txt", "a"), clone.commit("b.txt", "b")
	update := func(from, to string) gitwire.Update {
		return gitwire.Update{Ref: "refs/heads/x", Old: gitwire.OID(from), New: gitwire.OID(to)}
	}
	push("ok refs/heads/x", create("refs/heads/x", first))
	push("ok refs/heads/x", update(first, second))
	push("`allow force`", update(second, first))
	push("`allow delete`", update(second, string(gitwire.SHA1.Zero())))
	push("`allow tags`", create("refs/tags/v1", first))
	push("only branches and tags", create("refs/notes/x", first))
	push("secret found", update(second, clone.commit("c.txt", newSecret())))

	// A digest means nothing where no review can follow.
	digested := []gitwire.Update{create("refs/heads/y", first)}
	token := issue(grant.Push, func(c *grant.Claims) { c.Updates = grant.Digest(digested) })
	h.expect(h.request(pushPost, token, clone.pushBody(digested)), 200, "names no update")
	equal(t, "the ref", upstream.ref("x"), second)

	w.Endpoint.Site = "git_endpoint {\nallow force\n}"
	must(t, w.Endpoint.Run("reload"))
	push("ok refs/heads/x", update(second, first))
}
