// Package mirror keeps a bare copy of each repository's objects.
//
// A mirror has no refs. It takes only packs that came from the upstream or that the upstream
// accepted, and each whole, so holding an object means holding all that it reaches.
package mirror

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"sync"

	"go.uber.org/zap"

	"github.com/gitgrant/gitgrant/endpoint/diskcache"
	"github.com/gitgrant/gitgrant/endpoint/gitcmd"
	"github.com/gitgrant/gitgrant/endpoint/upstream"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
)

// Store holds the mirrors.
type Store struct {
	mirrors   *diskcache.Cache[*state]
	scratch   string
	log       *zap.Logger
	oversized sync.Map // keys of repositories that alone exceed the budget

	ctx     context.Context // of work that outlives a request
	stop    context.CancelFunc
	running sync.WaitGroup
}

// Open returns the store in dir. It removes what a killed process left half done.
func Open(dir string, budget int64, log *zap.Logger) (*Store, error) {
	s := &Store{scratch: filepath.Join(dir, "scratch"), log: log}
	err := os.RemoveAll(s.scratch)
	if err == nil {
		s.mirrors, err = diskcache.Open(filepath.Join(dir, "mirrors"), budget, adopt)
	}
	if err != nil {
		return nil, err
	}
	s.ctx, s.stop = context.WithCancel(context.Background())
	return s, nil
}

// Close ends the background work.
func (s *Store) Close() {
	s.stop()
	s.running.Wait()
}

// TempFile returns a private file that has no name, and so ends with its Close.
func (s *Store) TempFile() (*os.File, error) {
	if err := os.MkdirAll(s.scratch, 0o700); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(s.scratch, "")
	if err == nil {
		os.Remove(file.Name())
	}
	return file, err
}

// Mirror is one use of a repository's mirror. It must be released.
type Mirror struct {
	*state
	item   *diskcache.Item[*state]
	store  *Store
	remote *upstream.Remote
}

// Use returns the mirror of a repository, which is empty at first and after damage.
func (s *Store) Use(remote *upstream.Remote, format gitwire.Format) (*Mirror, error) {
	for {
		item, created := s.mirrors.Get(remote.Key+" "+string(format),
			func(dir string) *state { return newState(dir, format) })
		m := &Mirror{item.Value, item, s, remote}
		err := m.prepare()
		if err == nil {
			return m, nil
		}
		m.discard(err)
		m.Release()
		if created {
			return nil, err
		}
	}
}

// Release ends the use.
func (m *Mirror) Release() { m.item.Release() }

// Retain adds a use, for work that outlives its caller.
func (m *Mirror) Retain() { m.item.Retain() }

// Key names the repository.
func (m *Mirror) Key() string { return m.remote.Key }

// Borrow returns a private repository that reads the mirror's objects. The caller removes it.
func (m *Mirror) Borrow() (gitcmd.Repo, error) { return m.repo.Borrow(m.store.scratch) }

// Warm reports whether the mirror holds objects, or is about to.
func (m *Mirror) Warm() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.manifest.Files) > 0 || m.job != nil
}

// Damaged checks every pack after a git command has failed. A damaged
// mirror is discarded, so that the next use starts an empty one.
func (m *Mirror) Damaged(ctx context.Context) bool {
	check := func(ctx context.Context, _ *job) error {
		err := m.verify(ctx)
		if err != nil && ctx.Err() == nil {
			m.discard(err)
		}
		return err
	}
	return m.exclusively(ctx, io.Discard, check) != nil && ctx.Err() == nil
}

func (m *Mirror) discard(why error) {
	m.store.log.Warn("discarding a damaged mirror", zap.String("repo", m.remote.Key), zap.Error(why))
	m.item.Discard()
}

// SetBudget changes the disk budget.
func (s *Store) SetBudget(bytes int64) { s.mirrors.SetBudget(bytes) }
