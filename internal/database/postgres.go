package database

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

// connectionsPerService keeps three all-in-one replicas under PostgreSQL's default of 100 connections.
const connectionsPerService = 8

// Schema is the name of a service's PostgreSQL schema.
func Schema(service string) string { return "postern_" + service }

// Login is a user and password that can change while the pool is open. The zero value changes nothing.
type Login struct {
	latest atomic.Pointer[pgx.ConnConfig]
}

// Set takes them from a URL, and ignores the rest of it: connections to two databases must not share a pool.
func (l *Login) Set(address string) error {
	config, err := parse(address)
	if err == nil {
		l.latest.Store(config)
	}
	return err
}

func (l *Login) apply(_ context.Context, config *pgx.ConnConfig) error {
	if latest := l.latest.Load(); latest != nil {
		config.User, config.Password = latest.User, latest.Password
	}
	return nil
}

func parse(address string) (*pgx.ConnConfig, error) {
	config, err := pgx.ParseConfig(address)
	if err != nil {
		// The parser's own message may quote the password.
		return nil, errors.New("the database URL is not valid, or a TLS file that it names cannot be read; it looks like postgres://user:password@host:5432/name")
	}
	return config, nil
}

func openPostgres(c Config, service string) (*DB, error) {
	config, err := parse(c.URL)
	if err != nil {
		return nil, err
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = Timeout / 2
	}
	for _, server := range append([]*pgconn.FallbackConfig{{TLSConfig: config.TLSConfig}}, config.Fallbacks...) {
		if server.TLSConfig != nil && server.TLSConfig.RootCAs == nil {
			server.TLSConfig.RootCAs = c.Roots
		}
	}
	config.RuntimeParams["search_path"] = Schema(service)
	config.RuntimeParams["application_name"] = "postern-" + service
	// A frozen replica must not keep its row locks.
	config.RuntimeParams["idle_in_transaction_session_timeout"] = strconv.FormatInt(Timeout.Milliseconds(), 10)
	pool := stdlib.OpenDB(*config, stdlib.OptionBeforeConnect(cmp.Or(c.Login, new(Login)).apply))
	pool.SetMaxOpenConns(connectionsPerService)
	pool.SetMaxIdleConns(connectionsPerService)
	pool.SetConnMaxIdleTime(5 * time.Minute)
	return &DB{name: service, pool: pool}, nil
}

func (db *DB) writePostgres(ctx context.Context, tx *Tx, change func(*Tx) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), Timeout)
	defer cancel()
	conn, err := db.begin(ctx)
	if err != nil {
		return err
	}
	ended := false
	defer func() {
		if !ended {
			discard(conn)
		}
		_ = conn.Close()
	}()
	tx.ctx, tx.conn = ctx, conn
	if err := change(tx); err != nil {
		_, failed := conn.ExecContext(ctx, "ROLLBACK")
		ended = failed == nil
		return err
	}
	return conn.Raw(func(raw any) error {
		tag, err := raw.(*stdlib.Conn).Conn().Exec(ctx, "COMMIT")
		if ended = err == nil; ended && tag.String() == "ROLLBACK" {
			return pgx.ErrTxCommitRollback
		}
		return err
	})
}

// begin passes over connections that a restart of the server has left dead in the pool.
func (db *DB) begin(ctx context.Context) (*sql.Conn, error) {
	for attempt := 0; ; attempt++ {
		conn, err := db.pool.Conn(ctx)
		if err != nil {
			return nil, err
		}
		if _, err = conn.ExecContext(ctx, "BEGIN"); err == nil {
			return conn, nil
		}
		discard(conn)
		if attempt == connectionsPerService {
			return nil, err
		}
	}
}

// discard keeps a connection in an unknown state out of the pool.
func discard(conn *sql.Conn) {
	_ = conn.Raw(func(any) error { return driver.ErrBadConn })
}

func (tx *Tx) pipeline(query string, argLists [][]any) ([]int64, error) {
	var queued pgx.Batch
	for _, args := range argLists {
		queued.Queue(tx.db.translate(query), args...)
	}
	changed := make([]int64, len(argLists))
	return changed, tx.conn.Raw(func(raw any) error {
		results := raw.(*stdlib.Conn).Conn().SendBatch(tx.ctx, &queued)
		for i := range changed {
			tag, err := results.Exec()
			if err != nil {
				break // Close reports it
			}
			changed[i] = tag.RowsAffected()
		}
		return results.Close()
	})
}
