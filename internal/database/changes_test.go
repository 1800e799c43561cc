package database_test

import (
	"errors"
	"testing"

	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/database/databasetest"
)

func TestEveryCommittedChangeOfARowIsNoted(t *testing.T) {
	t.Parallel()
	databasetest.Each(t, func(t *testing.T, config database.Config) {
		db, ctx := open(t, config), t.Context()
		must(t, db.Migrate(ctx, quiet, "notes", first))
		_, err := db.Exec(ctx, `CREATE TABLE tags (id TEXT, note TEXT REFERENCES notes ON DELETE CASCADE)`)
		must(t, err)
		changes, err := db.Follow(ctx, "id", "notes", "tags")
		if must(t, err); (changes == nil) != db.Shared() {
			t.Fatalf("Follow gives %v", changes)
		} else if changes == nil {
			return
		}
		for _, c := range []struct {
			statement, key string
			refusal        error
			want           bool
		}{
			{`INSERT INTO notes (id) VALUES ('a'); INSERT INTO tags VALUES ('tag', 'a')`, "a", nil, false},
			{`UPDATE notes SET body = 'x'`, "a", nil, true},
			{`UPDATE notes SET body = 'y'`, "a", errors.New("refused"), false},
			{`UPDATE notes SET body = 'y' WHERE id = 'other'`, "a", nil, false},
			{`INSERT INTO notes (id) VALUES ('a') ON CONFLICT DO UPDATE SET body = 'z'`, "a", nil, true},
			{`DELETE FROM notes`, "tag", nil, true},
		} {
			before := changes.Now()
			err := db.WriteByKey(ctx, func(tx *database.Tx) error {
				_, err := tx.Exec(c.statement)
				return errors.Join(err, c.refusal)
			})
			if !errors.Is(err, c.refusal) || changes.Since(before, c.key) != c.want || changes.Since(changes.Now(), c.key) {
				t.Errorf("%s: want changed to be %v until the next read; error %v", c.statement, c.want, err)
			}
		}
	})
}
