package database_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/database/databasetest"
)

func TestEveryCommittedChangeOfARowIsNoted(t *testing.T) {
	t.Parallel()
	db, ctx := open(t, databasetest.SQLite(t)), t.Context()
	must(t, db.Migrate(ctx, quiet, "notes", first))
	_, err := db.Exec(ctx, `CREATE TABLE tags (id TEXT, note TEXT REFERENCES notes ON DELETE CASCADE)`)
	must(t, err)
	var heard []string
	must(t, db.Follow(ctx, func(keys []string) func() { return func() { heard = append(heard, keys...) } }, "id", "notes", "tags"))
	for _, c := range []struct {
		statement string
		refusal   error
		want      []string
	}{
		{`INSERT INTO notes (id) VALUES ('a'); INSERT INTO tags VALUES ('tag', 'a')`, nil, nil},
		{`UPDATE notes SET body = 'x'`, nil, []string{"a"}},
		{`UPDATE notes SET body = 'y'`, errors.New("refused"), nil},
		{`UPDATE notes SET body = 'y' WHERE id = 'other'`, nil, nil},
		{`INSERT INTO notes (id) VALUES ('a') ON CONFLICT DO UPDATE SET body = 'z'`, nil, []string{"a"}},
		{`DELETE FROM notes`, nil, []string{"a", "tag"}},
	} {
		heard = nil
		err := db.WriteByKey(ctx, func(tx *database.Tx) error {
			_, err := tx.Exec(c.statement)
			return errors.Join(err, c.refusal)
		})
		if slices.Sort(heard); !errors.Is(err, c.refusal) || !slices.Equal(heard, c.want) {
			t.Errorf("%s: heard of %v, not %v; error %v", c.statement, heard, c.want, err)
		}
	}
}

func TestATransactionHearsItsOwnReportsAndNoOthers(t *testing.T) {
	t.Parallel()
	config := databasetest.Postgres(t)
	config.Connections = 1
	db, ctx, refused := open(t, config), t.Context(), errors.New("refused")
	must(t, db.Migrate(ctx, quiet, "notes", first))
	var heard []string
	db.OnReports(func(_ context.Context, _ *database.Tx, keys []string) error {
		heard = append(heard, keys...)
		return refused
	})
	write := func(refusal error, keys ...string) error {
		return db.Write(ctx, func(tx *database.Tx) error {
			for _, key := range keys {
				_, err := tx.Exec(`INSERT INTO log (at) VALUES (1); DO $$ BEGIN RAISE INFO USING ERRCODE = 'PN001', MESSAGE = '` + key + `'; END $$`)
				must(t, err)
			}
			return refusal
		})
	}
	for _, err := range []error{write(refused, "undone"), write(nil, "b", "a", "b")} {
		if !errors.Is(err, refused) {
			t.Errorf("a write gave %v", err)
		}
	}
	if stayed := ids(t, db.Query(ctx, `SELECT at::text FROM log`)); !slices.Equal(heard, []string{"a", "b"}) || len(stayed) > 0 {
		t.Errorf("heard of %v, and %v stayed", heard, stayed)
	}
}
