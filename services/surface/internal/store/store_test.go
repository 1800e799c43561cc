package store

import (
	"log/slog"
	"testing"

	"github.com/postern/postern/internal/database"
)

// withRows opens a migrated database, and runs the statements in it.
func withRows(t *testing.T, config database.Config, statements ...string) *database.DB {
	t.Helper()
	db, err := database.Open(t.Context(), config, "surface")
	check(t, err)
	t.Cleanup(func() { _ = db.Close() })
	check(t, db.Migrate(t.Context(), slog.New(slog.DiscardHandler), "surface", migrations))
	for _, statement := range statements {
		_, err = db.Exec(t.Context(), statement)
		check(t, err)
	}
	return db
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
