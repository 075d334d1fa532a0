package stack

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Env is a program's view of the stack: variables, as NAME=VALUE, on top of a bare environment.
type Env []string

// Get returns a variable's value.
func (e Env) Get(name string) (value string) {
	for _, entry := range e {
		if rest, ok := strings.CutPrefix(entry, name+"="); ok {
			value = rest
		}
	}
	return value
}

// With returns a copy with more variables.
func (e Env) With(more ...string) Env { return slices.Concat(e, more) }

// Command returns a command that is looked up on the environment's own PATH.
func (e Env) Command(ctx context.Context, dir, name string, args ...string) *exec.Cmd {
	for _, folder := range filepath.SplitList(e.Get("PATH")) {
		if path, err := exec.LookPath(filepath.Join(folder, name)); err == nil && !filepath.IsAbs(name) {
			name = path
		}
	}
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = dir, e, 5*time.Second
	return cmd
}

// Run runs a command and returns its trimmed standard output. An error holds its standard error.
func (e Env) Run(dir, name string, args ...string) (string, error) {
	return Output(e.Command(context.Background(), dir, name, args...))
}

// Output is Run for a prepared command.
func Output(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%.200s: %w\n%s", strings.Join(cmd.Args, " "), err, stderr.String())
	}
	return strings.TrimSpace(string(out)), err
}
