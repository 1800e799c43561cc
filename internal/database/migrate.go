package database

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/pressly/goose/v3"
	versions "github.com/pressly/goose/v3/database"
)

// Migrate applies the files migrations/NNNN_name.sql that are new to this database, each in a transaction.
// One whose name ends in .postgres.sql does nothing on SQLite.
// part names the owner of the files, since a service and its outbox share a database. The service's own part comes first.
// It waits for PostgreSQL to come up, is safe when replicas start together, and refuses a newer schema and one that was lost.
func (db *DB) Migrate(ctx context.Context, log *slog.Logger, part string, files fs.FS) error {
	m, err := db.newMigration(part, files)
	if err != nil {
		return err
	}
	if db.Shared() {
		if err := db.awaitPostgres(ctx, log); err != nil {
			return fmt.Errorf("prepare the PostgreSQL schema %s: %w", Schema(db.name), err)
		}
	}
	for done := false; !done; {
		if done, err = m.stepWhenFree(ctx, log); err != nil {
			return err
		}
	}
	if part != db.name {
		return nil
	}
	return db.remember(ctx, log)
}

// migration keeps its versions in goose's table. It runs the files itself, since goose's runner needs a session of its own.
type migration struct {
	db    *DB
	part  string
	table versions.Store
	// texts are the files in the order of their names, and numbers their versions.
	texts   []string
	numbers []int64
}

func (db *DB) newMigration(part string, files fs.FS) (*migration, error) {
	m, dialect := &migration{db: db, part: part}, versions.DialectSQLite3
	if db.Shared() {
		dialect = versions.DialectPostgres
	}
	names, err := fs.Glob(files, "migrations/*.sql")
	if err != nil {
		return nil, err
	}
	for i, name := range names {
		number, err := goose.NumericComponent(name)
		if err != nil {
			return nil, err
		}
		if i > 0 && number <= m.numbers[i-1] {
			return nil, fmt.Errorf("%s does not have a higher number than %s", name, names[i-1])
		}
		text, err := fs.ReadFile(files, name)
		if err != nil {
			return nil, err
		}
		if strings.HasSuffix(name, ".postgres.sql") && !db.Shared() {
			text = []byte("SELECT 1")
		}
		m.texts, m.numbers = append(m.texts, db.translate(string(text))), append(m.numbers, number)
	}
	m.table, err = versions.NewStore(dialect, part+"_migrations")
	return m, err
}

// Calls at other replicas queue behind a migration that waits for a table, so it soon gives way and tries again.
const (
	briefLockWait = 200 * time.Millisecond
	// Every tenth try waits past PostgreSQL's deadlock_timeout, which is what makes an autovacuum let go.
	longLockWait = 1500 * time.Millisecond
	lockPause    = time.Second
	// These are SQLSTATEs.
	lockNotAvailable, deadlockDetected = "55P03", "40P01"
)

func (m *migration) stepWhenFree(ctx context.Context, log *slog.Logger) (done bool, err error) {
	for try := 1; ; try++ {
		wait := briefLockWait
		if try%10 == 0 {
			wait = longLockWait
		}
		done, err = m.step(ctx, wait)
		if refusal, ok := errors.AsType[*pgconn.PgError](err); !ok || refusal.Code != lockNotAvailable && refusal.Code != deadlockDetected {
			return done, err
		}
		if try%10 == 1 {
			log.WarnContext(ctx, "a migration waits for a table that something else is using, such as a backup", "error", err)
		}
		select {
		case <-time.After(lockPause):
		case <-ctx.Done():
			return false, errors.Join(ctx.Err(), err)
		}
	}
}

// step applies the next file, or reports that there is none.
func (m *migration) step(ctx context.Context, lockWait time.Duration) (done bool, err error) {
	conn, err := m.begin(ctx, lockWait)
	if err != nil {
		return false, fmt.Errorf("lock the %s database: %w", m.db.name, err)
	}
	defer func() {
		end := "COMMIT"
		if err != nil {
			end = "ROLLBACK"
		}
		if _, failed := conn.ExecContext(ctx, end); failed != nil {
			discard(conn)
			if err == nil {
				err = fmt.Errorf("migrate the %s database: %w", m.db.name, failed)
			}
		}
		_ = conn.Close()
	}()
	stored, err := m.version(ctx, conn)
	if err != nil {
		return false, err
	}
	known := int64(0)
	for i, number := range m.numbers {
		if known = number; number <= stored {
			continue
		}
		if _, err = conn.ExecContext(ctx, m.texts[i]); err == nil {
			err = m.table.Insert(ctx, conn, versions.InsertRequest{Version: number})
		}
		if err != nil {
			return false, fmt.Errorf("migrate the %s database to %s version %d: %w", m.db.name, m.part, number, err)
		}
		return false, nil
	}
	if stored > known {
		return false, fmt.Errorf("the %s database has %s schema version %d, newer than this binary's %d: run a newer postern, or restore a backup from before the upgrade",
			m.db.name, m.part, stored, known)
	}
	return true, nil
}

// begin starts a transaction that no other replica's migration runs beside. Older replicas hold the same lock for a session.
func (m *migration) begin(ctx context.Context, lockWait time.Duration) (*sql.Conn, error) {
	conn, err := m.db.pool.Conn(ctx)
	if err != nil {
		return nil, err
	}
	begin := "BEGIN IMMEDIATE"
	if e := m.db.postgres; e != nil {
		begin = fmt.Sprintf("%s; SELECT pg_advisory_xact_lock(hashtextextended('%s', 0)); SET LOCAL lock_timeout = %d", e.beginPooled, e.schema, lockWait.Milliseconds())
	}
	if _, err := conn.ExecContext(ctx, begin); err != nil {
		discard(conn)
		return nil, err
	}
	return conn, nil
}

// version reads the part's version. For a new part it makes the table of versions, and the schema.
func (m *migration) version(ctx context.Context, conn *sql.Conn) (int64, error) {
	find := `SELECT EXISTS (SELECT 1 FROM sqlite_schema WHERE name = $1), TRUE`
	if m.db.Shared() {
		find = fmt.Sprintf(`SELECT EXISTS (SELECT 1 FROM pg_tables WHERE tablename = $1 AND schemaname = '%[1]s'),
			EXISTS (SELECT 1 FROM pg_namespace WHERE nspname = '%[1]s')`, Schema(m.db.name))
	}
	var hasTable, hasSchema bool
	var stored int64
	err := conn.QueryRowContext(ctx, find, m.table.Tablename()).Scan(&hasTable, &hasSchema)
	if err == nil && hasTable {
		stored, err = m.table.GetLatestVersion(ctx, conn)
	}
	if err != nil {
		return 0, fmt.Errorf("read the version of the %s database: %w", m.db.name, err)
	}
	if hasTable {
		return stored, nil
	}
	if m.part == m.db.name {
		if err := m.db.checkNew(ctx, conn, hasSchema); err != nil {
			return 0, err
		}
	}
	// IF NOT EXISTS would need a privilege that a service's own role may lack.
	if !hasSchema {
		_, err = conn.ExecContext(ctx, "CREATE SCHEMA "+Schema(m.db.name))
	}
	if err == nil {
		err = m.table.CreateVersionTable(ctx, conn)
	}
	if err == nil {
		err = m.table.Insert(ctx, conn, versions.InsertRequest{Version: 0})
	}
	if err != nil {
		return 0, fmt.Errorf("prepare the %s database: %w", m.db.name, err)
	}
	return 0, nil
}

func (db *DB) awaitPostgres(ctx context.Context, log *slog.Logger) error {
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		err := db.Ping(ctx)
		if err == nil || misconfigured(err) {
			return err
		}
		log.WarnContext(ctx, "waiting for PostgreSQL", "error", err)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		}
	}
}
