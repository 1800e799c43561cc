// Package database gives a service its own SQLite file or PostgreSQL schema behind one small API.
//
// A query is written once, with $1 placeholders, unless it is a Set. These words stand for what the engines spell differently:
//
//	{now}     the database's clock in Unix milliseconds, the same for every replica
//	{lock}    after a SELECT in a transaction: lock its rows (SQLite has one writer anyway)
//	{skip}    the same, but leave out the rows that are locked, so that a purge waits for nobody
//	{in $1}   after a column: is one of the []string argument
//	{list $1} after FROM: the []string argument as the table "list", with the column "value"
//	{serial}  in a migration: an integer primary key, by default above that of every present row
//	{text}    in a migration: text that sorts by its bytes
//	{compact} in a migration, after CREATE TABLE (…): store rows in the primary key's tree
//
// Work is admitted for the tenant that package fair finds in its context, before it takes a connection or a place in a commit.
package database

import (
	"context"
	"crypto/x509"
	"database/sql"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/postern/postern/internal/fair"
)

// Timeout bounds each query and each transaction, so a stalled database fails calls instead of holding them.
const Timeout = 10 * time.Second

// ErrNoRows is what Query.Scan returns when nothing matched.
var ErrNoRows = sql.ErrNoRows

// Config says where data lives: in PostgreSQL if URL is set, else in SQLite files in Dir.
type Config struct {
	URL string
	Dir string
	// Roots vouch for PostgreSQL, unless URL has an sslrootcert.
	Roots *x509.CertPool
	// Login, unless nil, replaces the user and password of URL for new connections.
	Login *Login
	// Connections is the most that a service opens to PostgreSQL. 0 means the default.
	Connections int
	// StartEmpty names the services that may start anew although their data is lost.
	StartEmpty []string
}

// DB is one service's database.
type DB struct {
	name     string
	config   Config
	pool     *sql.DB
	places   *fair.Places    // one for each connection that the pool has to give
	sqlite   *sqliteEngine   // nil on PostgreSQL
	postgres *postgresEngine // nil on SQLite
	// stopWitness ends what Migrate has left running, if anything.
	stopWitness func()
	restarted   bool
	health      health
	writers     writers
	queries     sync.Map // query text -> the same in this engine's words
}

// Open opens the database of the named service. It does not wait for PostgreSQL; Migrate does.
func Open(ctx context.Context, config Config, service string) (*DB, error) {
	if config.URL != "" {
		return openPostgres(config, service)
	}
	db, err := openSQLite(ctx, config, service)
	if err == nil {
		db.places = new(fair.Places)
		db.places.Resize(db.pool.Stats().MaxOpenConnections - 1) // the writer has one
	}
	return db, err
}

// Shared reports whether other processes may be using this database too.
func (db *DB) Shared() bool { return db.sqlite == nil }

// Ping checks that the database answers.
func (db *DB) Ping(ctx context.Context) error {
	var one int
	return db.Peek(ctx, "SELECT 1").Scan(&one)
}

// Close releases the connections. No call may be running.
func (db *DB) Close() error {
	if db.sqlite != nil {
		return db.sqlite.close()
	}
	if db.stopWitness != nil {
		db.stopWitness()
	}
	return db.pool.Close()
}

// Query reads committed data, outside any transaction. It succeeds only once a failover cannot undo what it has read,
// which with synchronous standbys takes as long as a commit.
func (db *DB) Query(ctx context.Context, query string, args ...any) Query {
	return Query{ctx: ctx, db: db, text: query, args: args}
}

// Peek is Query without that wait, so it may see a commit that no standby has.
// It is for a read that can only refuse a call, or that a Write or a Query follows before anyone is told.
func (db *DB) Peek(ctx context.Context, query string, args ...any) Query {
	return Query{ctx: ctx, db: db, text: query, args: args, peek: true}
}

// Write runs change in a transaction and returns once that is durable. If change fails, nothing of it stays.
// What change has read is then durable too, even if it wrote nothing or refused: a repeat may trust work that it finds done.
// On SQLite concurrent writes share a commit and run one after another, so change must not wait for anything else.
// PostgreSQL runs them side by side at READ COMMITTED: use {lock} or a conditional UPDATE.
// Cancelling ctx does not abandon a write half way. After an error that is not change's own, it may have been committed.
// A failure of the database itself, here and in a Query, is a *fault.Outage.
func (db *DB) Write(ctx context.Context, change func(*Tx) error) error {
	return db.commit(ctx, &Tx{db: db}, change)
}

// WriteByKey is Write for a frequent transaction whose statements all find their rows by an index. PostgreSQL plans each of them once,
// and without a scan. Left to itself, it keeps the scan that it chose for a small table while that grows, until the next ANALYZE.
// On SQLite one that only inserts, and reads nothing, is made durable by a redo log. Its statements may be run again, with a later {now}.
func (db *DB) WriteByKey(ctx context.Context, change func(*Tx) error) error {
	return db.commit(ctx, &Tx{db: db, byKey: true}, change)
}

func (db *DB) commit(ctx context.Context, tx *Tx, change func(*Tx) error) error {
	defer db.writers.enter().RUnlock()
	if err := db.watchedWrite(ctx, tx, change); err != nil {
		return err
	}
	for _, hook := range tx.hooks {
		hook()
	}
	return nil
}

// Exec is Write for one statement. It returns how many rows changed.
func (db *DB) Exec(ctx context.Context, query string, args ...any) (changed int64, err error) {
	err = db.Write(ctx, func(tx *Tx) error {
		changed, err = tx.Exec(query, args...)
		return err
	})
	return changed, err
}

var (
	inList        = regexp.MustCompile(`\{in (\$\d+)\}`)
	fromList      = regexp.MustCompile(`\{list (\$\d+)\}`)
	postgresWords = strings.NewReplacer(
		"{now}", "(extract(epoch from clock_timestamp()) * 1000)::bigint", "{lock}", "FOR UPDATE", "{skip}", "FOR UPDATE SKIP LOCKED",
		"{serial}", "BIGINT GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY", "{text}", `TEXT COLLATE "C"`, "{compact}", "")
	sqliteWords = strings.NewReplacer(
		"{now}", "CAST(unixepoch('subsec') * 1000 AS INTEGER)", "{lock}", "", "{skip}", "",
		"{serial}", "INTEGER PRIMARY KEY", "{text}", "TEXT", "{compact}", "WITHOUT ROWID")
)

func (db *DB) translate(query string) string {
	if known, ok := db.queries.Load(query); ok {
		return known.(string)
	}
	// If PostgreSQL could see how long a list is, it would plan each run anew.
	words, in, list := postgresWords, "= ANY($1)", "unnest((SELECT $1::text[])) AS list (value)"
	if db.sqlite != nil {
		words, in, list = sqliteWords, "IN (SELECT value FROM json_each($1))", "json_each($1) AS list"
	}
	translated := fromList.ReplaceAllString(inList.ReplaceAllString(words.Replace(query), in), list)
	db.queries.Store(query, translated)
	return translated
}

// bind turns lists into JSON for SQLite, which has no arrays.
func (db *DB) bind(args []any) []any {
	if db.sqlite == nil {
		return args
	}
	for i, arg := range args {
		if list, ok := arg.([]string); ok {
			text, _ := json.Marshal(append([]string{}, list...))
			args = slices.Clone(args)
			args[i] = string(text)
		}
	}
	return args
}
