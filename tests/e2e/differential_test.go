package e2e

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/gitgrant/gitgrant/tests/stack"
)

const allowAll = `
role all {
	fetch acme/*
	push acme/*
}
user ada all
user grace
rule all {
	branches **
	tags **
	changes create update force delete
	allow
}`

// TestSameAsDirectGit plays random commands directly and through the gateway,
// each on its own upstream. GITGRANT_TEST_SEEDS sets how many histories.
func TestSameAsDirectGit(t *testing.T) {
	t.Parallel()
	seeds, err := strconv.Atoi(os.Getenv("GITGRANT_TEST_SEEDS"))
	if err != nil {
		seeds = 4
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			w := newWorld(t, func(s *stack.Stack) {
				s.Gateway.Policy = allowAll
				must(t, s.NewRepo("acme/direct", nil))
				must(t, s.NewRepo("acme/governed", nil))
			})
			g := &game{world: w, random: rand.New(rand.NewPCG(uint64(seed), 0))}
			g.clone()
			for g.turn = range 150 {
				g.play()
			}
			g.compare(g.RepoDir("acme/direct"), g.RepoDir("acme/governed"), false)
			for _, clone := range g.clones {
				g.compare(g.Path("direct", clone), g.Path("governed", clone), true)
			}
		})
	}
}

type game struct {
	*world
	random *rand.Rand
	turn   int
	clones []string
}

func (g *game) pick(choices ...string) string { return choices[g.random.IntN(len(choices))] }

// both runs one command on each side. Dates are fixed, so that commits get the same ids.
func (g *game) both(clone, line string) (succeeded bool) {
	g.t.Helper()
	date := fmt.Sprint(1700000000+g.turn*60, " +0000")
	var codes []int
	var outputs []string
	for _, side := range []string{"direct", "governed"} {
		env := map[string]stack.Env{"direct": g.Direct, "governed": g.Agent}[side]
		must(g.t, os.MkdirAll(g.Path(side), 0o755))
		cmd := env.With("GIT_AUTHOR_DATE="+date, "GIT_COMMITTER_DATE="+date, "URL="+g.RepoURL("acme/"+side)).
			Command(g.t.Context(), g.Path(side, clone), "sh", "-c", line)
		out, err := cmd.CombinedOutput()
		if _, exited := errors.AsType[*exec.ExitError](err); !exited {
			must(g.t, err)
		}
		codes, outputs = append(codes, cmd.ProcessState.ExitCode()), append(outputs, string(out))
	}
	if codes[0] != codes[1] {
		g.t.Fatalf("turn %d, %s: exit codes %v\n%s", g.turn, line, codes, strings.Join(outputs, "\n---\n"))
	}
	return codes[0] == 0
}

func (g *game) clone() {
	name := fmt.Sprint("clone", len(g.clones))
	flags := g.pick("", "", "", "--depth=1", "--depth=2 --no-single-branch", "--single-branch", "--filter=blob:none", "--no-tags", "-b a", "-b t1")
	if len(g.clones) == 0 {
		flags = ""
	}
	if g.both("", "git clone "+flags+" $URL "+name) {
		g.clones = append(g.clones, name)
		g.compare(g.Path("direct", name), g.Path("governed", name), true)
	}
}

func (g *game) play() {
	clone, branch, tag := g.pick(g.clones...), g.pick("main", "main", "a", "b", "c/d"), g.pick("t1", "t2", "t3")
	file := g.pick("one", "two", "dir/three")
	commit := fmt.Sprintf("mkdir -p dir; seq %d >>%s; git add .; git commit -m %d", g.random.IntN(300), file, g.turn)
	if g.random.IntN(8) == 0 {
		g.clone()
		return
	}
	g.both(clone, g.pick(
		commit,
		commit+"; git push origin HEAD:refs/heads/"+branch,
		commit+"; git push "+g.pick("--force", "--force-with-lease", "--dry-run", "--follow-tags")+" origin HEAD:refs/heads/"+branch,
		commit+"; git push --force origin HEAD:refs/heads/"+branch,
		"git commit --amend -m amended; git push --force origin HEAD:refs/heads/"+branch,
		"git push --atomic origin HEAD:refs/heads/"+branch+" HEAD~1:refs/heads/e",
		"git push origin :"+g.pick("a", "b", "e", "refs/tags/"+tag),
		"git tag -f "+g.pick("", "-m note ")+tag+"; git push "+g.pick("", "--force ")+"origin "+tag,
		"git fetch "+g.pick("", "--prune", "--tags --force", "--depth=1", "--deepen=1", "--unshallow", "origin "+branch),
		"git fetch; git merge -X theirs -m merge origin/"+branch+" || git reset --hard",
		"git fetch; git checkout --detach origin/"+branch,
		"git ls-remote --exit-code origin "+branch,
	))
}

// compare takes a clone's every object, but only what an upstream's refs reach: direct git leaves rejected objects there.
func (g *game) compare(directDir, governedDir string, isClone bool) {
	g.t.Helper()
	direct, governed := g.at(g.Direct, directDir), g.at(g.Agent, governedDir)
	name := filepath.Base(directDir)
	equal(g.t, "refs of "+name, governed.git("for-each-ref"), direct.git("for-each-ref"))
	reach := []string{"rev-list", "--all", "--objects", "--missing=print"}
	equal(g.t, "reachable objects of "+name, governed.git(reach...), direct.git(reach...))
	if isClone {
		equal(g.t, "objects of "+name, governed.objects(), direct.objects())
	}
	governed.git("fsck", "--full")
}
