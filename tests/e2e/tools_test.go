package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/tests/stack"
	"github.com/gitgrant/gitgrant/tests/standin"
)

const (
	inPayAPI  = `"repo":"acme/pay-api"`
	firstPull = inPayAPI + `,"number":1`
)

// A merge through a tool meets the hold on its base, as a push would.
func TestFromCloneToAHeldMerge(t *testing.T) {
	for name, options := range map[string]stack.Options{"together": {}, "apart": {Split: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := start(t, options, nil)
			clone, tools, upstream := w.clone(payAPI), w.mcp(w.Agent, "gitgrant", "mcp"), w.upstream()
			base, first := upstream.ref("main"), clone.commit("a.txt", "first")
			clone.run("sh", "-c", decode[struct{ Command string }](t, tools.call("git_push", inPayAPI+`,"head":"agent/x"`, "git push")).Command)
			tools.call("pr_create", inPayAPI+`,"head":"agent/x","title":"Add a","body":"<!--"`, `"number":1`)
			tools.call("pr_comment", firstPull+`,"body":"Ready"`, "url")
			contains(t, tools.call("pr_get", firstPull, first), "acting for `ada`")

			// The approval binds the head.
			tools.send("pr_merge", firstPull)
			request := w.request()
			contains(t, request.Details[0].Diff, "+first")
			second := clone.commit("b.txt", "second")
			clone.git("push", "origin", "HEAD:agent/x")
			w.approve()
			contains(t, w.request().Details[0].Diff, "+second")
			equal(t, "main", upstream.ref("main"), base)

			// And the base.
			upstream.git("branch", "release", "main")
			w.GitHub.Threads(payAPI, func(threads *[]*standin.Thread) { (*threads)[0].Base = "release" })
			w.approve()
			tools.answer(true, "no rule allows pushing to branch release")
			w.GitHub.Threads(payAPI, func(threads *[]*standin.Thread) { (*threads)[0].Base = "main" })
			tools.call("pr_merge", firstPull, `"merged":true`)
			equal(t, "what main merged", upstream.ref("main^2"), second)
			equal(t, "the outcome", w.lastOutcome().New, gitwire.OID(upstream.ref("main")))
			equal(t, "harness", request.Harness, "go-sdk/1.0")
			tools.refused("pr_merge", firstPull, "is closed")
		})
	}
}

func TestToolsFollowRolesAndRules(t *testing.T) {
	w := newWorld(t, func(s *stack.Stack) {
		s.Gateway.Policy = "rule quiet {\ntools issue_comment\nrepos acme/pay-web\ndeny\n}\nrule ask {\ntools issue_create\nrepos acme/pay-web\napprove release-approvers\n}\n" +
			stack.DemoPolicy + "user reader read"
	})
	tools := w.mcp(w.Agent, "gitgrant", "mcp")
	equal(t, "tools", len(strings.Fields(tools.call("", "", "pr_merge"))), 17)
	reader, _, err := w.Machine("reader", "reader")
	must(t, err)
	readOnly := w.mcp(reader, "gitgrant", "mcp")
	equal(t, "a reader's tools", readOnly.call("", "", ""), "branch_list file_get git_fetch issue_get issue_list pr_get pr_list repo_get repo_list search_code search_issues")
	readOnly.refused("issue_create", inPayAPI+`,"title":"x"`, "reader has no role that may call issue_create")

	tools.call("repo_list", "", `["acme/pay-api","acme/pay-web","acme/site"]`)
	tools.call("repo_get", `"repo":"Acme/Pay-API.git"`, `"default_branch":"main"`)
	tools.call("branch_list", inPayAPI, w.upstream().ref("main"))
	tools.call("file_get", inPayAPI+`,"path":"README.md"`, "# acme/pay-api")
	tools.call("file_get", inPayAPI, "README.md")
	tools.call("git_fetch", inPayAPI, "git clone "+w.RepoURL(payAPI))
	tools.call("pr_list", inPayAPI, `"items":[]`)
	tools.refused("file_get", inPayAPI+`,"path":"../../payroll/contents/README.md"`, "is not found")
	tools.refused("file_get", `"repo":"acme/payroll"`, "no role of ada covers")
	tools.refused("git_push", `"repo":"acme/site"`, "has no role that may call git_push")

	tools.call("issue_create", inPayAPI+`,"title":"A needle"`, `"number":1`)
	mints := w.GitHub.Mints()
	equal(t, "the token", fmt.Sprint(len(mints[len(mints)-1].RepositoryIDs), mints[len(mints)-1].Permissions), "1 map[issues:write]")
	tools.call("issue_comment", firstPull+`,"body":"More"`, "url")
	tools.call("issue_get", firstPull, "acting for `ada`, through gitgrant._\\n\\nMore")
	tools.refused("issue_comment", firstPull+`,"body":"`+newSecret()+`"`, "secret found")
	tools.refused("issue_comment", `"repo":"acme/pay-web","number":1,"body":"x"`, "rule quiet denies")
	tools.send("issue_create", `"repo":"acme/pay-web","title":"Held"`)
	contains(t, w.request().Text, "Held")
	w.approve()
	tools.answer(false, `"title":"Held"`)

	for _, name := range []string{payAPI, "acme/payroll", "oss/library"} {
		w.GitHub.Threads(name, func(threads *[]*standin.Thread) {
			for range 60 {
				*threads = append(*threads, &standin.Thread{Title: "hay"})
			}
			*threads = append(*threads, &standin.Thread{Title: "needle"})
		})
	}
	tools.call("issue_list", inPayAPI, `"next_page":2`)
	lacks(t, tools.call("issue_list", inPayAPI+`,"page":2`, "A needle"), "next_page")
	for tool, words := range map[string]string{"search_code": "#", "search_issues": "needle"} {
		found := tools.call(tool, `"query":"`+words+` repo:acme/payroll org:oss"`, payAPI)
		lacks(t, found, "payroll")
		lacks(t, found, "library")
	}
	equal(t, "damage", ctl[api.Chain](w, "audit", "verify").Broken, "")
}
