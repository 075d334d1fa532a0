// Package diskcache keeps folders on disk within a budget, by evicting the least recently used.
package diskcache

import (
	"container/list"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// Cache holds items by key. An item in use is never deleted, so use can exceed the budget for a while.
type Cache[T any] struct {
	dir string

	mu     sync.Mutex
	budget int64
	used   int64
	items  map[string]*Item[T]
	order  list.List // of *Item[T], most recently used first
}

// Item is a value and its folder. Each Item that a Cache hands out must be released once.
type Item[T any] struct {
	Value T
	Dir   string

	cache *Cache[T]
	name  string
	users int
	size  int64
	place *list.Element // nil once discarded
}

// Open returns the cache in dir. It keeps the folders there that adopt accepts, and deletes the rest.
func Open[T any](dir string, budget int64, adopt func(dir string) (value T, size int64, ok bool)) (*Cache[T], error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	changed := map[string]time.Time{}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			changed[entry.Name()] = info.ModTime()
		}
	}
	slices.SortFunc(entries, func(a, b os.DirEntry) int { return changed[b.Name()].Compare(changed[a.Name()]) })
	c := &Cache[T]{dir: dir, items: map[string]*Item[T]{}}
	for _, entry := range entries {
		name, _, _ := strings.Cut(entry.Name(), ".")
		item, ok := &Item[T]{Dir: filepath.Join(dir, entry.Name()), cache: c, name: name}, false
		if c.items[name] == nil {
			item.Value, item.size, ok = adopt(item.Dir)
		}
		if !ok {
			os.RemoveAll(item.Dir)
			continue
		}
		item.place, c.items[name], c.used = c.order.PushBack(item), item, c.used+item.size
	}
	c.SetBudget(budget)
	return c, nil
}

// SetBudget changes the budget.
func (c *Cache[T]) SetBudget(bytes int64) { c.change(func() { c.budget = bytes }) }

// Budget returns the budget.
func (c *Cache[T]) Budget() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.budget
}

// Get returns the item of a key. Where there is none, it adds one with the value from create, or
// returns nil if create is nil. The folder of a new item does not exist yet.
func (c *Cache[T]) Get(key string, create func(dir string) T) (item *Item[T], created bool) {
	sum := sha256.Sum256([]byte(key))
	name := hex.EncodeToString(sum[:16])
	c.mu.Lock()
	defer c.mu.Unlock()
	item = c.items[name]
	if item == nil {
		if create == nil {
			return nil, false
		}
		// The suffix lets a discarded item that is still in use stand beside its successor.
		item, created = &Item[T]{Dir: filepath.Join(c.dir, name+"."+rand.Text()[:8]), cache: c, name: name}, true
		item.Value, item.place, c.items[name] = create(item.Dir), c.order.PushFront(item), item
	}
	item.users++
	c.order.MoveToFront(item.place)
	return item, created
}

// Retain adds a use of the item, for work that outlives its caller.
func (i *Item[T]) Retain() { i.cache.change(func() { i.users++ }) }

// Release ends one use.
func (i *Item[T]) Release() {
	var last bool
	i.cache.change(func() {
		i.users--
		last = i.users == 0 && i.place == nil
	})
	if last {
		os.RemoveAll(i.Dir)
	}
}

// SetSize says how much disk the item takes.
func (i *Item[T]) SetSize(bytes int64) {
	i.cache.change(func() {
		if i.place != nil {
			i.cache.used += bytes - i.size
			i.size = bytes
		}
	})
}

// Discard takes the item out of the cache. Its folder goes with its last use.
func (i *Item[T]) Discard() { i.cache.change(func() { i.cache.remove(i) }) }

func (c *Cache[T]) remove(item *Item[T]) {
	if item.place != nil {
		c.order.Remove(item.place)
		delete(c.items, item.name)
		item.place, c.used = nil, c.used-item.size
	}
}

// change applies an edit and then evicts, deleting outside the lock.
func (c *Cache[T]) change(edit func()) {
	var evicted []string
	c.mu.Lock()
	edit()
	for place := c.order.Back(); place != nil && c.used > c.budget; {
		item := place.Value.(*Item[T])
		place = place.Prev()
		if item.users == 0 {
			c.remove(item)
			evicted = append(evicted, item.Dir)
		}
	}
	c.mu.Unlock()
	for _, dir := range evicted {
		os.RemoveAll(dir)
	}
}
