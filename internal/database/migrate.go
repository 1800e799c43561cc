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
)

// Migrate applies the files migrations/NNNN_name.sql that are new to this database, each in a transaction.
// part names the owner of the files, since a service and its outbox share a database.
// It waits for PostgreSQL to come up, is safe when replicas start together, and refuses a newer schema.
func (db *DB) Migrate(ctx context.Context, log *slog.Logger, part string, files fs.FS) error {
	dialect := goose.DialectSQLite3
	if db.Shared() {
		dialect = goose.DialectPostgres
		lock, err := db.lockSchema(ctx, log)
		if err != nil {
			return fmt.Errorf("prepare the PostgreSQL schema %s: %w", Schema(db.name), err)
		}
		defer discard(lock)
	}
	migrations, err := db.readMigrations(files)
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(dialect, db.pool, nil, goose.WithTableName(part+"_migrations"),
		goose.WithDisableGlobalRegistry(true), goose.WithGoMigrations(migrations...))
	if err != nil {
		return err
	}
	stored, known, err := provider.GetVersions(ctx)
	if err != nil {
		return fmt.Errorf("read the version of the %s database: %w", db.name, err)
	}
	if stored > known {
		return fmt.Errorf("the %s database has %s schema version %d, newer than this binary's %d: run a newer postern, or restore a backup from before the upgrade",
			db.name, part, stored, known)
	}
	if _, err := provider.Up(ctx); err != nil {
		return fmt.Errorf("migrate the %s database: %w", db.name, err)
	}
	return nil
}

func (db *DB) readMigrations(files fs.FS) ([]*goose.Migration, error) {
	names, err := fs.Glob(files, "migrations/*.sql")
	if err != nil {
		return nil, err
	}
	var migrations []*goose.Migration
	for _, name := range names {
		version, err := goose.NumericComponent(name)
		if err != nil {
			return nil, err
		}
		text, err := fs.ReadFile(files, name)
		if err != nil {
			return nil, err
		}
		migrations = append(migrations, goose.NewGoMigration(version, &goose.GoFunc{RunTx: func(ctx context.Context, tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, db.translate(string(text)))
			return err
		}}, nil))
	}
	return migrations, nil
}

// lockSchema creates the schema if need be. The lock lasts as long as the returned connection.
func (db *DB) lockSchema(ctx context.Context, log *slog.Logger) (*sql.Conn, error) {
	conn, err := db.awaitPostgres(ctx, log)
	if err != nil {
		return nil, err
	}
	schema, exists := Schema(db.name), false
	if _, err = conn.ExecContext(ctx, "SELECT pg_advisory_lock(hashtextextended($1, 0))", schema); err == nil {
		err = conn.QueryRowContext(ctx, "SELECT EXISTS (SELECT 1 FROM pg_namespace WHERE nspname = $1)", schema).Scan(&exists)
	}
	// IF NOT EXISTS would need a privilege that a service's own role may lack.
	if err == nil && !exists {
		_, err = conn.ExecContext(ctx, "CREATE SCHEMA "+schema)
	}
	if err != nil {
		discard(conn)
		return nil, err
	}
	return conn, nil
}

func (db *DB) awaitPostgres(ctx context.Context, log *slog.Logger) (*sql.Conn, error) {
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		conn, err := db.pool.Conn(ctx)
		refusal, answered := errors.AsType[*pgconn.PgError](err)
		// Waiting does not mend a wrong password (class 28) or a missing database (3D).
		if err == nil || answered && (strings.HasPrefix(refusal.Code, "28") || strings.HasPrefix(refusal.Code, "3D")) {
			return conn, err
		}
		log.WarnContext(ctx, "waiting for PostgreSQL", "error", err)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, errors.Join(ctx.Err(), err)
		}
	}
}
