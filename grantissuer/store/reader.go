package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"
)

// statements prepares each query once.
type statements struct {
	db    *sql.DB
	cache sync.Map // query → *sql.Stmt
}

// Reader runs queries, inside a transaction where it has one.
type Reader struct {
	ctx        context.Context
	statements *statements
	tx         *sql.Tx
	clock      func() time.Time
}

// Read returns a reader of committed data, whose queries end with the context.
func (s *Store) Read(ctx context.Context) Reader {
	return Reader{ctx: ctx, statements: s.statements, clock: s.Now}
}

// prepare also makes text arguments fit for PostgreSQL, which takes neither NUL nor broken UTF-8.
func (r Reader) prepare(query string, args []any) (*sql.Stmt, error) {
	for i, arg := range args {
		if text, ok := arg.(string); ok {
			args[i] = strings.ReplaceAll(strings.ToValidUTF8(text, "\ufffd"), "\x00", "\ufffd")
		}
	}
	cached, ok := r.statements.cache.Load(query)
	switch {
	case ok && r.tx != nil:
		return r.tx.StmtContext(r.ctx, cached.(*sql.Stmt)), nil
	case ok:
		return cached.(*sql.Stmt), nil
	case r.tx == nil:
		return r.statements.add(r.ctx, query)
	}
	// A transaction must not wait for a second connection: all others may be waiting for it.
	go r.statements.add(context.Background(), query) //nolint:errcheck // the next use tries again
	return r.tx.PrepareContext(r.ctx, query)
}

func (s *statements) add(ctx context.Context, query string) (*sql.Stmt, error) {
	fresh, err := s.db.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	cached, late := s.cache.LoadOrStore(query, fresh)
	if late {
		fresh.Close()
	}
	return cached.(*sql.Stmt), nil
}

func (r Reader) exec(query string, args ...any) error {
	stmt, err := r.prepare(query, args)
	if err == nil {
		_, err = stmt.ExecContext(r.ctx, args...)
	}
	return failedStep(query, err)
}

var tableOfQuery = regexp.MustCompile(`\b(?:FROM|INTO|UPDATE) (\w+)`)

// failedStep names a query in its error by verb and table, as in "store: update machines". It quotes no argument.
func failedStep(query string, err error) error {
	if err == nil {
		return nil
	}
	step, _, _ := strings.Cut(query, " ")
	if table := tableOfQuery.FindStringSubmatch(query); table != nil {
		step += " " + table[1]
	}
	return fmt.Errorf("store: %s: %w", strings.ToLower(step), err)
}

// boundQuery is a query with its arguments.
type boundQuery struct {
	query string
	args  []any
}

func statement(query string, args ...any) boundQuery { return boundQuery{query, args} }

// execAll stops at the first statement that fails.
func (r Reader) execAll(queries ...boundQuery) error {
	for _, q := range queries {
		if err := r.exec(q.query, q.args...); err != nil {
			return err
		}
	}
	return nil
}

func (r Reader) each(query string, row func(*sql.Rows) error, args ...any) error {
	return failedStep(query, r.visitRows(query, row, args))
}

func (r Reader) visitRows(query string, row func(*sql.Rows) error, args []any) error {
	stmt, err := r.prepare(query, args)
	if err != nil {
		return err
	}
	rows, err := stmt.QueryContext(r.ctx, args...)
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

// snapshot reads the store as it stood at one moment, while writes go on.
func (s *Store) snapshot(ctx context.Context, read func(Reader) error) error {
	tx, err := s.statements.db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	if err != nil {
		return fmt.Errorf("store: begin a snapshot: %w", err)
	}
	defer tx.Rollback() //nolint:errcheck // it has written nothing
	return read(Reader{ctx: ctx, statements: s.statements, tx: tx, clock: s.Now})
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

func scanValue[T string | int64](rows *sql.Rows) (value T, _ error) {
	err := rows.Scan(&value)
	return value, err
}

func scanJSON[T any](rows *sql.Rows) (value T, _ error) {
	err := rows.Scan(jsonColumn[T]{&value})
	return value, err
}

// jsonColumn scans JSON text.
type jsonColumn[T any] struct{ into *T }

func (c jsonColumn[T]) Scan(value any) error {
	text, _ := value.(string)
	return json.Unmarshal([]byte(text), c.into)
}

func millis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

func (r Reader) now() int64 { return r.clock().UnixMilli() }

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
