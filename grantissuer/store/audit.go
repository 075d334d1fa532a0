package store

import (
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/gitgrant/gitgrant/internal/api"
)

type head struct {
	seq  int64
	hash string
}

func (h head) next(entry string) head {
	sum := sha256.Sum256([]byte(h.hash + "\n" + entry))
	return head{h.seq + 1, hex.EncodeToString(sum[:])}
}

// Audit appends an entry to the chain. It sets the time, and the id where there is none.
func (tx *Tx) Audit(entry api.Entry) error {
	if tx.head == nil {
		last, err := one(tx.Reader, func(rows *sql.Rows) (h head, err error) {
			err = rows.Scan(&h.seq, &h.hash)
			return h, err
		},
			`SELECT seq, hash FROM audit ORDER BY seq DESC LIMIT 1`)
		if err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
		tx.head = &last
	}
	if entry.Time = time.Now().UTC().Truncate(time.Millisecond); entry.ID == "" {
		entry.ID = uuid.NewString()
	}
	text, err := json.Marshal(entry)
	if err != nil {
		return err
	}
	*tx.head = tx.head.next(string(text))
	return tx.exec(`INSERT INTO audit (seq, person, repo, entry, hash) VALUES ($1, $2, $3, $4, $5)`,
		tx.head.seq, entry.User, entry.Repo.Key(), string(text), tx.head.hash)
}

// Audit appends one entry and returns once it is on disk.
func (s *Store) Audit(entry api.Entry) error {
	return s.Write(func(tx *Tx) error { return tx.Audit(entry) })
}

// Records returns audit records, oldest first.
func (r Reader) Records(q api.AuditQuery) ([]api.Record, error) {
	const query = `SELECT seq, entry, hash FROM audit WHERE seq > $1 AND ($2 = '' OR person = $2) AND ($3 = '' OR repo = $3) ORDER BY seq `
	scan := func(rows *sql.Rows) (record api.Record, _ error) {
		var entry []byte
		if err := rows.Scan(&record.Seq, &entry, &record.Hash); err != nil {
			return record, err
		}
		err := json.Unmarshal(entry, &record.Entry)
		return record, err
	}
	if q.After != nil {
		return all(r, scan, query+`LIMIT $4`, *q.After, q.User, q.Repo.Key(), q.Limit)
	}
	records, err := all(r, scan, query+`DESC LIMIT $4`, 0, q.User, q.Repo.Key(), q.Limit)
	slices.Reverse(records)
	return records, err
}

// VerifyChain recomputes every hash, and stops at the first record that does not fit.
func (r Reader) VerifyChain() (api.Chain, error) {
	var good head
	var broken string
	errStop := errors.New("stop")
	err := r.each(`SELECT seq, person, repo, entry, hash FROM audit ORDER BY seq`, func(rows *sql.Rows) error {
		var stored head
		var person, repo, text string
		if err := rows.Scan(&stored.seq, &person, &repo, &text, &stored.hash); err != nil {
			return err
		}
		var entry api.Entry
		switch want := good.next(text); {
		case stored.seq != want.seq:
			broken = fmt.Sprintf("record %d is missing", want.seq)
		case stored.hash != want.hash, json.Unmarshal([]byte(text), &entry) != nil, entry.User != person, entry.Repo.Key() != repo:
			broken = fmt.Sprintf("record %d was changed or moved", want.seq)
		default:
			good = want
			return nil
		}
		return errStop
	})
	if errors.Is(err, errStop) {
		err = nil
	}
	return api.Chain{Records: good.seq, Head: good.hash, Broken: broken}, err
}
