package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gitgrant/gitgrant/clients/gitgrant/doctor"
	"github.com/gitgrant/gitgrant/internal/support/baseurl"
	"github.com/gitgrant/gitgrant/tests/stack"
)

// newNamedWorld gives gateway and forge host names, which only a proxy on loopback knows.
func newNamedWorld(t *testing.T) *world {
	return newWorld(t, func(s *stack.Stack) {
		_, port, _ := net.SplitHostPort(s.Gateway.Listen)
		hosts := map[string]string{"gateway.test:" + port: s.Gateway.Listen, "forge.test:443": s.GitAddr}
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			far, err := net.Dial("tcp", hosts[r.Host])
			if err != nil {
				w.WriteHeader(http.StatusBadGateway)
				return
			}
			defer far.Close()
			near, _, _ := http.NewResponseController(w).Hijack()
			defer near.Close()
			fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
			go func() { _, _ = io.Copy(far, near); far.Close() }()
			_, _ = io.Copy(near, far)
		}))
		t.Cleanup(proxy.Close)
		s.GitURL, s.Base = "https://forge.test", s.Base.With("HTTPS_PROXY="+proxy.URL)
		s.Gateway.URL, s.Gateway.Upstream = "https://gateway.test:"+port, s.GitURL
		s.Gateway.Alias = s.Gateway.URL
	})
}

func (w *world) enrol(env stack.Env, user string, args ...string) {
	w.t.Helper()
	must(w.t, w.Enrol(user, env.Command(w.t.Context(), w.Dir, "gitgrant", append([]string{"enroll", w.Gateway.URL}, args...)...)))
}

// A machine that has no socket, and reaches the gateway only through a proxy, can still work.
func TestWithoutASocketThroughAProxy(t *testing.T) {
	w := newNamedWorld(t)
	w.Service.Stop()
	env := w.Base.With("GITGRANT_HOME=" + w.Path("sandbox"))
	w.enrol(env, "ada", "--no-socket")
	w.Agent = w.wired(env).env
	clone := w.clone(payAPI)
	tip := clone.commit("large", noise(3<<20))
	push := clone.background("push", "origin", "main")
	w.approve()
	push.succeeds()
	equal(t, "main", w.upstream().ref("main"), tip)
	w.clone("oss/library")
	if _, err := os.Stat(w.Path("sandbox", "service.sock")); err == nil {
		t.Error("there is a socket")
	}
}

func TestPackageManagersFetchPrivateDependencies(t *testing.T) {
	need(t, "npm")
	w := newNamedWorld(t)
	library := w.clone(payAPI)
	library.write("go.mod", "module forge.test/acme/pay-api.git\n\ngo 1.22\n")
	library.write("pay.go", "package pay\n")
	library.commit("package.json", `{"name":"pay-api","version":"1.0.0"}`)
	w.upstream().git("fetch", library.dir, "main:main", "main:refs/tags/v1.0.0")

	app := w.at(w.Agent.With("GOPRIVATE=forge.test", "GOPROXY=direct", "GOFLAGS=-modcacherw", "GOTOOLCHAIN=local", "GOTELEMETRY=off"), w.Path("app"))
	app.write("go.mod", "module app\n\ngo 1.22\n")
	app.run("go", "get", "forge.test/acme/pay-api.git@v1.0.0")
	contains(t, read(t, w.Path("app", "go.sum")), "forge.test/acme/pay-api.git v1.0.0 h1:")
	for n, url := range []string{"git+https://forge.test/acme/pay-api.git#v1.0.0", "git+ssh://git@forge.test/acme/pay-api.git"} {
		app.dir = w.Path(fmt.Sprint("node", n))
		app.write("package.json", "{}")
		app.run("npm", "install", "--offline", "--no-audit", "--no-fund", "--no-update-notifier", "--cache", "cache", url)
		equal(t, "installed", read(t, filepath.Join(app.dir, "node_modules", "pay-api", "pay.go")), "package pay\n")
	}
}

func TestOwnServiceRunsInTheBackground(t *testing.T) {
	w := newWorld(t, nil)
	w.enrol(w.Base, "ada")
	t.Cleanup(func() { _, _ = w.Base.Run(w.Dir, "gitgrant", "service", "stop") })
	contains(t, w.run(w.Base, "gitgrant", "service", "start"), "The service runs")
	contains(t, w.run(w.Base, "gitgrant", "service", "start"), "is ready")
	w.run(w.Base, "gitgrant", "run", "--", "git", "clone", w.RepoURL(payAPI))

	// gh is told which repository it stands in.
	equal(t, "GH_REPO", w.at(w.Base, w.Path("pay-api")).run("gitgrant", "run", "--", "printenv", "GH_REPO"), baseurl.Host(w.GitURL)+"/"+payAPI)

	w.run(w.Base, "gitgrant", "service", "stop")
	w.fails(w.Base, "service is not running", "gitgrant", "run", "--", "git", "ls-remote", w.RepoURL(payAPI))
}

// account is a real account of the machine, with a home of its own.
type account struct {
	*world
	uid  uint32
	home string
	env  stack.Env
}

func (a account) command(program string, args ...string) *exec.Cmd {
	cmd := a.env.With("HOME="+a.home).Command(a.t.Context(), a.home, program, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: a.uid, Gid: a.uid}}
	return cmd
}

// says returns the output of a command, and its error.
func (a account) says(program string, args ...string) string {
	return fmt.Sprint(stack.Output(a.command(program, args...)))
}

func TestEachAccountHasItsOwnEnrolment(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can act as several accounts")
	}
	w := newWorld(t, func(s *stack.Stack) { s.Gateway.Policy += "\nrole payroll {\nfetch acme/payroll\n}\nuser bob payroll" })
	dir := shortDir(t)
	must(t, os.Chmod(dir, 0o755))
	w.run(w.Base, "install", "-m", "755", "-t", dir, binDir+"/gitgrant", binDir+"/git-remote-gitgrant", w.Path("ca.pem"))
	env := stack.Env{"PATH=" + dir + ":" + os.Getenv("PATH"), "GITGRANT_HOME=" + dir + "/service", "GIT_TERMINAL_PROMPT=0", "GIT_CONFIG_NOSYSTEM=1", "GIT_SSL_CAINFO=" + dir + "/ca.pem"}
	newAccount := func(uid uint32, name string) account {
		a := account{w, uid, filepath.Join(dir, name), env}
		must(t, os.Mkdir(a.home, 0o755))
		must(t, os.Chown(a.home, int(uid), int(uid)))
		return a
	}
	service, ada, bob := newAccount(61000, "service"), newAccount(61001, "ada"), newAccount(61002, "bob")
	_, err := w.StartProcess(service.command("gitgrant", "service", "--system"), w.Path("system.log"), func() error { _, err := os.Stat(dir + "/service/service.sock"); return err })
	must(t, err)
	enrol := func(a account, user string) {
		cmd := a.command("gitgrant", "enroll", "--ca-file", dir+"/ca.pem", w.Gateway.URL)
		cmd.Stdin = strings.NewReader(w.run(w.Admin, "gitgrantctl", "enroll", user))
		_, err := stack.Output(cmd)
		must(t, err)
	}
	list := func(a account, repo string) string {
		return a.says("gitgrant", "run", "--", "git", "ls-remote", w.RepoURL(repo))
	}

	enrol(ada, "ada")
	contains(t, list(ada, payAPI), "refs/heads/main")
	contains(t, list(bob, payAPI), "this account is not enrolled")
	enrol(bob, "bob")
	contains(t, list(bob, payAPI), "no role of bob covers")
	contains(t, list(bob, "acme/payroll"), "refs/heads/main")
	contains(t, list(ada, "acme/payroll"), "no role of ada covers")

	key := dir + "/service/accounts/61001/enrolment.json"
	contains(t, read(t, key), `"user": "ada"`)
	contains(t, ada.says("cat", key), "Permission denied")
	contains(t, ada.says("touch", dir+"/service/hosts.gitconfig"), "Permission denied")
	contains(t, ada.says("gitgrant", "doctor"), "none was found in the usual places")

	// A socket that the account may not open is named as the cause.
	must(t, os.Chmod(dir+"/service/service.sock", 0o600))
	contains(t, list(ada, payAPI), "a sandbox or file permission blocks")
	contains(t, ada.says("gitgrant", "doctor"), "--no-socket")
}

// Doctor names each fault of the wiring, and each credential that would lead around the gateway.
func TestDoctorNamesEachCause(t *testing.T) {
	w := newWorld(t, nil)
	finds := func(env stack.Env, dir string, status doctor.Status, check, want string) {
		t.Helper()
		out, err := env.Run(dir, "gitgrant", "doctor", "--json")
		findings := decode[[]doctor.Finding](t, out)
		if !slices.ContainsFunc(findings, func(f doctor.Finding) bool {
			return f.Status == status && f.Check == check && strings.Contains(f.Detail, want) &&
				(f.Fix == "") == (status == doctor.OK || check == "verdict")
		}) {
			t.Fatalf("want %s %s %q in:\n%s", status, check, want, out)
		}
		// This account can read the gateway's secrets, which always fails.
		equal(t, "failure", err != nil, true)
		equal(t, "another failure", status == doctor.Fail, slices.ContainsFunc(findings, func(f doctor.Finding) bool {
			return f.Status == doctor.Fail && (f.Check != "gateway secrets" || check == f.Check)
		}))
		lacks(t, out, "hunter2")
	}
	configured := func(config string) stack.Env {
		write(t, w.Path("user.gitconfig"), config)
		return w.Agent.With("GIT_CONFIG_GLOBAL=" + w.Path("user.gitconfig"))
	}
	finds(w.Agent, w.Dir, doctor.OK, "urls", "go through the gateway")
	finds(w.Agent, w.Dir, doctor.Warn, "credentials", "can copy the machine's key")
	finds(w.Agent, "/", doctor.Fail, "gateway secrets", w.Path("gateway", "issuer", "gitgrant.db"))
	finds(w.Agent, "/", doctor.Fail, "gateway secrets", w.Path("app.pem"))
	finds(w.Agent, "/", doctor.Fail, "gateway secrets", "admin socket "+w.Path("gateway.sock"))
	finds(w.Agent, "/", doctor.Warn, "verdict", "only a guard rail")
	rewritten := func(base, rule, prefix string) stack.Env {
		return configured(fmt.Sprintf("[url %q]\n%s = %s%s", base, rule, w.GitURL, prefix))
	}
	finds(rewritten("git@127.0.0.1:", "pushInsteadOf", "/"), w.Dir, doctor.OK, "urls", "go through the gateway")
	finds(rewritten("https://mirror.test/", "pushInsteadOf", "/acme/"), w.Dir, doctor.Fail, "urls", "a push of")
	finds(rewritten("https://mirror.test/", "insteadOf", "/acme/"), w.Dir, doctor.Fail, "urls", "a fetch of")
	finds(configured("[credential]\nhelper = store"), w.Dir, doctor.Warn, "credentials", "credential.helper")
	report, _ := configured("[credential \"https://other.test\"]\nhelper = store").Run(w.Dir, "gitgrant", "doctor")
	contains(t, report, "verdict")
	lacks(t, report, "other.test")
	finds(w.Agent.With("GH_TOKEN=hunter2"), w.Dir, doctor.Warn, "credentials", "$GH_TOKEN")
	finds(w.Agent.With("GITGRANT_TOKEN_FILE="+w.Path("gateway", "issuer", "admin.token")), w.Dir, doctor.Warn, "credentials", "admin.token")
	write(t, w.Path("home", ".git-credentials"), "https://ada:hunter2@127.0.0.1\n")
	finds(w.Agent, w.Dir, doctor.Warn, "credentials", ".git-credentials")
	w.run(w.Base.With("GITGRANT_CA_FILE="+w.Path("ca.pem")), "gitgrantctl", "login", "--approve", w.link("grace"))
	finds(w.Agent, w.Dir, doctor.Warn, "credentials", "approve its own requests")
	finds(w.Agent.With("GIT_CONFIG_COUNT=2"), w.Dir, doctor.Fail, "wiring", "GIT_CONFIG_KEY_1 is not set")

	clone := w.clone(payAPI)
	clone.git("remote", "set-url", "origin", strings.Replace(w.RepoURL(payAPI), "://", "://ada:hunter2@", 1))
	finds(w.Agent, clone.dir, doctor.Warn, "credentials", "remote.origin.url holds a credential")
	clone.git("remote", "set-url", "--add", "origin", "https://mirror.test/pay-api")
	finds(w.Agent, clone.dir, doctor.Warn, "urls", "goes only to its governed URLs")

	bare := t.TempDir()
	must(t, os.Symlink(filepath.Join(binDir, "gitgrant"), filepath.Join(bare, "gitgrant")))
	must(t, os.WriteFile(filepath.Join(bare, "git"), []byte("#!/bin/sh\necho git version 2.25.1\n"), 0o755))
	finds(w.Agent.With("PATH="+bare), w.Dir, doctor.Fail, "helper", "is not on PATH")
	finds(w.Agent.With("PATH="+bare), w.Dir, doctor.Fail, "git", "2.25.1")

	w.run(w.Agent, "gitgrant", "install", "claude-code")
	settings := w.Path("home", ".claude", "settings.json")
	finds(w.Agent, w.Dir, doctor.OK, "wiring", "claude-code is installed")
	withoutExecPath := strings.NewReplacer("git-core/hosts", "hosts", "GIT_EXEC_PATH", "OTHER")
	write(t, settings, withoutExecPath.Replace(read(t, settings)))
	finds(w.Agent, w.Dir, doctor.Warn, "wiring", "rewriting URLs")
	w.run(w.Agent, "gitgrant", "install", "claude-code")
	finds(w.Agent, w.Dir, doctor.OK, "wiring", "claude-code is installed")
	write(t, settings, `{"env": {}}`)
	finds(w.Agent, w.Dir, doctor.Fail, "wiring", "no longer include")
	w.Gateway.Stop()
	finds(w.Agent, w.Dir, doctor.Fail, "gateway", "cannot be reached")
	finds(w.Agent, "/", doctor.Fail, "gateway secrets", w.Path("app.pem"))
	w.Service.Stop()
	finds(w.Agent, "/", doctor.Fail, "gateway secrets", w.Path("app.pem"))
	must(t, os.Chmod(w.Path("agent", "hosts.gitconfig"), 0o666))
	finds(w.Agent, w.Dir, doctor.Fail, "service", "is not running")
	finds(w.Agent, w.Dir, doctor.Fail, "host file", "other accounts can write")
	finds(w.Base, w.Dir, doctor.Fail, "enrolment", "not enrolled")
}
