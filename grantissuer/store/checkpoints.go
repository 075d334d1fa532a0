package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
)

const checkpointType = "gitgrant-checkpoint+jwt"

// checkpoint is a signed statement of the chain's hash at one record.
type checkpoint struct {
	head
	IssuedAt int64 `json:"iat"`
	// Pruned says that retention has removed this record and all before it.
	Pruned bool `json:"pruned,omitempty"`

	grant.Unvalidated `json:"-"`
}

func (r Reader) sign(c checkpoint) (string, error) {
	keys, err := r.Keys()
	if err != nil {
		return "", err
	}
	c.IssuedAt = r.clock().Unix()
	return keys.Signer(r.clock()).Sign(checkpointType, c)
}

func (tx *Tx) addCheckpoint(c checkpoint) (string, error) {
	token, err := tx.sign(c)
	if err != nil {
		return "", err
	}
	return token, tx.exec(`INSERT INTO checkpoints (seq, written, token) VALUES ($1, $2, $3)
		ON CONFLICT (seq) DO UPDATE SET token = $3`, c.Seq, tx.now(), token)
}

// Checkpoint signs and stores the end of the chain.
func (tx *Tx) Checkpoint() (api.Checkpoint, error) {
	last, err := tx.lastHead()
	if err != nil {
		return api.Checkpoint{}, err
	}
	token, err := tx.addCheckpoint(checkpoint{head: last})
	return api.Checkpoint{Seq: last.Seq, Hash: last.Hash, Token: token}, err
}

// Unsigned reports whether the chain has grown since its last checkpoint.
func (r Reader) Unsigned() (bool, error) {
	ahead, err := one(r, scanValue[int64], `SELECT (SELECT COALESCE(MAX(seq), 0) FROM audit) - (SELECT COALESCE(MAX(seq), 0) FROM checkpoints)`)
	return ahead > 0, err
}

// Prune removes some of what is older than the given time, and reports whether to call it again.
// The chain then starts at a signed checkpoint, so that a cut by anyone else still shows.
func (tx *Tx) Prune(before time.Time) (more bool, _ error) {
	const batch = 5000
	var cut head
	var count int
	old := true
	const oldest = `SELECT seq, hash, written FROM audit WHERE seq < (SELECT MAX(seq) FROM audit)
		AND NOT EXISTS (SELECT 1 FROM awaited WHERE awaited.seq <= audit.seq) ORDER BY seq LIMIT $1`
	err := tx.each(oldest, func(rows *sql.Rows) error {
		var record head
		var written int64
		err := rows.Scan(&record.Seq, &record.Hash, &written)
		if old = old && written < millis(before); old {
			cut, count = record, count+1
		}
		return err
	}, batch)
	if err != nil {
		return false, err
	}
	if count > 0 {
		// Signing a damaged start would hide the damage.
		if chain, err := tx.verify(api.KnownCheckpoints{}, cut.Seq); err != nil || chain.Broken != "" {
			return false, errors.Join(err, fmt.Errorf("the audit chain is kept, since it does not verify: %s", chain.Broken))
		}
		_, err = tx.addCheckpoint(checkpoint{head: cut, Pruned: true})
	}
	const ended = `SELECT id FROM requests WHERE state NOT IN ('open', 'approved') AND created < $1`
	if err != nil {
		return false, err
	}
	if err := tx.exec(`DELETE FROM audit WHERE seq <= $1`, cut.Seq); err != nil {
		return false, err
	}
	if err := tx.exec(`DELETE FROM checkpoints WHERE seq < $1`, cut.Seq); err != nil {
		return false, err
	}
	if err := tx.exec(`DELETE FROM request_details WHERE id IN (`+ended+`)`, millis(before)); err != nil {
		return false, err
	}
	if err := tx.exec(`DELETE FROM requests WHERE id IN (`+ended+`)`, millis(before)); err != nil {
		return false, err
	}
	return count == batch, tx.exec(`DELETE FROM activity WHERE hour < $1`, millis(before))
}

// VerifyChain recomputes every hash, and compares them with the stored checkpoints and the known ones.
// It signs the end of an intact chain as it stood during the check, so that the caller remembers nothing unchecked.
func (s *Store) VerifyChain(ctx context.Context, known api.KnownCheckpoints) (chain api.Chain, _ error) {
	err := s.snapshot(ctx, func(r Reader) (err error) {
		chain, err = r.verify(known, 0)
		if err != nil || chain.Broken != "" {
			return err
		}
		end := head{Seq: chain.Pruned + chain.Records, Hash: chain.Head}
		token, err := r.sign(checkpoint{head: end})
		chain.Checkpoint = api.Checkpoint{Seq: end.Seq, Hash: end.Hash, Token: token}
		return err
	})
	return chain, err
}

// damage ends a verification.
type damage string

func (d damage) Error() string { return string(d) }

func damaged(format string, args ...any) error { return damage(fmt.Sprintf(format, args...)) }

// verification walks the chain from its start.
type verification struct {
	start, good head
	signed      map[int64][]string // the hashes that checkpoints state
	lastSigned  int64
	compared    int // remembered checkpoints
}

// verify stops after the record upTo, where that is not zero.
func (r Reader) verify(known api.KnownCheckpoints, upTo int64) (api.Chain, error) {
	v := &verification{signed: map[int64][]string{}}
	err := v.readCheckpoints(r, known, upTo)
	if v.good = v.start; err == nil {
		err = r.each(`SELECT seq, hash, written, event, person, repo, entry FROM audit WHERE CAST($1 AS BIGINT) = 0 OR seq <= $1 ORDER BY seq`, v.check, upTo)
	}
	if err == nil && v.good.Seq < v.lastSigned {
		err = damaged("it ends at record %d, but a checkpoint shows that it had %d", v.good.Seq, v.lastSigned)
	}
	chain := api.Chain{Records: v.good.Seq - v.start.Seq, Pruned: v.start.Seq, Head: v.good.Hash, Signed: v.lastSigned}
	chain.Compared = v.compared
	if found, ok := errors.AsType[damage](err); ok {
		chain.Broken, err = string(found), nil
	}
	return chain, err
}

func (v *verification) readCheckpoints(r Reader, known api.KnownCheckpoints, upTo int64) error {
	keys, err := r.Keys()
	if err != nil {
		return err
	}
	add := func(token, which string) (c checkpoint, _ error) {
		if err := grant.Parse(token, checkpointType, &c, keys.Any); err != nil {
			return c, damaged("%s is not one that this gateway's keys signed (%v)", which, err)
		}
		v.signed[c.Seq], v.lastSigned = append(v.signed[c.Seq], c.Hash), max(v.lastSigned, c.Seq)
		return c, nil
	}
	err = r.each(`SELECT token FROM checkpoints WHERE CAST($1 AS BIGINT) = 0 OR seq <= $1 ORDER BY seq`, func(rows *sql.Rows) error {
		token, err := scanValue[string](rows)
		if err != nil {
			return err
		}
		c, err := add(token, "a stored checkpoint")
		if c.Pruned && err == nil {
			v.start = c.head
		}
		return err
	}, upTo)
	if err != nil {
		return err
	}
	for _, token := range known.Remembered {
		c, err := add(token, "a remembered checkpoint")
		if err != nil {
			return err
		}
		if c.Seq == v.start.Seq && c.Hash != v.start.Hash {
			return damaged("the records up to %d were rewritten, since a checkpoint states another hash", c.Seq)
		}
		if c.Seq >= v.start.Seq {
			v.compared++
		}
	}
	if known.Exported == "" {
		return nil
	}
	c, err := add(known.Exported, "the given checkpoint")
	if err == nil && (c.Seq < v.start.Seq || c.Seq == v.start.Seq && c.Hash != v.start.Hash) {
		err = damaged("the given checkpoint is of record %d, and the records up to %d are gone; if retention removed them, use a newer one", c.Seq, v.start.Seq)
	}
	return err
}

func (v *verification) check(rows *sql.Rows) error {
	var stored head
	var written int64
	var event api.Event
	var person, repo, text string
	if err := rows.Scan(&stored.Seq, &stored.Hash, &written, &event, &person, &repo, &text); err != nil {
		return err
	}
	var entry storedEntry
	want := v.good.next(text)
	switch {
	case stored.Seq != want.Seq:
		return damaged("record %d is missing", want.Seq)
	case stored != want, json.Unmarshal([]byte(text), &entry) != nil,
		entry.User != person, entry.Repo.Key() != repo, entry.Event != event, millis(entry.Time) != written:
		return damaged("record %d was changed or moved", want.Seq)
	}
	for _, hash := range v.signed[want.Seq] {
		if hash != want.Hash {
			return damaged("the records up to %d were rewritten, since a checkpoint states another hash", want.Seq)
		}
	}
	v.good = want
	return nil
}
