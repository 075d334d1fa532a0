package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/gitgrant/gitgrant/tests/stack"
)

func TestDebRunsOutsideTheCheckout(t *testing.T) {
	need(t, "dpkg-deb")
	w := newWorld(t, nil)
	dist, root := w.Path("dist"), w.Path("root")
	_, err := stack.Output(exec.Command("make", "-C", "../..", "dist", "DIST="+dist, "VERSION=1.2.3", "TARGETS=linux/"+runtime.GOARCH))
	must(t, err)
	equal(t, "checked files", strings.Count(w.at(w.Base, dist).run("sha256sum", "--check", "SHA256SUMS"), "OK"), 5)
	for _, name := range []string{"gitgrant", "gitgrant-gateway"} {
		w.run(w.Base, "dpkg-deb", "--extract", filepath.Join(dist, name+"_1.2.3_"+runtime.GOARCH+".deb"), root)
		contains(t, read(t, filepath.Join(root, "usr/lib/systemd/system", name+".service")), "User="+name+"\n")
	}
	for _, page := range []string{"gitgrant", "gitgrantctl-audit-verify", "gitgrant-caddy-gitgrant-restore"} {
		contains(t, w.run(w.Base, "gzip", "-dc", filepath.Join(root, "usr/share/man/man1", page+".1.gz")), page+" - ")
	}

	env := w.Base.With("PATH="+root+"/usr/bin:"+os.Getenv("PATH"), "GITGRANT_HOME="+w.Path("installed"))
	for _, program := range []string{"gitgrant", "gitgrantctl", "git-remote-gitgrant", "gitgrant-caddy gitgrant"} {
		contains(t, w.run(env, "sh", "-c", program+" --version"), "version 1.2.3")
	}
	w.enrol(env, "ada")
	_, err = w.StartService(env)
	must(t, err)
	w.Agent = w.wired(env).env
	clone := w.clone(payAPI)
	tip := clone.commit("a.txt", "a")
	clone.git("push", "origin", "HEAD:agent/x")
	equal(t, "the branch", w.upstream().ref("agent/x"), tip)
}
