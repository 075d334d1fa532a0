package caddymodules

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/gofrs/flock"

	"github.com/gitgrant/gitgrant/grantissuer"
	"github.com/gitgrant/gitgrant/internal/review"
)

// pool holds what outlives a reload: stores, mirrors, listings and tokens.
var pool = caddy.NewUsagePool()

type pooled[T io.Closer] struct{ value T }

func (p pooled[T]) Destruct() error { return p.value.Close() }

func lease[T io.Closer](a *App, key string, open func() (T, error)) (none T, _ error) {
	shared, _, err := pool.LoadOrNew(key, func() (caddy.Destructor, error) {
		value, err := open()
		return pooled[T]{value}, err
	})
	if err != nil {
		return none, err
	}
	return shared.(pooled[T]).value, a.running.update(func(r *running) { r.leases = append(r.leases, key) })
}

type locked[T io.Closer] struct {
	value T
	lock  *flock.Flock
}

func (l locked[T]) Close() error { return errors.Join(l.value.Close(), l.lock.Unlock()) }

// leaseFolder is lease for state that owns a folder, which no other process may share.
func leaseFolder[T io.Closer](a *App, dir string, open func() (T, error)) (T, error) {
	shared, err := lease(a, "folder "+dir, func() (l locked[T], err error) {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return l, err
		}
		ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
		defer cancel()
		l.lock = flock.New(filepath.Join(dir, "lock"))
		if _, err := l.lock.TryLockContext(ctx, 50*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
			return l, fmt.Errorf("another gateway is using %s: stop it, or give this one its own data_dir", dir)
		} else if err != nil {
			return l, err
		}
		if l.value, err = open(); err != nil {
			err = errors.Join(err, l.lock.Unlock())
		}
		return l, err
	})
	return shared.value, err
}

// issuers is a review.Reviewer that asks the newest running config,
// so that a push which is held across a reload meets the new policy.
type issuers struct {
	*grantissuer.State
	mu   sync.Mutex
	live []*grantissuer.Issuer // oldest first; two overlap in a reload, which may fail
}

func (s *issuers) add(issuer *grantissuer.Issuer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.live = append(s.live, issuer)
}

// remove keeps the last issuer, for the pushes that end during shutdown.
func (s *issuers) remove(issuer *grantissuer.Issuer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.live) > 1 {
		s.live = slices.DeleteFunc(s.live, func(live *grantissuer.Issuer) bool { return live == issuer })
	}
}

func (s *issuers) newest() *grantissuer.Issuer {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.live[len(s.live)-1]
}

func (s *issuers) Review(ctx context.Context, sub review.Submission) (review.Verdict, error) {
	return s.newest().Review(ctx, sub)
}

func (s *issuers) Await(ctx context.Context, request string) (bool, error) {
	return s.newest().Await(ctx, request)
}

func (s *issuers) Record(ctx context.Context, outcome review.Outcome) error {
	return s.newest().Record(ctx, outcome)
}
