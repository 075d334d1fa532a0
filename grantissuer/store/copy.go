package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gitgrant/gitgrant/internal/contract/api"
)

// tables are all that hold state, each after those that it refers to.
var tables = []string{
	"signing_keys", "vouchers", "machines", "tokens", "people", "people_version",
	"requests", "request_details", "notices", "audit", "checkpoints", "activity", "used",
	"forgotten", "restores", "awaited",
}

// Backup writes a store to a new SQLite file, and returns the state of the copy's chain.
func Backup(ctx context.Context, from Location, file string) (api.Chain, error) {
	if _, err := os.Lstat(file); err == nil {
		return api.Chain{}, fmt.Errorf("%s exists: name a new file", file)
	}
	scratch, err := os.MkdirTemp(filepath.Dir(file), ".gitgrant-backup-")
	if err != nil {
		return api.Chain{}, fmt.Errorf("make a scratch folder for the backup: %w", err)
	}
	defer os.RemoveAll(scratch)
	draft := Location{File: filepath.Join(scratch, "backup.db")}
	chain, err := transfer(ctx, from, draft)
	if err != nil {
		return chain, err
	}
	// Even when closed, the draft may keep its rows in a write-ahead log beside it. A snapshot is one whole file.
	whole := filepath.Join(scratch, "whole.db")
	if err := snapshotFile(ctx, draft.File, whole); err != nil {
		return chain, fmt.Errorf("write the backup: %w", err)
	}
	if err := os.Chmod(whole, 0o600); err != nil {
		return chain, fmt.Errorf("make the backup private: %w", err)
	}
	if err := os.Rename(whole, file); err != nil {
		return chain, fmt.Errorf("put the backup in place: %w", err)
	}
	return chain, nil
}

func snapshotFile(ctx context.Context, from, to string) error {
	if _, err := os.Stat(from); err != nil {
		return err
	}
	db, err := sql.Open("sqlite", sqliteURL(from, "mode=rw&_pragma=busy_timeout(10000)"))
	if err != nil {
		return err
	}
	defer db.Close()
	_, err = db.ExecContext(ctx, `VACUUM INTO $1`, to)
	return err
}

// OpenUsed opens a store on which a gateway has run, for a command on its host.
func OpenUsed(ctx context.Context, at Location) (*Store, error) {
	if _, err := os.Stat(at.File); !at.Shared() && err != nil {
		return nil, fmt.Errorf("%s does not exist: run this as the gateway's account, with its config", at)
	}
	s, err := Open(ctx, at)
	if err != nil {
		return nil, err
	}
	keys, err := s.Read(ctx).Keys()
	if err == nil && len(keys) == 0 {
		err = fmt.Errorf("no gateway has used %s: start one first", at)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func transfer(ctx context.Context, from, to Location) (chain api.Chain, err error) {
	source, err := OpenUsed(ctx, from)
	if err != nil {
		return chain, err
	}
	defer source.Close()
	target, err := Open(ctx, to)
	if err != nil {
		return chain, err
	}
	if err = target.copyFrom(ctx, source); err == nil {
		chain, err = target.VerifyChain(ctx, api.KnownCheckpoints{})
	}
	closeErr := target.Close()
	return chain, errors.Join(err, closeErr)
}

// copyFrom fills an empty store with another as it stands at one moment. It copies all or nothing.
func (s *Store) copyFrom(ctx context.Context, source *Store) error {
	return source.snapshot(ctx, func(from Reader) error {
		return s.Write(ctx, func(tx *Tx) error {
			for _, table := range tables {
				if _, err := one(tx.Reader, scanValue[int64], `SELECT 1 FROM `+table+` LIMIT 1`); !errors.Is(err, ErrNotFound) {
					return errors.Join(errors.New("the store is not empty: use a new database or data_dir, on which no gateway has started"), err)
				}
			}
			for _, table := range tables {
				if err := from.each(`SELECT * FROM `+table, func(rows *sql.Rows) error { return tx.copyRow(table, rows) }); err != nil {
					return fmt.Errorf("table %s: %w", table, err)
				}
			}
			return nil
		})
	})
}

func (tx *Tx) copyRow(table string, rows *sql.Rows) error {
	columns, err := rows.Columns()
	if err != nil {
		return err
	}
	values, targets, marks := make([]any, len(columns)), make([]any, len(columns)), make([]string, len(columns))
	for i := range columns {
		targets[i], marks[i] = &values[i], fmt.Sprint("$", i+1)
	}
	if err := rows.Scan(targets...); err != nil {
		return err
	}
	return tx.exec(fmt.Sprintf(`INSERT INTO %s (%s) VALUES (%s)`, table, strings.Join(columns, ", "), strings.Join(marks, ", ")), values...)
}
