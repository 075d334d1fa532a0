package caddymodules

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/gofrs/flock"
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

func (l locked[T]) Close() error {
	closeErr := l.value.Close()
	unlockErr := l.lock.Unlock()
	return errors.Join(closeErr, unlockErr)
}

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
			unlockErr := l.lock.Unlock()
			err = errors.Join(err, unlockErr)
		}
		return l, err
	})
	return shared.value, err
}
