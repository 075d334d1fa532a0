package repository

import (
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/gitgrant/gitgrant/endpoint/mirror"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
)

// Cache is what is kept of repositories between requests.
type Cache struct {
	mirrors *mirror.Store

	// What the upstream said a moment ago, to save asking twice within one git command.
	// No ref value from here is ever shown to a client.
	listings       recent[*listing]               // by digest
	listingOfGrant recent[string]                 // that digest, by grant
	advertisements recent[*gitwire.Advertisement] // by repository

	capabilities    recent[gitwire.Caps]    // by repository
	defaultBranches recent[gitwire.RefName] // by repository
}

// NewCache returns a cache that keeps objects in the mirrors.
func NewCache(mirrors *mirror.Store) *Cache {
	return &Cache{
		mirrors:         mirrors,
		listings:        newRecent[*listing](64, time.Hour),
		listingOfGrant:  newRecent[string](1<<14, grant.Lifetime),
		advertisements:  newRecent[*gitwire.Advertisement](64, 30*time.Second),
		capabilities:    newRecent[gitwire.Caps](1<<14, time.Hour),
		defaultBranches: newRecent[gitwire.RefName](1<<14, 10*time.Second),
	}
}

// recent holds a bounded number of values for a bounded time. The library's own
// expiring cache starts a goroutine that nothing can end.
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
