package database

import (
	"context"
	"database/sql"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/postern/postern/internal/fair"
)

// Query is a statement that returns rows. It runs when Scan or Each is called.
type Query struct {
	ctx  context.Context
	db   *DB
	tx   *Tx
	text string
	args []any
	peek bool
	// byKey is set by ByKey.
	byKey bool
}

// ByKey has PostgreSQL walk an index, which marks the entries of rows that have changed, so that the next run skips them.
// Its other scans visit all those rows again until a vacuum. It is for a query outside a transaction.
func (q Query) ByKey() Query {
	q.byKey = true
	return q
}

// Row is the current row of Query.Each.
type Row interface {
	Scan(into ...any) error
}

// Scan reads the only row, or returns ErrNoRows.
func (q Query) Scan(into ...any) error {
	found := false
	err := q.Each(func(row Row) error {
		found = true
		return row.Scan(into...)
	})
	if err == nil && !found {
		return ErrNoRows
	}
	return err
}

// Each calls read for every row. read must not use the database.
func (q Query) Each(read func(Row) error) error {
	err := q.run(read)
	if q.tx != nil || err == nil || q.ctx.Err() != nil {
		return err
	}
	return q.db.classify(err)
}

func (q Query) run(read func(Row) error) error {
	if q.tx == nil && q.db.Shared() {
		return q.db.postgres.read(q, read)
	}
	if q.tx == nil {
		if e := q.db.sqlite; e.ahead.hides(q.text) {
			if err := e.catchUp(q.ctx); err != nil {
				return err
			}
		}
		// A query of SQLite is not cancelled, and so neither is its wait.
		tenant := fair.Tenant(q.ctx)
		if err := q.db.places.Take(context.WithoutCancel(q.ctx), tenant); err != nil {
			return err
		}
		defer q.db.places.Leave(tenant)
	}
	rows, err := q.start()
	if err != nil {
		return err
	}
	return each(rows, read)
}

func each(rows *sql.Rows, read func(Row) error) (err error) {
	for err == nil && rows.Next() {
		err = read(rows)
	}
	if err != nil {
		_ = rows.Close()
		return err
	}
	return errors.Join(rows.Err(), rows.Close())
}

func (q Query) start() (*sql.Rows, error) {
	if q.db.Shared() {
		return q.tx.conn.QueryContext(q.ctx, q.db.translate(q.text), q.args...)
	}
	statements := &q.db.sqlite.reads
	if q.tx != nil {
		statements = &q.db.sqlite.writes
	}
	statement, err := statements.get(q.db, q.text)
	if err != nil {
		return nil, err
	}
	// The driver starts a goroutine to watch a cancellable context, which costs more than most queries.
	return statement.QueryContext(context.WithoutCancel(q.ctx), q.db.bind(q.args)...)
}

// All reads every row of q with scan. No rows give an empty list, not nil.
func All[T any](q Query, scan func(Row) (T, error)) ([]T, error) {
	list := []T{}
	err := q.Each(func(row Row) error {
		item, err := scan(row)
		list = append(list, item)
		return err
	})
	if err != nil {
		return nil, err
	}
	return list, nil
}

// Strings reads a query of one column.
func Strings(q Query) ([]string, error) {
	return All(q, func(row Row) (text string, err error) {
		err = row.Scan(&text)
		return text, err
	})
}

// Tx is a running transaction. It is valid only inside the function given to Write.
type Tx struct {
	ctx   context.Context
	db    *DB
	conn  *sql.Conn // PostgreSQL only
	hooks []func()
	// wrote means that a statement is known to have changed a row.
	wrote bool
	// byKey means that WriteByKey began it.
	byKey bool
	// whole has all its statements, if they go to PostgreSQL together with the commit.
	whole *pgx.Batch
	// redo has its statements, for as long as they have only added to tables. It is nil on PostgreSQL.
	redo   *redo
	tables []string
}

// Query reads inside the transaction; it also runs statements with RETURNING.
func (tx *Tx) Query(query string, args ...any) Query {
	tx.redo = nil
	return Query{ctx: tx.ctx, db: tx.db, tx: tx, text: query, args: args}
}

// Exec runs a statement and returns how many rows it changed.
func (tx *Tx) Exec(query string, args ...any) (int64, error) {
	var result sql.Result
	var err error
	if tx.db.sqlite != nil {
		result, err = tx.db.sqlite.exec(query, args...)
	} else {
		result, err = tx.conn.ExecContext(tx.ctx, tx.db.translate(query), args...)
	}
	if err != nil {
		return 0, err
	}
	changed, err := result.RowsAffected()
	if tx.note(query, changed); changed > 0 {
		tx.record(query, args)
	}
	return changed, err
}

// ExecEach runs a statement once for each list of arguments, in one round trip, and returns each count of changed rows.
func (tx *Tx) ExecEach(query string, argLists [][]any) ([]int64, error) {
	if tx.db.Shared() && len(argLists) > 1 {
		return tx.pipeline(query, argLists)
	}
	changed := make([]int64, len(argLists))
	for i, args := range argLists {
		var err error
		if changed[i], err = tx.Exec(query, args...); err != nil {
			return nil, err
		}
	}
	return changed, nil
}

// Lock makes transactions that lock the same name run one after another. Use it where there is no row to lock.
func (tx *Tx) Lock(name string) error {
	if !tx.db.Shared() {
		return nil
	}
	_, err := tx.Exec("SELECT pg_advisory_xact_lock(hashtextextended($1, 0))", tx.db.name+"/"+name)
	return err
}

// AfterCommit runs hook once the transaction is durable, before Write returns.
func (tx *Tx) AfterCommit(hook func()) { tx.hooks = append(tx.hooks, hook) }
