package store

import "time"

// Use implements review.Ledger for all replicas at once. It does not wait for the writer's turn.
func (r Reader) Use(id string, until time.Time) (bool, error) {
	added, err := all(r, scanValue[string], `INSERT INTO used (id, expires) VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING id`, hashOf(id), millis(until))
	return len(added) > 0, err
}

// Used reports whether id was used, without using it.
func (r Reader) Used(id string) (bool, error) {
	found, err := all(r, scanValue[string], `SELECT id FROM used WHERE id = $1`, hashOf(id))
	return len(found) > 0, err
}

// Tidy removes what has run out and has no more to tell: the audit chain keeps its history.
func (tx *Tx) Tidy() error {
	const clockMargin = 5 * time.Minute // for a replica whose clock is behind
	if err := tx.exec(`DELETE FROM used WHERE expires < $1`, millis(tx.clock().Add(-clockMargin))); err != nil {
		return err
	}
	if err := tx.exec(`DELETE FROM vouchers WHERE expires < $1`, tx.now()); err != nil {
		return err
	}
	if err := tx.exec(`DELETE FROM tokens WHERE expires < $1 AND kind <> 'first-admin'`, tx.now()); err != nil {
		return err
	}
	yesterday := millis(tx.clock().Add(-24 * time.Hour))
	if err := tx.exec(`DELETE FROM machines WHERE workload <> '' AND expires < $1`, yesterday); err != nil {
		return err
	}
	keys, err := tx.Keys()
	if err != nil {
		return err
	}
	for _, key := range keys {
		if len(key.seed) > 0 && !key.Retires.IsZero() && tx.clock().Sub(key.Retires) > clockMargin {
			if err := tx.exec(`UPDATE signing_keys SET seed = '' WHERE id = $1`, key.ID); err != nil {
				return err
			}
		}
	}
	return nil
}
