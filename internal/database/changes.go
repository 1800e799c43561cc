package database

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

// Rows can be kept in memory if each change to them is heard of before it commits. Triggers report them, so no statement can forget to.

// follower hears the keys of the rows that a commit of SQLite is about to change. It returns what to call once that is over.
type follower = func(keys []string) (done func())

// Follow has SQLite report the updates and deletes in some tables, by a column of text that all of them have. Call it once, after Migrate.
func (db *DB) Follow(ctx context.Context, hear follower, key string, tables ...string) error {
	statements := `CREATE TEMP TABLE changed (key TEXT);`
	for _, table := range tables {
		for _, verb := range []string{"UPDATE", "DELETE"} {
			statements += fmt.Sprintf(`CREATE TEMP TRIGGER %[1]s_%[2]s AFTER %[2]s ON %[1]s BEGIN INSERT INTO changed VALUES (OLD.%[3]s); END;`, table, verb, key)
		}
	}
	err := db.Write(ctx, func(*Tx) error {
		_, err := db.sqlite.writer.ExecContext(ctx, statements)
		return err
	})
	if err == nil {
		db.sqlite.follower.Store(&hear)
	}
	return err
}

func (e *sqliteEngine) announce(commit func() error) error {
	hear := e.follower.Load()
	if hear == nil {
		return commit()
	}
	keys, err := Strings((&Tx{ctx: context.Background(), db: e.db}).Query(`DELETE FROM changed RETURNING key`))
	if err != nil {
		return err
	}
	defer (*hear)(keys)()
	return commit()
}

// On PostgreSQL other processes write too, so the triggers belong to a migration. They report a key as the text of a notice with this code.
const (
	reportCode = "PN001"
	// reportsKey is where a connection keeps those of its transaction.
	reportsKey = "reports"
)

// reportee is the last step of a transaction of PostgreSQL in which triggers have reported keys.
type reportee = func(ctx context.Context, tx *Tx, keys []string) error

// OnReports sets that step.
func (db *DB) OnReports(hear reportee) { db.postgres.reportee.Store(&hear) }

func noteReport(conn *pgconn.PgConn, key string) {
	keys, _ := conn.CustomData()[reportsKey].([]string)
	conn.CustomData()[reportsKey] = append(keys, key)
}

// announce passes on a transaction's reports unless it has failed, and returns its failure.
func (e *postgresEngine) announce(tx *Tx, failure error) error {
	keys, hear := takeReports(tx.conn), e.reportee.Load()
	if failure != nil || len(keys) == 0 || hear == nil {
		return failure
	}
	slices.Sort(keys)
	return (*hear)(tx.ctx, tx, slices.Compact(keys))
}

func takeReports(conn *sql.Conn) (keys []string) {
	_ = conn.Raw(func(raw any) error { // a connection that is gone commits nothing
		data := raw.(*stdlib.Conn).Conn().PgConn().CustomData()
		keys, _ = data[reportsKey].([]string)
		delete(data, reportsKey)
		return nil
	})
	return keys
}
