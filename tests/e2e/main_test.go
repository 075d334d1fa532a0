// Package e2e tests the built programs with real git, the real Caddy build and the stand-in GitHub.
package e2e

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gitgrant/gitgrant/internal/api"
	"github.com/gitgrant/gitgrant/tests/stack"
)

var binDir string

func TestMain(m *testing.M) {
	root, err := filepath.Abs("../..")
	if err == nil {
		_, err = stack.Output(exec.Command("make", "-C", root, "build"))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	binDir = filepath.Join(root, "bin")
	os.Exit(m.Run())
}

const payAPI = "acme/pay-api"

// world is a stack and the test that runs on it.
type world struct {
	*stack.Stack
	t testing.TB
}

func newWorld(t *testing.T, prepare func(*stack.Stack)) *world {
	t.Parallel()
	return start(t, stack.Options{}, prepare)
}

func start(t testing.TB, options stack.Options, prepare func(*stack.Stack)) *world {
	t.Helper()
	options.Dir, options.Bin = t.TempDir(), binDir
	if prepare != nil {
		options.Prepare = func(s *stack.Stack) error { prepare(s); return nil }
	}
	s, err := stack.Start(options)
	must(t, err)
	t.Cleanup(func() {
		if s.Close(); t.Failed() {
			log, _ := os.ReadFile(s.Endpoint.Log)
			t.Logf("the end of the gateway's log:\n%s", log[max(len(log)-4000, 0):])
		}
	})
	return &world{s, t}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contains(t testing.TB, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Fatalf("want %q in:\n%s", want, text)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(60 * time.Second); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// newSecret returns a value shaped like a GitHub token. None stands in the source, where scanners would flag it.
func newSecret() string { return "ghp_" + (rand.Text() + strings.ToLower(rand.Text()))[8:44] }

// repo is a folder that git runs in.
type repo struct {
	*world
	env stack.Env
	dir string
}

func (w *world) at(env stack.Env, dir string) repo { return repo{w, env, dir} }
func (w *world) agent() repo                       { return w.at(w.Agent, w.Dir) }
func (w *world) upstream(name string) repo         { return w.at(w.Base, w.RepoDir(name)) }

func (w *world) clone(name string, args ...string) repo {
	w.t.Helper()
	dir := w.Path("clone-" + rand.Text())
	w.agent().git(append([]string{"clone", "--quiet", w.RepoURL(name), dir}, args...)...)
	return w.at(w.Agent, dir)
}

func (r repo) git(args ...string) string {
	r.t.Helper()
	out, err := r.env.Run(r.dir, "git", args...)
	must(r.t, err)
	return out
}

// fails runs git, which must fail and say want.
func (r repo) fails(want string, args ...string) {
	r.t.Helper()
	_, err := r.env.Run(r.dir, "git", args...)
	if err == nil {
		r.t.Fatalf("git %v succeeded", args)
	}
	contains(r.t, err.Error(), want)
}

func (r repo) commit(path, content string) string {
	r.t.Helper()
	must(r.t, os.MkdirAll(filepath.Dir(filepath.Join(r.dir, path)), 0o755))
	must(r.t, os.WriteFile(filepath.Join(r.dir, path), []byte(content), 0o644))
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

// running is git in the background.
type running struct {
	t   testing.TB
	cmd *exec.Cmd
	mu  sync.Mutex
	out bytes.Buffer
}

func (r repo) background(args ...string) *running {
	r.t.Helper()
	p := &running{t: r.t, cmd: r.env.Command(r.t.Context(), r.dir, "git", args...)}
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
	eventually(p.t, "git to say "+want, func() bool { return strings.Contains(p.output(), want) })
}

func (p *running) succeeds() {
	p.t.Helper()
	if err := p.cmd.Wait(); err != nil {
		p.t.Fatalf("%v\n%s", err, p.output())
	}
}

func (p *running) fails(want string) {
	p.t.Helper()
	if p.cmd.Wait() == nil {
		p.t.Fatalf("git succeeded:\n%s", p.output())
	}
	contains(p.t, p.output(), want)
}

func ctl[T any](w *world, args ...string) (value T) {
	w.t.Helper()
	out, err := w.Admin.Run(w.Dir, "gitgrantctl", append(args, "--json")...)
	must(w.t, err)
	must(w.t, json.Unmarshal([]byte(out), &value))
	return value
}

// request waits for the one open request.
func (w *world) request() api.Request {
	w.t.Helper()
	var open []api.Request
	eventually(w.t, "a request", func() bool { open = ctl[[]api.Request](w, "approvals", "list"); return len(open) > 0 })
	equal(w.t, "open requests", len(open), 1)
	return ctl[api.Request](w, "approvals", "show", open[0].ID)
}

func (w *world) approve() {
	w.t.Helper()
	ctl[api.Request](w, "approvals", "approve", w.request().ID)
}

func (w *world) records(event api.Event) (found []api.Record) {
	w.t.Helper()
	for _, record := range ctl[[]api.Record](w, "audit", "tail", "-n", "10000") {
		if record.Event == event {
			found = append(found, record)
		}
	}
	return found
}

func (w *world) log() string {
	text, err := os.ReadFile(w.Endpoint.Log)
	must(w.t, err)
	return string(text)
}

// cached returns the endpoint's files that match a pattern.
func (w *world) cached(pattern string) []string {
	paths, err := filepath.Glob(w.Path(w.Endpoint.Name, "endpoint", "cache", pattern))
	must(w.t, err)
	return paths
}
