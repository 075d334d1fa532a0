package mirror

import (
	"context"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"go.uber.org/zap"
)

// maxJob bounds one fill. A stalled one ends sooner, by the upstream's idle timeout.
const maxJob = 2 * time.Hour

// job is work that changes a mirror. It outlives the request that started it,
// so that a git which is killed during a long fill finds it further on next time.
type job struct {
	done     chan struct{}
	err      error
	received atomic.Int64

	wanted chan struct{} // closed when someone waits for the job
	want   func()
}

type work func(context.Context, *job) error

// start begins work unless a job is running. It returns the job that now runs.
func (m *Mirror) start(w work) (j *job, started bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.job != nil {
		return m.job, false
	}
	j = &job{done: make(chan struct{}), wanted: make(chan struct{})}
	j.want = sync.OnceFunc(func() { close(j.wanted) })
	m.job = j
	m.Retain()
	m.store.running.Go(func() {
		defer m.Release()
		ctx, cancel := context.WithTimeout(m.store.ctx, maxJob)
		defer cancel()
		if j.err = w(ctx, j); j.err != nil && ctx.Err() == nil {
			m.store.log.Warn("mirror work failed", zap.String("repo", m.remote.Key), zap.Error(j.err))
		}
		m.mu.Lock()
		m.job = nil
		m.mu.Unlock()
		close(j.done)
	})
	return j, true
}

// exclusively runs work once the jobs before it have ended, and waits for it.
func (m *Mirror) exclusively(ctx context.Context, progress io.Writer, w work) error {
	for {
		j, started := m.start(w)
		if err := j.wait(ctx, progress); err != nil {
			return err
		}
		if started {
			return j.err
		}
	}
}

func (j *job) wait(ctx context.Context, progress io.Writer) error {
	j.want()
	line := func(end string) {
		fmt.Fprintf(progress, "gitgrant: fetching the history to inspect this push: %s%s", humanize.IBytes(uint64(j.received.Load())), end)
	}
	for tick, shown := time.Tick(time.Second), false; ; shown = true {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-j.done:
			if shown {
				line(", done.\n")
			}
			return nil
		case <-tick:
			line("   \r")
		}
	}
}

// Write counts what the upstream has sent.
func (j *job) Write(p []byte) (int, error) {
	j.received.Add(int64(len(p)))
	return len(p), nil
}
