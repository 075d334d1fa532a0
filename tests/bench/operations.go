package main

import (
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gitgrant/gitgrant/tests/stack"
)

// operation is one row of the table. prepare does the untimed part of a run.
type operation struct {
	name, target, remoteTarget string
	slow, localOnly            bool
	bandwidth                  int64
	prepare                    func(f *field, c contender, run int) (timed func() error, cleanUp func(), err error)
}

const sharedRepo = "acme/bench"

var operations = []operation{
	{name: "ls-remote", target: "0.25", remoteTarget: "1.0", prepare: func(f *field, c contender, _ int) (func() error, func(), error) {
		return func() error { return f.git(c.env, f.Dir, "ls-remote", c.url(sharedRepo)) }, func() {}, nil
	}},
	{name: "no-op fetch", target: "0.28", remoteTarget: "1.0", prepare: func(f *field, c contender, _ int) (func() error, func(), error) {
		dir, err := f.workTree(c, sharedRepo)
		return func() error { return f.git(c.env, dir, "fetch") }, func() {}, err
	}},
	{name: "one-commit fetch", remoteTarget: "1.0", prepare: func(f *field, c contender, _ int) (func() error, func(), error) {
		dir, err := f.workTree(c, c.ownRepo())
		if err == nil {
			err = f.commitUpstream(c.ownRepo())
		}
		return func() error { return f.git(c.env, dir, "fetch") }, func() {}, err
	}},
	{name: "depth-1 clone", target: "0.35", prepare: clones(1, "--depth=1")},
	{name: "full clone", target: "0.30", prepare: clones(1)},
	{name: "full clone, 100 Mbit/s", target: "0.18", slow: true, localOnly: true, bandwidth: 100e6 / 8, prepare: clones(1)},
	{name: "16 clones at once", target: "0.30", slow: true, localOnly: true, prepare: clones(16)},
	{name: "full clone after a new commit", localOnly: true, prepare: func(f *field, c contender, _ int) (func() error, func(), error) {
		timed, cleanUp, _ := f.clones(c, c.ownRepo(), 1)
		return timed, cleanUp, f.commitUpstream(c.ownRepo())
	}},
	{name: "first clone, cold mirror", target: "1.15", slow: true, localOnly: true, prepare: func(f *field, c contender, run int) (func() error, func(), error) {
		timed, cleanUp, _ := f.clones(c, coldRepo(run), 1)
		return timed, func() {
			// The mirror fills a little later. A second clone makes it do so now, and not in another's run.
			if cleanUp(); c.name == "gitgrant" {
				_ = timed()
				cleanUp()
			}
		}, nil
	}},
	{name: "one-commit push", target: "0.50", remoteTarget: "1.0", prepare: func(f *field, c contender, _ int) (func() error, func(), error) {
		dir, err := f.workTree(c, c.ownRepo())
		if err == nil {
			err = f.commit(c, dir)
		}
		return func() error {
			return f.git(c.env, dir, "push", "origin", "HEAD:refs/heads/agent/bench")
		}, func() {}, err
	}},
	{name: "100 MB push", target: "2.0", slow: true, prepare: func(f *field, c contender, _ int) (func() error, func(), error) {
		dir := f.Path("large")
		timed := func() error { return f.git(c.env, dir, "push", c.url("acme/large"), "HEAD:refs/heads/agent/large") }
		return timed, func() {
			os.RemoveAll(dir)
			_ = f.git(f.Base, f.RepoDir("acme/large"), "update-ref", "-d", "refs/heads/agent/large") // a failure fails the next run
		}, f.randomRepo(f.Base, dir, 10, 10e6)
	}},
}

func coldRepo(run int) string { return "acme/cold-" + strconv.Itoa(run) }

func clones(count int, args ...string) func(*field, contender, int) (func() error, func(), error) {
	return func(f *field, c contender, _ int) (func() error, func(), error) {
		return f.clones(c, sharedRepo, count, args...)
	}
}

func (f *field) clones(c contender, repo string, count int, args ...string) (func() error, func(), error) {
	parent := f.Path("clones")
	return func() error {
		var all errgroup.Group
		for i := range count {
			all.Go(func() error {
				return f.git(c.env, f.Dir, append([]string{"clone", "--quiet", c.url(repo), filepath.Join(parent, strconv.Itoa(i))}, args...)...)
			})
		}
		return all.Wait()
	}, func() { os.RemoveAll(parent) }, nil
}

// workTree returns the contender's clone of a repository, and makes it at first use.
func (f *field) workTree(c contender, repo string) (string, error) {
	dir := f.Path("work", c.name, repo)
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	// The second clone fills the gateway's mirror now, and not during a timed run.
	clone := func() error { return f.git(c.env, f.Dir, "clone", "--quiet", c.url(repo), dir) }
	if err := clone(); err != nil {
		return dir, err
	}
	if err := os.RemoveAll(dir); err != nil {
		return dir, err
	}
	return dir, clone()
}

func (b *bench) commit(c contender, dir string) error {
	text := fmt.Sprintf("package bench\n\n// Changed at %s.\nconst attempts = 3\n", time.Now())
	if err := os.WriteFile(filepath.Join(dir, "bench.go"), []byte(text), 0o644); err != nil {
		return err
	}
	if err := b.git(c.env, dir, "add", "bench.go"); err != nil {
		return err
	}
	return b.git(c.env, dir, "commit", "--quiet", "-m", "Change one file")
}

// commitUpstream moves the default branch behind everyone's back.
func (f *field) commitUpstream(repo string) error {
	dir := f.RepoDir(repo)
	id, err := f.Base.Run(dir, "git", "commit-tree", "-p", "HEAD", "-m", rand.Text(), "HEAD^{tree}")
	if err != nil {
		return err
	}
	return f.git(f.Base, dir, "update-ref", "HEAD", id)
}

// randomRepo makes a packed repository of one commit whose files do not compress.
func (b *bench) randomRepo(env stack.Env, dir string, files int, size int64) error {
	if err := b.git(env, "", "init", "--quiet", dir); err != nil {
		return err
	}
	history := []io.Reader{strings.NewReader("commit refs/heads/main\n" + committer + "data 0\n")}
	for i := range files {
		history = append(history, strings.NewReader(fmt.Sprintf("M 644 inline %d.bin\ndata %d\n", i, size)), io.LimitReader(rand.Reader, size))
	}
	cmd := env.Command(b.ctx, dir, "git", "-c", "core.compression=0", "-c", "fastimport.unpackLimit=0", "fast-import", "--quiet", "--big-file-threshold=1m")
	cmd.Stdin = io.MultiReader(history...)
	_, err := stack.Output(cmd)
	return err
}
