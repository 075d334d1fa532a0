package grantissuer

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"go.uber.org/zap"

	"github.com/gitgrant/gitgrant/grantissuer/audit"
	"github.com/gitgrant/gitgrant/grantissuer/identity"
	"github.com/gitgrant/gitgrant/grantissuer/keys"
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
	files *replay.Ledger // nil where replicas share the store
	keys  *keys.Ring
	audit *audit.Trail
	rates *identity.Rates

	mu   sync.Mutex
	live []*Issuer // oldest first; two overlap in a reload, which may fail

	stop    context.CancelFunc
	running sync.WaitGroup
}

// OpenState opens the issuer's folder and store, and sets them up on first use. The context bounds only the opening.
func OpenState(ctx context.Context, dir string, at store.Location, log *zap.Logger) (*State, error) {
	opened, err := store.Open(ctx, at)
	if err != nil {
		return nil, err
	}
	upkeep, stop := context.WithCancel(context.Background())
	s := &State{
		dir: dir, at: at, log: log, store: opened, stop: stop,
		audit: audit.New(opened, time.Now, log), rates: identity.NewRates(time.Now),
	}
	opened.Observe = func(entry api.Entry) {
		if i := s.current(); i != nil {
			i.config.Observer.Recorded(entry)
		}
	}
	if err := s.prepare(ctx); err != nil {
		closeErr := s.Close()
		return nil, errors.Join(err, closeErr)
	}
	s.startUpkeep(upkeep)
	return s, nil
}

func (s *State) prepare(ctx context.Context) (err error) {
	if !s.at.Shared() {
		s.files, err = replay.Open(filepath.Join(s.dir, "used"))
		if err != nil {
			return fmt.Errorf("open the record of used proofs: %w", err)
		}
	}
	if err := secrets.Load(); err != nil {
		return fmt.Errorf("load the secret detectors: %w", err)
	}
	s.keys, err = keys.Open(ctx, s.store, time.Now)
	return err
}

// ledger remembers what was used: in the store where replicas share that, and else in files, which cost less.
func (s *State) ledger(ctx context.Context) review.Ledger {
	if s.files != nil {
		return s.files
	}
	return s.store.Read(ctx)
}

// Key is the jwt.Keyfunc of the issuer's grants.
func (s *State) Key(token *jwt.Token) (any, error) { return s.keys.Key(token) }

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

// current returns the issuer of the newest running configuration, or nil before the first.
func (s *State) current() *Issuer {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.live) == 0 {
		return nil
	}
	return s.live[len(s.live)-1]
}

// Location says which store is open.
func (s *State) Location() store.Location { return s.at }

// Reviewer returns the issuer as an endpoint sees it. It always asks the newest
// configuration, so that a push which is held across a reload meets the new policy.
func (s *State) Reviewer() review.Issuer { return newest{s} }

type newest struct{ state *State }

func (n newest) Review(ctx context.Context, sub review.Submission) (review.Verdict, error) {
	return n.state.current().doors.Review(ctx, sub)
}

func (n newest) Await(ctx context.Context, request string) (bool, error) {
	return n.state.current().approvals.Await(ctx, request)
}

func (n newest) Exempt(_ context.Context, q review.ExemptionQuery) (review.Exemption, error) {
	return n.state.current().doors.Exempt(q), nil
}

func (n newest) Record(ctx context.Context, outcome review.Outcome) error {
	return n.state.current().doors.Record(ctx, outcome)
}

func (n newest) Admit(ctx context.Context, a review.Admission) (review.Reuse, error) {
	return n.state.current().machines.Admit(ctx, a)
}
