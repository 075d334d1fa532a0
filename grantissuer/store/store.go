// Package store keeps the issuer's state in SQLite or PostgreSQL, with one set of queries for both.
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
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
	_ "modernc.org/sqlite" // the driver

	"github.com/gitgrant/gitgrant/internal/contract/api"
)

//go:embed migrations/*.sql
var migrations embed.FS

// ErrNotFound means that no row matches.
var ErrNotFound = errors.New("not found")

// Store is an open database. Read, Write and Audit are the ways in, and each takes a context.
type Store struct {
	// Now is the clock. A test may replace it before the store's first use.
	Now func() time.Time
	// Observe, where set before the first write, sees each audit entry once it is durable. It must not block.
	Observe    func(api.Entry)
	statements *statements
	writer     *writer
}

// InFolder returns the SQLite store in an issuer's folder.
func InFolder(dir string) Location { return Location{File: filepath.Join(dir, "gitgrant.db")} }

// Location says where a store is: in PostgreSQL, or else in a file.
type Location struct {
	File     string
	Postgres string // a connection string
}

// Shared reports whether several processes may use the store at once.
func (l Location) Shared() bool { return l.Postgres != "" }

// String never shows the connection string, which may hold a password.
func (l Location) String() string {
	if l.Shared() {
		return "the PostgreSQL store"
	}
	return "the store " + l.File
}

// Check reports a connection string that cannot be read.
func (l Location) Check() error {
	if _, err := pgx.ParseConfig(l.Postgres); l.Shared() && err != nil {
		return errors.New("the PostgreSQL connection string cannot be read: write it as postgres://USER:PASSWORD@HOST/DATABASE")
	}
	return nil
}

// Open opens a store, and creates or migrates it.
func Open(ctx context.Context, at Location) (*Store, error) {
	open, dialect := openSQLite, goose.DialectSQLite3
	if at.Shared() {
		open, dialect = openPostgres, goose.DialectPostgres
	}
	db, err := open(at)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", at, err)
	}
	if err := migrate(ctx, db, dialect); err != nil {
		db.Close()
		return nil, fmt.Errorf("open %s: %w", at, err)
	}
	s := &Store{Now: time.Now, statements: &statements{db: db}}
	s.writer = startWriter(s, at.Shared())
	return s, nil
}

func openSQLite(at Location) (*sql.DB, error) {
	// SQLite gives its side files the mode of this one, which holds the signing keys.
	file, err := os.OpenFile(at.File, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	file.Close()
	const options = "_txlock=immediate&_pragma=busy_timeout(10000)&_pragma=journal_mode(wal)&_pragma=synchronous(full)"
	db, err := sql.Open("sqlite", sqliteURL(at.File, options))
	if err == nil {
		db.SetMaxOpenConns(connections)
		db.SetMaxIdleConns(connections)
	}
	return db, err
}

func sqliteURL(path, options string) string {
	return (&url.URL{Scheme: "file", Opaque: (&url.URL{Path: filepath.ToSlash(path)}).EscapedPath(), RawQuery: options}).String()
}

// connections is how many one process holds at most.
const connections = 12

func openPostgres(at Location) (*sql.DB, error) {
	config, err := pgx.ParseConfig(at.Postgres)
	if err != nil {
		return nil, at.Check()
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = 5 * time.Second
	}
	db := stdlib.OpenDB(*config)
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return db, nil
}

func migrate(ctx context.Context, db *sql.DB, dialect goose.Dialect) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	if dialect == goose.DialectPostgres {
		// Replicas start together, and even reading the version may create its table.
		unlock, err := lockMigrations(ctx, db)
		if err != nil {
			return fmt.Errorf("lock it for migration: %w", err)
		}
		defer unlock()
	}
	provider, err := goose.NewProvider(dialect, db, files, goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	stored, known, err := provider.GetVersions(ctx)
	if err != nil {
		return fmt.Errorf("read its format: %w", err)
	}
	if stored > known {
		return fmt.Errorf("it has format %d, and this build knows up to %d: run the newer gitgrant that wrote it", stored, known)
	}
	if _, err := provider.Up(ctx); err != nil {
		return fmt.Errorf("migrate it from format %d to %d: %w", stored, known, err)
	}
	return nil
}

func lockMigrations(ctx context.Context, db *sql.DB) (unlock func(), _ error) {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return nil, err
	}
	unlock = func() { _ = tx.Rollback() } // a lost connection has released the lock too
	if _, err := tx.ExecContext(ctx, `SELECT pg_advisory_xact_lock($1)`, lock.DefaultLockID); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

// Ping reports whether the database answers.
func (s *Store) Ping(ctx context.Context) error { return s.statements.db.PingContext(ctx) }

// Close finishes the writes under way and closes the database.
func (s *Store) Close() error {
	s.writer.stop()
	return s.statements.db.Close()
}
