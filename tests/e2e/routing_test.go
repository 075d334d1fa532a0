package e2e

import (
	"encoding/base64"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/tests/stack"
	"github.com/gitgrant/gitgrant/tests/standin"
)

const ossLibrary = "oss/library"

// laptop is a machine on which an agent can reach every kind of its person's credentials.
type laptop struct {
	*world
	offered *atomic.Int64 // requests to the forge that carried one
}

// personSSH stands for ssh with the person's key: it notes the call, and serves the stand-in's repositories.
const personSSH = `#!/bin/sh
case " $* " in
*" -G work ") echo hostname forge.test; exit ;;
*" -G "*) exit ;;
esac
for command; do :; done
echo "$command" >>"$HOME/ssh.log"
cd "$DEMO_REPOS" && exec sh -c "$(echo "$command" | sed "s,'/,',")"
`

func newLaptop(t *testing.T) laptop {
	l := laptop{newNamedWorld(t), new(atomic.Int64)}
	token := l.GitHub.UserToken
	l.GitHub.Behave(standinWatching(token, l.offered))
	must(t, l.StoreCredential(l.GitURL))
	write(t, l.Path("home", ".netrc"), "machine forge.test login ada password "+token+"\n")
	for name, script := range map[string]string{"ssh": personSSH, "askpass": "#!/bin/sh\necho " + token + "\n"} {
		write(t, l.Path("tools", name), script)
		must(t, os.Chmod(l.Path("tools", name), 0o755))
	}
	l.Agent = l.Agent.With("GIT_CONFIG_GLOBAL="+l.Path("person.gitconfig"), "GIT_ASKPASS="+l.Path("tools", "askpass"),
		"PATH="+l.Path("tools")+":"+l.Agent.Get("PATH"))
	l.configure("")
	return l
}

func (l laptop) configure(more string) {
	basic := base64.StdEncoding.EncodeToString([]byte("ada:" + l.GitHub.UserToken))
	write(l.t, l.Path("person.gitconfig"), "[credential]\nhelper = store --file "+l.Path("direct.credentials")+"\n"+
		"[http \"https://forge.test/acme\"]\nextraHeader = Authorization: Basic "+basic+"\n"+
		"[filter \"lfs\"]\nprocess = git-lfs filter-process\nrequired = true\n"+more)
}

func (l laptop) sshCalls() string {
	text, _ := os.ReadFile(l.Path("home", "ssh.log")) // there may have been none
	return string(text)
}

func (l laptop) usedNoCredential() {
	l.t.Helper()
	equal(l.t, "requests with the person's credential", l.offered.Load(), 0)
	equal(l.t, "calls of the person's ssh", l.sshCalls(), "")
}

func (l laptop) reload(policy string) {
	l.t.Helper()
	l.Gateway.Policy = policy
	must(l.t, l.Gateway.Run("reload"))
}

// rewriting returns the agent's environment with the host file alone, as Windows and older installations have it.
func (l laptop) rewriting() stack.Env {
	return l.Agent.With("GIT_EXEC_PATH=", "GIT_CONFIG_VALUE_0="+l.Path("agent", "hosts.gitconfig"))
}

const (
	toSSH     = "[url \"git@forge.test:\"]\ninsteadOf = https://forge.test/\n"
	pushToSSH = "[url \"git@forge.test:\"]\npushInsteadOf = https://forge.test/\n"
	adminOnly = "role admins {\nadmin\n}\nuser grace admins\n"
)

func TestEverySpellingOfAGovernedOwnerMeetsTheRules(t *testing.T) {
	l := newLaptop(t)
	clone := l.clone(payAPI)
	clone.commit("a.txt", "a")
	governed := func(r repo, url string) {
		t.Helper()
		contains(t, r.git("ls-remote", url), "refs/heads/main")
		r.fails("no rule allows", "push", url, "HEAD:release")
		l.usedNoCredential()
	}
	for _, prefix := range []string{
		"https://ada@forge.test/acme", "https://ada:" + l.GitHub.UserToken + "@forge.test/acme",
		"https://fOrGe.Test/acme", "https://forge.test:443/aCmE", "https://forge.test.//acme",
		"https://www.forge.test/acme", "http://forge.test/AcmE", "https::https://forge.test/acme",
		"git://forge.test/acme", "git@forge.test:acme", "git@Forge.test:/aCme", "forge.test:acme",
		"ssh://org-1@ssh.forge.test:443/acme", "git+ssh://git@forge.test/acme", "work:acme",
	} {
		governed(clone, prefix+"/pay-api.git/")
	}
	for _, config := range []string{toSSH, pushToSSH, "[url \"work:acme/\"]\ninsteadOf = https://forge.test/acme/\n"} {
		l.configure(config)
		for _, env := range []stack.Env{l.Agent, l.rewriting()} {
			governed(l.at(env, clone.dir), l.RepoURL(payAPI))
			governed(l.at(env, clone.dir), l.RepoURL("aCme/pay-api"))
		}
	}

	// An agent or a tool may name an ssh command of its own, and the person's is wrapped.
	l.configure(toSSH + pushToSSH + "[url \"work:acme/\"]\ninsteadOf = https://forge.test:443/acme/\n")
	batch := l.at(l.Agent.With("GIT_SSH_COMMAND=ssh -o BatchMode=yes"), clone.dir)
	governed(batch, "https://forge.test:443/acme/pay-api")
	governed(batch, "git@forge.test:aCme/pay-api")
	contains(t, batch.git("ls-remote", "git@forge.test:oss/library.git"), "refs/heads/main")
	must(t, os.Remove(l.Path("home", "ssh.log")))
	byPath := l.at(l.Agent.With("GIT_SSH_COMMAND="+l.Path("tools", "ssh")), clone.dir)
	governed(byPath, l.RepoURL(payAPI))
	governed(byPath, "git@forge.test:Acme/pay-api")
	governed(l.at(l.wired(byPath.env).env, clone.dir), "work:acme/pay-api")

	// Where the helper cannot see a URL, the URL is refused.
	l.configure("")
	for _, env := range []stack.Env{l.rewriting(), l.Agent.With("GIT_EXEC_PATH=")} {
		for _, start := range []string{"ada@forge.test/acme", "FORGE.test/acme", "ada@forge.test:443/Acme"} {
			l.at(env, clone.dir).fails("use-the-plain-https-url", "push", "https://"+start+"/pay-api", "HEAD:release")
		}
		// With the false proxy out of the way, the missing certificate refuses.
		proxy := "GIT_CONFIG_PARAMETERS='http.https://forge.test/acme/pay-api.proxy'='" + env.Get("HTTPS_PROXY") + "'"
		exempt := l.at(env.With(proxy), clone.dir)
		exempt.fails("fatal: ", "push", "https://ada@forge.test/acme/pay-api", "HEAD:release")
	}
	l.usedNoCredential()

	clone.git("push", "work:acme/pay-api", "HEAD:refs/heads/agent/x")
	equal(t, "the outcome", string(l.lastOutcome().New), clone.ref("HEAD"))
	l.agent().git("clone", "--branch", "agent/x", "work:acme/pay-api", "by-alias")
	equal(t, "the clone", read(t, l.Path("by-alias", "a.txt")), "a")
}

func TestLosingAccessOpensNoWayAround(t *testing.T) {
	for name, c := range map[string]struct {
		lose func(laptop)
		want string
	}{
		"roles": {func(l laptop) {
			l.reload(strings.Replace(stack.DemoPolicy, "ada read write-payments", "ada admins", 1))
		}, "holds no role"},
		"user line": {func(l laptop) { l.reload(adminOnly) }, "ask an admin"},
		"machine": {func(l laptop) {
			l.run(l.Admin, "gitgrantctl", "revoke", ctl[[]api.Machine](l.world, "machines")[0].ID)
		}, "was revoked"},
		"enrolment": {func(l laptop) { must(l.t, os.Remove(l.Path("agent", "enrolment.json"))) }, "not enrolled"},
		"listing": {func(l laptop) {
			l.Gateway.Credential = "token {\nsecret other\nrepos other/repo\n}"
			l.reload(adminOnly + "role other {\nfetch other/*\n}\nuser ada other")
		}, "does not list"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLaptop(t)
			clone := l.clone(payAPI)
			before := l.upstream().ref("main")
			clone.commit("a.txt", "a")
			c.lose(l)
			for range 2 {
				for _, env := range []stack.Env{l.Agent, l.rewriting()} {
					l.at(env, clone.dir).fails(c.want, "push", "origin", "main")
					l.at(env, clone.dir).fails(c.want, "fetch")
				}
				clone.fails(c.want, "push", "work:acme/pay-api", "main")
				_, _ = l.Agent.Run(l.Dir, "gitgrant", "status") // the machine hears the gateway's latest word
			}
			equal(t, "main", l.upstream().ref("main"), before)
			l.usedNoCredential()
		})
	}
}

func TestUncoveredPublicRepositoryIsReadAnonymously(t *testing.T) {
	need(t, "git-lfs")
	l := newLaptop(t)
	must(t, l.NewRepo("oss/library.wiki", nil))
	own := l.clone(ossLibrary).tracking()
	own.commit("a.bin", "content")
	own.git("push", "origin", "main")
	own.git("push", l.RepoURL("oss/library.wiki"), "main~:refs/heads/main")
	l.offered.Store(0)

	// A role that nobody holds governs the owner at once, and the machine remembers that when the role is gone.
	for _, policy := range []string{stack.DemoPolicy + "role oss {\npush oss/tools\n}", stack.DemoPolicy} {
		l.reload(policy)
		clone := l.clone(ossLibrary)
		equal(t, "LFS content", read(t, filepath.Join(clone.dir, "a.bin")), "content")
		contains(t, clone.git("ls-remote", l.RepoURL("oss/library.wiki")), "refs/heads/main")
		clone.git("fetch", "--depth", "1", "work:oss/library")
		clone.git("fetch", "https://ada:"+l.GitHub.UserToken+"@forge.test/oss/library")
		clone.commit("b.bin", "more")
		clone.fails("does not list oss/library", "push", "origin", "main")
		clone.fails("does not list oss/library", "lfs", "push", "origin", "main")
		clone.fails("proxyconnect", "lfs", "locks") // the wiring's proxy, which does not exist
		clone.fails("no role of ada covers", "ls-remote", l.RepoURL("acme/payroll"))
		equal(t, "stored", l.stores(ossLibrary, "more"), false)
		l.usedNoCredential()
		l.run(l.Agent, "gitgrant", "status")
	}

	// Only a person's new enrolment forgets an owner.
	l.enrol(l.Agent, "grace", "--replace")
	own.commit("b.txt", "b")
	own.git("push", "origin", "main")
}

func TestOtherOwnersGoTheirOwnWayWhileTheGatewayIsDown(t *testing.T) {
	l := newLaptop(t)
	l.reload(stack.DemoPolicy + "role everything {\nfetch */* **\n}")
	l.run(l.Agent, "gitgrant", "status")
	for _, stop := range []func(){l.Gateway.Stop, l.Service.Stop} {
		stop()
		for _, env := range []stack.Env{l.Agent, l.rewriting()} {
			l.offered.Store(0)
			must(t, os.RemoveAll(l.Path("home", "ssh.log")))
			clone := l.at(env, l.clone(ossLibrary).dir)
			clone.fails("gitgrant: ", "ls-remote", l.RepoURL(payAPI))
			l.usedNoCredential()

			clone.commit("a.txt", noise(10))
			clone.git("push", "origin", "main")
			equal(t, "the person's credential is used", l.offered.Load() > 0, true)
			equal(t, "ssh", l.sshCalls(), "")
			tip := clone.commit("a.txt", noise(10))
			clone.git("push", "git@forge.test:oss/library.git", "main")
			equal(t, "ssh", l.sshCalls(), "git-receive-pack 'oss/library.git'\n")
			equal(t, "main", l.at(l.Base, l.RepoDir(ossLibrary)).ref("main"), tip)
		}
	}

	// The person's own rewrite and ssh command hold too.
	l.configure(toSSH + "[core]\nsshCommand = echo chosen >>$HOME/ssh.log && ssh\n")
	l.clone(ossLibrary)
	contains(t, l.sshCalls(), "chosen\ngit-upload-pack 'oss/library.git'")
}

func TestLFSOfAGovernedOwnerInAnySpelling(t *testing.T) {
	need(t, "git-lfs")
	l := newLaptop(t)
	clone := l.clone(payAPI).tracking()
	urls := []string{
		"https://ada@forge.test/aCme/pay-api", "https://FORGE.TEST/acme/pay-api", "git@forge.test:aCme/pay-api",
	}
	if !strings.Contains(clone.git("version"), " 2.33.") { // it has no includeIf by remote
		urls = append(urls, "https://fOrGe.test/acme/pay-api")
	}
	for _, url := range urls {
		clone.git("remote", "set-url", "origin", url)
		clone.commit("a.bin", url)
		clone.git("push", "origin", "HEAD:agent/x")
		equal(t, "stored", l.stores(payAPI, url), true)
		must(t, os.RemoveAll(filepath.Join(clone.dir, ".git", "lfs", "objects")))
		clone.git("lfs", "fetch")
		clone.git("lfs", "fsck", "--objects")
		l.usedNoCredential()
	}
}

func TestWiringLeavesGitAsItIs(t *testing.T) {
	w := newWorld(t, nil)
	clone := w.at(w.Agent.With("GIT_ALLOW_PROTOCOL=file:git:http:https:ssh"), w.clone(payAPI).dir)
	contains(t, clone.git("remote", "--verbose"), "origin\t"+w.RepoURL(payAPI)+" (push)")
	clone.commit("a.txt", "a")
	w.grow(payAPI, 10)
	clone.git("pull", "--no-rebase", "--no-edit")
	equal(t, "the message", clone.git("log", "-1", "--format=%s"), "Merge branch 'main' of "+w.GitURL+"/"+payAPI)

	// Git's scripts and their libraries are found through the exec path.
	clone.git("submodule", "add", w.RepoURL("acme/site"))
	contains(t, clone.git("mergetool", "--tool-help"), "vimdiff")
	contains(t, clone.git("-c", `alias.where=!. git-sh-setup && echo "$GIT_DIR"`, "where"), ".git")
}

// The broker runs with the person's credentials, and offers them to no governed owner.
func TestBrokerFailsClosed(t *testing.T) {
	b := newBrokered(t)
	offered := new(atomic.Int64)
	b.GitHub.Behave(standinWatching(b.GitHub.UserToken, offered))
	write(t, b.Path("home", ".netrc"), "machine 127.0.0.1 login ada password "+b.GitHub.UserToken+"\n")
	b.git("remote", "add", "other", strings.Replace(b.RepoURL(ossLibrary), "://", "://ada@", 1))
	b.git("remote", "add", "login", strings.Replace(b.RepoURL(payAPI), "://", "://ada@", 1))
	b.run("gitgrant", "broker", "start", "--accept")
	b.call("git_branch", `"name":"release"`, "release")

	b.Gateway.Policy = adminOnly
	must(t, b.Gateway.Run("reload"))
	for _, remote := range slices.Repeat([]string{"origin", "login"}, 2) {
		b.refused("git_push", `"branch":"release","remote":"`+remote+`"`, "ask an admin")
		b.refused("git_fetch", `"remote":"`+remote+`"`, "ask an admin")
	}
	b.Gateway.Stop()
	b.refused("git_push", `"branch":"release"`, "cannot be reached")
	equal(t, "requests with the person's credential", offered.Load(), 0)
	b.call("git_push", `"branch":"release","remote":"other"`, "new branch")
}

// standinWatching counts the requests that carry the token.
func standinWatching(token string, count *atomic.Int64) standin.Behaviour {
	return standin.Behaviour{Intercept: func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if _, secret, _ := r.BasicAuth(); secret == token {
			count.Add(1)
		}
		next.ServeHTTP(w, r)
	}}
}
