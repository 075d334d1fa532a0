package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/tests/stack"
)

var gainsSeeds = flag.Int("gains.seeds", 2, "how many histories TestShownAndJudgedCoverWhatLands generates")

var (
	gainsPaths      = []string{"a", "b", "d/c", "d/e f", "d/g/h", "i"}
	guardedBranches = []string{"main", "release", "production"}
	gainsBranches   = append([]string{"agent/ada/x", "agent/ada/y", "agent/bo/z"}, guardedBranches...)
)

// gainsPolicy reports each path that is judged, by a rule of its own. Only a path that no history has is held on an
// own branch, so such a branch passes at once. Every other branch takes a ticket.
func gainsPolicy() string {
	policy := "role all {\nfetch acme/*\npush acme/*\n}\nrole admins {\nadmin\n}\nuser ada all\nuser grace admins\n"
	for n, path := range gainsPaths {
		policy += fmt.Sprintf("rule path-%d {\npaths %q\ndeny\nreport_only\n}\n", n, "/"+path)
	}
	return policy + "rule own {\nbranches agent/{user}/**\nchanges create update force\nallow\n}\n" +
		"rule rest {\nchanges create update force\nticket admins\n}\n"
}

// On generated histories, the diffs of a request rebuild exactly what the upstream gains. The paths that
// are judged cover it too, less only what an own branch takes unchanged from a guarded one.
func TestShownAndJudgedCoverWhatLands(t *testing.T) {
	for seed := range *gainsSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := newWorld(t, func(s *stack.Stack) { s.Gateway.Policy = gainsPolicy() })
			h := &history{repo: w.clone(payAPI), random: rand.New(rand.NewPCG(uint64(seed), 1))}
			h.git("checkout", "--quiet", "--detach")
			h.edit()
			h.at(w.Direct, h.dir).git("push", w.RepoURL(payAPI), "HEAD:main")
			for range 30 {
				branch := pick(h, gainsBranches)
				h.move(branch)
				h.pushAndCheck(branch)
			}
		})
	}
}

type history struct {
	repo
	random *rand.Rand
	edits  int
}

func pick[T any](h *history, items []T) T { return items[h.random.IntN(len(items))] }

func (h *history) tip(branch string) string { return h.upstream().ref("refs/heads/" + branch) }

func (h *history) anyCommit() string {
	commits := strings.Fields(h.upstream().git("rev-list", "--topo-order", "--branches"))
	return commits[min(h.random.IntN(len(commits)), h.random.IntN(len(commits)))]
}

func (h *history) anyTip() string {
	return pick(h, strings.Fields(h.upstream().git("for-each-ref", "--format=%(objectname)")))
}

// try runs a command that may have nothing to do.
func (h *history) try(args ...string) { _, _ = h.env.Run(h.dir, "git", args...) }

func (h *history) edit() {
	h.edits++
	path := pick(h, gainsPaths)
	switch h.random.IntN(6) {
	case 0:
		h.try("rm", "--quiet", path)
	case 1, 2:
		h.try("mv", "--force", path, pick(h, gainsPaths))
	default:
		h.write(path, strings.Repeat("the same in every version of "+path+"\n", 8)+fmt.Sprintln("edit", h.edits))
	}
	h.git("add", "--all")
	h.git("commit", "--quiet", "--allow-empty", "-m", fmt.Sprint("Edit ", h.edits))
}

// move leaves the branch's next tip checked out: after new commits, a merge, a rewind or a promotion.
func (h *history) move(branch string) {
	start := h.tip(branch)
	switch choice := h.random.IntN(6); {
	case start == "" || choice == 0:
		start = h.anyCommit()
	case choice == 1:
		start = h.anyTip()
	}
	h.git("checkout", "--quiet", "--detach", start)
	for range h.random.IntN(4) {
		if h.random.IntN(3) == 0 {
			strategy := pick(h, []string{"--strategy=ours", "-Xtheirs", "-Xours"})
			h.try("merge", "--no-commit", "--no-ff", strategy, h.anyTip())
			if h.random.IntN(3) > 0 {
				h.git("add", "--all")
				h.git("commit", "--quiet", "--allow-empty", "-m", "Merge")
				continue
			}
		}
		h.edit()
	}
}

// gain is what a branch really gains, worked out with git alone.
type gain struct {
	start, tip string
	commits    []string
	guarded    []string // the tips of the guarded branches before the push
}

func (h *history) gainOf(branch string) gain {
	g := gain{start: h.tip(branch), tip: h.ref("HEAD")}
	stop := g.start
	if g.start == "" {
		stop = h.tip("main")
		g.start = h.git("merge-base", stop, g.tip)
	}
	g.commits = strings.Fields(h.git("rev-list", g.tip, "^"+stop))
	for _, name := range guardedBranches {
		if tip := h.tip(name); tip != "" {
			g.guarded = append(g.guarded, tip)
		}
	}
	return g
}

func (h *history) pushAndCheck(branch string) {
	if h.tip(branch) == h.ref("HEAD") {
		return
	}
	g, own := h.gainOf(branch), strings.HasPrefix(branch, "agent/ada/")
	push := []string{"push", "--force", "origin", "HEAD:refs/heads/" + branch}
	if !own {
		h.fails("needs approval", push...)
		request := h.request()
		h.checkShown(g, request.Details[0])
		ctl[api.Request](h.world, "approvals", "approve", request.ID)
	}
	h.git(push...)
	equal(h.t, "the upstream's tip", h.tip(branch), g.tip)
	decisions := h.records(api.EventDecision)
	judged := map[string]bool{}
	for _, report := range decisions[len(decisions)-1].Updates[0].Reports {
		judged[gainsPaths[report.Rule[len("path-")]-'0']] = true
	}
	h.checkJudged(g, own, judged)
}

func (h *history) paths(args ...string) []string {
	out := h.git(append([]string{"diff-tree", "-r", "--name-only", "--no-renames", "--no-commit-id"}, args...)...)
	return slices.DeleteFunc(strings.Split(out, "\n"), func(path string) bool {
		return !slices.Contains(gainsPaths, path)
	})
}

func (h *history) checkJudged(g gain, own bool, judged map[string]bool) {
	commits, changed := g.commits, h.paths(g.start, g.tip)
	if own {
		unguarded := strings.Fields(h.git(append([]string{"rev-list", g.tip, "--not"}, g.guarded...)...))
		commits = slices.DeleteFunc(commits, func(id string) bool { return !slices.Contains(unguarded, id) })
		for _, base := range strings.Fields(h.git(append([]string{"merge-base", "--all", g.tip}, g.guarded...)...)) {
			differing := h.paths(base, g.tip)
			changed = slices.DeleteFunc(changed, func(path string) bool { return !slices.Contains(differing, path) })
		}
	}
	for _, id := range commits {
		changed = append(changed, h.paths("-c", id)...)
	}
	for _, path := range changed {
		if !judged[path] {
			h.t.Fatalf("%s changes in %+v, but only %v were judged", path, g, judged)
		}
	}
}

func (h *history) checkShown(g gain, shown review.Detail) {
	equal(h.t, "cut", shown.DiffCut, false)
	equal(h.t, "the tree that the diff makes", h.apply(g.start, shown.Diff), h.ref(g.tip+"^{tree}"))
	var listed []string
	for _, commit := range shown.Added.Items {
		id := string(commit.ID)
		listed = append(listed, id)
		rebuilt := h.apply(id+"^", commit.Diff)
		// A merge's diff leaves out what it takes whole from another parent, whose own diffs show that.
		missed, mustShow := h.paths(rebuilt, id+"^{tree}"), h.paths("-c", id)
		if slices.ContainsFunc(missed, func(path string) bool { return slices.Contains(mustShow, path) }) {
			h.t.Fatalf("the diff of %s misses %v:\n%s", id, missed, commit.Diff)
		}
	}
	equal(h.t, "the commits",
		fmt.Sprint(slices.Sorted(slices.Values(listed))), fmt.Sprint(slices.Sorted(slices.Values(g.commits))))
}

// apply returns the tree that git makes of a commit and a diff.
func (h *history) apply(commit, diff string) string {
	scratch := h.at(h.env.With("GIT_INDEX_FILE="+h.Path("scratch.index")), h.dir)
	scratch.git("read-tree", commit)
	if diff != "" {
		write(h.t, h.Path("scratch.patch"), diff)
		scratch.git("apply", "--cached", h.Path("scratch.patch"))
	}
	return scratch.git("write-tree")
}
