package stack

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Process is a program that runs in the background.
type Process struct {
	Log string // the file that takes its output

	cmd   *exec.Cmd
	ended chan struct{}
}

// StartProcess starts cmd, and returns once ready does not fail.
func StartProcess(cmd *exec.Cmd, log string, ready func() error) (*Process, error) {
	file, err := os.OpenFile(log, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	cmd.Stdout, cmd.Stderr = file, file
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{Log: log, cmd: cmd, ended: make(chan struct{})}
	go func() { _ = cmd.Wait(); close(p.ended) }()
	for deadline := time.Now().Add(time.Minute); ; {
		if err = ready(); err == nil {
			return p, nil
		}
		select {
		case <-time.After(10 * time.Millisecond):
			if time.Now().Before(deadline) {
				continue
			}
		case <-p.ended:
		}
		p.Kill()
		output, _ := os.ReadFile(log)
		return nil, fmt.Errorf("%s did not start: %w\n%s", cmd.Path, err, output[max(len(output)-2000, 0):])
	}
}

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Ended is closed when the process has ended.
func (p *Process) Ended() <-chan struct{} { return p.ended }

// Stop asks the process to end, and kills it if it does not.
func (p *Process) Stop() {
	if p == nil {
		return
	}
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // it may have ended already
	select {
	case <-p.ended:
	case <-time.After(10 * time.Second):
		p.Kill()
	}
}

// Kill ends the process at once.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill()
	<-p.ended
}

var handedOut sync.Map

// FreeAddr returns a loopback address that nothing listens on, and that it has not returned before.
func FreeAddr() (string, error) {
	for {
		// Below the ports that the system gives to outgoing connections, one of which could take it first.
		addr := fmt.Sprintf("127.0.0.1:%d", 20_000+rand.IntN(12_000))
		if _, used := handedOut.LoadOrStore(addr, nil); used {
			continue
		}
		listener, err := net.Listen("tcp", addr)
		if err == nil {
			return addr, listener.Close()
		}
		if !errors.Is(err, syscall.EADDRINUSE) {
			return "", err
		}
	}
}

// Listens returns a readiness check for a server.
func Listens(addr string) func() error {
	return func() error {
		conn, err := net.Dial("tcp", addr)
		if err == nil {
			conn.Close()
		}
		return err
	}
}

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
