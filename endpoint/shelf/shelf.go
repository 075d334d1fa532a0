// Package shelf keeps folders on disk within a budget, by evicting the least recently used.
package shelf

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

// Shelf holds items by key. An item in use is never deleted, so use can exceed the budget for a while.
type Shelf[T any] struct {
	dir string

	mu     sync.Mutex
	budget int64
	used   int64
	items  map[string]*Item[T]
	order  list.List // of *Item[T], most recently used first
}

// Item is a value and its folder. Each Item that a Shelf hands out must be released once.
type Item[T any] struct {
	Value T
	Dir   string

	shelf *Shelf[T]
	name  string
	users int
	size  int64
	place *list.Element // nil once discarded
}

// Open returns the shelf in dir. It keeps the folders there that adopt accepts, and deletes the rest.
func Open[T any](dir string, budget int64, adopt func(dir string) (value T, size int64, ok bool)) (*Shelf[T], error) {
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
	s := &Shelf[T]{dir: dir, items: map[string]*Item[T]{}}
	for _, entry := range entries {
		name, _, _ := strings.Cut(entry.Name(), ".")
		item, ok := &Item[T]{Dir: filepath.Join(dir, entry.Name()), shelf: s, name: name}, false
		if s.items[name] == nil {
			item.Value, item.size, ok = adopt(item.Dir)
		}
		if !ok {
			os.RemoveAll(item.Dir)
			continue
		}
		item.place, s.items[name], s.used = s.order.PushBack(item), item, s.used+item.size
	}
	s.SetBudget(budget)
	return s, nil
}

// SetBudget changes the budget.
func (s *Shelf[T]) SetBudget(bytes int64) { s.change(func() { s.budget = bytes }) }

// Budget returns the budget.
func (s *Shelf[T]) Budget() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.budget
}

// Get returns the item of a key. Where there is none, it adds one with the value from create, or
// returns nil if create is nil. The folder of a new item does not exist yet.
func (s *Shelf[T]) Get(key string, create func(dir string) T) (item *Item[T], created bool) {
	sum := sha256.Sum256([]byte(key))
	name := hex.EncodeToString(sum[:16])
	s.mu.Lock()
	defer s.mu.Unlock()
	if item = s.items[name]; item == nil {
		if create == nil {
			return nil, false
		}
		// The suffix lets a discarded item that is still in use stand beside its successor.
		item, created = &Item[T]{Dir: filepath.Join(s.dir, name+"."+rand.Text()[:8]), shelf: s, name: name}, true
		item.Value, item.place, s.items[name] = create(item.Dir), s.order.PushFront(item), item
	}
	item.users++
	s.order.MoveToFront(item.place)
	return item, created
}

// Retain adds a use of the item, for work that outlives its caller.
func (i *Item[T]) Retain() { i.shelf.change(func() { i.users++ }) }

// Release ends one use.
func (i *Item[T]) Release() {
	var last bool
	i.shelf.change(func() {
		i.users--
		last = i.users == 0 && i.place == nil
	})
	if last {
		os.RemoveAll(i.Dir)
	}
}

// SetSize says how much disk the item takes.
func (i *Item[T]) SetSize(bytes int64) {
	i.shelf.change(func() {
		if i.place != nil {
			i.shelf.used += bytes - i.size
			i.size = bytes
		}
	})
}

// Discard takes the item off the shelf. Its folder goes with its last use.
func (i *Item[T]) Discard() { i.shelf.change(func() { i.shelf.remove(i) }) }

func (s *Shelf[T]) remove(item *Item[T]) {
	if item.place != nil {
		s.order.Remove(item.place)
		delete(s.items, item.name)
		item.place, s.used = nil, s.used-item.size
	}
}

// change applies an edit and then evicts, deleting outside the lock.
func (s *Shelf[T]) change(edit func()) {
	var evicted []string
	s.mu.Lock()
	edit()
	for place := s.order.Back(); place != nil && s.used > s.budget; {
		item := place.Value.(*Item[T])
		if place = place.Prev(); item.users == 0 {
			s.remove(item)
			evicted = append(evicted, item.Dir)
		}
	}
	s.mu.Unlock()
	for _, dir := range evicted {
		os.RemoveAll(dir)
	}
}
