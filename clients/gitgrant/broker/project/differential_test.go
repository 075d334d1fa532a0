//go:build unix

package project

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"
)

// state prints all that a later git command could notice.
const state = `exec 2>&1
export GIT_OPTIONAL_LOCKS=0
git status --untracked-files=all
git ls-files --stage -t
git for-each-ref
git ls-remote origin
git config --get-regexp '^branch\.' | sort
git reflog --format=%gs
find . -name .git -prune -o -type f -exec cksum {} + -o -type l -print | sort
cd "$(git rev-parse --git-dir)"
cat FETCH_HEAD 2>/dev/null || true
ls | grep -E '_HEAD|MERGE_M|_MSG|BISECT|rebase|sequencer|lock|^index\.' || true
`

// twins are two equal work trees. The broker works in one, and plain git in the other.
type twins struct{ brokered, plain *workTree }

func newTwins(t *testing.T, setup string) twins {
	return twins{newWorkTree(t, setup), newWorkTree(t, setup)}
}

func (tw twins) sh(script string) {
	tw.plain.t.Log(script)
	_, _ = tw.brokered.try(script) // what cannot be done fails in both
	_, _ = tw.plain.try(script)
}

// move is a tool's call, and the git command that it stands for.
type move struct {
	git        string
	tool       tool
	sameOutput bool
}

func (tw twins) play(m move) {
	t := tw.plain.t
	t.Helper()
	t.Log(m.git)
	got, err := tw.brokered.call(m.tool)
	want, plainErr := tw.plain.try(m.git)
	if (err == nil) != (plainErr == nil) {
		t.Fatalf("the broker: %q, %v\ngit: %q, %v", got, err, want, plainErr)
	}
	if err == nil && m.sameOutput && got != want {
		t.Fatalf("the broker printed\n%s\ngit printed\n%s", got, want)
	}
	if got, want := tw.brokered.sh(state), tw.plain.sh(state); got != want {
		t.Fatalf("the broker left\n%s\ngit left\n%s", got, want)
	}
}

func addMove(path string) move {
	return move{git: "git --literal-pathspecs add -- '" + path + "'", tool: add(path)}
}

// switchMove differs from git's default on purpose: it overwrites no ignored file.
func switchMove(name string) move {
	return move{git: "git switch --no-overwrite-ignore " + name, tool: switchTo(name, false)}
}

var (
	commitMove = move{git: "git commit -m work", tool: commit}
	paths      = []string{"a.txt", "b.txt", "dir", "dir/c.txt", "dir/sub", "dir/sub/d.txt", "new/e é", "*", "-rf"}
	edits      = []string{
		`echo $n >>"$p"`, `rm -rf "$p"; echo $n >"$p"`, `rm -rf "$p"`, `chmod +x "$p"`, `echo $n >"$p.log"`,
		`rm -rf "$p"; mkdir "$p"; echo $n >"$p/c.txt"`, `rm -rf "$p"; ln -s b.txt "$p"`, `mv "$p" moved$n`,
		`mv "$p" moved$n; ln -s moved$n "$p"`, `echo $n >>"$p"; git add -N "$p"`, `git rm -rq --cached "$p"`,
	}
	stops = map[string]string{
		"merge": "git merge other", "rebase": "git rebase other", "rebase --apply": "git rebase --apply other",
		"cherry-pick": "git cherry-pick other~", "cherry-pick of two": "git cherry-pick other other~",
		"revert": "git revert other~", "am": "git format-patch -1 --stdout other~ | git am",
		"bisect": "git bisect start other other~2",
	}
	layouts = []string{
		"", "git config core.splitIndex true; git update-index --split-index",
		"git update-index --index-version 4; git config branch.autoSetupMerge always",
		"git pack-refs --all; git config branch.autoSetupRebase always",
	}
)

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

func randomMove(random *rand.Rand) move {
	path := pick(random, paths...)
	name := pick(random, "main", "other", "theirs", "topic")
	from := pick(random, "HEAD", "origin/main", "other", "other~", "topic")
	limited := " -- ':(literal)" + path + "'"
	status := func(s *Session) (string, error) {
		out, err := s.Status()
		short, _, _ := strings.Cut(out, "\ngit ") // TestStoppedOperations covers the rest
		return strings.TrimSuffix(short, "\n") + "\n", err
	}
	return pick(random, addMove("."), addMove("."), addMove(path), addMove(path), commitMove, commitMove,
		switchMove(name), switchMove(name), move{git: "git switch -c " + name, tool: switchTo(name, true)},
		move{"git status --short --branch", status, true},
		move{"git diff", diff(false), true},
		move{"git diff --cached" + limited, diff(true, path), true},
		move{"git log --format='%H %as %an%d%n    %s' " + from + limited,
			func(s *Session) (string, error) { return s.Log(from, 0, 0, []string{path}) }, true},
		move{fmt.Sprintf("git branch -q %s %s; git branch --all --verbose", name, from),
			func(s *Session) (string, error) { return s.Branch(name, from) }, true},
		move{git: "git -C ../origin.git update-ref refs/heads/theirs main; git fetch origin",
			tool: func(s *Session) (string, error) {
				if _, err := (&workTree{dir: s.Dir}).try("git -C ../origin.git branch -f theirs main"); err != nil {
					return "", err
				}
				return s.Fetch("")
			}},
		move{git: fmt.Sprintf("git config branch.%s.merge || u=-u; git push $u origin refs/heads/%[1]s", name),
			tool: func(s *Session) (string, error) { return s.Push("", name) }})
}

// On generated work trees, each tool succeeds where git does, prints what git prints, and leaves what git leaves.
// GITGRANT_SEEDS asks for more of them.
func TestToolsMatchGit(t *testing.T) {
	seeds, _ := strconv.Atoi(os.Getenv("GITGRANT_SEEDS"))
	for seed := range max(seeds, 8) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			tw := newTwins(t, layouts[seed%len(layouts)])
			if seed%3 == 2 {
				tw.sh(stops[pick(random, "merge", "rebase", "cherry-pick of two", "revert", "am")])
			}
			for n := range 16 {
				for range random.IntN(3) {
					const vars = `n=%d; p='./%s'; mkdir -p "$(dirname "$p")"; %s`
					tw.sh(fmt.Sprintf(vars, n, pick(random, paths...), pick(random, edits...)))
				}
				tw.play(randomMove(random))
			}
		})
	}
}

// An operation that has stopped is shown, is not left by a switch, and can be carried on through the tools.
func TestStoppedOperations(t *testing.T) {
	for name, script := range stops {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tw := newTwins(t, "")
			tw.sh(script)
			command := "git " + strings.Fields(name)[0]
			out, err := tw.brokered.call((*Session).Status)
			if err != nil || !strings.Contains(out, command+" is in progress") {
				t.Errorf("the status is %q, %v", out, err)
			}
			tw.sh("echo resolved >a.txt")
			for _, m := range []move{addMove("a.txt"), {git: "git switch -c away", tool: switchTo("away", true)}} {
				tw.play(m)
			}
			tw.play(commitMove)
			tw.sh(command + " --continue")
			tw.play(switchMove("other"))
		})
	}
}

func TestTrackingIsKept(t *testing.T) {
	t.Parallel()
	tw := newTwins(t, "git config branch.autoSetupRebase remote")
	tw.play(switchMove("theirs"))
	tw.play(move{git: "git branch a.b+c origin/main",
		tool: func(s *Session) (string, error) { return s.Branch("a.b+c", "origin/main") }})
	pushOther := func(s *Session) (string, error) { return s.Push("", "other") }
	tw.play(move{git: "git push -u origin other", tool: pushOther})
	got := tw.brokered.sh("git rev-parse --abbrev-ref theirs@{u} a.b+c@{u} other@{u}")
	if got != "origin/theirs\norigin/main\norigin/other\n" {
		t.Errorf("the branches track %q", got)
	}
}

func TestSparseCheckout(t *testing.T) {
	t.Parallel()
	tw := newTwins(t, "git sparse-checkout init --cone --sparse-index")
	tw.sh("echo more >>b.txt")
	for _, m := range []move{addMove("."), commitMove, switchMove("other"), {"git diff", diff(false), true}} {
		tw.play(m)
	}
}

// A branch that another work tree uses stays that one's, seen from either side.
func TestOtherWorkTrees(t *testing.T) {
	t.Parallel()
	w := newWorkTree(t, "git worktree add -q ../linked other")
	w.refuses("already", switchTo("other", false))
	linked := &workTree{t: t, dir: w.dir + "/../linked"}
	linked.accept()
	linked.refuses("already", switchTo("main", false))
	linked.sh("git rebase main || true")
	w.refuses("already", switchTo("other", false))
	linked.refuses("while rebasing", switchTo("away", true))
}
