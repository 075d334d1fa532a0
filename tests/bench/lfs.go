package main

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/gitgrant/gitgrant/tests/stack"
)

const lfsRepo = "acme/lfs"

// lfsOperations move 200 files of 100 kB. A plain proxy cannot carry them, since the storage's URLs lead past it.
var lfsOperations = []operation{
	{name: "LFS push, 200 files", target: "1.2", prepare: func(f *field, c contender, run int) (func() error, func(), error) {
		dir, err := f.lfsCommit(c)
		branch := fmt.Sprint("HEAD:refs/heads/agent/", c.name, run)
		return func() error { return f.git(c.env, dir, "push", c.url(lfsRepo), branch) }, func() { os.RemoveAll(dir) }, err
	}},
	{name: "LFS clone, 200 files", target: "1.2", prepare: func(f *field, c contender, _ int) (func() error, func(), error) {
		return f.clones(c, lfsRepo, 1, "--branch", "agent/direct0")
	}},
}

func (b *bench) lfs() error {
	if _, err := exec.LookPath("git-lfs"); err != nil || !b.only.MatchString("lfs/") {
		return nil //nolint:nilerr // like nginx, it is timed where installed
	}
	prepare := func(s *stack.Stack) error {
		if err := s.NewRepo(lfsRepo, nil); err != nil {
			return err
		}
		if err := b.git(s.Base, s.Dir, "lfs", "install", "--skip-repo"); err != nil {
			return err
		}
		return b.git(s.Direct, s.Dir, "lfs", "install", "--skip-repo")
	}
	return b.withStack(stack.Options{UpstreamRTT: b.rtt, Prepare: prepare}, func(s *stack.Stack) error {
		f := &field{bench: b, Stack: s, upstream: []*stack.Link{s.Upstream}, contenders: []contender{{name: "direct", env: s.Direct, base: s.GitURL}, governed(s)}}
		return f.table("local", lfsOperations)
	})
}

func (f *field) lfsCommit(c contender) (string, error) {
	dir := f.Path("lfs")
	if err := f.git(c.env, f.Dir, "init", dir); err != nil {
		return dir, err
	}
	if err := f.git(c.env, dir, "lfs", "track", "*.bin"); err != nil {
		return dir, err
	}
	for n := range 200 {
		content := make([]byte, 100_000)
		rand.Read(content)
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprint(n, ".bin")), content, 0o644); err != nil {
			return dir, err
		}
	}
	if err := f.git(c.env, dir, "add", "."); err != nil {
		return dir, err
	}
	return dir, f.git(c.env, dir, "commit", "--quiet", "-m", "Add files")
}
