package service

import (
	"bytes"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gitgrant/gitgrant/clients/apiclient"
	"github.com/gitgrant/gitgrant/clients/gitgrant/machine"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/local"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
)

const (
	renewEvery = time.Minute
	retryEvery = 5 * time.Second
	// refreshTimeout is the most that a silent gateway delays git for an owner that is not governed.
	refreshTimeout = 2 * time.Second
)

// account is one enrolment at work.
type account struct {
	home      local.Home
	homeFiles *sync.Mutex // held while any account changes the home
	dir       string
	enrolment *machine.Enrolment
	gateway   *apiclient.Machine
	retire    context.CancelFunc

	// How the gateway last answered: not at all, or by refusing this machine a session.
	failing, refused atomic.Bool

	// Each saves a round trip to the gateway. None decides anything: every command still needs its grant.
	capabilities sync.Map // repository → advertised
	lfsPermits   sync.Map // lfsKey → *sharedPermit
}

// account reads the enrolment each time, so that a new one takes effect without a restart.
func (s *service) account(dir string) (*account, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	enrolment, err := machine.Load(dir)
	if old := s.accounts[dir]; old != nil {
		if err == nil && bytes.Equal(old.enrolment.Seed, enrolment.Seed) {
			return old, nil
		}
		old.retire()
		delete(s.accounts, dir)
	}
	if err != nil {
		return nil, err
	}
	gateway, err := enrolment.Client()
	if err != nil {
		return nil, err
	}
	a := &account{home: s.home, homeFiles: &s.mu, dir: dir, enrolment: enrolment, gateway: gateway}
	var ctx context.Context
	ctx, a.retire = context.WithCancel(s.ctx)
	s.accounts[dir] = a
	if s.keepWarm {
		s.running.Go(func() { a.keepSession(ctx, s.log) })
	}
	return a, nil
}

// keepSession renews long before the session ends, which also keeps the connection warm.
func (a *account) keepSession(ctx context.Context, log *slog.Logger) {
	defer a.gateway.Close()
	log = log.With("gateway", a.enrolment.Gateway, "user", a.enrolment.User, "machine", a.enrolment.Machine)
	for problem := "starting"; ; {
		pause := renewEvery
		if _, _, err := a.renew(ctx); err != nil {
			pause = retryEvery
			if err.Error() != problem && ctx.Err() == nil {
				log.Warn("no session", "error", err)
			}
			problem = err.Error()
		} else if problem != "" {
			log.Info("session opened")
			problem = ""
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// renew opens a session, and learns which owners are governed.
func (a *account) renew(ctx context.Context) (*api.Session, api.Scope, error) {
	session, err := a.gateway.Renew(ctx)
	worded, answered := refusal.As(err)
	a.refused.Store(answered && (worded.Kind == refusal.Unauthenticated || worded.Kind == refusal.Denied))
	if err != nil {
		a.failing.Store(true)
		return nil, api.Scope{}, err
	}
	scope, err := a.learnScope(ctx)
	return session, scope, err
}

// refresh catches an owner that has become governed since the last renewal. It does not wait for a failing gateway.
func (a *account) refresh(ctx context.Context) {
	if a.failing.Load() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, refreshTimeout)
	defer cancel()
	_, _ = a.learnScope(ctx) // what the machine remembers then decides
}

// learnScope leaves the wiring as it is on failure, so that git fails rather than goes around the gateway.
func (a *account) learnScope(ctx context.Context) (api.Scope, error) {
	scope, err := apiclient.Call(ctx, a.gateway, api.GetScope, jsonhttp.None{})
	a.failing.Store(err != nil)
	if err != nil {
		return scope, err
	}
	a.homeFiles.Lock()
	defer a.homeFiles.Unlock()
	stored, err := machine.Load(a.dir)
	if err != nil {
		return scope, err
	}
	news := stored.Learn(scope)
	if news && stored.Machine == a.enrolment.Machine {
		if err := stored.Save(a.dir); err != nil {
			return scope, err
		}
	}
	return scope, machine.WriteHostFile(a.home)
}
