package e2e

import (
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gitgrant/gitgrant/clients/gitgrant/doctor"
	"github.com/gitgrant/gitgrant/tests/stack"
)

// On one machine, with the gateway under its own account, the agent's account reaches none of its secrets.
func TestSetupKeepsTheGatewayFromTheAgent(t *testing.T) {
	nobody, err := user.Lookup("nobody")
	if os.Geteuid() != 0 || err != nil {
		t.Skip("only root can act as several accounts, one of them nobody")
	}
	uid, err := strconv.ParseUint(nobody.Uid, 10, 32)
	must(t, err)
	w := newWorld(t, nil)
	dir := shortDir(t)
	must(t, os.Chmod(dir, 0o755))
	programs, err := filepath.Glob(binDir + "/[cg]*")
	must(t, err)
	w.run(w.Base, "install", slices.Concat([]string{"-m", "755", "-t", dir, w.Path("ca.pem")}, programs)...)
	addr, err := stack.FreeAddr()
	must(t, err)
	url, config, data := "http://"+addr, dir+"/etc", dir+"/data"

	args := []string{"setup", "--url", url, "--org", "acme", "--github", w.GitURL, "--ca-file", dir + "/ca.pem",
		"--dir", config, "--data-dir", data, "--account"}
	root := w.Base.With("SUDO_USER=ada")
	w.fails(root, "an account that nobody works in", "gitgrantctl", append(args, "root")...)
	setup := w.start(root, "gitgrantctl", append(args, "nobody")...)
	setup.says("in a browser")
	b := w.browser()
	b.open(strings.Fields(setup.output())[1])
	b.click("button")
	setup.succeeds()
	contains(t, setup.output(), "sudo -u nobody caddy run")

	env := stack.Env{"PATH=" + dir + ":" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0"}
	gateway := account{w, uint32(uid), data, env}
	ada := account{w, 61001, dir + "/ada", env.With("GITGRANT_HOME=" + dir + "/ada/gitgrant")}
	must(t, os.Mkdir(ada.home, 0o755))
	must(t, os.Chown(ada.home, int(ada.uid), int(ada.uid)))
	caddy := gateway.command("caddy", "run", "--config", config+"/Caddyfile")
	_, err = w.StartProcess(caddy, w.Path("own.log"), stack.Listens(addr))
	must(t, err)
	token := data + "/issuer/admin.token"
	eventually(t, "the first token", func() bool { _, err := os.Stat(token); return err == nil })
	enrol := ada.command("gitgrant", "enroll", "--no-socket", url)
	enrol.Stdin = strings.NewReader(w.run(root, "gitgrantctl", "--url", url, "--token-file", token, "enroll", "ada"))
	_, err = stack.Output(enrol)
	must(t, err)
	contains(t, ada.says("gitgrant", "run", "--", "git", "ls-remote", w.RepoURL(payAPI)), "refs/heads/main")

	for _, secret := range []string{token, config + "/app.pem", data + "/issuer/gitgrant.db"} {
		contains(t, ada.says("cat", secret), "Permission denied")
	}
	contains(t, ada.says("touch", config+"/Caddyfile"), "Permission denied")
	examine := func(verdict, failure string) {
		t.Helper()
		out, err := stack.Output(ada.command("gitgrant", "doctor", "--json"))
		findings := decode[[]doctor.Finding](t, out)
		contains(t, findings[len(findings)-1].Detail, verdict)
		contains(t, out, failure)
		equal(t, "failure in "+out, err != nil, failure != "")
	}
	examine("is a boundary", "")

	write(t, ada.home+"/.netrc", "machine 127.0.0.1 login ada password hers\n")
	examine("only a guard rail", "")
	must(t, os.Remove(ada.home+"/.netrc"))

	must(t, os.Chmod(config+"/app.pem", 0o644))
	examine("only a guard rail", "can read "+config+"/app.pem")
	must(t, os.Chmod(config+"/app.pem", 0o600))

	must(t, os.Chmod(data, 0o711))
	examine("is a boundary", "")
	must(t, os.Chmod(data+"/admin.sock", 0o666))
	examine("only a guard rail", "admin socket")
}
