package e2e

import (
	"bytes"
	"crypto/rand"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gitgrant/gitgrant/tests/stack"
)

// repo is a folder that git runs in.
type repo struct {
	*world
	env stack.Env
	dir string
}

func (w *world) at(env stack.Env, dir string) repo { return repo{w, env, dir} }
func (w *world) agent() repo                       { return w.at(w.Agent, w.Dir) }

// upstream returns the stand-in's own copy of payAPI.
func (w *world) upstream() repo { return w.at(w.Base, w.RepoDir(payAPI)) }

func (w *world) clone(name string, args ...string) repo {
	w.t.Helper()
	dir := w.Path("clone-" + rand.Text())
	w.agent().git(append([]string{"clone", "--quiet", w.RepoURL(name), dir}, args...)...)
	return w.at(w.Agent, dir)
}

func (r repo) run(program string, args ...string) string {
	r.t.Helper()
	out, err := r.env.Run(r.dir, program, args...)
	must(r.t, err)
	return out
}

func (r repo) git(args ...string) string {
	r.t.Helper()
	return r.run("git", args...)
}

// fails runs git, which must fail and say want.
func (r repo) fails(want string, args ...string) {
	r.t.Helper()
	r.background(args...).fails(want)
}

func (r repo) write(path, content string) {
	r.t.Helper()
	write(r.t, filepath.Join(r.dir, path), content)
}

func (r repo) commit(path, content string) string {
	r.t.Helper()
	r.write(path, content)
	r.git("add", "--all")
	r.git("commit", "--quiet", "-m", "Change "+path)
	return r.ref("HEAD")
}

// ref returns "" for one that does not exist.
func (r repo) ref(name string) string {
	id, _ := r.env.Run(r.dir, "git", "rev-parse", "--verify", "--quiet", name)
	return id
}

func (r repo) has(object string) bool {
	_, err := r.env.Run(r.dir, "git", "cat-file", "-e", object)
	return err == nil
}

func (r repo) objects() string {
	return r.git("cat-file", "--batch-all-objects", "--batch-check=%(objectname)")
}

func noise(size int) string {
	data := make([]byte, size)
	rand.Read(data)
	return string(data)
}

// running is a program in the background.
type running struct {
	t   testing.TB
	cmd *exec.Cmd
	mu  sync.Mutex
	out bytes.Buffer
}

func (r repo) background(args ...string) *running {
	r.t.Helper()
	return r.start("git", args...)
}

func (r repo) start(program string, args ...string) *running {
	r.t.Helper()
	p := &running{t: r.t, cmd: r.env.Command(r.t.Context(), r.dir, program, args...)}
	p.cmd.Stdout, p.cmd.Stderr = p, p
	must(r.t, p.cmd.Start())
	return p
}

func (p *running) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.out.Write(data)
}

func (p *running) output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.out.String()
}

func (p *running) says(want string) {
	p.t.Helper()
	for deadline := time.Now().Add(patience); !strings.Contains(p.output(), want) && time.Now().Before(deadline); {
		time.Sleep(20 * time.Millisecond)
	}
	contains(p.t, p.output(), want)
}

// wait returns how the program ended. It kills one that hangs, so that the test fails with the program's output.
func (p *running) wait() error {
	p.t.Helper()
	deadline := time.AfterFunc(5*patience, func() { _ = p.cmd.Process.Kill() })
	err := p.cmd.Wait()
	if !deadline.Stop() {
		p.t.Fatalf("gave up waiting for %v:\n%s", p.cmd.Args, p.output())
	}
	return err
}

func (p *running) succeeds() {
	p.t.Helper()
	if err := p.wait(); err != nil {
		p.t.Fatalf("%v\n%s", err, p.output())
	}
}

func (p *running) fails(want string) {
	p.t.Helper()
	if want == "" {
		p.t.Fatal("name the failure that is expected")
	}
	if p.wait() == nil {
		p.t.Fatalf("%v succeeded:\n%s", p.cmd.Args, p.output())
	}
	contains(p.t, p.output(), want)
}

// run returns the output of a program that must succeed.
func (w *world) run(env stack.Env, program string, args ...string) string {
	w.t.Helper()
	return w.at(env, w.Dir).run(program, args...)
}

func (w *world) fails(env stack.Env, want, program string, args ...string) {
	w.t.Helper()
	w.start(env, program, args...).fails(want)
}

func (w *world) start(env stack.Env, program string, args ...string) *running {
	w.t.Helper()
	return w.at(env, w.Dir).start(program, args...)
}

func (w *world) get(url string) string {
	w.t.Helper()
	resp, err := w.HTTP.Get(url)
	must(w.t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	must(w.t, err)
	return string(body)
}
