package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gitgrant/gitgrant/internal/contract/api"
)

// Draft is a scratch copy of a backup.
// It is migrated and changed on its way into a store, so the backup stays as it is.
type Draft struct {
	*Store
	at     Location
	format int64 // of the backup
}

// OpenDraft copies a backup. The draft must be discarded.
func OpenDraft(ctx context.Context, file string) (*Draft, error) {
	scratch, err := os.MkdirTemp("", "gitgrant-restore-")
	if err != nil {
		return nil, fmt.Errorf("make a scratch folder for the restore: %w", err)
	}
	d := &Draft{at: Location{File: filepath.Join(scratch, "backup.db")}}
	if err := d.fill(ctx, file); err != nil {
		os.RemoveAll(scratch)
		return nil, fmt.Errorf("cannot read the backup %s: %w", file, err)
	}
	return d, nil
}

func (d *Draft) fill(ctx context.Context, file string) error {
	if err := snapshotFile(ctx, file, d.at.File); err != nil {
		return err
	}
	db, err := sql.Open("sqlite", sqliteURL(d.at.File, "mode=ro"))
	if err != nil {
		return err
	}
	err = db.QueryRowContext(ctx, `SELECT MAX(version_id) FROM goose_db_version
		WHERE EXISTS (SELECT 1 FROM signing_keys)`).Scan(&d.format)
	db.Close()
	if err != nil {
		return errors.New("it holds no store that a gateway has used")
	}
	d.Store, err = Open(ctx, d.at)
	return err
}

// Discard removes the draft.
func (d *Draft) Discard() {
	d.Close()
	os.RemoveAll(filepath.Dir(d.at.File))
}

// Equals reports whether nothing has happened in a store since the backup was made of it.
// Format 1 left no record in a store that was moved away from, so such a backup proves nothing.
func (d *Draft) Equals(ctx context.Context, origin *Store) (bool, error) {
	ours, err := d.Read(ctx).lastHead()
	if err != nil {
		return false, err
	}
	theirs, err := origin.Read(ctx).lastHead()
	return err == nil && d.format > 1 && ours == theirs, err
}

// CopyTo fills an empty store with the draft, all or nothing, and returns the state of its chain.
func (d *Draft) CopyTo(ctx context.Context, to Location) (api.Chain, error) {
	if !to.Shared() {
		if err := os.MkdirAll(filepath.Dir(to.File), 0o700); err != nil {
			return api.Chain{}, fmt.Errorf("make the store's folder: %w", err)
		}
	}
	return transfer(ctx, d.at, to)
}

// MarkRestored ends all that was signed before, since the backup cannot know which grants and sessions were used
// after it, or that a key was rotated away. The old public keys stay, for checkpoints.
func (tx *Tx) MarkRestored() error {
	at := tx.clock()
	err := tx.execAll(
		statement(`DELETE FROM signing_keys WHERE active > $1`, millis(at)), // those that have yet to sign
		statement(`UPDATE signing_keys SET seed = ''`),
		statement(`INSERT INTO restores (written) VALUES ($1)`, millis(at)))
	if err != nil {
		return err
	}
	_, err = tx.AddKey(at)
	return err
}

// RestoredAt returns when the store was last filled from a backup, or the zero time.
func (r Reader) RestoredAt() (time.Time, error) {
	return one(r, func(rows *sql.Rows) (at time.Time, _ error) {
		err := rows.Scan(timeColumn{&at})
		return at, err
	}, `SELECT COALESCE(MAX(written), 0) FROM restores`)
}

// RevokeAllTokens ends every token, login and console session, and every one-time link, code and enrolment token.
func (tx *Tx) RevokeAllTokens() error {
	return tx.execAll(
		statement(`UPDATE tokens SET revoked = $1 WHERE revoked = 0`, tx.now()),
		statement(`DELETE FROM vouchers`))
}

// RevokeAllMachines ends every machine's access.
func (tx *Tx) RevokeAllMachines() error {
	return tx.exec(`UPDATE machines SET revoked = $1 WHERE revoked = 0`, tx.now())
}
