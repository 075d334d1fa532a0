//go:build unix

package project

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestMain(m *testing.M) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "GIT_") {
			os.Unsetenv(name)
		}
	}
	// With fixed dates, the same work makes the same commits.
	for _, role := range []string{"GIT_AUTHOR_", "GIT_COMMITTER_"} {
		os.Setenv(role+"NAME", "Ada")
		os.Setenv(role+"EMAIL", "ada@example.com")
		os.Setenv(role+"DATE", "2026-01-01T00:00:00Z")
	}
	os.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	os.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	os.Setenv("GIT_EDITOR", "true")
	os.Setenv("LC_ALL", "C")
	home, err := os.MkdirTemp("", "gitgrant-home-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(home)
	os.Setenv("GITGRANT_HOME", home)
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// workTree is a clone of ../origin.git, whose branches main and other change a.txt in different ways.
type workTree struct {
	t       *testing.T
	dir     string
	project *Project
}

const fixture = `
git init -q --bare -b main ../origin.git
git init -q -b main
git remote add origin ../origin.git
mkdir -p dir/sub
for name in a.txt b.txt dir/c.txt dir/sub/d.txt; do echo "$name" >"$name"; done
echo '*.log' >.gitignore
git add .
git commit -qm first
git switch -qc other
echo other >a.txt
git commit -qam 'other a'
echo other >b.txt
git commit -qam 'other b'
git switch -q main
echo main >a.txt
git commit -qam 'main a'
git push -qu origin main other other:refs/heads/theirs
git branch -q --unset-upstream other
`

// newWorkTree runs setup in it, and then has the person accept it.
func newWorkTree(t *testing.T, setup string) *workTree {
	w := &workTree{t: t, dir: filepath.Join(t.TempDir(), "project")}
	must(t, os.Mkdir(w.dir, 0o700))
	w.sh(fixture + setup)
	w.accept()
	return w
}

func (w *workTree) accept() {
	w.t.Helper()
	var err error
	w.project, err = Find(w.t.Context(), w.dir)
	must(w.t, err)
	_, err = w.project.Accept(w.t.Context())
	must(w.t, err)
}

func (w *workTree) try(script string) (string, error) {
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = w.dir
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (w *workTree) sh(script string) string {
	w.t.Helper()
	out, err := w.try(script)
	if err != nil {
		w.t.Fatalf("%s\n%v: %s", script, err, out)
	}
	return out
}

type tool func(*Session) (string, error)

func (w *workTree) call(use tool) (string, error) { return w.project.With(w.t.Context(), use) }

func (w *workTree) refuses(want string, use tool) {
	w.t.Helper()
	if out, err := w.call(use); err == nil || !strings.Contains(err.Error(), want) {
		w.t.Errorf("want a refusal with %q, got %q, %v", want, out, err)
	}
}

func diff(staged bool, paths ...string) tool {
	return func(s *Session) (string, error) { return s.Diff(staged, paths) }
}

func add(paths ...string) tool { return func(s *Session) (string, error) { return s.Add(paths) } }

func commit(s *Session) (string, error) { return s.Commit("work") }

func switchTo(name string, create bool) tool {
	return func(s *Session) (string, error) { return s.Switch(name, create) }
}
