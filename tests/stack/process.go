package stack

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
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

// StartProcess starts cmd, which ends with the stack, and returns once ready does not fail.
func (s *Stack) StartProcess(cmd *exec.Cmd, log string, ready func() error) (*Process, error) {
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
	s.onClose(p.Stop)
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

// Tree returns the ids of the process and all its descendants. It finds those only on Linux.
func (p *Process) Tree() []int {
	pids := []int{p.PID()}
	for i := 0; i < len(pids); i++ {
		lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pids[i]))
		for _, list := range lists {
			text, _ := os.ReadFile(list)
			for child := range strings.FieldsSeq(string(text)) {
				pid, _ := strconv.Atoi(child)
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

// Build brings a checkout's programs up to date, and returns their folder.
func Build(checkout string) (string, error) {
	if _, err := Output(exec.Command("make", "-C", checkout, "build")); err != nil {
		return "", err
	}
	return filepath.Abs(filepath.Join(checkout, "bin"))
}
