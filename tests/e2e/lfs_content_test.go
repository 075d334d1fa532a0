package e2e

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/tests/stack"
	"github.com/gitgrant/gitgrant/tests/standin"
)

func lfsID(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

func (r repo) keeps(content string) bool {
	id := lfsID(content)
	_, err := os.Stat(filepath.Join(r.dir, ".git", "lfs", "objects", id[:2], id[2:4], id))
	return err == nil
}

// pushPointers gets commits to the upstream around the gateway, and without their content.
func (r repo) pushPointers(refspecs ...string) {
	r.at(r.Direct, r.dir).git(append([]string{"push", "--no-verify", "origin"}, refspecs...)...)
}

// A verified prune deletes nothing that the remote lacks, and still deletes what it has.
func TestLFSPruneKeepsTheOnlyCopy(t *testing.T) {
	for _, name := range []string{payAPI, "oss/library"} {
		t.Run(name, func(t *testing.T) {
			w := newLFSWorld(t, nil)
			if name != payAPI {
				w.Agent = w.Agent.With("GIT_CONFIG_GLOBAL="+w.Direct.Get("GIT_CONFIG_GLOBAL"),
					"DEMO_CREDENTIALS="+w.Direct.Get("DEMO_CREDENTIALS"))
			}
			clone := w.clone(name).tracking()
			clone.git("config", "lfs.fetchrecentrefsdays", "0")
			for n := range 110 {
				clone.write(fmt.Sprint("old/", n, ".bin"), fmt.Sprint("old ", n))
			}
			clone.commit("a.bin", "lost")
			clone.git("rm", "-rq", "old")
			clone.commit("a.bin", "current")
			clone.at(w.Direct, clone.dir).git("push", "origin", "HEAD:refs/heads/agent/x")
			must(t, os.Remove(standin.LFSPath(w.RepoDir(name), lfsID("lost"))))
			// No commit points to this one, so it stops no prune.
			clone.write("b.bin", "only staged")
			clone.git("add", "b.bin")
			clone.git("rm", "-qf", "b.bin")

			clone.fails(lfsID("lost"), "lfs", "prune", "--verify-remote")
			clone.fails(lfsID("lost"), "lfs", "prune", "-cf")
			always := "lfs.pruneverifyremotealways=true"
			clone.fails(lfsID("lost"), "-c", always, "lfs", "prune")
			clone.fails(lfsID("lost"), "-c", always, "lfs", "fetch", "--prune")
			equal(t, "kept", clone.keeps("lost"), true)

			clone.git("lfs", "push", "--all", "origin")
			contains(t, clone.git("lfs", "prune", "--verify-remote"), "verified with remote")
			equal(t, "kept", fmt.Sprint(clone.keeps("lost"), clone.keeps("old 7"), clone.keeps("current")),
				"false false true")
			equal(t, "stored", w.stores(name, "lost"), true)
		})
	}
}

func TestLFSPruneOfAnUncoveredRepository(t *testing.T) {
	w := newLFSWorld(t, nil)
	clone := w.clone(payAPI).tracking()
	clone.commit("a.bin", "content")
	clone.git("push", "origin", "HEAD:agent/x")
	clone.git("remote", "set-url", "origin", w.RepoURL("acme/payroll"))
	clone.fails(lfsID("content"), "lfs", "prune", "--verify-remote", "--force")
	equal(t, "kept", clone.keeps("content"), true)
}

// A pointer never lands without its content, and nobody is asked about such a push.
func TestLFSPointerNeedsItsContent(t *testing.T) {
	w := newLFSWorld(t, nil)
	clone := w.clone(payAPI).tracking()
	clone.commit("a.txt", "a")
	clone.commit("gone.bin", "only in the history")
	clone.git("rm", "-q", "gone.bin")
	clone.commit("a.bin", "content")
	clone.git("config", "core.hooksPath", t.TempDir())
	const refusal = "neither came with the push nor is at the upstream"
	clone.fails(refusal, "push", "origin", "main")
	clone.fails("gone.bin", "push", "origin", "HEAD~:refs/heads/agent/x", "HEAD~2:refs/heads/agent/plain")
	equal(t, "requests", len(w.records(api.EventHold)), 0)
	equal(t, "branches", clone.git("for-each-ref", "--format=%(refname:short)", "refs/remotes/origin/agent"),
		"origin/agent/plain")

	// The remedy that the refusal names.
	clone.fails("git lfs update", "push", "origin", "HEAD:agent/x")
	clone.git("lfs", "update")
	clone.git("push", "origin", "HEAD:agent/x")
	equal(t, "stored", w.stores(payAPI, "content") && w.stores(payAPI, "only in the history"), true)

	// Content that the upstream has need not come again.
	write(t, standin.LFSPath(w.RepoDir(payAPI), lfsID("there")), "there")
	clone.commit("there.bin", "there")
	clone.git("push", "--no-verify", "origin", "HEAD:agent/x")

	// Naming the upstream's own LFS server is no way around.
	clone.write(".lfsconfig", "[lfs]\nurl = "+w.RepoURL(payAPI)+"/info/lfs\n")
	clone.commit("b.bin", "more")
	clone.fails(refusal, "push", "--no-verify", "origin", "HEAD:agent/x")
}

// git lfs push supplies what a branch or tag of the upstream points to, under the rules of a push there.
func TestLFSPushSuppliesContent(t *testing.T) {
	w := newLFSWorld(t, func(s *stack.Stack) {
		s.Gateway.Policy = "rule large {\nlarger_than 1MiB\ndeny\n}\nrule keys {\npaths keys/**\ndeny\n}\n" +
			"rule versions {\ntags v*\nallow\n}\n" + stack.DemoPolicy
	})
	clone := w.clone(payAPI).tracking()
	clone.commit("a.txt", "a")
	base := clone.ref("HEAD")
	pointTo := func(ref, path, content string) string {
		clone.git("checkout", "-q", "--detach", base)
		clone.commit(path, content)
		clone.pushPointers("HEAD:" + ref)
		return lfsID(content)
	}
	supply := func(id string) []string { return []string{"lfs", "push", "--object-id", "origin", id} }
	for n, c := range []struct{ ref, path, content, want string }{
		{"refs/heads/agent/", "a.bin", "token = " + newSecret(), "secret found"},
		{"refs/heads/agent/", "a.bin", noise(2 << 20), "rule large does not allow"},
		{"refs/heads/agent/", "keys/a.bin", "by path", "rule keys does not allow"},
		{"refs/heads/release/", "a.bin", "by ref", "no rule allows"},
		{"refs/notes/", "a.bin", "by no branch", "no branch or tag of the upstream points to"},
	} {
		clone.fails(c.want, supply(pointTo(fmt.Sprint(c.ref, n), c.path, c.content))...)
		equal(t, "stored", w.stores(payAPI, c.content), false)
	}

	clone.git(supply(pointTo("refs/heads/agent/x", "a.bin", "allowed"))...)
	equal(t, "stored", w.stores(payAPI, "allowed"), true)
	outcomes := w.records(api.EventOutcome)
	contains(t, outcomes[len(outcomes)-1].Note, "uploaded 1 LFS objects")
	clone.git(supply(lfsID("allowed"))...)
	clone.git("checkout", "-q", "--detach", base)
	clone.commit("a.bin", "tagged")
	clone.git("tag", "-am", "v1", "v1")
	clone.pushPointers("v1")
	clone.git("lfs", "push", "--all", "origin", "v1")
	equal(t, "stored", w.stores(payAPI, "tagged"), true)

	// Without the role to push, nothing is supplied.
	clone.git("remote", "add", "site", w.RepoURL("acme/site"))
	clone.fails("role", "lfs", "push", "--object-id", "site", lfsID("allowed"))
}

// One request covers all the content of a command, and its approval covers no other.
func TestLFSPushWaitsForApproval(t *testing.T) {
	w := newLFSWorld(t, nil)
	clone := w.clone(payAPI).tracking()
	clone.write("a.bin", "first")
	clone.write("b.bin", "second")
	clone.commit("c.bin", "third")
	clone.pushPointers("main", "main:refs/heads/agent/x")

	both := clone.background("lfs", "push", "--object-id", "origin", lfsID("first"), lfsID("second"))
	request := w.request()
	shown := w.run(w.Admin, "gitgrantctl", "approvals", "show", request.ID)
	for _, want := range []string{"a.bin", "b.bin", lfsID("first"), "moves no ref"} {
		contains(t, shown, want)
	}
	other := clone.background("lfs", "push", "--object-id", "origin", lfsID("third"))
	eventually(t, "a request of its own", func() bool { return len(w.records(api.EventHold)) == 2 })
	equal(t, "stored while held", w.stores(payAPI, "first"), false)
	w.run(w.Admin, "gitgrantctl", "approvals", "approve", request.ID)
	both.succeeds()
	equal(t, "stored", w.stores(payAPI, "first") && w.stores(payAPI, "second"), true)

	// Content whose pointer goes during the hold is not stored, approved or not.
	clone.pushPointers("+main~:refs/heads/main", ":refs/heads/agent/x")
	w.approve()
	other.fails("no branch or tag of the upstream points to")
	equal(t, "stored", w.stores(payAPI, "third"), false)
}
