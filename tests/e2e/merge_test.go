package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/tests/stack"
	"github.com/gitgrant/gitgrant/tests/standin"
)

// pulls is a world with a pull request from agent/x to main, and someone who changes main behind the gateway.
type pulls struct {
	*world
	work, other repo
	tools       mcpClient
}

func numberedLines() (text string) {
	for n := range 30 {
		text += fmt.Sprintln("line", n)
	}
	return text
}

func newPulls(t *testing.T, rules string) pulls {
	w := newWorld(t, func(s *stack.Stack) { s.Gateway.Policy = rules + stack.DemoPolicy })
	p := pulls{world: w, other: w.at(w.Direct, w.Path("other")), tools: w.mcp(w.Agent, "gitgrant", "mcp")}
	w.run(w.Direct, "git", "clone", "--quiet", w.RepoURL(payAPI), p.other.dir)
	p.moveMain("examples/limits.yml", numberedLines())
	p.work = w.clone(payAPI)
	return p
}

func (p pulls) moveMain(path, content string) string {
	tip := p.other.commit(path, content)
	p.other.git("push", "--quiet")
	return tip
}

func (p pulls) open() {
	p.work.git("push", "origin", "HEAD:refs/heads/agent/x")
	p.tools.call("pr_create", inPayAPI+`,"head":"agent/x","title":"Raise the limits"`, `"number":1`)
}

func by(method string) string { return firstPull + `,"method":"` + method + `"` }

func eachMethod(t *testing.T, test func(t *testing.T, method string)) {
	for _, method := range []string{"merge", "squash", "rebase"} {
		t.Run(method, func(t *testing.T) { test(t, method) })
	}
}

func TestMergeIsJudgedOnItsResult(t *testing.T) {
	eachMethod(t, func(t *testing.T, method string) {
		p := newPulls(t, "rule deploy {\nbranches main\npaths deploy/\ndeny\n}\n")
		p.work.commit("notes.txt", "notes\n")
		p.work.commit("examples/limits.yml", numberedLines()+"unlimited\n")
		p.open()
		p.other.git("mv", "examples", "deploy")
		base := p.moveMain("moved.txt", "moved\n")
		p.tools.refused("pr_merge", by(method),
			"rule deploy does not allow pushing to branch main with a change to deploy/limits.yml")

		p.publish("")
		p.tools.send("pr_merge", by(method))
		request := p.request()
		equal(t, "the old value", string(request.Updates[0].Old), base)
		contains(t, request.Details[0].Diff, "+++ b/deploy/limits.yml")
		p.approve()
		lacks(t, p.tools.answer(false, `"merged":true`), "warning")
		outcome := p.lastOutcome()
		equal(t, "the outcome", string(outcome.Old+".."+outcome.New), base+".."+p.upstream().ref("main"))
		equal(t, "the commits", p.upstream().git("rev-list", "--count", base+"..main"),
			fmt.Sprint(request.Details[0].Added.Total))
		equal(t, "the message", p.upstream().git("log", "-1", "--format=%B", "main"),
			request.Details[0].Added.Items[0].Message)
	})
}

// Only a squash keeps a file that comes and goes out of the base's history. No method hides an author.
func TestMergeIsJudgedByItsMethod(t *testing.T) {
	p := newPulls(t, "rule outsiders {\nbranches main\nauthors *@elsewhere.example\ndeny\n}\n")
	p.work.write("dump.sql", "for a moment\n")
	p.work.git("add", "dump.sql")
	p.work.git("commit", "--author", "Someone <someone@elsewhere.example>", "-m", "Dump")
	p.work.git("rm", "dump.sql")
	p.work.commit("a.txt", "a\n")
	p.open()
	p.tools.refused("pr_merge", by("squash"), "rule outsiders")
	p.publish("rule dumps {\nbranches main\npaths *.sql\ndeny\n}\n")
	p.tools.refused("pr_merge", by("merge"), "dump.sql")
	p.tools.refused("pr_merge", by("rebase"), "dump.sql")
	p.tools.send("pr_merge", by("squash"))
	p.approve()
	p.tools.answer(false, `"merged":true`)
}

func TestMergeApprovalStandsOnlyForTheSamePatch(t *testing.T) {
	eachMethod(t, func(t *testing.T, method string) {
		p := newPulls(t, "")
		p.work.commit("examples/limits.yml", numberedLines()+"unlimited\n")
		p.open()
		p.tools.send("pr_merge", by(method))
		first := p.request()
		p.other.git("mv", "examples", "deploy")
		p.moveMain("moved.txt", "moved\n")
		p.approve()
		second := p.request()
		if second.ID == first.ID || !strings.Contains(second.Details[0].Diff, "deploy/limits.yml") {
			t.Fatalf("the approval of %s stands for another patch", first.ID)
		}
		base := p.moveMain("deploy/limits.yml", "a new first line\n"+numberedLines())
		p.approve()
		p.tools.answer(false, `"merged":true`)
		equal(t, "the old value", string(p.lastOutcome().Old), base)
	})
}

func TestConflictIsRefusedBeforeAnyoneIsAsked(t *testing.T) {
	p := newPulls(t, "")
	p.work.commit("examples/limits.yml", "mine\n")
	p.open()
	p.moveMain("examples/limits.yml", "theirs\n")
	for _, method := range []string{"merge", "squash", "rebase"} {
		p.tools.refused("pr_merge", by(method), "conflicts with main")
	}
	equal(t, "requests", len(p.records(api.EventHold)), 0)
}

func TestMergeThatDiffersIsRecordedAndAnnounced(t *testing.T) {
	messages := make(chan []byte, 10)
	target := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		messages <- body
	}))
	t.Cleanup(target.Close)
	p := newPulls(t, "notify slack "+target.URL+"\nrule open {\nbranches main\nrepos acme/pay-api\nallow\n}\n")
	p.work.commit("examples/limits.yml", numberedLines()+"unlimited\n")
	p.open()
	p.other.git("mv", "examples", "deploy")
	base := p.other.commit("moved.txt", "moved\n")
	p.GitHub.Threads(payAPI, func(threads *[]*standin.Thread) {
		(*threads)[0].BeforeMerge = func() { p.upstream().git("fetch", p.other.dir, "main:main") }
	})
	p.tools.call("pr_merge", firstPull, "the result differs from the decision")
	equal(t, "the old value", string(p.lastOutcome().Old), base)
	outcomes := p.records(api.EventOutcome)
	contains(t, outcomes[len(outcomes)-1].Note, "differs")
	eventually(t, "a message", func() bool { return len(messages) > 0 })
	contains(t, string(receive(t, "a notice", messages)), "the result differs from the decision")
}
