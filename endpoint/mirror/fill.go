package mirror

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/gitgrant/gitgrant/endpoint/gitcmd"
	"github.com/gitgrant/gitgrant/endpoint/objects"
	"github.com/gitgrant/gitgrant/endpoint/upstream"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/git/pktline"
)

const (
	maxPacks = 24
	maxHaves = 2048
)

// Ensure returns once the mirror holds the tips, which the upstream has just named.
// Others are tips of the same listing; those that the mirror holds shrink the download.
func (m *Mirror) Ensure(ctx context.Context, progress io.Writer, tips, others []gitwire.OID) error {
	if len(m.unknown(tips)) == 0 {
		return nil
	}
	return m.exclusively(ctx, progress, m.fill(tips, others))
}

// Prefetch starts what Ensure would do, unless other work is under way.
func (m *Mirror) Prefetch(tips []gitwire.OID) {
	if len(m.unknown(tips)) > 0 {
		m.start(m.fill(tips, nil))
	}
}

// Missed notes a pack that the upstream built because the mirror was cold. One may be a
// passing visit; the second starts a fill, unless the repository is known not to fit.
func (m *Mirror) Missed(tips []gitwire.OID) {
	m.mu.Lock()
	m.misses++
	again := m.misses > 1
	m.mu.Unlock()
	if again && m.fits() {
		m.Prefetch(tips)
	}
}

func (m *Mirror) fits() bool {
	size, measured := m.store.oversized.Load(m.remote.Key)
	return !measured || size.(int64) <= m.store.mirrors.Budget()
}

func (m *Mirror) fill(tips, others []gitwire.OID) work {
	return func(ctx context.Context, j *job) error {
		missing, err := m.missing(ctx, tips)
		if err != nil || len(missing) == 0 {
			return err
		}
		cmd := &gitwire.Command{Name: gitwire.Fetch, Caps: m.repo.Format.Caps(), Args: []string{"thin-pack", "ofs-delta", "no-progress"}}
		for _, id := range missing {
			cmd.Args = append(cmd.Args, "want "+string(id))
		}
		for _, id := range m.haves(slices.Concat(tips, others)) {
			cmd.Args = append(cmd.Args, "have "+string(id))
		}
		cmd.Args = append(cmd.Args, "done")
		response, err := m.remote.Command(ctx, cmd)
		if err != nil {
			return err
		}
		defer response.Close()
		packets := pktline.NewReader(io.TeeReader(response, j))
		if _, err := gitwire.CopyUntilPack(io.Discard, packets); err != nil {
			return upstream.Failure("the upstream did not send the repository's history (%v); try again", err)
		}
		return m.add(ctx, FromPack(packets.Data(io.Discard)), missing)
	}
}

func (m *Mirror) missing(ctx context.Context, tips []gitwire.OID) ([]gitwire.OID, error) {
	unknown := m.unknown(tips)
	if len(unknown) == 0 || len(m.manifest.Files) == 0 {
		return unknown, nil
	}
	sizes, err := objects.NewReader(m.repo).Sizes(ctx, unknown)
	if err != nil {
		return nil, err
	}
	m.remember(slices.Collect(maps.Keys(sizes)))
	return slices.DeleteFunc(unknown, func(id gitwire.OID) bool {
		_, held := sizes[id]
		return held
	}), nil
}

func (m *Mirror) haves(listed []gitwire.OID) []gitwire.OID {
	m.mu.Lock()
	defer m.mu.Unlock()
	haves := slices.Clone(m.manifest.Recent)
	for _, id := range listed {
		if m.known[id] && len(haves) < maxHaves {
			haves = append(haves, id)
		}
	}
	return gitwire.Distinct(haves)
}

// Source writes one pack and its index among a repository's packs.
type Source func(ctx context.Context, into gitcmd.Repo) error

// FromPack is a source that indexes a pack, which may be thin.
func FromPack(pack io.Reader) Source {
	return func(ctx context.Context, into gitcmd.Repo) error {
		return into.Run(ctx, pack, io.Discard, "index-pack", "--stdin", "--fix-thin")
	}
}

// Absorb adds a pack that has passed through the gateway, to save fetching it later. It calls done
// afterwards. The work waits for the delay, unless someone needs it, so as not to slow a client on the same machine.
func (m *Mirror) Absorb(pack Source, delay time.Duration, tips []gitwire.OID, done func()) {
	absorb := func(ctx context.Context, j *job) error {
		defer done()
		select {
		case <-time.After(delay):
		case <-j.wanted:
		case <-ctx.Done():
		}
		return m.add(ctx, pack, tips)
	}
	if m.fits() {
		if _, started := m.start(absorb); started {
			return
		}
	}
	done()
}

func (m *Mirror) add(ctx context.Context, pack Source, tips []gitwire.OID) error {
	if err := pack(ctx, m.repo); err != nil {
		m.sweep()
		return err
	}
	var repackErr error
	if len(m.manifest.Files)/2 >= maxPacks {
		// This merges small packs without asking what is reachable, so it needs no refs.
		repackErr = m.repo.Run(ctx, nil, io.Discard, "repack", "--geometric=2", "-d", "-q", "-n", "--no-write-bitmap-index")
	}
	size, err := m.record(tips)
	m.item.SetSize(size)
	if size > m.store.mirrors.Budget() {
		m.store.oversized.Store(m.remote.Key, size)
	}
	return errors.Join(repackErr, err)
}
