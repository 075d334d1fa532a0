package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/gitgrant/gitgrant/internal/contract/api"
)

// head is the end of the chain, or of its start.
type head struct {
	Seq  int64  `json:"seq"`
	Hash string `json:"hash"`
}

func (h head) next(entry string) head {
	sum := sha256.Sum256([]byte(h.Hash + "\n" + entry))
	return head{h.Seq + 1, hex.EncodeToString(sum[:])}
}

func scanHead(rows *sql.Rows) (h head, _ error) {
	err := rows.Scan(&h.Seq, &h.Hash)
	return h, err
}

func (r Reader) lastHead() (head, error) {
	last, err := one(r, scanHead, `SELECT seq, hash FROM audit ORDER BY seq DESC LIMIT 1`)
	if errors.Is(err, ErrNotFound) {
		err = nil
	}
	return last, err
}

// HasRecords reports whether anything was ever audited. Retention always leaves the last record.
func (r Reader) HasRecords() (bool, error) {
	last, err := r.lastHead()
	return last.Seq > 0, err
}

// Audit appends an entry to the chain, with its secrets masked. It sets the time, and the id where there is none.
func (tx *Tx) Audit(entry api.Entry) error { return tx.appendMasked(maskedEntry(entry)) }

func (tx *Tx) appendMasked(entry api.Entry) error {
	if tx.head == nil {
		last, err := tx.lastHead()
		if err != nil {
			return err
		}
		tx.head = &last
	}
	entry.Time = tx.clock().UTC().Truncate(time.Millisecond)
	if entry.ID == "" {
		entry.ID = uuid.NewString()
	}
	text, err := json.Marshal(storeEntry(entry))
	if err != nil {
		return err
	}
	*tx.head, tx.entries = tx.head.next(string(text)), append(tx.entries, entry)
	if err := tx.trackOutcome(entry); err != nil {
		return err
	}
	return tx.exec(`INSERT INTO audit (seq, written, event, person, repo, entry, hash) VALUES ($1, $2, $3, $4, $5, $6, $7)`,
		tx.head.Seq, millis(entry.Time), string(entry.Event), entry.User, entry.Repo.Key(), string(text), tx.head.Hash)
}

// Audit appends one entry and returns once it is on disk.
func (s *Store) Audit(ctx context.Context, entry api.Entry) error {
	masked := maskedEntry(entry) // here, so that the one writer does not wait for it
	return s.writer.run(ctx, func(tx *Tx) error { return tx.appendMasked(masked) }, false)
}

// Records returns audit records, oldest first.
func (r Reader) Records(q api.AuditQuery) ([]api.Record, error) {
	query := `SELECT seq, entry, hash FROM audit WHERE seq > $1 AND seq < $2 AND written >= $3 AND written < $4
		AND ($5 = '' OR person = $5) AND ($6 = '' OR repo = $6) AND ($7 = '' OR event = $7) `
	scan := func(rows *sql.Rows) (record api.Record, _ error) {
		var entry storedEntry
		err := rows.Scan(&record.Seq, jsonColumn[storedEntry]{&entry}, &record.Hash)
		record.Entry = entry.load()
		return record, err
	}
	bound := func(n int64) int64 {
		if n == 0 {
			return math.MaxInt64
		}
		return n
	}
	args := []any{
		q.Floor, bound(q.Before), millis(q.Since), bound(millis(q.Until)),
		q.User, q.Repo.Key(), string(q.Event), q.Limit,
	}
	if q.Floor > 0 {
		// What an earlier holder's machine had under way is recorded after the name was freed.
		query += `AND NOT EXISTS (SELECT 1 FROM machines
			WHERE machines.person = $9 AND entry LIKE '%"machine":"' || machines.id || '"%') `
		args = append(args, formerHolder(q.User))
	}
	query += `ORDER BY seq `
	if q.After != nil {
		args[0] = max(q.Floor, *q.After)
		return all(r, scan, query+`LIMIT $8`, args...)
	}
	records, err := all(r, scan, query+`DESC LIMIT $8`, args...)
	slices.Reverse(records)
	return records, err
}

// Activity is how many decisions had one disposition in one hour.
type Activity struct {
	Hour        time.Time
	Disposition api.Disposition
	Total       int
}

func (tx *Tx) countActivity() error {
	type key struct {
		hour        int64
		user        string
		disposition api.Disposition
	}
	totals := map[key]int{}
	for _, entry := range tx.entries {
		totals[key{millis(entry.Time.Truncate(time.Hour)), entry.User, entry.Disposition()}]++
	}
	maps.DeleteFunc(totals, func(k key, _ int) bool { return k.disposition == "" })
	for k, total := range totals {
		const add = `INSERT INTO activity (hour, person, verdict, total) VALUES ($1, $2, $3, $4)
			ON CONFLICT (hour, person, verdict) DO UPDATE SET total = activity.total + $4`
		if err := tx.exec(add, k.hour, k.user, string(k.disposition), total); err != nil {
			return err
		}
	}
	return nil
}

// Activity returns the counts of one user, or of everybody.
func (r Reader) Activity(user string, since time.Time) ([]Activity, error) {
	return all(r, func(rows *sql.Rows) (a Activity, _ error) {
		err := rows.Scan(timeColumn{&a.Hour}, &a.Disposition, &a.Total)
		return a, err
	}, `SELECT hour, verdict, CAST(SUM(total) AS BIGINT) FROM activity WHERE hour >= $1 AND ($2 = '' OR person = $2) GROUP BY hour, verdict`, millis(since), user)
}
