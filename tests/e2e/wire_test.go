package e2e

import (
	"bytes"
	"compress/gzip"
	"crypto/ed25519"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gitgrant/gitgrant/clients/apiclient"
	"github.com/gitgrant/gitgrant/clients/gitgrant/machine"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/git/pktline"
	"github.com/gitgrant/gitgrant/tests/stack"
)

// These tests build requests that stock git never sends.

const (
	fetchRefs = "/git/acme/pay-api.git/info/refs?service=git-upload-pack"
	fetchPost = "/git/acme/pay-api.git/git-upload-pack"
	pushRefs  = "/git/acme/pay-api.git/info/refs?service=git-receive-pack"
	pushPost  = "/git/acme/pay-api.git/git-receive-pack"
)

// holder has a machine's key.
type holder struct {
	*world
	key    ed25519.PrivateKey
	client *apiclient.Machine
}

func (w *world) holder() holder {
	enrolment, err := machine.Load(w.Agent.Get("GITGRANT_HOME"))
	must(w.t, err)
	client, err := enrolment.Client()
	must(w.t, err)
	return holder{w, ed25519.NewKeyFromSeed(enrolment.Seed), client}
}

func (h holder) grant(op grant.Op, updates ...gitwire.Update) string {
	h.t.Helper()
	answer, err := apiclient.Call(h.t.Context(), h.client, api.Grant, api.GrantRequest{Target: api.Target{Origin: h.GitURL, Repo: payAPI}, Op: op, Updates: updates})
	must(h.t, err)
	return answer.Grant
}

// request is a GET where there is no body.
func (h holder) request(path, token string, body []byte) *http.Request {
	method := http.MethodPost
	if body == nil {
		method = http.MethodGet
	}
	req, err := http.NewRequestWithContext(h.t.Context(), method, h.Endpoint.URL+path, bytes.NewReader(body))
	must(h.t, err)
	req.Header.Set("Git-Protocol", "version=2")
	must(h.t, grant.Prove(req, h.key, token, time.Now()))
	return req
}

func (h holder) expect(req *http.Request, status int, want string) *http.Response {
	h.t.Helper()
	resp, err := h.HTTP.Do(req)
	must(h.t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	must(h.t, err)
	contains(h.t, string(body), want)
	equal(h.t, "status", resp.StatusCode, status)
	return resp
}

func create(ref, id string) gitwire.Update {
	return gitwire.Update{Ref: gitwire.RefName(ref), Old: gitwire.SHA1.Zero(), New: gitwire.OID(id)}
}

// pushBody packs all that the given revisions reach beyond origin/main.
func (r repo) pushBody(updates []gitwire.Update, revisions ...string) []byte {
	cmd := r.env.Command(r.t.Context(), r.dir, "git", "pack-objects", "--revs", "--stdout", "-q")
	cmd.Stdin = strings.NewReader(strings.Join(append(revisions, "^origin/main\n"), "\n"))
	pack, err := cmd.Output()
	must(r.t, err)
	return append(gitwire.EncodePush(updates, gitwire.Caps{gitwire.CapReport, gitwire.CapSideband}), pack...)
}

func fetchBody(id string) []byte {
	return (&gitwire.Command{Name: gitwire.Fetch, Args: []string{"want " + id, "done"}}).Encode()
}

// A grant opens one operation on one repository, and only with a fresh proof by its own key (property 3).
func TestGrantOpensOnlyWhatItNames(t *testing.T) {
	h := newWorld(t, nil).holder()
	token := h.grant(grant.Fetch)
	h.expect(h.request(fetchRefs, token, nil), 200, "version 2")

	bare := h.request(fetchRefs, token, nil)
	bare.Header.Del("Authorization")
	equal(t, "challenge", h.expect(bare, 401, "Authorization").Header.Get("WWW-Authenticate"), `DPoP algs="EdDSA"`)
	bearer := h.request(fetchRefs, token, nil)
	bearer.Header.Set("Authorization", "Bearer "+token)
	h.expect(bearer, 401, "DPoP scheme")

	thief := h
	_, thief.key, _ = ed25519.GenerateKey(nil)
	h.expect(thief.request(fetchRefs, token, nil), 401, "bound to another key")

	replayed := h.request(fetchRefs, token, nil)
	h.expect(replayed, 200, "version 2")
	contains(t, h.expect(replayed, 401, "already used").Header.Get("WWW-Authenticate"), "invalid_dpop_proof")

	// The expected URL comes from the configuration, whatever Host says.
	elsewhere := h.request(fetchRefs, token, nil)
	elsewhere.URL.Host = "127.0.0.1:1"
	must(t, grant.Prove(elsewhere, h.key, token, time.Now()))
	elsewhere.Host, elsewhere.URL.Host = elsewhere.URL.Host, h.Endpoint.Listen
	h.expect(elsewhere, 401, "htu")

	h.expect(h.request(strings.Replace(fetchRefs, "pay-api", "pay-web", 1), token, nil), 403, "the grant is for acme/pay-api")
	h.expect(h.request(pushRefs, token, nil), 403, "the grant is for a fetch")
	h.expect(h.request(pushPost, token, []byte("0000")), 403, "the grant is for a fetch")
	h.expect(h.request(pushPost+"?service=git-upload-pack", token, []byte("0000")), 404, "neither")
	h.expect(h.request("/git/acme/pay-api.git/objects/info/packs", token, nil), 404, "neither")
	h.expect(h.request("/git/acme/pay%2dapi.git/info/refs?service=git-upload-pack", token, nil), 404, "neither")

	// A session is no grant, and opens no admin route.
	session, err := h.client.Renew(t.Context())
	must(t, err)
	h.expect(h.request(fetchRefs, session.Token, nil), 401, "typ is not")
	h.expect(h.request(api.ListMachines.Path, session.Token, []byte("{}")), 401, "token is wrong")
	h.expect(h.request(api.CastVote.Path, session.Token, []byte("{}")), 401, "token is wrong")
	h.expect(thief.request(api.Grant.Path, session.Token, []byte("{}")), 401, "bound to another key")
	h.expect(h.request(api.Grant.Path, token, []byte("{}")), 401, "session has ended")

	// The probe spends nothing; the first pack byte does, also across a restart.
	h.expect(h.request(fetchPost, token, []byte("0000")), 200, "")
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, err = zipper.Write(fetchBody(h.upstream().ref("main")))
	must(t, err)
	must(t, zipper.Close())
	fetch := h.request(fetchPost, token, zipped.Bytes())
	fetch.Header.Set("Content-Encoding", "gzip")
	h.expect(fetch, 200, "PACK")
	h.expect(h.request(fetchRefs, token, nil), 401, "spent")
	h.Gateway.Kill()
	must(t, h.Gateway.Start())
	h.expect(h.request(fetchRefs, token, nil), 401, "spent")
	h.expect(replayed, 401, "already used")
}

// The upstream gets the granted updates and the objects that they reach, and nothing else (properties 2 and 3).
func TestPushCarriesOnlyWhatWasGranted(t *testing.T) {
	w := newWorld(t, nil)
	h, clone, upstream := w.holder(), w.clone(payAPI), w.upstream()
	stowaway := clone.commit("hidden.txt", "never reviewed")
	blob := clone.git("hash-object", "-w", w.Path("agent.gitconfig"))
	clone.git("reset", "--hard", "origin/main")
	tip := clone.commit("a.txt", "a")
	updates := []gitwire.Update{create("refs/heads/agent/x", tip)}
	body := clone.pushBody(updates, tip, stowaway, blob)

	open := h.grant(grant.Push)
	h.expect(h.request(pushRefs, open, nil), 200, "refs/heads/main")
	h.expect(h.request(pushPost, open, body), 200, "ng refs/heads/agent/x the grant names no update")

	other := h.grant(grant.Push, create("refs/heads/agent/y", tip))
	h.expect(h.request(pushPost, other, body), 200, "not the ones that the grant names")

	named := h.grant(grant.Push, updates...)
	h.expect(h.request(pushPost, named, bytes.Replace(body, []byte(tip), []byte("../../../"+tip[9:]), 1)), 400, "not lower-case hex")
	h.expect(h.request(pushPost, named, []byte("0000")), 200, "")
	equal(t, "pushes upstream", w.GitHub.Count("push"), 0)
	h.expect(h.request(pushPost, named, body), 200, "ok refs/heads/agent/x")
	h.expect(h.request(pushPost, named, body), 401, "spent")
	equal(t, "the ref", upstream.ref("agent/x"), tip)
	equal(t, "the stowaway commit is upstream", upstream.has(stowaway), false)
	equal(t, "the lone blob is upstream", upstream.has(blob), false)

	// Nor do they reach the mirror.
	mirror := w.at(w.Base, w.cached("mirrors/*")[0])
	eventually(t, "the mirror to take the push", func() bool { return mirror.has(tip) })
	equal(t, "the stowaways are in the mirror", mirror.has(stowaway) || mirror.has(blob), false)

	// Property 4: a pack with a hole in it is not guessed at.
	clone.commit("b.txt", "b")
	updates = []gitwire.Update{create("refs/heads/agent/hole", clone.commit("c.txt", "c"))}
	h.expect(h.request(pushPost, h.grant(grant.Push, updates...), clone.pushBody(updates, "HEAD", "^HEAD~1")),
		200, "neither it nor the upstream holds")
	h.expect(h.request(pushPost, h.grant(grant.Push, updates...), clone.pushBody(updates)), 200, "lacks the object")
	// Nor is an old id that the upstream does not have.
	updates = []gitwire.Update{{Ref: "refs/heads/agent/x", Old: gitwire.OID(clone.ref("origin/main")), New: updates[0].New}}
	h.expect(h.request(pushPost, h.grant(grant.Push, updates...), clone.pushBody(updates, "HEAD")), 200, "has moved upstream")

	var signed []byte
	for _, line := range []string{"push-cert\x00 report-status", "certificate version 0.1", "", updates[0].String(), "push-cert-end"} {
		signed = pktline.Append(signed, line+"\n")
	}
	h.expect(h.request(pushPost, h.grant(grant.Push, updates...), append(signed, pktline.FlushPkt...)), 200, review.RefuseSigned)
	equal(t, "pushes upstream", w.GitHub.Count("push"), 1)
}

// Headers cross in neither direction.
func TestHeadersStayOnTheirSide(t *testing.T) {
	h := newWorld(t, nil).holder()
	seen := make(chan http.Header, 10)
	h.intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, "git-upload-pack") {
			seen <- r.Header
		}
		w.Header().Set("Set-Cookie", "session=upstream")
		w.Header().Set("X-Github-Request-Id", "upstream")
		next.ServeHTTP(w, r)
	})
	req := h.request(fetchPost, h.grant(grant.Fetch), (&gitwire.Command{Name: gitwire.LsRefs}).Encode())
	for _, name := range []string{"Cookie", "X-Forwarded-For", "X-Custom", "User-Agent"} {
		req.Header.Set(name, "from-the-client")
	}
	for name, values := range h.expect(req, 200, "refs/heads/main").Header {
		if strings.Contains(values[0], "upstream") {
			t.Errorf("the client got %s", name)
		}
	}
	for name, values := range receive(t, "a request at the upstream", seen) {
		if values[0] == "from-the-client" || name == "Dpop" || strings.HasPrefix(values[0], "DPoP") {
			t.Errorf("the upstream got %s", name)
		}
	}
}

// Over HTTP/1.1 too, git shows the refusal of a push that it is still sending.
func TestRefusalIsReadableOverHTTP1(t *testing.T) {
	w := newWorld(t, func(s *stack.Stack) { s.Gateway.Site = "git_grant_issuer\ngit_endpoint {\nmax_push_size 1MiB\n}" })
	h, clone := w.holder(), w.clone(payAPI)
	updates := []gitwire.Update{create("refs/heads/agent/x", clone.commit("big", noise(20<<20)))}
	resp := h.expect(h.request(pushPost, h.grant(grant.Push, updates...), clone.pushBody(updates, "HEAD")), 200, "larger than the gateway's limit")
	equal(t, "protocol", resp.ProtoMajor, 1)
}

func TestReviewCallsNeedTheSharedSecret(t *testing.T) {
	t.Parallel()
	h := start(t, stack.Options{Split: true}, nil).holder()
	for _, url := range []string{h.Gateway.URL + "/gitgrant/v1/peer/review", h.Gateway.URL + "/gitgrant/v1/peer/record", h.Endpoint.URL + "/gitgrant/v1/peer/list"} {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader("{}"))
		must(t, err)
		req.Header.Set("Authorization", "Bearer "+strings.Repeat("x", 52))
		h.expect(req, 401, "do not share a secret")
	}
}

// Behind a balancer, the replica that takes a push may remember older refs than git was shown.
func TestPushOfACommitNewerThanTheRememberedRefs(t *testing.T) {
	w := newWorld(t, nil)
	h, clone := w.holder(), w.clone(payAPI)
	h.expect(h.request(pushRefs, h.grant(grant.Push), nil), 200, "refs/heads/main")
	tip := w.grow(payAPI, 10)
	updates := []gitwire.Update{create("refs/heads/agent/x", tip)}
	h.expect(h.request(pushPost, h.grant(grant.Push, updates...), clone.pushBody(updates)), 200, "ok refs/heads/agent/x")
	equal(t, "the ref", w.upstream().ref("agent/x"), tip)
}
