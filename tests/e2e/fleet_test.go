package e2e

import (
	"database/sql"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/tests/postgres"
	"github.com/gitgrant/gitgrant/tests/stack"
)

func onPostgres(t testing.TB, options stack.Options) (stack.Options, *postgres.Server) {
	server := postgres.ForTest(t)
	var err error
	options.Postgres, err = server.NewDatabase()
	must(t, err)
	return options, server
}

// inFleets runs a test on two replicas, and on two issuers with two endpoints apart from them.
func inFleets(t *testing.T, test func(w *world, issuers, endpoints []*stack.Caddy)) {
	t.Parallel()
	for name, split := range map[string]bool{"together": false, "apart": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			options, _ := onPostgres(t, stack.Options{Replicas: 2, Split: split})
			w := start(t, options, nil)
			test(w, w.Fleet[:2], w.Fleet[len(w.Fleet)-2:])
			equal(t, "damage", ctl[api.Chain](w, "audit", "verify").Broken, "")
			lacks(t, w.log(), postgres.Password)
		})
	}
}

// to sends a request past the balancer.
func to(replica *stack.Caddy, req *http.Request) *http.Request {
	req = req.Clone(req.Context())
	req.URL.Host = replica.Listen
	req.Body, _ = req.GetBody()
	return req
}

// A grant or proof that one replica has taken opens nothing on another (property 3).
func TestFleetTakesAGrantOrProofOnce(t *testing.T) {
	inFleets(t, func(w *world, issuers, endpoints []*stack.Caddy) {
		h, body := w.holder(), fetchBody(w.upstream().ref("main"))
		token := h.grant(grant.Fetch)
		req := h.request(fetchRefs, token, nil)
		h.expect(to(endpoints[0], req), 200, "version 2")
		h.expect(to(endpoints[1], req), 401, "the proof was already used")
		h.expect(to(endpoints[0], h.request(fetchPost, token, body)), 200, "PACK")
		h.expect(to(endpoints[1], h.request(fetchPost, token, body)), 401, "the grant is spent")

		w.Endpoint = w.Gateway
		req = h.request(api.OpenSession.Path, "", []byte("{}"))
		h.expect(to(issuers[0], req), 200, "token")
		h.expect(to(issuers[1], req), 401, "the proof was already used")
	})
}

func TestFleetSharesHoldsAndRevocation(t *testing.T) {
	inFleets(t, func(w *world, issuers, _ []*stack.Caddy) {
		clone := w.clone(payAPI)
		at := func(n int, args ...string) {
			w.run(w.Admin, "gitgrantctl", append(args, "--url", "https://"+issuers[n%2].Listen)...)
		}
		for n := range 4 {
			// Of two runs of one push, which the balancer spreads, one uses the approval.
			tip := clone.commit("a.txt", fmt.Sprint(n))
			first, second := clone.background("push", "origin", "main"), clone.background("push", "origin", "main")
			first.says("waiting")
			second.says("waiting")
			at(n, "approvals", "approve", w.request().ID)
			equal(w.t, "exactly one succeeded", (first.cmd.Wait() == nil) != (second.cmd.Wait() == nil), true)
			equal(w.t, "main", w.upstream().ref("main"), tip)
		}
		equal(w.t, "pushes upstream", w.GitHub.Count("push"), 4)

		clone.commit("b.txt", "b")
		push := clone.background("push", "origin", "main")
		at(0, "revoke", w.request().Machine)
		push.fails("was revoked")
		clone.fails("was revoked", "fetch")
		clone.fails("was revoked", "fetch")
	})
}

func TestFleetServesClonesFromItsCaches(t *testing.T) {
	inFleets(t, func(w *world, _, _ []*stack.Caddy) {
		w.grow(payAPI, 50<<10)
		w.upstream().git("tag", "-am", "One", "v1", "main~")
		for range 12 {
			w.clone(payAPI)
		}
		if packs := w.GitHub.Count("pack"); packs > 2 {
			w.t.Errorf("the upstream built %d packs for two replicas", packs)
		}
		equal(w.t, "ready packs", w.sameAsDirect(), true)
		w.sameAsDirect("--single-branch")
	})
}

func TestKeysRotateWithNoFailedRequest(t *testing.T) {
	t.Parallel()
	options, _ := onPostgres(t, stack.Options{Replicas: 2, Split: true})
	w := start(t, options, nil)
	h, next := w.holder(), ctl[api.SigningKey](w, "keys", "rotate")
	if lead := time.Until(next.Active); lead < 30*time.Second {
		t.Fatalf("the key signs %s after it is published", lead)
	}
	for _, issuer := range w.Fleet[:2] {
		eventually(t, "the new key on each issuer", func() bool {
			return strings.Contains(w.get("https://"+issuer.Listen+grant.JWKSPath), next.ID)
		})
	}

	// The rest of the lead is skipped. The endpoints then meet the key with less notice than they are promised.
	db, err := sql.Open("pgx", options.Postgres)
	must(t, err)
	defer db.Close()
	active := time.Now().Add(time.Second)
	_, err = db.Exec(`UPDATE signing_keys SET active = $1 WHERE id = $2`, active.UnixMilli(), next.ID)
	must(t, err)
	for time.Since(active) < 3*time.Second {
		w.agent().git("ls-remote", w.RepoURL(payAPI))
		time.Sleep(200 * time.Millisecond)
	}
	token, _, err := jwt.NewParser().ParseUnverified(h.grant(grant.Fetch), jwt.MapClaims{})
	must(t, err)
	equal(t, "kid", fmt.Sprint(token.Header["kid"]), next.ID)
	equal(t, "damage", ctl[api.Chain](w, "audit", "verify").Broken, "")
}

func TestMoveFromSQLiteToPostgreSQL(t *testing.T) {
	t.Parallel()
	options, server := onPostgres(t, stack.Options{})
	w := start(t, stack.Options{}, nil)
	clone := w.clone(payAPI)
	clone.commit("a.txt", "a")
	push := clone.background("push", "origin", "main")
	request := w.request()
	write(t, w.Path("checkpoint"), w.run(w.Admin, "gitgrantctl", "audit", "checkpoint")+"\r\n")
	w.Gateway.Stop()
	push.fails("stays open")

	contains(t, w.run(w.Gateway.Env(), "caddy", "gitgrant", "backup", "backup.db"), "Copied and verified")
	equal(t, "the backup's mode", mode(t, w.Path("backup.db")), 0o600)
	w.Postgres, w.Gateway.Store = options.Postgres, "store postgres {env.DATABASE_URL}"
	must(t, w.Gateway.Run("validate"))
	w.run(w.Gateway.Env(), "caddy", "gitgrant", "restore", "backup.db")
	w.fails(w.Gateway.Env(), "the store is not empty", "caddy", "gitgrant", "restore", "backup.db")
	must(t, w.Gateway.Start())
	equal(t, "the diff", w.request().Details[0].Diff, request.Details[0].Diff)
	w.approve()
	clone.git("push", "origin", "main")
	w.run(w.Admin, "gitgrantctl", "audit", "verify", "--checkpoint", "checkpoint")

	// Without its store the gateway is alive, not ready, and grants nothing.
	ready := func(want string) {
		eventually(t, want, func() bool { return w.get(w.Gateway.URL+"/gitgrant/ready") == want })
	}
	must(t, server.Crash())
	ready("not ready\n")
	equal(t, "health", w.get(w.Gateway.URL+"/gitgrant/health"), "ok\n")
	clone.fails("the gateway failed", "fetch")
	must(t, server.Up())
	ready("ok\n")
	clone.git("fetch")

	db, err := sql.Open("pgx", options.Postgres)
	must(t, err)
	defer db.Close()
	_, err = db.Exec(`DELETE FROM checkpoints; DELETE FROM audit WHERE seq > 3`)
	must(t, err)
	w.fails(w.Admin, "but a checkpoint shows that it had", "gitgrantctl", "audit", "verify", "--checkpoint", "checkpoint")
}
