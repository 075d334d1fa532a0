package store

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"
)

// endless is a query that neither database finishes.
const endless = `WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT COUNT(*) FROM n`

// A caller whose context ends comes back from a read, a wait for the writer and a write, and the write is undone.
func testCancel(t *testing.T, empty func() Location) {
	s := filled(t, empty())
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := s.Read(ended).Keys(); !errors.Is(err, context.Canceled) {
		t.Fatalf("a read gave %v", err)
	}

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	started, result := make(chan struct{}), make(chan error)
	go func() {
		result <- s.Write(ctx, func(tx *Tx) error {
			if err := tx.Audit(fetch); err != nil {
				return err
			}
			close(started)
			return tx.exec(endless)
		})
	}()
	<-started
	if err := s.Audit(ended, fetch); !errors.Is(err, context.Canceled) {
		t.Fatalf("a wait for the writer gave %v", err)
	}
	cancel()
	gave := <-result
	if !errors.Is(gave, context.Canceled) {
		t.Fatalf("a write gave %v", gave)
	}
	must(t, s.Audit(t.Context(), fetch))
	wantChain(t, s, "", 51, "")
}

// A change that is held up behind another process's lock does not run after its caller has left.
func TestAnAbandonedChangeNeverRuns(t *testing.T) {
	at := Location{File: filepath.Join(t.TempDir(), "store.db")}
	s, other := filled(t, at), open(t, at)
	lock, err := other.statements.db.Begin()
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), cancelGrace/10)
	defer cancel()
	err = s.Write(ctx, func(tx *Tx) error { return tx.Audit(fetch) })
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %v", err)
	}
	must(t, lock.Rollback())
	must(t, s.Audit(t.Context(), fetch))
	wantChain(t, s, "", 51, "")
}

func TestErrorsNameTheStep(t *testing.T) {
	s := open(t, Location{File: filepath.Join(t.TempDir(), "store.db")})
	_, err := s.statements.db.Exec(`DROP TABLE machines`)
	must(t, err)
	_, readErr := s.Read(t.Context()).Machines("")
	writeErr := s.Write(t.Context(), (*Tx).RevokeAllMachines)
	for step, err := range map[string]error{"store: select machines: ": readErr, "store: update machines: ": writeErr} {
		if err == nil || !strings.HasPrefix(err.Error(), step) {
			t.Errorf("want %q, got %v", step, err)
		}
	}
}
