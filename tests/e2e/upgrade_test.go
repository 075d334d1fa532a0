package e2e

import (
	"database/sql"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/tests/stack"
)

// format1 holds a store and an enrolment that the first release's own programs wrote. It must never change.
const format1 = "testdata/format1/"

// installFormat1 puts the old store in the gateway's folder, with what was still running moved into the future.
func installFormat1(t *testing.T, dir string) {
	must(t, os.RemoveAll(dir))
	must(t, os.MkdirAll(dir, 0o700))
	db, err := sql.Open("sqlite", filepath.Join(dir, "gitgrant.db"))
	must(t, err)
	defer db.Close()
	_, err = db.Exec(read(t, format1+"store.sql"))
	must(t, err)
	later := time.Now().Add(time.Hour).UTC()
	_, err = db.Exec(`UPDATE tokens SET expires = $1; UPDATE people SET due = $1;
		UPDATE requests SET expires = $1, body = json_set(body, '$.expires', $2) WHERE state = 'open'`,
		later.UnixMilli(), later.Format(time.RFC3339))
	must(t, err)
}

func TestFormat1OpensWhole(t *testing.T) {
	w := newWorld(t, func(s *stack.Stack) { s.Gateway.Policy += "\nuser left@example.com read" })
	w.Gateway.Stop()
	installFormat1(t, w.Path("gateway", "issuer"))
	must(t, w.Gateway.Start())
	secrets := decode[map[api.TokenKind]string](t, read(t, format1+"tokens.json"))
	holding := func(kind api.TokenKind) stack.Env { return w.Admin.With("GITGRANT_TOKEN=" + secrets[kind]) }
	w.Admin = holding(api.Personal)
	write(t, w.FirstAdmin().Get("GITGRANT_TOKEN_FILE"), secrets[api.FirstAdmin])
	w.fails(w.FirstAdmin(), "has ended", "gitgrantctl", "machines") // an admin had signed in

	write(t, w.Path("checkpoint"), read(t, format1+"checkpoint.json"))
	equal(t, "damage", ctl[api.Chain](w, "audit", "verify", "--checkpoint", "checkpoint").Broken, "")
	equal(t, "person", ctl[[]api.Person](w, "people", "list")[0].Name, "dev@example.com")
	equal(t, "tokens", len(ctl[[]api.Token](w, "tokens", "list")), 6)
	requests := ctl[[]api.Request](w, "approvals", "list", "--all")
	equal(t, "requests", len(requests), 3)
	for n, want := range []struct {
		state api.State
		diff  string
	}{{api.Open, "+waiting"}, {api.Used, "+landed"}, {api.Denied, "+left behind"}} {
		equal(t, "state", requests[n].State, want.state)
		contains(t, w.run(w.Admin, "gitgrantctl", "approvals", "show", requests[n].ID), want.diff)
		contains(t, w.signedIn("grace").page("requests/"+requests[n].ID), want.diff[1:])
	}
	equal(t, "state", ctl[api.Request](w, "approvals", "approve", requests[0].ID).State, api.Approved)

	// Old tokens keep what widens nobody's access.
	for _, kind := range []api.TokenKind{api.Automation, api.StoredLogin} {
		w.run(holding(kind), "gitgrantctl", "audit", "tail")
		w.run(holding(kind), "gitgrantctl", "machines")
	}
	w.fails(holding(api.Automation), "lacks the right `enroll`", "gitgrantctl", "enroll", "ada")
	w.fails(holding(api.StoredLogin), "a stored login cannot", "gitgrantctl", "enroll", "ada")

	// A name that was forgotten before the upgrade passes nothing on either.
	next := w.signedIn("left@example.com")
	for _, page := range []string{"", "audit", "machines", "requests/" + requests[2].ID} {
		lacks(t, next.page(page), payAPI)
		lacks(t, next.page(page), requests[2].Machine)
	}

	// The enrolment differs only in what this stack has chosen anew: its address and its certificates.
	enrolment := decode[map[string]json.RawMessage](t, read(t, format1+"enrolment.json"))
	current := decode[map[string]json.RawMessage](t, read(t, w.Path("agent", "enrolment.json")))
	enrolment["gateway"], enrolment["ca"] = current["gateway"], current["ca"]
	text, err := json.Marshal(enrolment)
	must(t, err)
	must(t, os.WriteFile(w.Path("agent", "enrolment.json"), text, 0o600))
	contains(t, w.run(w.Agent, "gitgrant", "status"), requests[0].Machine)
	w.clone(payAPI)
	machines := ctl[[]api.Machine](w, "machines")
	equal(t, "machines", len(machines), 2)
	equal(t, "the old key has a lifetime", machines[0].Expires.After(time.Now().AddDate(0, 0, 29)), true)
	equal(t, "the revoked one stays so", machines[1].Revoked.IsZero(), false)
}
