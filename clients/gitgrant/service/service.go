// Package service is the one process on an agent's machine that holds its keys and its grants.
//
// It is an HTTP server; package local describes the wire. The kernel names the account behind each connection
// (listener.go), and that alone picks the enrolment (server.go). An account keeps one enrolment's session with the
// gateway. A call is passed on within that session (calls.go). A connection is one run of git or of Git LFS: it takes
// a grant from the issuer for each operation, and streams between git and the endpoint.
package service

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync"

	"github.com/gitgrant/gitgrant/clients/gitgrant/background"
	"github.com/gitgrant/gitgrant/clients/gitgrant/machine"
	"github.com/gitgrant/gitgrant/internal/contract/local"
	"github.com/gitgrant/gitgrant/internal/support/version"
)

type service struct {
	home     local.Home
	log      *slog.Logger
	ctx      context.Context
	keepWarm bool // whether sessions are renewed in the background
	running  sync.WaitGroup

	mu       sync.Mutex          // also of the home's files
	accounts map[string]*account // by folder
}

// Run serves the home's socket until ctx ends. A shared service serves every account, each with its own enrolment.
func Run(ctx context.Context, home local.Home, shared bool, log *slog.Logger) error {
	if err := prepareHome(home, shared); err != nil {
		return err
	}
	unlock, err := background.Lock(LockFile(home))
	if err != nil {
		return fmt.Errorf("a gitgrant service for %s: %w", home, err)
	}
	defer unlock()
	listener, err := local.Listen(home)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	s := &service{home: home, log: log, ctx: ctx, accounts: map[string]*account{}, keepWarm: true}
	defer s.running.Wait()
	defer stop()
	for _, dir := range machine.Folders(home) {
		if _, err := s.account(dir); err != nil {
			log.Warn("no enrolment", "folder", dir, "error", err)
		}
	}
	log.Info("service started", "home", home, "shared", shared, "version", version.Build)
	return s.serve(peerListener{Listener: listener, identify: local.Peer})
}

// LockFile returns the file that a running service holds.
func LockFile(home local.Home) string { return home.Path("service.lock") }

func prepareHome(home local.Home, shared bool) error {
	switch {
	case home.SocketFree():
		return errors.New("this machine was enrolled with --no-socket, and needs no service")
	case home.Shared() && !shared:
		return fmt.Errorf("%s belongs to the machine's service; if that is down, %s", home, home.StartHint())
	}
	if err := local.MakeFolder(string(home), shared); err != nil {
		return err
	}
	if err := local.CheckWriters(string(home), local.Self()); err != nil || !shared {
		return err
	}
	accounts := home.Path(local.AccountsName)
	if err := local.MakeFolder(accounts, false); err != nil {
		return err
	}
	if err := local.CheckWriters(accounts, local.Self()); err != nil {
		return err
	}
	return machine.WriteHostFile(home)
}

// RunOnce serves the one program that started this process, in place of a daemon.
func RunOnce(ctx context.Context, home local.Home, in io.Reader, out io.WriteCloser) {
	s := &service{home: home, log: slog.New(slog.DiscardHandler), ctx: ctx, accounts: map[string]*account{}}
	self := func(net.Conn) (string, error) { return local.Self(), nil }
	_ = s.serve(peerListener{Listener: newStdioListener(in, out), identify: self}) // it ends after one connection
	s.running.Wait()
}

// folderOf returns where an account's enrolment stands.
func (s *service) folderOf(peer string) (string, error) {
	switch {
	case s.home.Shared():
		return s.home.Path(local.AccountsName, peer), nil
	case peer != local.Self():
		return "", fmt.Errorf("this gitgrant service belongs to another account; enrol account %s and start its own", peer)
	}
	return string(s.home), nil
}
