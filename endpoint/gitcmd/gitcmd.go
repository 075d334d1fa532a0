// Package gitcmd runs git's plumbing on bare repositories, cut off from the host's git config.
package gitcmd

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/support/version"
)

var binary = sync.OnceValues(func() (string, error) { return exec.LookPath("git") })

// Check reports a git that is missing or too old for the gateway.
func Check() error { return checkVersion(version.MinGit) }

// CheckMerges reports a git that cannot merge without a working tree.
func CheckMerges() error { return checkVersion(version.MinGitForMerges) }

func checkVersion(oldest string) error {
	out, err := Repo{}.Output(context.Background(), nil, "version")
	if err != nil {
		return fmt.Errorf("the endpoint needs git on its PATH: %w", err)
	}
	if !version.GitIsAtLeast(out, oldest) {
		return fmt.Errorf("the endpoint needs git %s or newer, and found %q", oldest, strings.TrimSpace(out))
	}
	return nil
}

// Repo is a bare repository.
type Repo struct {
	Dir    string
	Format gitwire.Format
	Env    []string
	// Lender is set in a repository that Borrow made.
	Lender *Repo
}

// Large blobs are streamed, never held or searched for deltas.
const config = `[core]
	repositoryformatversion = 1
	bare = true
	bigFileThreshold = 8m
[pack]
	writeReverseIndex = false
[uploadpack]
	allowFilter = true
[extensions]
	objectformat = %s
`

// Init lays out an empty repository in dir, which saves a process over git init.
func Init(dir string, format gitwire.Format) (Repo, error) {
	r := Repo{Dir: dir, Format: format}
	if err := os.MkdirAll(r.PackDir(), 0o700); err != nil {
		return r, err
	}
	if err := os.Mkdir(filepath.Join(dir, "refs"), 0o700); err != nil {
		return r, err
	}
	if err := os.WriteFile(filepath.Join(dir, "HEAD"), []byte("ref: refs/heads/none\n"), 0o600); err != nil {
		return r, err
	}
	return r, os.WriteFile(filepath.Join(dir, "config"), fmt.Appendf(nil, config, format), 0o600)
}

// CheckLayout reports a repository that git no longer takes for one.
func (r Repo) CheckLayout(ctx context.Context) error {
	format, err := r.Output(ctx, nil, "rev-parse", "--show-object-format")
	if err == nil && gitwire.Format(strings.TrimSpace(format)) != r.Format {
		err = errors.New("the repository's config was changed")
	}
	return err
}

// Borrow makes a private repository under parent that reads r's objects. What is added to it stays out of r.
func (r Repo) Borrow(parent string) (Repo, error) {
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return Repo{}, err
	}
	dir, err := os.MkdirTemp(parent, "")
	if err != nil {
		return Repo{}, err
	}
	borrower, err := Init(dir, r.Format)
	if err != nil {
		borrower.Remove()
		return Repo{}, err
	}
	borrower.Env = []string{fmt.Sprintf(`GIT_ALTERNATE_OBJECT_DIRECTORIES="%s"`, strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(filepath.Join(r.Dir, "objects")))}
	borrower.Lender = &r
	return borrower, nil
}

// Remove deletes the repository.
func (r Repo) Remove() { os.RemoveAll(r.Dir) }

// PackDir returns the folder of the repository's own packs.
func (r Repo) PackDir() string { return filepath.Join(r.Dir, "objects", "pack") }

// With returns the repository with more environment variables.
func (r Repo) With(env ...string) Repo {
	r.Env = slices.Concat(r.Env, env)
	return r
}

// Error is a failed git command.
type Error struct {
	Command string
	Stderr  string
	Err     error
}

func (e *Error) Error() string { return fmt.Sprintf("git %s: %v: %s", e.Command, e.Err, e.Stderr) }
func (e *Error) Unwrap() error { return e.Err }

// Process is a running git command.
type Process struct {
	In  io.WriteCloser // where it was started without input
	Out *bufio.Reader

	ctx    context.Context
	cmd    *exec.Cmd
	name   string
	stderr firstBytes
}

func (r Repo) process(ctx context.Context, stdin io.Reader, args []string) *Process {
	path, _ := binary() // Check has reported a missing one
	p := &Process{ctx: ctx, cmd: exec.CommandContext(ctx, path, args...)}
	for p.name = args[0]; p.name == "-c"; p.name = args[0] {
		args = args[2:]
	}
	p.cmd.Stdin, p.cmd.Stderr, p.cmd.WaitDelay = stdin, &p.stderr, 2*time.Second
	p.cmd.Env = append([]string{
		"PATH=" + os.Getenv("PATH"), "GIT_DIR=" + r.Dir, "LC_ALL=C", "GIT_NO_REPLACE_OBJECTS=1", "GIT_LITERAL_PATHSPECS=1",
		"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_ATTR_NOSYSTEM=1",
	}, r.Env...)
	return p
}

// Run runs a command to its end.
func (r Repo) Run(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	p := r.process(ctx, stdin, args)
	p.cmd.Stdout = stdout
	return p.failure(p.cmd.Run())
}

// Output runs a command that prints little.
func (r Repo) Output(ctx context.Context, stdin io.Reader, args ...string) (string, error) {
	var out strings.Builder
	err := r.Run(ctx, stdin, &out, args...)
	return out.String(), err
}

// Start starts a command whose output the caller reads. The caller must Kill it or Wait for it.
func (r Repo) Start(ctx context.Context, stdin io.Reader, args ...string) (*Process, error) {
	p := r.process(ctx, stdin, args)
	out, err := p.cmd.StdoutPipe()
	if err == nil && stdin == nil {
		p.In, err = p.cmd.StdinPipe()
	}
	if err == nil {
		p.Out, err = bufio.NewReaderSize(out, 64<<10), p.cmd.Start()
	}
	return p, p.failure(err)
}

// Wait waits for a process whose output has been read.
func (p *Process) Wait() error { return p.failure(p.cmd.Wait()) }

// Kill ends the process early.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // it may have ended already
	_ = p.cmd.Wait()
}

// Records runs a command and calls each for every record of its output that ends in the separator.
func (r Repo) Records(ctx context.Context, stdin io.Reader, separator byte, each func(string) error, args ...string) error {
	p, err := r.Start(ctx, stdin, args...)
	if err != nil {
		return err
	}
	return p.Records(separator, each)
}

// Records reads the output to its end, and ends the process.
func (p *Process) Records(separator byte, each func(string) error) error {
	for {
		record, err := p.Out.ReadString(separator)
		if err != nil {
			return p.Wait()
		}
		if err := each(record[:len(record)-1]); err != nil {
			p.Kill()
			return err
		}
	}
}

func (p *Process) failure(err error) error {
	switch {
	case err == nil:
		return nil
	case p.ctx.Err() != nil:
		return context.Cause(p.ctx)
	}
	return &Error{p.name, strings.TrimSpace(string(p.stderr)), err}
}

type firstBytes []byte

func (b *firstBytes) Write(p []byte) (int, error) {
	*b = append(*b, p[:min(len(p), 4096-len(*b))]...)
	return len(p), nil
}

// Revs is the input of a command that walks from some objects and stops at others.
func Revs(from []gitwire.OID, stop ...gitwire.OID) io.Reader {
	var buf bytes.Buffer
	for _, id := range from {
		buf.WriteString(string(id) + "\n")
	}
	for _, id := range stop {
		buf.WriteString("^" + string(id) + "\n")
	}
	return &buf
}

// AnsweredNo reports whether git has exited with 1 and no complaint, which is how its plumbing says no.
func AnsweredNo(err error) bool {
	failure, failed := errors.AsType[*Error](err)
	exit, exited := errors.AsType[*exec.ExitError](err)
	return failed && exited && exit.ExitCode() == 1 && failure.Stderr == ""
}

// InSmallWindows bounds how much of the packs a command maps at once.
func InSmallWindows(args ...string) []string {
	return append([]string{"-c", "core.packedGitWindowSize=8m", "-c", "core.packedGitLimit=32m"}, args...)
}
