package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/tests/stack"
)

// keepsNowhere checks the logs, and every byte of the store's files.
func (w *world) keepsNowhere(secret string) {
	w.t.Helper()
	lacks(w.t, w.log(), secret)
	var path string
	must(w.t, w.database().QueryRow(`SELECT file FROM pragma_database_list`).Scan(&path))
	files, err := filepath.Glob(path + "*")
	must(w.t, err)
	equal(w.t, "the store is found", len(files) > 0, true)
	for _, file := range files {
		content, err := os.ReadFile(file)
		must(w.t, err)
		equal(w.t, file+" has the secret", strings.Contains(string(content), secret), false)
	}
}

func TestPasswordsInCommandsAreKeptNowhere(t *testing.T) {
	w := newWorld(t, func(s *stack.Stack) {
		s.Gateway.Policy += "rule databases {\ncommand \"psql*\" \"mysql*\"\napprove release-approvers\n}\n"
	})
	const password = "hunter2"
	held := w.hook("psql postgres://app:hunter2@db/app; mysql -phunter2 $(cat name)")
	equal(t, "what the approver sees", w.request().Text,
		"psql postgres://app:[secret]@db/app; mysql -p[secret] $(cat name)")
	w.approve()
	equal(t, "an approved command", denial(held), "")
	equal(t, "the record", w.records(api.EventDecision)[0].Text,
		"psql postgres://app:[secret]@db/app; mysql -p[secret] $(…); cat")

	equal(t, "an unmatched command", denial(w.hook("login ada "+password)), "")
	equal(t, "its record", w.records(api.EventDecision)[1].Text, "login")
	contains(t, denial(w.hook("cat <<"+password)), "not valid shell")
	lacks(t, w.run(w.Admin, "gitgrantctl", "simulate", "--command", "mysql -p"+password), password)
	w.keepsNowhere(password)
}

// A branch that the upstream already has can hold a token in its name. Deleting it is the way to be rid of it.
func TestTokenInABranchNameIsKeptNowhere(t *testing.T) {
	notices := make(chan string, 100)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		notices <- string(body)
	}))
	t.Cleanup(server.Close)
	w := newWorld(t, func(s *stack.Stack) {
		s.Gateway.Policy = "rule old {\nbranches old/**\nchanges delete\napprove release-approvers\n}\n" +
			stack.DemoPolicy + fmt.Sprintf("notify slack %s\n", server.URL)
	})
	secret := newSecret()
	branch := "old/" + secret
	w.upstream().git("branch", branch, "main")
	clone := w.clone(payAPI)
	remove := func() *running { return clone.background("push", "origin", ":"+branch) }

	push := remove()
	request := w.request()
	equal(t, "the request's ref", request.Updates[0].Ref, "refs/heads/old/[secret]")
	contains(t, w.run(w.Admin, "gitgrantctl", "approvals", "show", request.ID), "old/[secret]")
	eventually(t, "a notice", func() bool { return len(notices) > 0 })
	contains(t, receive(t, "a notice", notices), "DELETE old/[secret]")
	w.run(w.Admin, "gitgrantctl", "approvals", "deny", request.ID, "--comment", "revoke "+secret+" first")
	push.fails("revoke [secret] first")

	for _, c := range []struct {
		served bool
		want   review.Result
	}{{false, review.Unchanged}, {true, review.Landed}} {
		w.killAt(w.Endpoint, "/git-receive-pack", c.served, func() {
			remove()
			w.approve()
		})
		equal(t, "what is read back", w.lateOutcome(2 * time.Minute).Updates[0].Result, c.want)
	}

	clone.background("push", "origin", "HEAD:refs/heads/"+secret).fails("rejected")
	mistyped := strings.Replace(clone.git("remote", "get-url", "origin"), "pay-api", secret, 1)
	clone.background("ls-remote", mistyped).fails("does not list acme/")
	w.keepsNowhere(secret)
}
