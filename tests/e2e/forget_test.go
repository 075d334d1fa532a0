package e2e

import (
	"net/http"
	"testing"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/tests/stack"
)

// The name comes from a `user` line here. TestSingleSignOn forgets one of the identity provider.
func TestNextHolderOfANameInheritsNothing(t *testing.T) {
	t.Parallel()
	t.Run("SQLite", func(t *testing.T) { testNextHolder(t, stack.Options{}) })
	t.Run("PostgreSQL", func(t *testing.T) {
		options, _ := onPostgres(t, stack.Options{})
		testNextHolder(t, options)
	})
}

func testNextHolder(t *testing.T, options stack.Options) {
	w := start(t, options, func(s *stack.Stack) {
		const pair = "rule pair {\nbranches pair\napprove release-approvers\napprovals 2\n}\n"
		s.Gateway.Policy = pair + stack.DemoPolicy + "\nuser lin release-approvers"
	})
	clone, session := w.clone(payAPI), w.signedIn("ada")
	clone.commit("a.txt", "the earlier holder's work")
	push := clone.background("push", "origin", "main")
	approved := w.request()
	must(t, push.cmd.Process.Kill())
	eventually(t, "the gateway to notice", func() bool { return len(w.records(api.EventOutcome)) == 1 })
	w.approve()
	push = clone.background("push", "origin", "HEAD:refs/heads/pair")
	w.request()
	contains(t, session.page("requests/"+approved.ID), "a.txt")

	w.fails(w.Admin, "knows nobody", "gitgrantctl", "people", "forget", "nobody")
	ctl[api.Person](w, "people", "forget", " Ada ")
	push.fails("was revoked")
	clone.fails("was revoked", "fetch")
	contains(t, session.page(""), "Sign in")

	next := w.signedIn("ada")
	for _, page := range []string{"", "audit", "audit.jsonl", "machines", "requests/" + approved.ID} {
		for _, earlier := range []string{payAPI, approved.Machine, "a.txt"} {
			lacks(t, next.page(page), earlier)
		}
	}
	contains(t, w.run(w.Admin, "gitgrantctl", "audit", "tail", "--user", "ada"), approved.ID)

	// The very push that was approved is held anew.
	agent, _, err := w.Machine("ada", "next")
	must(t, err)
	push = w.at(agent, clone.dir).background("push", "origin", "main")
	push.says("waiting")
	ctl[api.Request](w, "approvals", "deny", w.request().ID)
	push.fails("denied")
	contains(t, next.page("audit"), payAPI)

	// A forgotten approver's vote does not count through the roles of the name's next holder.
	push = w.at(agent, clone.dir).background("push", "origin", "HEAD:refs/heads/pair")
	linApproves := func() {
		lin, err := w.Person("lin")
		must(t, err)
		w.run(lin, "gitgrantctl", "approvals", "approve", w.request().ID)
	}
	linApproves()
	ctl[api.Person](w, "people", "forget", "lin")
	equal(t, "state", ctl[api.Request](w, "approvals", "approve", w.request().ID).State, api.Open)
	linApproves()
	push.succeeds()
}

// A call that is under way when its user is forgotten must not open a request under the freed name.
func TestCallUnderWayOpensNoRequestForAFreedName(t *testing.T) {
	w := newWorld(t, nil)
	clone, tools := w.clone(payAPI), w.mcp(w.Agent, "gitgrant", "mcp")
	clone.commit("a.txt", "a")
	clone.git("push", "origin", "HEAD:refs/heads/agent/x")
	tools.call("pr_create", inPayAPI+`,"head":"agent/x","title":"A"`, `"number":1`)
	w.intercept(times(1, "/pulls/1", func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if _, err := w.Admin.Run(w.Dir, "gitgrantctl", "people", "forget", "ada"); err != nil {
			t.Error(err)
		}
		next.ServeHTTP(rw, r)
	}))
	tools.refused("pr_merge", firstPull, "was revoked")
	equal(t, "requests", len(ctl[[]api.Request](w, "approvals", "list", "--all")), 0)
}
