package e2e

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/tests/stack"
	"github.com/gitgrant/gitgrant/tests/standin"
)

func newLFSWorld(t *testing.T, prepare func(*stack.Stack)) *world {
	need(t, "git-lfs")
	w := newWorld(t, prepare)
	w.agent().git("lfs", "install", "--skip-repo")
	w.at(w.Direct, w.Dir).git("lfs", "install", "--skip-repo")
	return w
}

func (r repo) tracking() repo {
	r.git("lfs", "track", "*.bin")
	return r
}

func (w *world) stores(name, content string) bool {
	_, err := os.Stat(standin.LFSPath(w.RepoDir(name), fmt.Sprintf("%x", sha256.Sum256([]byte(content)))))
	return err == nil
}

// LFS content that goes through the gateway comes back byte for byte, with no credential on the machine.
func TestLFSMovesIdenticalBytes(t *testing.T) {
	w := newLFSWorld(t, nil)
	clone, contents := w.clone(payAPI).tracking(), map[string]string{"large.bin": noise(5 << 20)}
	for n := range 120 {
		contents[fmt.Sprint("a folder/", n, ".bin")] = noise(1 + n*100)
	}
	for path, content := range contents {
		clone.write(path, content)
	}
	clone.commit("a.txt", "a")
	clone.git("push", "origin", "HEAD:agent/x")
	contains(t, w.records(api.EventOutcome)[0].Note, "uploaded 121 LFS objects")

	w.at(w.Direct, w.Dir).git("clone", "--branch", "agent/x", w.RepoURL(payAPI), "direct")
	traced := w.at(w.Agent.With("GIT_TRACE=1", "GIT_CURL_VERBOSE=1"), w.Dir).background("clone", "--branch", "agent/x", "git@127.0.0.1:"+payAPI, "again")
	traced.succeeds()
	lacks(t, traced.output()+w.log(), standin.TokenMarker)
	for path, content := range contents {
		equal(t, path, read(t, w.Path("direct", path)) == content && read(t, w.Path("again", path)) == content, true)
	}
	grants := w.records(api.EventGrant)
	equal(t, "the last grant", grants[len(grants)-1].Note, "LFS download")

	// A download is decided as a fetch, and its hash is checked.
	must(t, os.RemoveAll(filepath.Join(clone.dir, ".git", "lfs", "objects")))
	write(t, standin.LFSPath(w.RepoDir(payAPI), fmt.Sprintf("%x", sha256.Sum256([]byte(contents["large.bin"])))), noise(5<<20))
	clone.fails("does not match its hash", "lfs", "fetch", "--include", "large.bin")
	w.Gateway.Policy = "rule closed {\non fetch\ndeny\n}\n" + stack.DemoPolicy
	must(t, w.Gateway.Run("reload"))
	eventually(t, "the refusal", func() bool {
		_, err := clone.env.Run(clone.dir, "git", "lfs", "fetch", "--include", "large.bin")
		return strings.Contains(fmt.Sprint(err), "rule closed denies fetching")
	})
}

func TestLFSContentWaitsForItsPush(t *testing.T) {
	w := newLFSWorld(t, func(s *stack.Stack) {
		s.Gateway.Policy = "rule large {\nlarger_than 1MiB\ndeny\n}\n" + stack.DemoPolicy
		s.Gateway.Site = "git_grant_issuer\ngit_endpoint {\nmax_lfs_size 3MiB\n}"
	})
	clone := w.clone(payAPI).tracking()
	clone.commit("a.txt", "a")
	refused := func(want, branch, content string) {
		t.Helper()
		clone.commit("refused.bin", content)
		clone.fails(want, "push", "origin", "HEAD:"+branch)
		equal(t, "stored", w.stores(payAPI, content), false)
		clone.git("reset", "--hard", "HEAD~")
	}
	refused("no rule allows", "release", noise(100))
	refused("secret found", "agent/x", "token = "+newSecret())
	refused("rule large does not allow", "agent/x", noise(2<<20))
	refused("larger than the gateway's limit of 3.0 MiB", "agent/x", noise(4<<20))

	// Of a push with one ref refused, only the other's content goes on.
	clone.commit("allowed.bin", "allowed")
	clone.commit("refused.bin", "refused")
	clone.fails("no rule allows", "push", "origin", "HEAD~:refs/heads/agent/x", "HEAD:refs/heads/release")
	equal(t, "stored", fmt.Sprint(w.stores(payAPI, "allowed"), w.stores(payAPI, "refused")), "true false")
	clone.fails("no branch or tag of the upstream points to", "lfs", "push", "origin", "main")

	push := clone.background("push", "origin", "main")
	w.request()
	equal(t, "stored while held", w.stores(payAPI, "refused"), false)
	w.approve()
	push.succeeds()
	equal(t, "stored", w.stores(payAPI, "refused"), true)
}

func TestLFSOfAnUnservedRepository(t *testing.T) {
	w := newLFSWorld(t, nil)
	const name = "oss/library"
	// The person's own credential, with an agent's wiring.
	w.Agent = w.Agent.With("GIT_CONFIG_GLOBAL="+w.Direct.Get("GIT_CONFIG_GLOBAL"), "DEMO_CREDENTIALS="+w.Direct.Get("DEMO_CREDENTIALS"))
	clone, content := w.clone(name).tracking(), noise(100<<10)
	clone.commit("a.bin", content)
	clone.git("push", "origin", "main")
	equal(t, "identical", read(t, filepath.Join(w.clone(name).dir, "a.bin")) == content, true)
	// A checkout tries again by itself, so only a fetch shows whether the first transfer worked.
	bare := w.clone(name, "--no-checkout")
	bare.git("lfs", "fetch")
	bare.git("lfs", "fsck", "--objects")
	equal(t, "grants", len(w.records(api.EventGrant)), 0)

	// A served repository whose LFS server is on another host.
	link, err := w.NewLink(w.GitAddr, 0)
	must(t, err)
	must(t, w.StoreCredential("https://"+link.Addr()))
	clone = w.clone(payAPI).tracking()
	clone.write(".lfsconfig", "[lfs]\nurl = https://"+link.Addr()+"/"+name+".git/info/lfs\n")
	clone.commit("b.bin", "elsewhere")
	clone.git("push", "origin", "HEAD:agent/x")
	equal(t, "stored", fmt.Sprint(w.stores(name, "elsewhere"), w.stores(payAPI, "elsewhere")), "true false")
	equal(t, "content", read(t, filepath.Join(w.clone(payAPI, "--branch", "agent/x").dir, "b.bin")), "elsewhere")
}
