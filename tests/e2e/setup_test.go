package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/tests/stack"
	"github.com/gitgrant/gitgrant/tests/standin"
)

// From nothing to an approved push, for one person alone.
func TestSetupWritesAWorkingGateway(t *testing.T) {
	w := newWorld(t, nil)
	addr, err := stack.FreeAddr()
	must(t, err)
	dir, gateway, b := filepath.Join(shortDir(t), "my gateway"), "http://"+addr, w.browser()
	args := []string{"setup", "--url", gateway + "/", "--org", "acme", "--user", "Solo", "--dir", dir, "--github", w.GitURL, "--ca-file", w.Path("ca.pem")}
	setup := w.start(w.Base, "gitgrantctl", args...)
	setup.says("in a browser")
	b.open(strings.Fields(setup.output())[1])
	asked := decode[standin.Manifest](t, evaluate[string](b, `document.querySelector("[name=manifest]").value`))
	equal(t, "permissions", fmt.Sprint(asked.Permissions, asked.Public), "map[contents:write metadata:read] false")
	b.click("button")
	b.shows("The App is created")
	setup.succeeds()
	equal(t, "the key's mode", mode(t, filepath.Join(dir, "app.pem")), 0o600)
	w.fails(w.Base, "exists and is left as it is", "gitgrantctl", args...)

	_, err = w.StartProcess(w.Base.Command(t.Context(), w.Dir, "caddy", "run", "--config", filepath.Join(dir, "Caddyfile")), w.Path("solo.log"), stack.Listens(addr))
	must(t, err)
	token := filepath.Join(dir, "data", "issuer", "admin.token")
	eventually(t, "the first token", func() bool { _, err := os.Stat(token); return err == nil })
	equal(t, "the admin socket's mode", mode(t, filepath.Join(dir, "data", "admin.sock")), 0o600)
	b.open(w.run(w.Base, "gitgrantctl", "--url", gateway, "--token-file", token, "link", "solo"))
	b.click("#use-link")
	b.shows("Nothing is waiting")

	env := w.Base.With("GITGRANT_HOME=" + w.Path("solo"))
	enrol := w.start(env, "gitgrant", "enroll", "--sso", "--no-socket", gateway)
	enrol.says("type the code")
	shown := shownCode.FindStringSubmatch(enrol.output())
	b.open(gateway + api.ConsolePath + shown[1])
	b.write("#code", shown[2]+"\r")
	enrol.succeeds()

	clone := w.wired(env)
	clone.git("clone", w.RepoURL("acme/site"))
	clone.dir = w.Path("site")
	clone.commit("a.txt", "a")
	clone.git("push", "origin", "HEAD:agent/solo/x")
	push := clone.background("push", "origin", "main")
	push.says("by owner")
	b.open(gateway + api.ConsolePath)
	b.click("#open a")
	b.click("#approve")
	push.succeeds()
}
