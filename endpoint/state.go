package endpoint

import (
	"path/filepath"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.uber.org/zap"

	"github.com/gitgrant/gitgrant/endpoint/gitcmd"
	"github.com/gitgrant/gitgrant/endpoint/mirror"
	"github.com/gitgrant/gitgrant/endpoint/packcache"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/scan/secrets"
	"github.com/gitgrant/gitgrant/internal/support/replay"
)

// DefaultCacheSize is the disk budget of mirrors and stored packs together.
const DefaultCacheSize = 20 << 30

// State is what an endpoint keeps across changes of configuration.
type State struct {
	used    *replay.Ledger // behind another issuer
	shares  shares
	mirrors *mirror.Store
	packs   *packcache.Cache

	// What the upstream said a moment ago, to save asking twice within one git command.
	// No ref value from here is ever shown to a client.
	listings       recent[*listing]               // by digest
	listingOfGrant recent[string]                 // that digest, by grant
	advertisements recent[*gitwire.Advertisement] // by repository

	capabilities    recent[gitwire.Caps]    // by repository
	defaultBranches recent[gitwire.RefName] // by repository
}

// OpenState opens the endpoint's folder.
func OpenState(dir string, cacheSize int64, log *zap.Logger) (*State, error) {
	if err := gitcmd.Check(); err != nil {
		return nil, err
	}
	if err := secrets.Load(); err != nil {
		return nil, err
	}
	s := &State{
		shares:          shares{inUse: map[string]share{}},
		listings:        newRecent[*listing](64, time.Hour),
		listingOfGrant:  newRecent[string](1<<14, grant.Lifetime),
		advertisements:  newRecent[*gitwire.Advertisement](64, 30*time.Second),
		capabilities:    newRecent[gitwire.Caps](1<<14, time.Hour),
		defaultBranches: newRecent[gitwire.RefName](1<<14, 10*time.Second),
	}
	var err error
	mirrors, packs := budgets(cacheSize)
	if s.mirrors, err = mirror.Open(filepath.Join(dir, "cache"), mirrors, log); err != nil {
		return nil, err
	}
	if s.packs, err = packcache.Open(filepath.Join(dir, "cache"), packs, log); err != nil {
		return nil, err
	}
	s.used, err = replay.Open(filepath.Join(dir, "used"))
	return s, err
}

func budgets(cacheSize int64) (mirrors, packs int64) { return cacheSize - cacheSize/3, cacheSize / 3 }

// SetCacheSize changes the disk budget.
func (s *State) SetCacheSize(cacheSize int64) {
	mirrors, packs := budgets(cacheSize)
	s.mirrors.SetBudget(mirrors)
	s.packs.SetBudget(packs)
}

// Close ends the background work.
func (s *State) Close() error {
	s.packs.Close()
	s.mirrors.Close()
	return s.used.Close()
}

// recent holds a bounded number of values for a bounded time.
type recent[V any] struct {
	entries *lru.Cache[string, dated[V]]
	life    time.Duration
}

type dated[V any] struct {
	value V
	added time.Time
}

func newRecent[V any](size int, life time.Duration) recent[V] {
	entries, _ := lru.New[string, dated[V]](size) // fails only for a size below one
	return recent[V]{entries, life}
}

func (r recent[V]) put(key string, value V) { r.entries.Add(key, dated[V]{value, time.Now()}) }
func (r recent[V]) drop(key string)         { r.entries.Remove(key) }

func (r recent[V]) get(key string) (none V, _ bool) {
	if entry, ok := r.entries.Get(key); ok && time.Since(entry.added) < r.life {
		return entry.value, true
	}
	return none, false
}
