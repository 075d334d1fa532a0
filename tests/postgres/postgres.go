// Package postgres runs a real PostgreSQL on loopback, for one test.
package postgres

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/gitgrant/gitgrant/tests/stack"
)

// ErrMissing means that PostgreSQL is not installed.
var ErrMissing = errors.New("PostgreSQL's initdb is not installed")

// Server is a running PostgreSQL.
type Server struct {
	bin, dir, addr string
	account        *syscall.Credential
	databases      atomic.Int64
}

// Start makes a new cluster. As root it runs as nobody, since PostgreSQL refuses root.
func Start() (*Server, error) {
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // Debian keeps it off PATH
	if path, err := exec.LookPath("initdb"); err == nil {
		found = append(found, path)
	}
	if found == nil {
		return nil, ErrMissing
	}
	initdb, err := filepath.EvalSymlinks(found[len(found)-1])
	if err != nil {
		return nil, err
	}
	s := &Server{bin: filepath.Dir(initdb)}
	var dirErr, addrErr error
	s.dir, dirErr = os.MkdirTemp("", "gitgrant-postgres-")
	s.addr, addrErr = stack.FreeAddr()
	if err := errors.Join(dirErr, addrErr); err != nil {
		return nil, err
	}
	if os.Geteuid() == 0 {
		const nobody = 65534
		if s.account = (&syscall.Credential{Uid: nobody, Gid: nobody}); os.Chown(s.dir, nobody, nobody) != nil {
			return nil, errors.New("cannot give PostgreSQL its folder")
		}
	}
	err = s.run("initdb", "--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--locale=C")
	if err == nil {
		err = s.Up()
	}
	if err != nil {
		s.Close()
	}
	return s, err
}

func (s *Server) run(program string, args ...string) error {
	cmd := exec.Command(filepath.Join(s.bin, program), args...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = s.dir, []string{"PGDATA=" + filepath.Join(s.dir, "data")}, &syscall.SysProcAttr{Credential: s.account}
	_, err := stack.Output(cmd)
	return err
}

// Up starts the server.
func (s *Server) Up() error {
	host, port, _ := net.SplitHostPort(s.addr)
	return s.run("pg_ctl", "start", "--wait", "--log", "log", "-o", "-h "+host+" -p "+port+" -k '' -c max_connections=200")
}

// Crash stops the server as a power cut would.
func (s *Server) Crash() error { return s.run("pg_ctl", "stop", "--mode=immediate") }

// Close stops the server and removes its data.
func (s *Server) Close() {
	_ = s.Crash() // it may be down already
	os.RemoveAll(s.dir)
}

// NewDatabase returns the connection string of an empty database.
func (s *Server) NewDatabase() (string, error) {
	name, base := fmt.Sprint("test", s.databases.Add(1)), "postgres://postgres:"+Password+"@"+s.addr+"/"
	return base + name + "?sslmode=disable", s.run("createdb", "--maintenance-db="+base+"postgres", name)
}

// Password stands in each connection string, so that a leak can be searched for.
const Password = "database-password-marker"

// ForTest returns a server that ends with the test, or skips the test.
func ForTest(t testing.TB) *Server {
	t.Helper()
	s, err := Start()
	if errors.Is(err, ErrMissing) {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}
