package service

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/gitgrant/gitgrant/clients/apiclient"
	"github.com/gitgrant/gitgrant/clients/gitgrant/machine"
	"github.com/gitgrant/gitgrant/internal/api"
)

const (
	renewEvery = time.Minute
	retryEvery = 5 * time.Second
)

// account is one enrolment at work.
type account struct {
	*service
	dir       string
	enrolment *machine.Enrolment
	gateway   *apiclient.Machine
	retire    context.CancelFunc

	// Each saves a round trip to the gateway. None decides anything: every command still needs its grant.
	served       sync.Map // api.Target → struct{}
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
	a := &account{service: s, dir: dir, enrolment: enrolment}
	if a.gateway, err = enrolment.Client(); err != nil {
		return nil, err
	}
	var ctx context.Context
	ctx, a.retire = context.WithCancel(s.ctx)
	if s.accounts[dir] = a; s.keepWarm {
		s.running.Go(func() { a.keepSession(ctx) })
	}
	return a, nil
}

// keepSession renews long before the session ends, which also keeps the connection warm.
func (a *account) keepSession(ctx context.Context) {
	defer a.gateway.Close()
	log := a.log.With("gateway", a.enrolment.Gateway, "user", a.enrolment.User, "machine", a.enrolment.Machine)
	for problem := "starting"; ; {
		pause := renewEvery
		if _, err := a.renew(ctx); err != nil {
			if pause = retryEvery; err.Error() != problem && ctx.Err() == nil {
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

// renew leaves the host file as it is on failure, so that git fails rather than goes around the gateway.
func (a *account) renew(ctx context.Context) (*api.Session, error) {
	session, err := a.gateway.Renew(ctx)
	if err != nil {
		return nil, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	stored, err := machine.Load(a.dir)
	if err == nil && stored.Machine == a.enrolment.Machine && !slices.Equal(stored.Hosts, session.Hosts) {
		stored.Hosts = session.Hosts
		err = stored.Save(a.dir)
	}
	if err != nil {
		return session, err
	}
	return session, machine.WriteHostFile(a.home)
}
