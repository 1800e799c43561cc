// Package databasetest gives tests an empty database on each engine.
package databasetest

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/postern/postern/internal/database"
)

// urlVariable names a PostgreSQL server on which tests may create and drop databases.
const urlVariable = "POSTERN_TEST_DATABASE_URL"

// Each runs test on SQLite and on PostgreSQL.
func Each(t *testing.T, test func(t *testing.T, config database.Config)) {
	t.Helper()
	t.Run("sqlite", func(t *testing.T) { test(t, SQLite(t)) })
	t.Run("postgres", func(t *testing.T) { test(t, Postgres(t)) })
}

// SQLite returns an empty data folder.
func SQLite(t testing.TB) database.Config {
	t.Helper()
	return database.Config{Dir: t.TempDir()}
}

// Postgres returns a new database that is dropped after the test. Without a server it skips, but fails under CI.
func Postgres(t testing.TB) database.Config {
	t.Helper()
	server := os.Getenv(urlVariable)
	if server == "" {
		Missing(t, "PostgreSQL (set "+urlVariable+")")
	}
	address, err := url.Parse(server)
	if err != nil {
		t.Fatalf("%s: %v", urlVariable, err)
	}
	name := "test_" + strings.ToLower(rand.Text())
	run(t, server, "CREATE DATABASE "+name)
	t.Cleanup(func() { run(t, server, "DROP DATABASE "+name+" WITH (FORCE)") })
	address.Path = "/" + name
	return database.Config{URL: address.String(), Dir: t.TempDir()}
}

// Missing skips a test for want of a program. CI must run everything, so there it fails.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("CI needs %s", what)
	}
	t.Skipf("skipped for want of %s", what)
}

func run(t testing.TB, server, statement string) {
	t.Helper()
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, server)
	if err != nil {
		t.Fatalf("%s: %v", urlVariable, err)
	}
	defer func() { _ = conn.Close(ctx) }()
	if _, err := conn.Exec(ctx, statement); err != nil {
		t.Fatalf("%s: %v", statement, err)
	}
}
