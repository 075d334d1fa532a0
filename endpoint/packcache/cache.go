// Package packcache answers fetches from the mirrors, and shares and stores the answers.
// It holds objects alone: the caller has checked the grant and asked the upstream for the refs.
package packcache

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.uber.org/zap"

	"github.com/gitgrant/gitgrant/endpoint/diskcache"
	"github.com/gitgrant/gitgrant/endpoint/gitcmd"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
)

const (
	// minCharge is what even a tiny entry counts for, which bounds their number.
	minCharge = 256 << 10
	maxBuild  = 2 * time.Hour
)

// Cache holds stored answers and ready packs. It starts empty: the mirrors can rebuild all of it.
type Cache struct {
	entries *diskcache.Cache[*entry]
	bases   *lru.Cache[string, []gitwire.OID] // the tips of the latest base pack of each kind of clone
	log     *zap.Logger

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
}

// Open returns the cache in dir.
func Open(dir string, budget int64, log *zap.Logger) (*Cache, error) {
	entries, err := diskcache.Open(filepath.Join(dir, "packs"), budget,
		func(string) (*entry, int64, bool) { return nil, 0, false })
	if err != nil {
		return nil, err
	}
	bases, err := lru.New[string, []gitwire.OID](1024)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	return &Cache{entries: entries, bases: bases, log: log, ctx: ctx, stop: stop}, nil
}

// Close ends the work under way.
func (c *Cache) Close() {
	c.stop()
	c.running.Wait()
}

// entry is one piece of work and its files.
type entry struct {
	done  chan struct{}
	err   error
	files []file
	head  []byte // of a ready pack: the sections that precede the pack in a response
	live  *download
}

type item = diskcache.Item[*entry]

type file struct {
	path string
	size int64
	sum  uint32
}

func checksum(path string) (file, error) {
	f, err := os.Open(path)
	if err != nil {
		return file{}, err
	}
	defer f.Close()
	h := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	size, err := io.CopyBuffer(h, struct{ io.Reader }{f}, make([]byte, 128<<10))
	return file{path, size, h.Sum32()}, err
}

// build makes an entry's files in its folder and returns their paths.
type build func(ctx context.Context, it *item) ([]string, error)

// obtain returns the entry of a key. The first to ask starts the build, which goes on
// if they leave, for the others and for a retry.
func (c *Cache) obtain(r *Request, key string, b build) (it *item, created bool) {
	it, created = c.entries.Get(key,
		func(string) *entry { return &entry{done: make(chan struct{}), live: newDownload()} })
	if !created {
		return it, false
	}
	it.Retain()
	r.Mirror.Retain()
	c.running.Go(func() {
		defer it.Release()
		defer r.Mirror.Release()
		defer close(it.Value.done)
		ctx, cancel := context.WithTimeout(c.ctx, maxBuild)
		defer cancel()
		if it.Value.err = it.Value.make(ctx, it, b); it.Value.err != nil {
			it.Discard()
		}
	})
	return it, true
}

func (e *entry) make(ctx context.Context, it *item, b build) error {
	if err := os.MkdirAll(it.Dir, 0o700); err != nil {
		return err
	}
	paths, err := b(ctx, it)
	if err != nil {
		return err
	}
	var total int64
	for _, path := range paths {
		f, err := checksum(path)
		if err != nil {
			return err
		}
		e.files, total = append(e.files, f), total+f.size
	}
	it.SetSize(max(total, minCharge))
	return nil
}

func (e *entry) finished() bool {
	select {
	case <-e.done:
		return true
	default:
		return false
	}
}

// awaitIntact waits for an entry and checks its files, so that damage is found while the upstream can still step in.
func awaitIntact(ctx context.Context, it *item) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-it.Value.done:
	}
	if it.Value.err != nil {
		return it.Value.err
	}
	for _, stored := range it.Value.files {
		if now, err := checksum(stored.path); err != nil || now != stored {
			it.Discard()
			return errors.Join(errors.New("a stored pack is damaged"), err)
		}
	}
	return nil
}

// inView runs git on the mirror's objects, with the request's tags as the only refs.
func (r *Request) inView(ctx context.Context, use func(gitcmd.Repo) error) error {
	err := r.Mirror.Ensure(ctx, io.Discard, append(gitwire.Tips(r.tags), r.wants...), r.history())
	if err == nil {
		err = r.withTags(use)
	}
	if _, failed := errors.AsType[*gitcmd.Error](err); failed {
		r.Mirror.Damaged(ctx)
	}
	return err
}

func (r *Request) withTags(use func(gitcmd.Repo) error) error {
	view, err := r.Mirror.Borrow()
	if err != nil {
		return err
	}
	defer view.Remove()
	var refs []byte
	for _, tag := range r.tags {
		refs = fmt.Appendf(refs, "%s %s\n", tag.ID, tag.Name)
	}
	if err := os.WriteFile(filepath.Join(view.Dir, "packed-refs"), refs, 0o600); err != nil {
		return err
	}
	return use(view)
}

// SetBudget changes the disk budget.
func (c *Cache) SetBudget(bytes int64) { c.entries.SetBudget(bytes) }
