package e2e

import (
	"fmt"
	"os"
	"testing"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/tests/postgres"
	"github.com/gitgrant/gitgrant/tests/stack"
)

// restore replaces the gateway's store with a backup, and returns what the command said.
func (w *world) restore(args ...string) string {
	w.t.Helper()
	w.Gateway.Stop()
	must(w.t, os.RemoveAll(w.Path("gateway", "issuer")))
	said := w.run(w.Gateway.Env(), "caddy", append([]string{"gitgrant", "restore"}, args...)...)
	must(w.t, w.Gateway.Start())
	return said
}

// regainAdmin gets grace a new token, as an operator would after a restore.
func (w *world) regainAdmin() {
	w.t.Helper()
	write(w.t, w.FirstAdmin().Get("GITGRANT_TOKEN_FILE"), w.run(w.Gateway.Env(), "caddy", "gitgrant", "admin-token"))
	admin, err := w.Person("grace")
	must(w.t, err)
	w.Admin = admin
}

func TestRestoreRevivesNothing(t *testing.T) {
	w := newWorld(t, nil)
	clone, h := w.clone(payAPI), w.holder()
	before := w.upstream().ref("main")
	clone.commit("a.txt", "a")
	push := clone.background("push", "origin", "main")
	request := w.request()
	must(t, push.cmd.Process.Kill())
	eventually(t, "the gateway to notice", func() bool { return len(w.records(api.EventOutcome)) == 1 })
	w.approve()
	session, link, token := w.signedIn("ada"), w.link("grace"), w.Admin
	invitation := ctl[api.Invitation](w, "enroll", "ada")
	w.run(w.Gateway.Env(), "caddy", "gitgrant", "backup", "backup.db")

	// All of this happens after the backup.
	clone.git("push", "origin", "main")
	w.upstream().git("update-ref", "refs/heads/main", before)
	spent := h.grant(grant.Fetch)
	h.expect(h.request(fetchPost, spent, fetchBody(before)), 200, "PACK")
	ctl[api.Machine](w, "revoke", request.Machine)
	ctl[api.Chain](w, "audit", "verify")

	credentialsHaveEnded := func() {
		t.Helper()
		w.fails(token, "expired or revoked", "gitgrantctl", "machines")
		contains(t, session.page(""), "Sign in")
		w.fails(w.Base, "wrong, used or expired", "gitgrantctl", "login", "--ca-file", w.Path("ca.pem"), link)
		_, err := h.client.Enrol(t.Context(), invitation.Token, "again")
		contains(t, fmt.Sprint(err), "wrong, used or expired")
		h.expect(h.request(fetchPost, spent, fetchBody(before)), 401, "kid is not a key of the issuer")
		w.regainAdmin()
		equal(t, "the approval", ctl[api.Request](w, "approvals", "show", request.ID).State, api.Expired)
	}
	contains(t, w.restore("backup.db"), "enrol the machines again")
	clone.fails("was revoked", "fetch")
	credentialsHaveEnded()
	w.fails(w.Admin, "--after-restore", "gitgrantctl", "audit", "verify")
	w.run(w.Admin, "gitgrantctl", "audit", "verify", "--after-restore")
	contains(t, w.run(w.Admin, "gitgrantctl", "audit", "verify"), "It continues the chain")

	w.restore("--keep", "machines", "backup.db")
	clone.git("fetch")
	credentialsHaveEnded()
	clone.background("push", "origin", "main").says("waiting")
}

// Only a backup that the stopped SQLite store vouches for is a move, and only once.
func TestStaleBackupIsNoMoveToPostgreSQL(t *testing.T) {
	t.Parallel()
	server := postgres.ForTest(t)
	w := start(t, stack.Options{}, nil)
	w.run(w.Gateway.Env(), "caddy", "gitgrant", "backup", "stale.db")
	ctl[api.Invitation](w, "enroll", "ada")
	w.Gateway.Stop()
	w.run(w.Gateway.Env(), "caddy", "gitgrant", "backup", "current.db")
	w.Gateway.Store = "store postgres {env.DATABASE_URL}"
	restore := func(file string) string {
		var err error
		w.Postgres, err = server.NewDatabase()
		must(t, err)
		must(t, w.Gateway.Run("validate"))
		return w.run(w.Gateway.Env(), "caddy", "gitgrant", "restore", file)
	}
	contains(t, restore("stale.db"), "Every machine, token, session, link and approval has ended")
	contains(t, restore("current.db"), "are as they were at the backup")
	contains(t, restore("current.db"), "Every machine, token, session, link and approval has ended")
}

func TestVerifyRemembersWhereTheChainEnded(t *testing.T) {
	w := newWorld(t, nil)
	verify := []string{"audit", "verify"}
	w.clone(payAPI)
	contains(t, w.run(w.Admin, "gitgrantctl", verify...), "No earlier checkpoint")
	w.clone(payAPI)
	contains(t, w.run(w.Admin, "gitgrantctl", verify...), "It continues the chain")
	cutLast := func() {
		_, err := w.database().Exec(
			`DELETE FROM checkpoints; DELETE FROM audit WHERE seq = (SELECT MAX(seq) FROM audit)`)
		must(t, err)
	}
	cutLast()
	w.fails(w.Admin, "but a checkpoint shows that it had", "gitgrantctl", verify...)

	// Neither new records, nor a new checkpoint, nor the failed run itself makes it forget.
	w.clone(payAPI)
	w.clone(payAPI)
	w.run(w.Admin, "gitgrantctl", "audit", "checkpoint")
	w.fails(w.Admin, "were rewritten", "gitgrantctl", verify...)
	w.run(w.Admin, "gitgrantctl", "audit", "verify", "--after-restore")

	// An exported checkpoint is remembered too.
	w.clone(payAPI)
	w.run(w.Admin, "gitgrantctl", "audit", "checkpoint")
	cutLast()
	w.fails(w.Admin, "but a checkpoint shows that it had", "gitgrantctl", verify...)
}
