package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/tests/stack"
)

// sameAsDirect clones both ways, compares, and returns whether the gateway's clone came as ready packs.
func (w *world) sameAsDirect(args ...string) (ready bool) {
	w.t.Helper()
	before := strings.Count(w.log(), `"source":"ready"`)
	ours, direct := w.clone(payAPI, args...), w.at(w.Direct, w.t.TempDir())
	direct.git(append([]string{"clone", "--quiet", w.RepoURL(payAPI), "."}, args...)...)
	equal(w.t, "refs", ours.git("for-each-ref"), direct.git("for-each-ref"))
	equal(w.t, "objects", ours.objects(), direct.objects())
	equal(w.t, "history", ours.git("rev-list", "--all"), direct.git("rev-list", "--all"))
	ours.git("fsck", "--full", "--strict")
	return strings.Count(w.log(), `"source":"ready"`) > before
}

func (w *world) clonesAtOnce(count int, name string, args ...string) {
	w.t.Helper()
	var clones []*running
	for range count {
		clones = append(clones, w.agent().background(append([]string{"clone", "--quiet", w.RepoURL(name), w.t.TempDir()}, args...)...))
	}
	for _, clone := range clones {
		clone.succeeds()
	}
}

func TestReadyClonesMatchDirectOnes(t *testing.T) {
	w := newWorld(t, nil)
	upstream := w.upstream()
	w.grow(payAPI, 50<<10)
	author := w.clone(payAPI)
	author.env = w.Direct
	author.git("tag", "-a", "v1", "-m", "one")
	author.git("switch", "-c", "topic")
	author.commit("topic.txt", "topic")
	author.git("tag", "-a", "on-topic", "-m", "off main")
	author.commit("pull.txt", "only in a pull request")
	author.git("push", "origin", "v1", "on-topic", "HEAD~1:refs/heads/topic", "HEAD:refs/heads/pr")
	equal(t, "ready", w.sameAsDirect(), true)

	// The mirror now holds a commit that only refs/pull reaches.
	upstream.git("update-ref", "refs/pull/1/head", "pr")
	upstream.git("update-ref", "-d", "refs/heads/pr")
	equal(t, "ready", w.sameAsDirect(), true)
	w.grow(payAPI, 10)
	equal(t, "ready after a commit", w.sameAsDirect(), true)
	upstream.git("update-ref", "refs/heads/main", "main~2")
	equal(t, "ready after a rewind", w.sameAsDirect(), true)
	upstream.git("tag", "-d", "v1")
	equal(t, "ready after a tag went", w.sameAsDirect(), true)
	upstream.git("tag", "-a", "-m", "late", "late", "main")
	for _, args := range [][]string{{"--single-branch"}, {"--mirror"}, {"--bare"}, {"-b", "topic", "--single-branch"}, {"--depth=1"}, {"--depth=1", "--no-single-branch"}} {
		w.sameAsDirect(args...)
		equal(t, fmt.Sprint("ready with ", args), w.sameAsDirect(args...), true)
	}
	for _, args := range [][]string{{"-c", "transfer.fsckObjects=true"}, {"-c", "fetch.fsckObjects=yes"}, {"--filter=blob:none", "--no-checkout"}, {"--reference", w.RepoDir("acme/site")}} {
		w.sameAsDirect(args...)
		equal(t, fmt.Sprint("ready with ", args), w.sameAsDirect(args...), false)
	}
}

// Clones that arrive together share one pack from the upstream.
func TestManyClonesCostOnePack(t *testing.T) {
	w := newWorld(t, nil)
	w.grow(payAPI, 200<<10)
	w.clonesAtOnce(100, payAPI)
	equal(t, "packs", w.GitHub.Count("pack"), 1)
	w.clonesAtOnce(20, "acme/pay-web", "--depth=1")
	equal(t, "packs", w.GitHub.Count("pack"), 2)
	equal(t, "audited grants", len(w.records(api.EventGrant)), 120)

	// Only what is missing crosses the link, and a push needs no second fill.
	w.grow(payAPI, 10)
	before := w.Upstream.Bytes()
	clone := w.clone(payAPI)
	if moved := w.Upstream.Bytes() - before; moved > 20<<10 {
		t.Errorf("a top-up moved %d bytes", moved)
	}
	clone.commit("a.txt", "a")
	clone.git("push", "origin", "HEAD:agent/x")
	w.clone(payAPI)
	equal(t, "packs", w.GitHub.Count("pack"), 3)
}

func TestRoundTrips(t *testing.T) {
	w := newWorld(t, nil)
	clone := w.clone(payAPI)
	clone.git("push", "origin", "HEAD:agent/warm")
	requests := func(args ...string) (count int) {
		total := func() int {
			return w.GitHub.Count("advertise") + w.GitHub.Count("ls-refs") + w.GitHub.Count("pack") + w.GitHub.Count("push")
		}
		before := total()
		clone.git(args...)
		return total() - before
	}
	equal(t, "ls-remote", requests("ls-remote"), 1)
	equal(t, "no-op fetch", requests("fetch"), 1)
	clone.commit("a.txt", "a")
	equal(t, "push", requests("push", "origin", "HEAD:agent/x"), 2)
}

// A warm cache gives nothing to a user without a role, and never an old value of a ref (property 7).
func TestCacheHoldsNoDecisionsOrRefs(t *testing.T) {
	w := newWorld(t, func(s *stack.Stack) { s.Gateway.Policy += "\nrole site {\nfetch acme/site\n}\nuser outsider site" })
	clone, upstream := w.clone(payAPI), w.upstream()
	w.clone(payAPI)
	env, _, err := w.Machine("outsider", "other")
	must(t, err)
	w.at(env, w.Dir).fails("no role of outsider covers", "clone", w.RepoURL(payAPI))

	// Neither a refused nor a held commit can be fetched.
	other := w.clone(payAPI)
	refused := clone.commit("leak", newSecret())
	clone.fails("secret found", "push", "origin", "HEAD:agent/x")
	other.fails("not our ref", "fetch", "origin", refused)
	clone.git("reset", "--hard", "origin/main")
	held := clone.commit("a.txt", "a")
	push := clone.background("push", "origin", "main")
	w.request()
	other.fails("not our ref", "fetch", "origin", held)
	w.approve()
	push.succeeds()

	// What the upstream has dropped, the mirror does not give out.
	w.clone(payAPI)
	upstream.git("update-ref", "refs/heads/main", "main~1")
	upstream.git("gc", "--quiet", "--prune=now")
	contains(t, other.git("ls-remote", "origin", "main"), upstream.ref("main"))
	other.fails("not our ref", "fetch", "origin", held)
	h := w.holder()
	token := h.grant(grant.Fetch)
	h.expect(h.request(fetchPost, token, (&gitwire.Command{Name: gitwire.LsRefs}).Encode()), 200, "refs/heads/main")
	h.expect(h.request(fetchPost, token, fetchBody(held)), 200, "not our ref")

	// Nor a repository that the App has lost.
	must(t, os.Rename(upstream.dir, w.Path("gone")))
	w.agent().fails("no longer gives the gateway access", "clone", w.RepoURL(payAPI))
	w.agent().fails("does not list acme/pay-api", "clone", w.RepoURL(payAPI))
}

// Thin pushes land on a gateway without a mirror, and they and the clones beside them share one fill.
func TestPushesOnAColdGateway(t *testing.T) {
	w := newWorld(t, nil)
	lines := strings.Repeat("a line that makes the file worth a delta\n", 5000)
	clone := w.clone(payAPI)
	clone.commit("long.txt", lines)
	clone.commit("noise", noise(100<<10))
	clone.git("push", "origin", "HEAD:agent/side")
	w.Gateway.Stop()
	must(t, os.RemoveAll(w.Path("gateway", "endpoint")))
	must(t, w.Gateway.Start())

	w.intercept(slowly(200 * time.Millisecond))
	packs := w.GitHub.Count("pack")
	tip := clone.commit("long.txt", lines+"one more\n")
	first, second := clone.background("push", "origin", "HEAD:agent/a/b"), clone.background("push", "origin", "HEAD:agent/a-b")
	first.says("fetching the history to inspect this push")
	w.clonesAtOnce(10, payAPI)
	first.succeeds()
	second.succeeds()
	equal(t, "the ref", w.upstream().ref("agent/a/b"), tip)
	equal(t, "fills", w.GitHub.Count("pack")-packs, 1)

	// Killed in the middle of a push, the gateway leaves nothing in the retry's way.
	reached := make(chan struct{})
	w.intercept(times(1, "/git-receive-pack", func(_ http.ResponseWriter, r *http.Request, _ http.Handler) { close(reached); <-r.Context().Done() }))
	clone.commit("b.txt", "b")
	push := clone.background("push", "origin", "HEAD:agent/side")
	receive(t, "the push at the upstream", reached)
	w.Gateway.Kill()
	push.fails("the outcome is unknown")
	must(t, w.Gateway.Start())
	clone.git("push", "origin", "HEAD:agent/side")
	// A landed push keeps its quarantine until the mirror has taken the pack, just after git is answered.
	eventually(t, "no quarantine to be left", func() bool { return len(w.cached("scratch/*")) == 0 })
	equal(t, "fills after the restart", w.GitHub.Count("pack")-packs, 1)
}

func TestDamagedCacheHeals(t *testing.T) {
	w := newWorld(t, nil)
	w.grow(payAPI, 50<<10)
	clone := w.clone(payAPI)
	overwrite := func(pattern string) {
		paths := w.cached(pattern)
		if len(paths) == 0 {
			t.Fatalf("nothing matches %s", pattern)
		}
		for _, path := range paths {
			data, err := os.ReadFile(path)
			must(t, err)
			copy(data[min(12, len(data)/2):], noise(len(data)))
			must(t, os.Remove(path))
			must(t, os.WriteFile(path, data, 0o600))
		}
	}
	for n, damage := range []func(){
		func() { overwrite("packs/*/*") },
		func() { overwrite("mirrors/*/objects/pack/*.pack") },
		func() { overwrite("mirrors/*/objects/pack/*.idx") },
		func() { must(t, os.Remove(w.cached("mirrors/*/objects/pack/*.pack")[0])) },
		func() { must(t, os.RemoveAll(filepath.Dir(w.cached("mirrors")[0]))) },
	} {
		for _, first := range []string{"clone", "push"} {
			w.clone(payAPI)
			w.clone(payAPI) // the mirror is now at rest
			if damage(); first == "clone" {
				w.sameAsDirect()
				w.sameAsDirect("--depth=1")
			}
			clone.commit("a.txt", fmt.Sprint(n, first))
			clone.git("push", "origin", "HEAD:agent/x")
		}
	}
	equal(t, "ready again", w.sameAsDirect(), true)

	// A cache that cannot be written at all leaves fetches to the upstream.
	cache := w.Path("gateway", "endpoint", "cache")
	must(t, os.RemoveAll(cache))
	must(t, os.WriteFile(cache, nil, 0o600))
	equal(t, "ready without a cache", w.sameAsDirect(), false)
}

func TestMirrorsStayInTheirBudget(t *testing.T) {
	w := newWorld(t, func(s *stack.Stack) { s.Gateway.Policy = "cache_size 1500KiB\n" + stack.OpenPolicy })
	for _, name := range []string{payAPI, "acme/pay-web", "acme/site"} {
		w.grow(name, 400<<10)
		w.clone(name).git("push", "origin", "HEAD:agent/x")
	}
	eventually(t, "an eviction", func() bool { return len(w.cached("mirrors/*")) == 2 })
	packs := w.GitHub.Count("pack")
	w.clone("acme/pay-web")
	w.clone("acme/site")
	equal(t, "packs for the two that were used last", w.GitHub.Count("pack"), packs)

	// One that does not fit still works, and does not stay.
	w.grow("acme/payroll", 2<<20)
	clone := w.clone("acme/payroll")
	clone.commit("a.txt", "a")
	clone.git("push", "origin", "HEAD:agent/x")
	eventually(t, "the budget to hold", func() bool {
		var total int64
		for _, path := range append(w.cached("mirrors/*/objects/pack/*"), w.cached("packs/*/*")...) {
			if info, err := os.Stat(path); err == nil {
				total += info.Size()
			}
		}
		return total <= 1500<<10
	})
}

func TestManyPushesAreRepacked(t *testing.T) {
	w := newWorld(t, nil)
	clone := w.clone(payAPI)
	for n := range 40 {
		clone.commit("a.txt", fmt.Sprint(n))
		clone.git("push", "origin", "HEAD:agent/x")
	}
	equal(t, "ready", w.sameAsDirect(), true)
	if packs := len(w.cached("mirrors/*/objects/pack/*.pack")); packs > 25 {
		t.Errorf("the mirror has %d packs", packs)
	}
	equal(t, "fills, with the direct clone's", w.GitHub.Count("pack"), 2)
}

func TestInterruptedReadyFetchLeavesNothing(t *testing.T) {
	t.Parallel()
	var link *stack.Link
	w := start(t, stack.Options{}, func(s *stack.Stack) {
		var err error
		link, err = s.NewLink(s.Gateway.Listen, 0)
		must(t, err)
		s.Gateway.URL = "https://" + link.Addr()
	})
	w.grow(payAPI, 8<<20)
	w.clone(payAPI)
	link.Limit(1 << 20)
	empty := w.at(w.Agent, t.TempDir())
	empty.git("init", "--quiet")
	files := func() []string {
		paths, _ := filepath.Glob(filepath.Join(empty.dir, ".git", "objects", "pack", "*"))
		return paths
	}
	// First git is killed, and then the network is cut.
	kill := func(fetch *running) {
		must(t, fetch.cmd.Process.Kill())
		equal(t, "how git ended", fmt.Sprint(fetch.wait()), "signal: killed")
	}
	cut := func(fetch *running) {
		link.Close()
		fetch.fails("cannot be reached")
	}
	for _, interrupt := range []func(*running){kill, cut} {
		fetch := empty.background("fetch", w.RepoURL(payAPI), "main")
		eventually(t, "the transfer to start", func() bool { return len(files()) > 0 })
		contains(t, files()[0], "tmp_pack")
		interrupt(fetch)
		eventually(t, "the partial pack to go", func() bool { return len(files()) == 0 })
	}
}
