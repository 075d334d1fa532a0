package store

import (
	"database/sql"
	"errors"
	"sync"
)

const maxBatch = 256

// Tx is one atomic change.
type Tx struct {
	Reader
	head *head // of the audit chain, read once per batch
}

func (tx *Tx) exec(query string, args ...any) error {
	stmt, err := tx.prepare(query)
	if err == nil {
		_, err = stmt.Exec(args...)
	}
	return err
}

// Write runs change alone, and returns once it is on disk. An error undoes it.
func (s *Store) Write(change func(*Tx) error) error {
	j := job{change, make(chan error, 1)}
	select {
	case s.writer.jobs <- j:
		return <-j.done
	case <-s.writer.quit:
		return errors.New("the store is closed")
	}
}

type job struct {
	change func(*Tx) error
	done   chan error
}

// writer commits the changes that wait together, so that they share one sync of the disk.
type writer struct {
	statements *statements
	jobs       chan job
	quit       chan struct{}
	running    sync.WaitGroup
}

func startWriter(prepared *statements) *writer {
	w := &writer{statements: prepared, jobs: make(chan job), quit: make(chan struct{})}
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
	sqlTx, err := w.statements.db.Begin()
	if err == nil {
		err = w.apply(sqlTx, batch, results)
	}
	for i, j := range batch {
		if err != nil {
			results[i] = err
		}
		j.done <- results[i]
	}
}

func (w *writer) apply(sqlTx *sql.Tx, batch []job, results []error) error {
	tx := &Tx{Reader: Reader{w.statements, sqlTx}}
	for i, j := range batch {
		err := tx.exec(`SAVEPOINT job`)
		if err == nil {
			if results[i] = j.change(tx); results[i] != nil {
				tx.head = nil
				err = tx.exec(`ROLLBACK TO job`)
			}
		}
		if err == nil {
			err = tx.exec(`RELEASE job`)
		}
		if err != nil {
			return errors.Join(results[i], err, sqlTx.Rollback())
		}
	}
	return sqlTx.Commit()
}
