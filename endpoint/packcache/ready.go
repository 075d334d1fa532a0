package packcache

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gitgrant/gitgrant/endpoint/gitcmd"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/git/pktline"
)

// Ready is the answer to a clone as packs with their indexes, which spares the client indexing them.
type Ready struct {
	format gitwire.Format
	items  []*item
}

// Ready returns nil where the ordinary answer is the right one.
func (c *Cache) Ready(ctx context.Context, r *Request) (*Ready, error) {
	ready := &Ready{format: r.wants[0].Format()}
	var err error
	switch {
	case r.whole && r.Mirror.Warm():
		err = c.layers(ctx, r, ready)
	case r.fresh:
		err = c.indexResponse(ctx, r, ready)
	}
	if err != nil || len(ready.items) == 0 {
		ready.Close()
		return nil, err
	}
	return ready, nil
}

// add waits for an entry, and keeps it if it is sound.
func (ready *Ready) add(ctx context.Context, it *item) error {
	if err := awaitIntact(ctx, it); err != nil {
		it.Release()
		return err
	}
	ready.items = append(ready.items, it)
	return nil
}

// Close releases the packs.
func (ready *Ready) Close() {
	for _, it := range ready.items {
		it.Release()
	}
	ready.items = nil
}

// layers serves a whole clone in up to three packs: a base that many clones share, what the default
// branch and the tags have gained since, and the other branches. Only the last is lost when an agent
// rewrites or deletes its branch.
func (c *Cache) layers(ctx context.Context, r *Request, ready *Ready) error {
	steady := r.steady()
	if !c.reuseBase(ctx, r, ready, steady) {
		ready.Close()
		if err := ready.add(ctx, c.pack(r, steady, nil)); err != nil {
			return err
		}
		c.bases.Add(r.key(), steady)
	}
	if len(steady) == len(r.wants) {
		return nil
	}
	return ready.add(ctx, c.pack(r, r.wants, steady))
}

// reuseBase adds an earlier base and its top-up, unless the base holds too much or too little.
func (c *Cache) reuseBase(ctx context.Context, r *Request, ready *Ready, steady []gitwire.OID) bool {
	if exact, _ := c.entries.Get(r.packKey(steady, nil), nil); exact != nil {
		return ready.add(ctx, exact) == nil
	}
	tips, ok := c.bases.Get(r.key())
	if !ok {
		return false
	}
	base, _ := c.entries.Get(r.packKey(tips, nil), nil)
	if base == nil || ready.add(ctx, base) != nil || ready.add(ctx, c.pack(r, steady, tips)) != nil {
		return false
	}
	return ready.items[1].Value.files[0].size <= max(base.Value.files[0].size/4, 1<<20)
}

func (r *Request) packKey(tips, below []gitwire.OID) string {
	return r.key("pack", digest(tips), digest(below))
}

var errDropped = errors.New("the base holds history that is no longer wanted")

// pack builds what tips reach and below does not. It fails unless tips reach all of below,
// since the two packs together must hold nothing that a direct clone would lack.
func (c *Cache) pack(r *Request, tips, below []gitwire.OID) *item {
	it, _ := c.obtain(r, r.packKey(tips, below), func(ctx context.Context, it *item) (paths []string, _ error) {
		err := r.inView(ctx, func(view gitcmd.Repo) error {
			left := slices.DeleteFunc(slices.Clone(below), func(id gitwire.OID) bool { _, kept := slices.BinarySearch(tips, id); return kept })
			if len(left) > 0 {
				dropped := func(string) error { return errDropped }
				if err := view.Records(ctx, gitcmd.Revs(left, tips...), '\n', dropped, "rev-list", "--objects", "--stdin"); err != nil {
					return err
				}
			}
			prefix := filepath.Join(it.Dir, "pack")
			name, err := view.Output(ctx, gitcmd.Revs(tips, below...), "-c", "core.fsync=none",
				"pack-objects", "--revs", "--include-tag", "--delta-base-offset", "-q", prefix)
			prefix += "-" + strings.TrimSpace(name)
			paths = []string{prefix + ".pack", prefix + ".idx"}
			return err
		})
		return paths, err
	})
	return it
}

// indexResponse turns a stored answer into a ready pack. It waits for the second asking,
// because most answers are never asked for again.
func (c *Cache) indexResponse(ctx context.Context, r *Request, ready *Ready) error {
	key := r.key("indexed", digest(r.command.Args))
	if indexed, _ := c.entries.Get(key, nil); indexed != nil {
		return ready.add(ctx, indexed)
	}
	response, _ := c.entries.Get(r.responseKey(), nil)
	if response == nil {
		return nil
	}
	defer response.Release()
	if !response.Value.finished() {
		return nil
	}
	it, _ := c.obtain(r, key, func(ctx context.Context, it *item) ([]string, error) {
		if err := awaitIntact(ctx, response); err != nil {
			return nil, err
		}
		var head bytes.Buffer
		prefix := filepath.Join(it.Dir, "pack")
		err := readPack(response.Value.files[0].path, &head, func(pack io.Reader) error {
			return r.withTags(func(view gitcmd.Repo) error {
				return view.Run(ctx, pack, io.Discard, "-c", "core.fsync=none", "index-pack", "--stdin", prefix+".pack")
			})
		})
		it.Value.head = head.Bytes()
		return []string{prefix + ".pack", prefix + ".idx"}, err
	})
	return ready.add(ctx, it)
}

// Send writes the answer in the form that gitwire.ReadyMediaType names.
func (ready *Ready) Send(w io.Writer) error {
	var sizes []gitwire.ReadyPack
	var files []file
	var head []byte
	empty := ready.format.EmptyPack()
	for _, it := range ready.items {
		e := it.Value
		if head = append(head, e.head...); e.files[0].size > int64(len(empty)) {
			sizes, files = append(sizes, gitwire.ReadyPack{Pack: e.files[0].size, Index: e.files[1].size}), append(files, e.files...)
		}
	}
	if _, err := w.Write(gitwire.EncodeReady(sizes)); err != nil {
		return err
	}
	buf := make([]byte, 256<<10)
	for _, stored := range files {
		f, err := os.Open(stored.path)
		if err != nil {
			return err
		}
		_, err = io.CopyBuffer(struct{ io.Writer }{w}, struct{ io.Reader }{f}, buf)
		if f.Close(); err != nil {
			return err
		}
	}
	tail := pktline.Append(append(head, gitwire.PackfileHeader()...), string(append([]byte{byte(pktline.BandData)}, empty...)))
	_, err := w.Write(append(tail, pktline.FlushPkt...))
	return err
}
