package objectstest

import (
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/gitgrant/gitgrant/endpoint/gitcmd"
	"github.com/gitgrant/gitgrant/endpoint/patch"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
)

// paths include those that git would quote.
var paths = []string{"a.txt", "b c.txt", "dir/d.go", "dir/deep/é.md", "dir/\"q\"", "z"}

type file struct {
	mode    patch.Mode
	content string
}

type commit struct {
	id      gitwire.OID
	parents []*commit
	files   map[string]file
}

// history is a generated repository, and the model from which the right answers are worked out.
type history struct {
	repo    gitcmd.Repo
	commits []*commit // parents first
	random  *rand.Rand
}

// generate makes branches, merges of up to three parents, and more than one root.
func generate(t *testing.T, seed uint64, format gitwire.Format) *history {
	repo, err := gitcmd.Init(t.TempDir(), format)
	check(t, err)
	h := &history{repo: repo, random: rand.New(rand.NewPCG(seed, 0))}
	var script strings.Builder
	for n := range 24 {
		c := h.next(n)
		h.commits = append(h.commits, c)
		fmt.Fprintf(&script, "commit refs/heads/c%d\nmark :%d\ncommitter A <a@example.com> %d +0000\ndata 0\n",
			n, n+1, 1_700_000_000+n)
		for at, parent := range c.parents {
			fmt.Fprintf(&script, "%s :%d\n", []string{"from", "merge"}[min(at, 1)], slices.Index(h.commits, parent)+1)
		}
		script.WriteString("deleteall\n")
		for path, f := range c.files {
			fmt.Fprintf(&script, "M %s inline %s\ndata %d\n%s\n", f.mode, path, len(f.content), f.content)
		}
		fmt.Fprintf(&script, "\nget-mark :%d\n", n+1)
	}
	ids, err := repo.Output(t.Context(), strings.NewReader(script.String()), "fast-import", "--quiet")
	check(t, err)
	for n, id := range strings.Fields(ids) {
		h.commits[n].id = gitwire.OID(id)
	}
	return h
}

func (h *history) next(n int) *commit {
	c := &commit{files: map[string]file{}}
	if n%11 != 0 {
		c.parents = h.pick(1 + h.random.IntN(5)/2)
		c.files = maps.Clone(c.parents[0].files)
	}
	for _, path := range paths {
		switch h.random.IntN(8) {
		case 0:
			delete(c.files, path)
		case 1, 2:
			mode := []patch.Mode{patch.Plain, "100755", patch.Symlink}[h.random.IntN(3)]
			c.files[path] = file{mode, strings.Repeat(fmt.Sprintln(n, path), 1+h.random.IntN(9))}
		}
	}
	return c
}

// pick returns up to count different commits.
func (h *history) pick(count int) (picked []*commit) {
	for _, at := range h.random.Perm(len(h.commits))[:min(count, len(h.commits))] {
		picked = append(picked, h.commits[at])
	}
	return picked
}

// reach returns the commits and all their ancestors.
func (h *history) reach(tips ...*commit) map[*commit]bool {
	reached := map[*commit]bool{}
	for _, tip := range tips {
		reached[tip] = true
	}
	for _, c := range slices.Backward(h.commits) {
		if !reached[c] {
			continue
		}
		for _, parent := range c.parents {
			reached[parent] = true
		}
	}
	return reached
}

// blob returns the id of a file's content, or the zero id for no file.
func (h *history) blob(f file) gitwire.OID {
	object := fmt.Appendf(nil, "blob %d\x00%s", len(f.content), f.content)
	switch {
	case f.mode == "":
		return h.repo.Format.Zero()
	case h.repo.Format == gitwire.SHA256:
		return gitwire.OID(fmt.Sprintf("%x", sha256.Sum256(object)))
	}
	return gitwire.OID(fmt.Sprintf("%x", sha1.Sum(object)))
}

func idsOf(commits []*commit) (ids []gitwire.OID) {
	for _, c := range commits {
		ids = append(ids, c.id)
	}
	return ids
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
