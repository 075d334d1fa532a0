package store

import (
	"context"
	"errors"
	"sync"

	"github.com/gitgrant/gitgrant/internal/contract/api"
)

const maxBatch = 256

// takeTurn makes replicas write one at a time, as SQLite does by itself. That keeps the
// chain one chain, and an approval single-use. A replica that freezes loses its turn.
const takeTurn = `SELECT set_config('idle_in_transaction_session_timeout', '20s', true), pg_advisory_xact_lock(7451626143)`

// Tx is one atomic change.
type Tx struct {
	Reader
	head    *head       // of the audit chain, read once per batch
	entries []api.Entry // that the batch has added
}

// Write runs change alone, and returns once it is on disk. An error undoes it. The
// context ends only the wait for a turn: a change that has started is seen to its end.
func (s *Store) Write(ctx context.Context, change func(*Tx) error) error {
	return s.writer.run(ctx, change, true)
}

type job struct {
	change func(*Tx) error
	// fallible is unset where only the database can fail the change, and so fails the whole batch.
	fallible bool
	done     chan error
}

// writer commits the changes that wait together, so that they share one sync of the disk.
type writer struct {
	store   *Store
	shared  bool
	jobs    chan job
	quit    chan struct{}
	running sync.WaitGroup
}

func startWriter(s *Store, shared bool) *writer {
	w := &writer{store: s, shared: shared, jobs: make(chan job), quit: make(chan struct{})}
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
	j := job{change, fallible, make(chan error, 1)}
	select {
	case w.jobs <- j:
		return <-j.done
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-w.quit:
		return errors.New("the store is closed")
	}
}

func (w *writer) gather(first job) []job {
	batch := []job{first}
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

func (w *writer) commit(batch []job) {
	results := make([]error, len(batch))
	tx := &Tx{Reader: w.store.Reader}
	var err error
	if tx.tx, err = tx.statements.db.Begin(); err == nil {
		if err = w.apply(tx, batch, results); err == nil {
			err = tx.tx.Commit()
		} else {
			_ = tx.tx.Rollback() // the first error says more
		}
	}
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

func (w *writer) apply(tx *Tx, batch []job, results []error) (err error) {
	if w.shared {
		err = tx.exec(takeTurn)
	}
	for i := 0; i < len(batch) && err == nil; i++ {
		if batch[i].fallible {
			results[i], err = tx.try(batch[i].change)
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
	if result = change(tx); result != nil {
		tx.head, tx.entries = nil, entries
		if err := tx.exec(`ROLLBACK TO job`); err != nil {
			return nil, errors.Join(result, err)
		}
	}
	return result, tx.exec(`RELEASE job`)
}
