// Package project runs git on the host for a folder that a sandbox can write.
//
// Anything in that folder may be hostile, and may change at any moment. So each call reads the config and hooks
// once, compares them with what the person accepted, and runs git in a private git directory built from those same bytes.
package project

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gitgrant/gitgrant/internal/contract/local"
	"github.com/gitgrant/gitgrant/internal/scan/passwords"
	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

// Project is a work tree and what the person has accepted of it. All paths are absolute and hold no link.
type Project struct {
	Dir       string `json:"dir"`
	GitDir    string `json:"git_dir"`
	CommonDir string `json:"common_dir"`
	// Accepted holds a digest of each thing that could run a program or redirect a push, by a name that people can read.
	Accepted map[string]string `json:"accepted"`
	// ProjectHooks is the person's leave for hooks and filters that run the project's own files.
	ProjectHooks bool `json:"project_hooks,omitempty"`
}

// hostEnviron is the person's environment, less what points git elsewhere or finds programs in the project.
func (p *Project) hostEnviron() []string {
	drop := []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_NAMESPACE"}
	environ := slices.DeleteFunc(local.Unwired(os.Environ()), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(drop, name)
	})
	return append(environ, "GIT_TERMINAL_PROMPT=0", "PATH="+strings.Join(p.hostPath(), string(os.PathListSeparator)))
}

func (p *Project) hostPath() []string {
	return slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return !p.ProjectHooks && (!filepath.IsAbs(dir) || p.Holds(dir)) })
}

// Holds reports whether a path lies in the project, where the sandbox can write it.
func (p *Project) Holds(path string) bool {
	resolved, _ := filepath.EvalSymlinks(path) // it may not exist yet
	return slices.ContainsFunc([]string{path, resolved}, func(path string) bool {
		return slices.ContainsFunc([]string{p.Dir, p.CommonDir}, func(dir string) bool {
			rel, err := filepath.Rel(dir, path)
			return err == nil && filepath.IsLocal(rel)
		})
	})
}

const maxOutput = 256 << 10

// capped keeps the start of a program's output.
type capped struct {
	bytes.Buffer
	limit int
}

func (c *capped) Write(p []byte) (int, error) {
	c.Buffer.Write(p[:min(len(p), max(c.limit+1-c.Len(), 0))])
	return len(p), nil
}

func (c *capped) text() string {
	if c.Len() > c.limit {
		return c.String()[:c.limit] + "\n[cut here: ask for fewer paths]\n"
	}
	return c.String()
}

type result struct{ out, messages string }

func (p *Project) git(ctx context.Context, environ []string, stdin string, limit int, args ...string) (result, error) {
	program := ""
	for _, dir := range slices.Backward(p.hostPath()) {
		if path, err := exec.LookPath(filepath.Join(dir, "git")); err == nil {
			program = path
		}
	}
	cmd := exec.CommandContext(ctx, cmp.Or(program, "git"), args...)
	out, messages := &capped{limit: limit}, &capped{limit: maxOutput}
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.WaitDelay = p.Dir, environ, strings.NewReader(stdin), time.Second
	cmd.Stdout, cmd.Stderr = struct{ io.Writer }{out}, struct{ io.Writer }{messages}
	err := cmd.Run()
	r := result{out.text(), passwords.ReplaceLogins(messages.text(), "")}
	if err != nil {
		err = fmt.Errorf("git %s failed: %s", args[0], cmp.Or(strings.TrimSpace(r.messages+r.out), err.Error()))
	}
	return r, err
}

// Find returns the project that a folder is in. Nothing of it is accepted yet.
func Find(ctx context.Context, dir string) (*Project, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	p := &Project{Dir: dir}
	found, err := p.git(ctx, p.hostEnviron(), "", maxOutput, "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir")
	paths := strings.Split(strings.TrimSuffix(found.out, "\n"), "\n")
	if err != nil || len(paths) != 3 {
		return nil, fmt.Errorf("%s is not in a git work tree", dir)
	}
	for i, into := range []*string{&p.Dir, &p.GitDir, &p.CommonDir} {
		if *into, err = filepath.EvalSymlinks(paths[i]); err != nil {
			return nil, err
		}
	}
	// A config that the sandbox wrote could name any folder as the work tree.
	if resolved, err := filepath.EvalSymlinks(dir); err != nil || !p.Holds(resolved) || !exists(filepath.Join(p.Dir, ".git")) {
		return nil, fmt.Errorf("the repository at %s names another folder as its work tree; remove core.worktree from its config", dir)
	}
	return p, nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Accept takes the project as it now stands, and returns what had changed.
func (p *Project) Accept(ctx context.Context) ([]string, error) {
	r, err := p.read(ctx)
	if err != nil {
		return nil, err
	}
	changes := r.changes(p.Accepted)
	if p.Accepted == nil {
		changes = nil
	}
	p.Accepted = r.digests
	return changes, r.checkPrograms()
}

// Check refuses as a call would.
func (p *Project) Check(ctx context.Context) error {
	_, err := p.checked(ctx)
	return err
}

func (p *Project) checked(ctx context.Context) (*reading, error) {
	r, err := p.read(ctx)
	if err != nil {
		return nil, err
	}
	if changes := r.changes(p.Accepted); changes != nil {
		return nil, fmt.Errorf("the project has changed since its person accepted it: %s; undo that, or ask them to look and run `gitgrant broker start --accept`", safetext.List(changes, 20))
	}
	return r, r.checkPrograms()
}
