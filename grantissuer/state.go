package grantissuer

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/gitgrant/gitgrant/grantissuer/store"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/scan/secrets"
	"github.com/gitgrant/gitgrant/internal/support/replay"
)

// State is what an issuer keeps across changes of configuration.
type State struct {
	dir   string
	at    store.Location
	log   *zap.Logger
	store *store.Store
	// used is in the store where replicas share that, and else in files, which cost less.
	used      review.Ledger
	files     *replay.Ledger
	keyring   atomic.Pointer[keyring]
	rates     rates
	verifying sync.Mutex // a pass over the chain holds a connection for long

	mu   sync.Mutex
	live []*Issuer // oldest first; two overlap in a reload, which may fail

	stop    context.CancelFunc
	running sync.WaitGroup
}

// DefaultStore returns the SQLite store in an issuer's folder.
func DefaultStore(dir string) store.Location {
	return store.Location{File: filepath.Join(dir, "gitgrant.db")}
}

// OpenState opens the issuer's folder and store, and sets them up on first use.
func OpenState(dir string, at store.Location, log *zap.Logger) (_ *State, err error) {
	ctx, stop := context.WithCancel(context.Background())
	s := &State{dir: dir, at: at, log: log, stop: stop, rates: newRates()}
	if s.store, err = store.Open(ctx, at); err != nil {
		stop()
		return nil, err
	}
	s.store.Observe = func(entry api.Entry) {
		if i := s.Current(); i != nil {
			i.Observer.Recorded(entry)
		}
	}
	if s.used = s.store; !at.Shared() {
		s.files, err = replay.Open(filepath.Join(dir, "used"))
		s.used = s.files
	}
	if err == nil {
		err = secrets.Load()
	}
	if err == nil {
		err = s.ensureKey()
	}
	if err != nil {
		closeErr := s.Close()
		return nil, errors.Join(err, closeErr)
	}
	s.startUpkeep(ctx)
	return s, nil
}

// Close releases the folder and the store.
func (s *State) Close() error {
	s.stop()
	s.running.Wait()
	err := s.store.Close()
	if s.files != nil {
		filesErr := s.files.Close()
		err = errors.Join(err, filesErr)
	}
	return err
}

// Current returns the issuer of the newest running configuration, or nil before the first.
func (s *State) Current() *Issuer {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.live) == 0 {
		return nil
	}
	return s.live[len(s.live)-1]
}

// Retire ends a configuration. The last one stays, for the pushes that end during shutdown.
func (i *Issuer) Retire() {
	i.mu.Lock()
	defer i.mu.Unlock()
	if len(i.live) > 1 {
		i.live = slices.DeleteFunc(i.live, func(live *Issuer) bool { return live == i })
	}
}

// Location says which store is open.
func (s *State) Location() store.Location { return s.at }

// Ready reports why the issuer could not answer now.
func (s *State) Ready(ctx context.Context) error { return s.store.Ping(ctx) }

// OpenRequests counts the requests that wait for people.
func (s *State) OpenRequests() (int64, error) { return s.store.CountOpenRequests("", time.Now()) }

// Reviewer returns the issuer as an endpoint sees it. It always asks the newest
// configuration, so that a push which is held across a reload meets the new policy.
func (s *State) Reviewer() review.Issuer { return newest{s} }

type newest struct{ state *State }

func (n newest) Review(ctx context.Context, sub review.Submission) (review.Verdict, error) {
	return n.state.Current().doors.Review(ctx, sub)
}

func (n newest) Await(ctx context.Context, request string) (bool, error) {
	return n.state.Current().Approvals.Await(ctx, request)
}

func (n newest) Exempt(_ context.Context, q review.ExemptionQuery) (review.Exemption, error) {
	return n.state.Current().doors.Exempt(q), nil
}

func (n newest) Record(ctx context.Context, outcome review.Outcome) error {
	return n.state.Current().doors.Record(ctx, outcome)
}

func (n newest) Admit(_ context.Context, a review.Admission) (review.Standing, error) {
	return n.state.Current().admit(a)
}
