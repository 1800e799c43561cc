package database

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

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
	db            *DB
	writer        *sql.Conn
	reads, writes statements
	commits       *batch.Batcher[change, error]
	follower      atomic.Pointer[follower]
	ahead         ahead
	// open means that the writer is in a transaction.
	open bool
}

type change struct {
	tx  *Tx
	run func(*Tx) error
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
	e := &sqliteEngine{db: db, writer: writer}
	e.reads.prepare, e.writes.prepare = pool.PrepareContext, writer.PrepareContext
	db.pool, db.sqlite, e.commits = pool, e, batch.New(writesPerCommit, Timeout, e.commit)
	// If that fails, the next write tries again.
	e.ahead.path, e.ahead.due = path+"-redo", time.AfterFunc(math.MaxInt64, func() { _ = e.catchUp(context.Background()) })
	if err := e.recoverAhead(ctx); err != nil {
		return nil, errors.Join(err, e.close())
	}
	return db, nil
}

func (e *sqliteEngine) close() error {
	err := e.closeAhead()
	e.writes.prepared.Range(func(_, statement any) bool {
		_ = statement.(*sql.Stmt).Close()
		return true
	})
	return errors.Join(err, e.writer.Close(), e.db.pool.Close())
}

func (e *sqliteEngine) write(ctx context.Context, tx *Tx, run func(*Tx) error) error {
	if tx.ctx = ctx; tx.byKey {
		tx.redo = new(redo)
	}
	refused, err := e.commits.Do(ctx, change{tx, run})
	if err != nil {
		return err
	}
	return refused
}

// commit runs changes in one transaction, and makes them durable.
func (e *sqliteEngine) commit(_ context.Context, changes []change) ([]error, error) {
	durable := false
	defer func() {
		if !durable {
			_ = e.run("ROLLBACK") // fails only if SQLite has already rolled back
			e.open, e.ahead.generation = false, 0
		}
	}()
	if err := e.begin(); err != nil {
		return nil, err
	}
	results, done := make([]error, len(changes)), make([]*Tx, 0, len(changes))
	for i, c := range changes {
		if len(changes) == 1 {
			results[i] = c.run(c.tx)
		} else if err := e.apart(c, &results[i]); err != nil {
			return nil, err
		}
		if results[i] == nil {
			done = append(done, c.tx)
		}
	}
	if len(done) == 0 {
		return results, nil
	}
	if e.follower.Load() != nil || !e.ahead.log(done) { // changes are announced only by a commit
		if err := e.announce(func() error { return e.commitAhead(done) }); err != nil {
			return nil, err
		}
		e.open = false
	}
	durable = true
	return results, nil
}

func (e *sqliteEngine) begin() error {
	if e.open {
		return nil
	}
	if err := e.run("BEGIN IMMEDIATE"); err != nil {
		return err
	}
	if e.open = true; len(e.ahead.frames) > 0 {
		return e.redo(e.ahead.frames)
	}
	return nil
}

// apart runs a change in a savepoint, which undoes a failed one without the others. Its error is the whole transaction's.
func (e *sqliteEngine) apart(c change, refusal *error) error {
	if err := e.run("SAVEPOINT change"); err != nil {
		return err
	}
	if *refusal = c.run(c.tx); *refusal != nil && e.run("ROLLBACK TO change") != nil {
		return lostWith(*refusal)
	}
	return e.run("RELEASE change")
}

func (e *sqliteEngine) run(query string) error {
	_, err := e.exec(query)
	return err
}

func (e *sqliteEngine) exec(query string, args ...any) (sql.Result, error) {
	statement, err := e.writes.get(e.db, query)
	if err != nil {
		return nil, err
	}
	return statement.ExecContext(context.Background(), e.db.bind(args)...)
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
