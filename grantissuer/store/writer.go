package store

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/gitgrant/gitgrant/internal/contract/api"
)

const maxBatch = 256

// cancelGrace is long enough for a healthy database, so that a caller who leaves seldom disturbs the rest of a batch.
const cancelGrace = time.Second

// takeTurn makes replicas write one at a time, as SQLite does by itself. That keeps the
// chain one chain, and an approval single-use. A replica that freezes loses its turn.
const takeTurn = `SELECT set_config('idle_in_transaction_session_timeout', '20s', true), pg_advisory_xact_lock(7451626143)`

// Tx is one atomic change.
type Tx struct {
	Reader
	head    *head       // of the audit chain, read once per batch
	entries []api.Entry // that the batch has added
}

// Write runs change alone, and returns once it is on disk. An error undoes it.
//
// When the context ends, a change that the writer has already taken still gets cancelGrace to finish. After that the
// caller leaves, and only a change that had run to its end may yet be committed. change never runs after Write returns.
func (s *Store) Write(ctx context.Context, change func(*Tx) error) error {
	return s.writer.run(ctx, change, true)
}

type job struct {
	change func(*Tx) error
	// fallible is unset where only the database can fail the change, and so fails the whole batch.
	fallible bool
	done     chan error

	mu        sync.Mutex // held while the change runs
	abandoned bool
	// queries is the context of a fallible change's queries, and interrupt ends it.
	queries   context.Context
	interrupt context.CancelFunc
}

// abandon returns once the job's change is not running and will not start.
func (j *job) abandon() {
	if !j.fallible {
		return // it shares nothing with its caller, so it is left to finish
	}
	j.interrupt()
	j.mu.Lock()
	defer j.mu.Unlock()
	j.abandoned = true
}

// attempt runs a fallible change, unless its caller has left.
func (j *job) attempt(tx *Tx) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.abandoned {
		return context.Canceled
	}
	batchContext := tx.ctx
	tx.ctx = j.queries
	err := j.change(tx)
	tx.ctx = batchContext
	return err
}

// writer commits the changes that wait together, so that they share one sync of the disk.
type writer struct {
	store   *Store
	shared  bool
	jobs    chan *job
	quit    chan struct{}
	running sync.WaitGroup
}

func startWriter(s *Store, shared bool) *writer {
	w := &writer{store: s, shared: shared, jobs: make(chan *job), quit: make(chan struct{})}
	w.running.Go(func() {
		for {
			select {
			case first := <-w.jobs:
				w.commit(w.gather(first))
			case <-w.quit:
				return
			}
		}
	})
	return w
}

func (w *writer) stop() {
	close(w.quit)
	w.running.Wait()
}

func (w *writer) run(ctx context.Context, change func(*Tx) error, fallible bool) error {
	j := &job{change: change, fallible: fallible, done: make(chan error, 1)}
	if fallible {
		j.queries, j.interrupt = context.WithCancel(context.Background())
		defer j.interrupt()
	}
	select {
	case w.jobs <- j:
	case <-ctx.Done():
		return fmt.Errorf("store: wait for a turn to write: %w", context.Cause(ctx))
	case <-w.quit:
		return errors.New("the store is closed")
	}
	select {
	case err := <-j.done:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-j.done:
		return err
	case <-time.After(cancelGrace):
		j.abandon()
		return fmt.Errorf("store: wait for a write: %w", context.Cause(ctx))
	}
}

func (w *writer) gather(first *job) []*job {
	batch := []*job{first}
	for len(batch) < maxBatch {
		select {
		case next := <-w.jobs:
			batch = append(batch, next)
		default:
			return batch
		}
	}
	return batch
}

func (w *writer) commit(batch []*job) {
	results := make([]error, len(batch))
	tx := &Tx{Reader: w.store.Read(context.Background())} // a batch belongs to no one caller
	err := w.transact(tx, batch, results)
	if observe := w.store.Observe; observe != nil && err == nil {
		for _, entry := range tx.entries {
			observe(entry)
		}
	}
	for i, j := range batch {
		if err != nil {
			results[i] = err
		}
		j.done <- results[i]
	}
}

func (w *writer) transact(tx *Tx, batch []*job, results []error) (err error) {
	tx.tx, err = tx.statements.db.Begin()
	if err != nil {
		return fmt.Errorf("store: begin a write: %w", err)
	}
	if err := w.apply(tx, batch, results); err != nil {
		_ = tx.tx.Rollback() // the first error says more
		return err
	}
	if err := tx.tx.Commit(); err != nil {
		return fmt.Errorf("store: commit a write: %w", err)
	}
	return nil
}

func (w *writer) apply(tx *Tx, batch []*job, results []error) (err error) {
	if w.shared {
		err = tx.exec(takeTurn)
	}
	for i := 0; i < len(batch) && err == nil; i++ {
		if batch[i].fallible {
			results[i], err = tx.try(batch[i].attempt)
		} else {
			err = batch[i].change(tx)
		}
	}
	if err != nil {
		return err
	}
	return tx.countActivity()
}

// try undoes a change that fails, and leaves the rest of the batch.
func (tx *Tx) try(change func(*Tx) error) (result, err error) {
	if err := tx.exec(`SAVEPOINT job`); err != nil {
		return nil, err
	}
	entries := tx.entries
	result = change(tx)
	if result != nil {
		tx.head, tx.entries = nil, entries
		if err := tx.exec(`ROLLBACK TO job`); err != nil {
			return nil, errors.Join(result, err)
		}
	}
	return result, tx.exec(`RELEASE job`)
}
