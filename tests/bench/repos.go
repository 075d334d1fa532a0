package main

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"slices"

	"github.com/gitgrant/gitgrant/tests/stack"
	"github.com/gitgrant/gitgrant/tests/standin"
)

const committer = "committer Bench <bench@example.com> 1700000000 +0000\n"

// addRepos puts the repository on the stand-in, packed as a forge keeps it, and copies that share its objects.
func (b *bench) addRepos(s *stack.Stack) error {
	dir := s.RepoDir(sharedRepo)
	if b.repo == "" {
		if err := s.NewRepo(sharedRepo, generate(4000, 600, 3, 300)); err != nil {
			return err
		}
	} else if source, err := filepath.Abs(b.repo); err != nil {
		return err
	} else if err := b.git(s.Base, s.Dir, "clone", "--quiet", "--bare", "--no-local", source, dir); err != nil {
		return err
	}
	if err := b.git(s.Base, dir, "repack", "-a", "-d", "-q", "--write-bitmap-index"); err != nil {
		return err
	}
	copies := []string{"acme/push-direct", "acme/push-gitgrant", "acme/push-caddy", "acme/push-nginx"}
	for run := range warmUps + 3 {
		copies = append(copies, coldRepo(run))
	}
	for _, name := range copies {
		if err := b.git(s.Base, s.Dir, "clone", "--quiet", "--bare", dir, s.RepoDir(name)); err != nil {
			return err
		}
		if err := standin.InstallHook(s.RepoDir(name)); err != nil {
			return err
		}
	}
	return s.NewRepo("acme/large", nil)
}

// generate returns a seeded history for git fast-import, in which each commit edits a few source-like files.
func generate(commits, files, edits, maxLines int) io.Reader {
	r, w := io.Pipe()
	go func() {
		random := rand.New(rand.NewPCG(1, 2))
		line := func() []byte {
			return fmt.Appendf(nil, "\tvalue%x := compute%d(input%x, %d) // step %x\n", random.Uint32(), random.IntN(99), random.IntN(999), random.IntN(9999), random.Uint32())
		}
		contents := make([][][]byte, files)
		for n := range commits {
			text := fmt.Appendf(nil, "commit refs/heads/main\ncommitter Bench <bench@example.com> %d +0000\ndata 7\nChange\n", 1600000000+n*60)
			for range edits {
				i := random.IntN(files)
				for range 1 + random.IntN(12) {
					contents[i] = slices.Insert(contents[i], random.IntN(len(contents[i])+1), line())
				}
				contents[i] = contents[i][:min(len(contents[i]), maxLines)]
				content := bytes.Join(contents[i], nil)
				text = fmt.Appendf(text, "M 644 inline d%d/e%d/f%d.go\ndata %d\n%s\n", i%7, i%5, i, len(content), content)
			}
			if _, err := w.Write(text); err != nil {
				return
			}
		}
		w.Close()
	}()
	return r
}
