package database_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/database/databasetest"
)

func notes(keys ...string) database.Rows {
	rows := database.Rows{Set: database.Set{
		Each: `INSERT OR IGNORE INTO notes (id) VALUES ($1)`, All: `INSERT INTO notes (id) SELECT unnest($1::text[]) ON CONFLICT DO NOTHING RETURNING id`, Order: []int{0},
	}}
	for _, key := range keys {
		rows.Values = append(rows.Values, []any{key})
	}
	return rows
}

func TestSetsAreWrittenTogetherOrNotAtAll(t *testing.T) {
	t.Parallel()
	databasetest.Each(t, func(t *testing.T, config database.Config) {
		db, ctx := open(t, config), t.Context()
		must(t, db.Migrate(ctx, quiet, "notes", first))
		changed, err := db.WriteSets(ctx, notes("b"), notes(), notes("c", "b", "a"))
		if must(t, err); !slices.EqualFunc(changed, [][]bool{{true}, {}, {true, false, true}}, slices.Equal) {
			t.Errorf("these took effect: %v", changed)
		}
		repeat := notes("a")
		repeat.Set = database.Set{Each: `INSERT INTO notes (id) VALUES ($1)`, All: `INSERT INTO notes (id) SELECT unnest($1::text[])`}
		if _, err := db.WriteSets(ctx, notes("undone"), repeat); err == nil || database.MayPass(err) {
			t.Errorf("a repeated key gave %v", err)
		}
		if got := ids(t, db.Query(ctx, `SELECT id FROM notes ORDER BY id`)); !slices.Equal(got, []string{"a", "b", "c"}) {
			t.Errorf("the table has %v", got)
		}
	})
}

func TestByKeysScansNoSmallTable(t *testing.T) {
	t.Parallel()
	db := open(t, databasetest.Postgres(t))
	must(t, db.Migrate(t.Context(), quiet, "notes", first))
	_, err := db.Exec(t.Context(), `INSERT INTO notes SELECT n, repeat('x', 200)::bytea FROM generate_series(1, 500) AS n; ANALYZE notes`)
	must(t, err)
	keys := strings.Fields("1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20")
	if plan := strings.Join(ids(t, db.Query(t.Context(), `EXPLAIN `+db.ByKeys(`SELECT body FROM notes WHERE id`, "$1"), keys)), "\n"); strings.Contains(plan, "Seq Scan") {
		t.Error(plan)
	}
}
