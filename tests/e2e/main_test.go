// Package e2e tests the built programs with real git, the real Caddy build and the stand-in GitHub.
package e2e

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/tests/stack"
)

var binDir string

func TestMain(m *testing.M) {
	var err error
	if binDir, err = stack.Build("../.."); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(m.Run())
}

const (
	payAPI   = "acme/pay-api"
	patience = time.Minute // of a test that waits, on a busy machine
)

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
		s.Close()
		if races := s.Races(); races != "" {
			t.Error(races)
		}
		if t.Failed() {
			lines := strings.Split(read(t, s.Endpoint.Log), "\n")
			t.Logf("the end of the gateway's log:\n%s", strings.Join(lines[max(len(lines)-20, 0):], "\n"))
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

func lacks(t testing.TB, text, unwanted string) {
	t.Helper()
	if strings.Contains(text, unwanted) {
		t.Fatalf("want no %q in:\n%s", unwanted, text)
	}
}

func decode[T any](t testing.TB, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return value
}

func read(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func write(t testing.TB, path, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(content), 0o644))
}

func mode(t testing.TB, path string) fs.FileMode {
	t.Helper()
	info, err := os.Stat(path)
	must(t, err)
	return info.Mode().Perm()
}

// shortDir is a temporary folder whose path leaves room for a socket's name.
func shortDir(t testing.TB) string {
	dir, err := os.MkdirTemp("", "gitgrant-")
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

// need returns a program's path, or skips the test.
func need(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		t.Skip(program + " is not installed")
	}
	return path
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// receive returns a channel's next value, or ends the test where none comes.
func receive[T any](t testing.TB, what string, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		t.Fatalf("gave up waiting for %s", what)
	}
	return value
}

// newSecret returns a value shaped like a GitHub token. None stands in the source, where scanners would flag it.
func newSecret() string { return "ghp_" + (rand.Text() + strings.ToLower(rand.Text()))[8:44] }

func ctl[T any](w *world, args ...string) T {
	w.t.Helper()
	return decode[T](w.t, w.run(w.Admin, "gitgrantctl", append(args, "--json")...))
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

func (w *world) log() (text string) {
	for _, c := range w.Fleet {
		text += read(w.t, c.Log)
	}
	return text
}

// cached returns the endpoint's files that match a pattern.
func (w *world) cached(pattern string) []string {
	paths, err := filepath.Glob(w.Path(w.Endpoint.Name, "endpoint", "cache", pattern))
	must(w.t, err)
	return paths
}
