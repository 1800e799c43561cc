package database

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/postern/postern/internal/fair"
)

const (
	// directConnections for each service keep three all-in-one replicas under PostgreSQL's default of 100 connections.
	directConnections = 8
	// pooledConnections keep one under PgBouncer's default of 20, past which a client in session mode gets no answer.
	pooledConnections = 4
)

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

// postgresEngine makes the pool's connections, and keeps what they have shown of the server.
type postgresEngine struct {
	config *pgx.ConnConfig
	login  *Login
	pool   *sql.DB
	places fair.Places
	schema string
	// size is the pool's, or 0 for the default.
	size int
	// pooled is set before the first connection that goes through a pooler is used. From then on nothing is kept in a session.
	pooled atomic.Bool
	// beginPooled starts a transaction that brings its own settings.
	beginPooled string
	// aloneAt is when the server last had no synchronous standbys to wait for.
	aloneAt  atomic.Pointer[time.Time]
	reportee atomic.Pointer[reportee]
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
	another := func(server *pgconn.FallbackConfig) bool {
		return server.Host != config.Host || server.Port != config.Port
	}
	if config.ValidateConnect == nil && slices.ContainsFunc(config.Fallbacks, another) {
		config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	// A pooler refuses most other startup parameters, or drops them.
	config.RuntimeParams["application_name"] = "postern-" + service
	delete(config.RuntimeParams, "search_path")
	config.OnNotice = onNotice
	e := &postgresEngine{config: config, login: cmp.Or(c.Login, new(Login)), schema: Schema(service), size: c.Connections}
	e.beginPooled = "BEGIN ISOLATION LEVEL READ COMMITTED; " + e.settings(true)
	e.pool = sql.OpenDB(e)
	e.resize(directConnections)
	e.pool.SetConnMaxIdleTime(5 * time.Minute)
	return &DB{name: service, config: c, pool: e.pool, places: &e.places, postgres: e}, nil
}

func (e *postgresEngine) resize(byDefault int) {
	e.pool.SetMaxOpenConns(cmp.Or(e.size, byDefault))
	e.pool.SetMaxIdleConns(cmp.Or(e.size, byDefault))
	e.places.Resize(cmp.Or(e.size, byDefault))
}

// settings is a SELECT that prepares a session, or one transaction.
// A frozen replica must not keep its row locks, and commit must hear the server's warnings.
// What follows a lock must see what its last holder wrote, whatever isolation the server has by default.
func (e *postgresEngine) settings(local bool) string {
	return fmt.Sprintf(`SELECT set_config('search_path', '%[2]s', %[1]t), set_config('idle_in_transaction_session_timeout', '%[3]d', %[1]t),
		set_config('client_min_messages', 'warning', %[1]t), set_config('default_transaction_isolation', 'read committed', %[1]t)`, local, e.schema, Timeout.Milliseconds())
}

// Driver implements driver.Connector.
func (*postgresEngine) Driver() driver.Driver { return stdlib.GetDefaultDriver() }

// Connect implements driver.Connector.
func (e *postgresEngine) Connect(ctx context.Context) (driver.Conn, error) {
	config, pooled := *e.config, e.pooled.Load()
	if pooled && config.DefaultQueryExecMode == pgx.QueryExecModeCacheStatement {
		config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe // names no statement
	}
	conn, err := stdlib.GetConnector(config, stdlib.OptionBeforeConnect(e.login.apply)).Connect(ctx)
	if err != nil || pooled {
		return conn, err
	}
	// A pooler greets its client with a process id of its own making. Only a session that is ours alone gets the settings.
	native := conn.(*stdlib.Conn).Conn()
	probing, cancel := context.WithTimeout(ctx, config.ConnectTimeout)
	defer cancel()
	direct, err := native.Exec(probing, fmt.Sprintf("%s WHERE pg_backend_pid() = %d", e.settings(false), native.PgConn().PID()))
	if err == nil && direct.RowsAffected() == 1 {
		return conn, nil
	}
	_ = conn.Close()
	if err != nil {
		return nil, fmt.Errorf("the first query of a connection failed; if there is a pooler, it may have no server connection free: %w", err)
	}
	e.pooled.Store(true)
	e.resize(pooledConnections)
	return e.Connect(ctx)
}

// acquire returns a connection on which first has succeeded. That passes over those that a restart of the server has left dead in the pool.
// If first sends nothing, it is left to the driver, which tries a connection that was idle for a second.
func (e *postgresEngine) acquire(ctx context.Context, first func(*sql.Conn) error) (*sql.Conn, error) {
	for attempt := 0; ; attempt++ {
		conn, err := e.pool.Conn(ctx)
		if err != nil {
			return nil, err
		}
		if err = first(conn); err == nil {
			return conn, nil
		}
		discard(conn)
		if attempt >= cmp.Or(e.size, directConnections) {
			return nil, err
		}
	}
}

// discard keeps a connection in an unknown state out of the pool.
func discard(conn *sql.Conn) {
	_ = conn.Raw(func(any) error { return driver.ErrBadConn })
}

func (tx *Tx) pipeline(query string, argLists [][]any) ([]int64, error) {
	var batch pgx.Batch
	changed := make([]int64, len(argLists))
	for i, args := range argLists {
		batch.Queue(tx.db.translate(query), args...).Exec(func(tag pgconn.CommandTag) error {
			changed[i] = tag.RowsAffected()
			tx.note(query, changed[i])
			return nil
		})
	}
	return changed, tx.send(&batch)
}

func (tx *Tx) send(batch *pgx.Batch) error {
	return tx.conn.Raw(func(raw any) error { return raw.(*stdlib.Conn).Conn().SendBatch(tx.ctx, batch).Close() })
}
