package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gitgrant/gitgrant/internal/api"
)

// tables are all that hold state, each after those that it refers to.
var tables = []string{
	"signing_keys", "vouchers", "machines", "tokens", "people", "people_version",
	"requests", "request_details", "notices", "audit", "checkpoints", "activity", "used",
}

// Backup writes a store to a new SQLite file, and returns the state of the copy's chain.
func Backup(ctx context.Context, from Location, file string) (api.Chain, error) {
	if _, err := os.Lstat(file); err == nil {
		return api.Chain{}, fmt.Errorf("%s exists: name a new file", file)
	}
	scratch, err := os.MkdirTemp(filepath.Dir(file), ".gitgrant-backup-")
	if err != nil {
		return api.Chain{}, err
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
		return chain, err
	}
	if err := os.Chmod(whole, 0o600); err != nil {
		return chain, err
	}
	return chain, os.Rename(whole, file)
}

// Restore fills an empty store from a backup. It migrates a copy, so the backup stays as it is.
func Restore(ctx context.Context, to Location, file string) (api.Chain, error) {
	scratch, err := os.MkdirTemp("", "gitgrant-restore-")
	if err != nil {
		return api.Chain{}, err
	}
	defer os.RemoveAll(scratch)
	draft := Location{File: filepath.Join(scratch, "backup.db")}
	if err := snapshotFile(ctx, file, draft.File); err != nil {
		return api.Chain{}, fmt.Errorf("cannot read the backup %s: %w", file, err)
	}
	if !to.Shared() {
		if err := os.MkdirAll(filepath.Dir(to.File), 0o700); err != nil {
			return api.Chain{}, err
		}
	}
	return transfer(ctx, draft, to)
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

func transfer(ctx context.Context, from, to Location) (chain api.Chain, err error) {
	if _, err := os.Stat(from.File); !from.Shared() && err != nil {
		return chain, fmt.Errorf("%s does not exist: run this as the gateway's account, with its config", from)
	}
	source, err := Open(ctx, from)
	if err != nil {
		return chain, err
	}
	defer source.Close()
	if keys, err := source.Keys(); err != nil || len(keys) == 0 {
		return chain, cmp.Or(err, errors.New("there is nothing to copy: no gateway has used that store"))
	}
	target, err := Open(ctx, to)
	if err != nil {
		return chain, err
	}
	if err = target.copyFrom(ctx, source); err == nil {
		chain, err = target.VerifyChain(ctx, "")
	}
	closeErr := target.Close()
	return chain, errors.Join(err, closeErr)
}

// copyFrom fills an empty store with another as it stands at one moment. It copies all or nothing.
func (s *Store) copyFrom(ctx context.Context, source *Store) error {
	return source.snapshot(ctx, func(from Reader) error {
		return s.Write(func(tx *Tx) error {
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
