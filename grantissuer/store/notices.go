package store

import (
	"database/sql"
	"encoding/json"
	"time"

	"github.com/gitgrant/gitgrant/internal/contract/api"
)

// Notice says that a request has opened or ended.
type Notice struct {
	Target   string
	Seq      int64 // of the audit record that caused it
	Request  api.Request
	Attempts int
	Due      time.Time
}

// AddNotice queues word of a request, whose change the transaction has just audited.
func (tx *Tx) AddNotice(request api.Request) error {
	body, err := json.Marshal(storeRequest(maskedRequest(request)))
	if err != nil {
		return err
	}
	return tx.exec(`INSERT INTO notices (target, seq, body, attempts, due) VALUES ('', $1, $2, 0, 0)`, tx.head.Seq, string(body))
}

// NoticeTargets returns the targets that have notices waiting. "" stands for those not yet addressed.
func (r Reader) NoticeTargets() ([]string, error) {
	return all(r, scanValue[string], `SELECT DISTINCT target FROM notices`)
}

// AddressNotices gives each target a copy of the new notices.
func (tx *Tx) AddressNotices(targets []string) error {
	for _, target := range targets {
		err := tx.exec(`INSERT INTO notices (target, seq, body, attempts, due)
			SELECT CAST($1 AS TEXT), seq, body, attempts, due FROM notices WHERE target = ''`, target)
		if err != nil {
			return err
		}
	}
	return tx.DropNotices("")
}

// DropNotices drops all that wait for a target.
func (tx *Tx) DropNotices(target string) error {
	return tx.exec(`DELETE FROM notices WHERE target = $1`, target)
}

// DueNotice returns a target's oldest notice, if it is due. Later ones wait behind it, so they stay in order.
func (r Reader) DueNotice(target string) (Notice, error) {
	n, err := one(r, func(rows *sql.Rows) (n Notice, _ error) {
		var body storedRequest
		err := rows.Scan(&n.Target, &n.Seq, jsonColumn[storedRequest]{&body}, &n.Attempts, timeColumn{&n.Due})
		n.Request = body.load()
		return n, err
	}, `SELECT target, seq, body, attempts, due FROM notices WHERE target = $1 ORDER BY seq LIMIT 1`, target)
	if n.Due.After(r.clock()) {
		err = ErrNotFound
	}
	return n, err
}

// PostponeNotice stores the notice's attempts, and keeps every replica from it until it is due again.
func (tx *Tx) PostponeNotice(n Notice) error {
	return tx.exec(`UPDATE notices SET attempts = $1, due = $2 WHERE target = $3 AND seq = $4`, n.Attempts, millis(n.Due), n.Target, n.Seq)
}

// RemoveNotice ends a notice.
func (tx *Tx) RemoveNotice(n Notice) error {
	return tx.exec(`DELETE FROM notices WHERE target = $1 AND seq = $2`, n.Target, n.Seq)
}
