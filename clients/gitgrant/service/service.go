// Package service is the one process on an agent's machine that holds its key and its grants.
package service

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/gitgrant/gitgrant/clients/apiclient"
	"github.com/gitgrant/gitgrant/clients/gitgrant/machine"
	"github.com/gitgrant/gitgrant/internal/local"
	"github.com/gitgrant/gitgrant/internal/version"
)

const (
	renewEvery = time.Minute
	retryEvery = 5 * time.Second
)

type service struct {
	home      string
	enrolment *machine.Enrolment
	gateway   *apiclient.Machine
	log       *slog.Logger

	// Each saves a round trip to the gateway. Neither decides anything: every command still needs its grant.
	served       sync.Map // api.Target → struct{}
	capabilities sync.Map // repository → advertised
}

// Run serves the home's socket until ctx ends.
func Run(ctx context.Context, home string, log *slog.Logger) error {
	enrolment, err := machine.Load(home)
	if err != nil {
		return err
	}
	s := &service{home: home, enrolment: enrolment, log: log}
	if s.gateway, err = enrolment.Client(); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(home, "service.lock"))
	defer lock.Close()
	if alone, err := lock.TryLock(); err != nil || !alone {
		return errors.Join(fmt.Errorf("a gitgrant service is already running for %s", home), err)
	}
	listener, err := local.Listen(home)
	if err != nil {
		return err
	}
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	context.AfterFunc(ctx, func() { listener.Close() })
	running.Go(func() { s.keepSession(ctx) })
	log.Info("service started", "gateway", enrolment.Gateway, "user", enrolment.User, "machine", enrolment.Machine, "home", home)
	for {
		conn, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return nil
		case err != nil: // out of descriptors, most likely
			log.Warn("cannot accept a connection", "error", err)
			time.Sleep(100 * time.Millisecond)
		default:
			running.Go(func() { s.handle(ctx, conn) })
		}
	}
}

// keepSession renews long before the session ends, which also keeps the connection warm.
func (s *service) keepSession(ctx context.Context) {
	for problem := ""; ; {
		pause := renewEvery
		if _, err := s.renew(ctx); err != nil {
			if pause = retryEvery; err.Error() != problem && ctx.Err() == nil {
				s.log.Warn("no session", "error", err)
			}
			problem = err.Error()
		} else if problem != "" {
			s.log.Info("session opened")
			problem = ""
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// renew leaves the host file as it is on failure, so that git fails rather than goes around the gateway.
func (s *service) renew(ctx context.Context) ([]string, error) {
	session, err := s.gateway.Renew(ctx)
	if err != nil {
		return nil, err
	}
	return session.Hosts, machine.WriteHostFile(s.home, session.Hosts)
}

// status tries the gateway now, rather than report how it last went.
func (s *service) status(ctx context.Context) *local.Status {
	e := s.enrolment
	status := &local.Status{Version: version.Build, Gateway: e.Gateway, User: e.User, Machine: e.Machine, HostFile: machine.HostFile(s.home)}
	var err error
	if status.Hosts, err = s.renew(ctx); err != nil {
		status.Problem = err.Error()
	}
	return status
}
