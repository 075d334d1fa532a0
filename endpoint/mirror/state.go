package mirror

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gitgrant/gitgrant/endpoint/gitcmd"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
)

const (
	manifestName = "manifest.json"
	maxRecent    = 256
	maxKnown     = 1 << 20
)

// manifest says what an intact mirror consists of.
type manifest struct {
	Format gitwire.Format   `json:"format"`
	Files  map[string]int64 `json:"files"`  // the size of each pack and index
	Recent []gitwire.OID    `json:"recent"` // the tips added last, to tell the upstream
}

func (m manifest) size() (total int64) {
	for _, size := range m.Files {
		total += size
	}
	return total
}

// state is what all uses of a mirror share.
type state struct {
	repo gitcmd.Repo

	mu       sync.Mutex
	laidOut  bool
	manifest manifest
	known    map[gitwire.OID]bool // objects seen in the mirror, which saves asking git
	job      *job                 // the one piece of work that may change the mirror
	misses   int                  // packs that came from the upstream while the mirror was cold
}

func newState(dir string, format gitwire.Format) *state {
	return &state{repo: gitcmd.Repo{Dir: dir, Format: format}, manifest: manifest{Format: format}, known: map[gitwire.OID]bool{}}
}

// adopt takes over the mirror of an earlier process.
func adopt(dir string) (*state, int64, bool) {
	var m manifest
	if data, err := os.ReadFile(filepath.Join(dir, manifestName)); err != nil || json.Unmarshal(data, &m) != nil {
		return nil, 0, false
	}
	s := newState(dir, m.Format)
	s.manifest, s.laidOut = m, true
	s.sweep()
	return s, m.size(), true
}

// sweep removes what an interrupted job left beside the packs.
func (s *state) sweep() {
	entries, _ := os.ReadDir(s.repo.PackDir()) // prepare reports a missing folder
	for _, entry := range entries {
		if _, listed := s.manifest.Files[entry.Name()]; !listed {
			os.Remove(filepath.Join(s.repo.PackDir(), entry.Name()))
		}
	}
}

// prepare lays out a new mirror, or makes the cheap check that no file of an old one is gone or cut.
func (s *state) prepare() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.laidOut {
		_, err = gitcmd.Init(s.repo.Dir, s.repo.Format)
		s.laidOut = err == nil
		return err
	}
	if s.job != nil {
		return nil
	}
	for name, size := range s.manifest.Files {
		if info, err := os.Stat(filepath.Join(s.repo.PackDir(), name)); err != nil || info.Size() != size {
			return fmt.Errorf("%s is missing or has changed in size", name)
		}
	}
	now := time.Now()
	return os.Chtimes(s.repo.Dir, now, now) // the order of eviction after a restart
}

// verify checks the layout and every file's checksum. The caller holds the job.
func (s *state) verify(ctx context.Context) error {
	if err := s.repo.CheckLayout(ctx); err != nil {
		return err
	}
	for name, size := range s.manifest.Files {
		file, err := os.Open(filepath.Join(s.repo.PackDir(), name))
		if err != nil {
			return err
		}
		_, err = s.repo.Format.CopyChecked(io.Discard, file, size)
		if file.Close(); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

// record notes the packs as they now stand and the tips just added. The caller holds the job.
func (s *state) record(tips []gitwire.OID) (size int64, _ error) {
	entries, err := os.ReadDir(s.repo.PackDir())
	if err != nil {
		return 0, err
	}
	recent := slices.Concat(tips[:min(len(tips), maxRecent/2)], s.manifest.Recent)
	next := manifest{Format: s.repo.Format, Files: map[string]int64{}, Recent: recent[:min(len(recent), maxRecent)]}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && strings.HasPrefix(entry.Name(), "pack-") {
			next.Files[entry.Name()] = info.Size()
		}
	}
	s.mu.Lock()
	s.manifest = next
	s.mu.Unlock()
	s.remember(tips)
	// A torn manifest only costs a refill, so it is not worth a sync.
	data, err := json.Marshal(next)
	if err != nil {
		return next.size(), err
	}
	return next.size(), os.WriteFile(filepath.Join(s.repo.Dir, manifestName), data, 0o600)
}

func (s *state) remember(ids []gitwire.OID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.known) > maxKnown {
		clear(s.known)
	}
	for _, id := range ids {
		s.known[id] = true
	}
}

func (s *state) unknown(ids []gitwire.OID) (unknown []gitwire.OID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range ids {
		if !s.known[id] {
			unknown = append(unknown, id)
		}
	}
	return unknown
}
