// Package store keeps the issuer's state in SQLite.
package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // the driver
)

//go:embed migrations/*.sql
var migrations embed.FS

// ErrNotFound means that no row matches.
var ErrNotFound = errors.New("not found")

// Store is an open database. Its Reader sees committed data.
type Store struct {
	Reader
	writer *writer
}

// Open opens the database at path, creating or migrating it.
func Open(ctx context.Context, path string) (*Store, error) {
	// SQLite gives its side files the mode of this one, which holds the signing key.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	file.Close()
	const options = "_txlock=immediate&_pragma=busy_timeout(10000)&_pragma=journal_mode(wal)&_pragma=synchronous(full)"
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: filepath.ToSlash(path), OmitHost: true, RawQuery: options}).String())
	if err != nil {
		return nil, err
	}
	db.SetMaxIdleConns(8)
	if err := migrate(ctx, db); err != nil {
		db.Close()
		return nil, fmt.Errorf("store %s: %w", path, err)
	}
	prepared := &statements{db: db}
	return &Store{Reader: Reader{statements: prepared}, writer: startWriter(prepared)}, nil
}

func migrate(ctx context.Context, db *sql.DB) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectSQLite3, db, files, goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	stored, known, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if stored > known {
		return fmt.Errorf("it has format %d, and this build knows up to %d: run the newer gitgrant that wrote it", stored, known)
	}
	_, err = provider.Up(ctx)
	return err
}

// Close finishes the writes under way and closes the database.
func (s *Store) Close() error {
	s.writer.stop()
	return s.statements.db.Close()
}

// statements prepares each query once.
type statements struct {
	db    *sql.DB
	cache sync.Map // query → *sql.Stmt
}

// Reader runs queries, inside a transaction where it has one.
type Reader struct {
	statements *statements
	tx         *sql.Tx
}

func (r Reader) prepare(query string) (*sql.Stmt, error) {
	cached, ok := r.statements.cache.Load(query)
	if !ok {
		fresh, err := r.statements.db.Prepare(query)
		if err != nil {
			return nil, err
		}
		if cached, ok = r.statements.cache.LoadOrStore(query, fresh); ok {
			fresh.Close()
		}
	}
	stmt := cached.(*sql.Stmt)
	if r.tx != nil {
		stmt = r.tx.Stmt(stmt)
	}
	return stmt, nil
}

func (r Reader) each(query string, row func(*sql.Rows) error, args ...any) error {
	stmt, err := r.prepare(query)
	if err != nil {
		return err
	}
	rows, err := stmt.Query(args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := row(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// all returns every row, as an empty slice where there is none.
func all[T any](r Reader, scan func(*sql.Rows) (T, error), query string, args ...any) ([]T, error) {
	items := []T{}
	err := r.each(query, func(rows *sql.Rows) error {
		item, err := scan(rows)
		items = append(items, item)
		return err
	}, args...)
	return items, err
}

func one[T any](r Reader, scan func(*sql.Rows) (T, error), query string, args ...any) (none T, _ error) {
	items, err := all(r, scan, query, args...)
	if err != nil {
		return none, err
	}
	if len(items) == 0 {
		return none, ErrNotFound
	}
	return items[0], nil
}

func millis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

// timeColumn scans what millis wrote.
type timeColumn struct{ into *time.Time }

func (c timeColumn) Scan(value any) error {
	ms, ok := value.(int64)
	if !ok {
		return fmt.Errorf("a time is stored as %T", value)
	}
	if ms != 0 {
		*c.into = time.UnixMilli(ms).UTC()
	}
	return nil
}
