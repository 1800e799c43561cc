package database

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"modernc.org/sqlite"

	"github.com/postern/postern/internal/batch"
)

const (
	writesPerCommit = 256
	busyMillis      = "10000"
	sqlitePragmas   = "_pragma=busy_timeout(" + busyMillis + ")&_pragma=secure_delete(ON)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)" +
		"&_pragma=foreign_keys(1)&_pragma=temp_store(MEMORY)&_pragma=cache_size(-16384)&_pragma=journal_size_limit(67108864)"
)

// sqliteEngine keeps one connection for all writes, so that they can share commits.
type sqliteEngine struct {
	writer        *sql.Conn
	reads, writes statements
	commits       *batch.Batcher[func() error, error]
}

func openSQLite(ctx context.Context, config Config, service string) (*DB, error) {
	// As durable as fsync, without waiting for the file's times. Where there is no such call, fsync stays.
	_, _ = sqlite.Fdatasync(true)
	path, err := filepath.Abs(filepath.Join(config.Dir, service+".db"))
	if err != nil {
		return nil, err
	}
	db := &DB{name: service, config: config}
	// SQLite would take an empty file for a new database, and delete its journal.
	if err := db.checkFile(path); err != nil {
		return nil, err
	}
	pool, err := db.openFile(ctx, path)
	if err != nil {
		return nil, fmt.Errorf("open the %s database: %w", service, err)
	}
	connections := sqliteConnections()
	pool.SetMaxOpenConns(connections)
	pool.SetMaxIdleConns(connections)
	writer, err := pool.Conn(ctx)
	if err == nil {
		// Writes go to the ends of their trees, and need less of a cache than reads do.
		_, err = writer.ExecContext(ctx, "PRAGMA cache_size = -1024")
	}
	if err != nil {
		_ = pool.Close()
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	engine := &sqliteEngine{writer: writer}
	engine.reads.prepare, engine.writes.prepare = pool.PrepareContext, writer.PrepareContext
	db.pool, db.sqlite = pool, engine
	engine.commits = batch.New(writesPerCommit, Timeout, func(_ context.Context, changes []func() error) ([]error, error) {
		return engine.commit(db, changes)
	})
	return db, nil
}

func (e *sqliteEngine) close(pool *sql.DB) error {
	e.writes.prepared.Range(func(_, statement any) bool {
		_ = statement.(*sql.Stmt).Close()
		return true
	})
	return errors.Join(e.writer.Close(), pool.Close())
}

func (e *sqliteEngine) write(ctx context.Context, tx *Tx, change func(*Tx) error) error {
	tx.ctx = ctx
	refused, err := e.commits.Do(ctx, func() error { return change(tx) })
	if err != nil {
		return err
	}
	return refused
}

// commit runs changes in one transaction. A savepoint undoes a failed one without the others.
func (e *sqliteEngine) commit(db *DB, changes []func() error) ([]error, error) {
	run := func(query string) error {
		_, err := e.exec(db, query)
		return err
	}
	if err := run("BEGIN IMMEDIATE"); err != nil {
		return nil, err
	}
	committed := false
	defer func() {
		if !committed {
			_ = run("ROLLBACK") // fails only if SQLite has already rolled back
		}
	}()
	results := make([]error, len(changes))
	if len(changes) == 1 {
		if results[0] = changes[0](); results[0] != nil {
			return results, nil
		}
		changes = nil
	}
	for i, change := range changes {
		if err := run("SAVEPOINT change"); err != nil {
			return nil, err
		}
		if results[i] = change(); results[i] != nil {
			if err := run("ROLLBACK TO change"); err != nil {
				return nil, lostWith(results[i])
			}
		}
		if err := run("RELEASE change"); err != nil {
			return nil, err
		}
	}
	err := run("COMMIT")
	committed = err == nil
	return results, err
}

func (e *sqliteEngine) exec(db *DB, query string, args ...any) (sql.Result, error) {
	statement, err := e.writes.get(db, query)
	if err != nil {
		return nil, err
	}
	return statement.ExecContext(context.Background(), db.bind(args)...)
}

// statements prepares each query once. Queries are program text, so there are few.
type statements struct {
	prepare  func(context.Context, string) (*sql.Stmt, error)
	prepared sync.Map
}

func (s *statements) get(db *DB, query string) (*sql.Stmt, error) {
	if known, ok := s.prepared.Load(query); ok {
		return known.(*sql.Stmt), nil
	}
	statement, err := s.prepare(context.Background(), db.translate(query))
	if err != nil {
		return nil, err
	}
	known, raced := s.prepared.LoadOrStore(query, statement)
	if raced {
		_ = statement.Close()
	}
	return known.(*sql.Stmt), nil
}
