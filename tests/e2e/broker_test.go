package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/tests/stack"
)

// brokered is a project whose person has a signing key and a hook, and runs a broker for it.
type brokered struct {
	repo
	mcpClient
	url, token, signature string
}

func newBrokered(t *testing.T) brokered {
	need(t, "ssh-keygen")
	w := newWorld(t, nil)
	w.run(w.Base, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", w.Path("key"))
	write(t, w.Path("signers"), "ada@example.com "+read(t, w.Path("key.pub")))
	signing := fmt.Sprintf("[user]\nsigningkey = %s\n[commit]\ngpgsign = true\n[gpg]\nformat = ssh\n[gpg \"ssh\"]\nallowedSignersFile = %s\n", w.Path("key"), w.Path("signers"))
	signature := "G ada@example.com"
	if strings.Contains(w.agent().git("version"), " 2.33.") { // it cannot sign with an SSH key
		signing, signature = "", "N "
	}
	write(t, w.Path("host.gitconfig"), signing+fmt.Sprintf("[user]\nname = Ada\nemail = ada@example.com\n[url \"ssh://git@127.0.0.1:1/\"]\npushInsteadOf = %s/\n", w.GitURL))
	host := slices.DeleteFunc(w.Base.With("GIT_CONFIG_GLOBAL="+w.Path("host.gitconfig"), "GITGRANT_HOME="+w.Path("agent")), func(entry string) bool {
		return strings.HasPrefix(entry, "GIT_AUTHOR_") || strings.HasPrefix(entry, "GIT_COMMITTER_")
	})
	b := brokered{repo: w.at(host, w.clone(payAPI).dir), signature: signature}
	b.hook("commit-msg", `printf '\nChecked-by: the hook\n' >>"$1"`)
	addr, err := stack.FreeAddr()
	must(t, err)
	t.Cleanup(func() { _, _ = host.Run(b.dir, "gitgrant", "broker", "stop") })
	b.run("gitgrant", "broker", "start", "--port", strings.TrimPrefix(addr, "127.0.0.1:"))
	status := decode[[]struct {
		URL       string
		TokenFile string `json:"token_file"`
	}](t, b.run("gitgrant", "broker", "status", "--json"))[0]
	b.url, b.token = status.URL, strings.TrimSpace(read(t, status.TokenFile))
	b.mcpClient = w.mcp(w.Base, b.url, b.token)
	return b
}

func (b brokered) hook(name, script string) {
	must(b.repo.t, os.WriteFile(filepath.Join(b.dir, ".git", "hooks", name), []byte("#!/bin/sh\n"+script+"\n"), 0o755))
}

func TestBrokerCommitsAsItsPerson(t *testing.T) {
	b := newBrokered(t)
	equal(t, "tools", b.call("", "", ""), "git_add git_branch git_commit git_diff git_fetch git_log git_push git_status git_switch")
	b.call("git_switch", `"branch":"agent/x","create":true`, "## agent/x")
	b.write("src/a.txt", "new\n")
	b.write("-rf", "odd\n")
	must(t, os.Remove(filepath.Join(b.dir, "README.md")))
	b.call("git_status", "", "?? src/")
	b.refused("git_commit", `"message":"x"`, "nothing is staged")
	b.call("git_add", `"paths":["src","-rf","README.md"]`, "D  README.md")
	b.call("git_diff", `"staged":true`, "+new")
	b.call("git_commit", `"message":"--amend"`, "--amend")
	equal(t, "signature and author", b.git("log", "-1", "--format=%G? %GS %an %P"), b.signature+" Ada "+b.ref("main"))
	contains(t, b.git("log", "-1"), "Checked-by: the hook")
	equal(t, "status", b.git("status", "--short"), "")
	contains(t, b.git("reflog"), "commit: --amend")

	// The host would push by SSH, but the gateway serves this repository.
	b.call("git_push", "", "new branch")
	equal(t, "the outcome", b.lastOutcome().New, gitwire.OID(b.ref("HEAD")))
	b.call("git_branch", `"name":"release"`, "release")
	b.refused("git_push", `"branch":"release"`, "no rule allows")
	moved := b.grow(payAPI, 10)
	b.call("git_fetch", "", "origin/main")
	b.call("git_log", `"ref":"origin/main"`, moved)
	b.call("git_switch", `"branch":"main"`, "behind 1")
	contains(t, b.run("gitgrant", "broker", "call", "git_log", `{"count":1}`), "First commit")
	equal(t, "checks", strings.Count(b.run("gitgrant", "broker", "verify"), "ok: "), 4)

	b.hook("pre-commit", "echo not like this; exit 1")
	contains(t, b.run("gitgrant", "broker", "start", "--accept"), "hook pre-commit is new")
	b.write("b.txt", "b")
	b.call("git_add", `"paths":["."]`, "A  b.txt")
	b.refused("git_commit", `"message":"x"`, "not like this")
	b.git("fsck", "--full")
}

// Nothing that a sandbox writes into the project makes the broker run code or leave the project.
func TestBrokerTrustsNothingInTheProject(t *testing.T) {
	b := newBrokered(t)
	write(t, b.Path("outside", "x"), "outside")
	must(t, os.Symlink(b.Path("outside"), filepath.Join(b.dir, "link")))
	for _, path := range []string{"../outside/x", "link/x", b.Path("outside", "x"), ".git/config"} {
		b.refused("git_add", `"paths":["`+path+`"]`, "is not found in the project")
	}
	for _, branch := range []string{"--force", "+main", ":main", "main:other"} {
		b.refused("git_push", `"branch":"`+branch+`"`, "is not a branch name")
	}
	b.refused("git_log", `"ref":"--output=x"`, "names no commit")
	b.refused("git_fetch", `"remote":"`+b.RepoURL("acme/site")+`"`, "is not a remote")
	b.refused("git_commit", `"message":"x","amend":true`, "amend")
	for status, headers := range map[int]http.Header{401: {}, 403: {"Origin": {"https://page.test"}}} {
		req, err := http.NewRequest(http.MethodPost, b.url, nil)
		must(t, err)
		req.Header = headers
		resp, err := b.HTTP.Do(req)
		must(t, err)
		must(t, resp.Body.Close())
		equal(t, "status", resp.StatusCode, status)
	}

	ran := "touch '" + b.Path("ran") + "'"
	for key, value := range map[string]string{"core.fsmonitor": ran, "filter.x.clean": ran, "remote.origin.pushurl": b.RepoURL("acme/site"), "core.hookspath": "hooks"} {
		b.git("config", key, value)
		b.refused("git_status", "", "config "+key+" is new")
		b.git("config", "--unset", key)
	}

	// Nor does a nested repository's config run.
	b.git("init", "--quiet", "nested")
	nested := b.at(b.Base, filepath.Join(b.dir, "nested"))
	nested.commit("a.txt", "a")
	nested.git("config", "core.fsmonitor", ran)
	b.call("git_add", `"paths":["."]`, "A  nested")
	b.call("git_commit", `"message":"x"`, "x")
	b.call("git_add", `"paths":["."]`, "## main")
	b.call("git_diff", "", "")

	b.hook("commit-msg", ran)
	b.refused("git_status", "", "hook commit-msg was changed")
	b.run("gitgrant", "broker", "stop")
	b.start("gitgrant", "broker", "start").fails("hook commit-msg was changed")
	b.refused("git_commit", `"message":"x"`, "hook commit-msg was changed")
	b.hook("commit-msg", "sh ./check.sh")
	b.start("gitgrant", "broker", "start", "--accept").fails("--allow-project-hooks")
	if _, err := os.Stat(b.Path("ran")); err == nil {
		t.Fatal("the project's code ran on the host")
	}

	b.run("gitgrant", "broker", "start", "--accept", "--allow-project-hooks")
	b.write("check.sh", ran)
	b.call("git_add", `"paths":["check.sh"]`, "A  check.sh")
	b.call("git_commit", `"message":"x"`, "x")
	read(t, b.Path("ran"))
}
