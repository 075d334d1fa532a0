package store

import (
	"database/sql"
	"time"

	"github.com/gitgrant/gitgrant/internal/contract/api"
)

// Lease is how long a decision is left to whoever carries it out, after their last sign of life.
const Lease = 15 * time.Second

// Awaited is a decision whose outcome is not recorded yet.
type Awaited struct {
	Decision api.Entry
	// Seen is the last sign of life from whoever carries it out, and Due when to ask the upstream instead.
	Seen, Due time.Time
}

// Asked reports whether the upstream has been asked since the last sign of life.
func (a Awaited) Asked() bool { return a.Due.Sub(a.Seen) > Lease }

// trackOutcome keeps the awaited decisions in step with the record that was just added, in the same change.
func (tx *Tx) trackOutcome(entry api.Entry) error {
	switch {
	case entry.AwaitsOutcome():
		at := tx.now()
		return tx.exec(`INSERT INTO awaited (id, seq, seen, due) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
			entry.Work(), tx.head.Seq, at, at+Lease.Milliseconds())
	case entry.Event == api.EventOutcome:
		return tx.exec(`DELETE FROM awaited WHERE id = $1`, entry.Work())
	}
	return nil
}

// StillRunning renews the lease of a decision, if it has one. It does not wait for the writer's turn.
func (r Reader) StillRunning(work string) error {
	at := r.now()
	return r.exec(`UPDATE awaited SET seen = $1, due = $2 WHERE id = $3`, at, at+Lease.Milliseconds(), work)
}

// OverdueDecisions returns some of the decisions that nobody is carrying out any more.
func (r Reader) OverdueDecisions(limit int) ([]Awaited, error) {
	return all(r, func(rows *sql.Rows) (a Awaited, _ error) {
		var decision storedEntry
		err := rows.Scan(jsonColumn[storedEntry]{&decision}, timeColumn{&a.Seen}, timeColumn{&a.Due})
		a.Decision = decision.load()
		return a, err
	}, `SELECT entry, seen, due FROM awaited JOIN audit ON audit.seq = awaited.seq
		WHERE due <= $1 ORDER BY due LIMIT $2`, r.now(), limit)
}

// TakeTurn keeps other replicas from an overdue decision until the given time. It reports false where one of them,
// a sign of life or the outcome has come first.
func (r Reader) TakeTurn(a Awaited, until time.Time) (bool, error) {
	taken, err := all(r, scanValue[string], `UPDATE awaited SET due = $1 WHERE id = $2 AND due = $3 RETURNING id`,
		millis(until), a.Decision.Work(), millis(a.Due))
	return len(taken) > 0, err
}

// Settle records an outcome that was read back, unless a sign of life or the real outcome has come meanwhile.
func (tx *Tx) Settle(a Awaited, outcome api.Entry) (settled bool, _ error) {
	silent, err := all(tx.Reader, scanValue[string], `SELECT id FROM awaited WHERE id = $1 AND seen = $2`,
		a.Decision.Work(), millis(a.Seen))
	if err != nil || len(silent) == 0 {
		return false, err
	}
	return true, tx.Audit(outcome)
}
