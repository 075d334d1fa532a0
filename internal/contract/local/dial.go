package local

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
)

// Stream is a connection whose sending side can be closed alone.
type Stream interface {
	io.ReadWriteCloser
	CloseWrite() error
}

// Errors of connecting that callers tell apart.
var (
	ErrNotRunning = errors.New("the gitgrant service is not running")
	ErrBlocked    = errors.New("a sandbox or file permission blocks the gitgrant service's socket")
)

func connect(home Home) (Stream, error) {
	if home.SocketFree() {
		return spawn()
	}
	conn, err := dial(home)
	switch {
	case errors.Is(err, os.ErrPermission):
		return nil, Problemf("allow that socket, or enrol with `gitgrant enroll --no-socket`",
			"%w in %s", ErrBlocked, home)
	case errors.Is(err, errImpostor):
		return nil, err
	case err != nil:
		return nil, Problemf(home.StartHint(), "%w for %s", ErrNotRunning, home)
	}
	return conn.(Stream), nil
}

var errImpostor = Problemf("ask an admin to restart the service",
	"another account has taken the gitgrant service's pipe")

// FindProgram looks for one of gitgrant's programs beside this one, and then on PATH.
func FindProgram(name string) (string, error) {
	if self, err := os.Executable(); err == nil {
		if target, err := filepath.EvalSymlinks(self); err == nil { // git starts the helper by a link
			self = target
		}
		if path, err := exec.LookPath(filepath.Join(filepath.Dir(self), name)); err == nil {
			return path, nil
		}
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return "", Problemf("install it in one of those places",
			"%s is neither on PATH nor beside this program", name)
	}
	return path, nil
}

// child is the service's code in a process of its own, over plain pipes.
type child struct {
	io.ReadCloser
	in  io.WriteCloser
	cmd *exec.Cmd
}

func spawn() (Stream, error) {
	program, err := FindProgram("gitgrant")
	if err != nil {
		return nil, err
	}
	c := &child{cmd: exec.Command(program, "service", "--stdio")}
	var inErr, outErr error
	c.in, inErr = c.cmd.StdinPipe()
	c.ReadCloser, outErr = c.cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	return c, c.cmd.Start()
}

func (c *child) Write(p []byte) (int, error) { return c.in.Write(p) }
func (c *child) CloseWrite() error           { return c.in.Close() }

func (c *child) Close() error {
	_ = c.cmd.Process.Kill() // it may have ended already
	return c.cmd.Wait()
}
