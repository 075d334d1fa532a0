package e2e

import (
	"syscall"
	"testing"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/tests/stack"
)

const (
	holdDevelop  = "rule develop {\nbranches develop\napprove release-approvers\n}\n"
	allowDevelop = "rule develop {\nbranches develop\nallow\n}\n"
	holdFetch    = "rule fetches {\non fetch\nrepos acme/site\napprove release-approvers\n}\n"
)

// publish puts some rules ahead of the demo's.
func (w *world) publish(rules string) {
	w.t.Helper()
	w.Gateway.Policy = rules + stack.DemoPolicy
	must(w.t, w.Gateway.Run("reload"))
}

func (w *world) stateOf(request api.Request) api.State {
	return ctl[api.Request](w, "approvals", "show", request.ID).State
}

func TestReloadDecidesWhatWaitsAnew(t *testing.T) {
	for name, options := range map[string]stack.Options{"together": {}, "apart": {Split: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := start(t, options, func(s *stack.Stack) { s.Gateway.Policy = holdDevelop + stack.DemoPolicy })
			clone := w.clone(payAPI)
			tip := clone.commit("a.txt", "a")
			push := clone.background("push", "origin", "HEAD:refs/heads/develop")
			request := w.request()
			w.publish(allowDevelop + holdFetch)
			push.succeeds()
			equal(t, "develop", w.upstream().ref("develop"), tip)
			equal(t, "the request", w.stateOf(request), api.Superseded)
			w.fails(w.Admin, "already superseded", "gitgrantctl", "approvals", "deny", request.ID)

			fetch := w.agent().background("ls-remote", w.RepoURL("acme/site"))
			request = w.request()
			w.publish(holdDevelop)
			fetch.succeeds()
			equal(t, "the request", w.stateOf(request), api.Superseded)

			clone.commit("b.txt", "b")
			push = clone.background("push", "origin", "HEAD:develop")
			request = w.request()
			w.publish("rule develop {\nbranches develop\ndeny\n}\n")
			push.fails("rule develop does not allow")
			equal(t, "the request", w.stateOf(request), api.Superseded)
			equal(t, "develop", w.upstream().ref("develop"), tip)
		})
	}
}

// The push is told of the denial only after the reload, since its endpoint is frozen until then.
func TestDenialStandsThoughThePolicyNowAllows(t *testing.T) {
	t.Parallel()
	w := start(t, stack.Options{Split: true}, func(s *stack.Stack) {
		s.Gateway.Policy = holdDevelop + stack.DemoPolicy
	})
	clone := w.clone(payAPI)
	tip := clone.commit("a.txt", "a")
	push := clone.background("push", "origin", "HEAD:refs/heads/develop")
	request := w.request()
	push.says("waiting for approval")
	must(t, syscall.Kill(w.Endpoint.PID(), syscall.SIGSTOP))
	t.Cleanup(func() { _ = syscall.Kill(w.Endpoint.PID(), syscall.SIGCONT) }) // where the test fails early
	ctl[api.Request](w, "approvals", "deny", request.ID)
	w.publish(allowDevelop)
	must(t, syscall.Kill(w.Endpoint.PID(), syscall.SIGCONT))
	push.fails("grace denied request " + request.ID)
	equal(t, "the commit is upstream", w.upstream().has(tip), false)
}

// A reload can give or take the exemption for own branches, which the facts of a waiting push then lack or have.
func TestReloadInspectsAWaitingPushAgain(t *testing.T) {
	const locked = "rule locked {\nbranches bot/**\npaths locked\napprove release-approvers\n}\n"
	w := newWorld(t, func(s *stack.Stack) {
		s.Gateway.Policy = locked + "rule bots {\nbranches bot/**\nallow\n}\n" + stack.DemoPolicy
	})
	clone := w.clone(payAPI)
	clone.git("push", "origin", "HEAD:refs/heads/bot/x")
	clone.commit("locked/a", "a")
	w.at(w.Direct, clone.dir).git("push", w.RepoURL(payAPI), "main")
	push := clone.background("push", "origin", "main:bot/x")
	w.request()
	w.publish(locked + "rule bots {\nbranches bot/**\nown\nallow\n}\n")
	push.succeeds()
}
