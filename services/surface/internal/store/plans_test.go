package store

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/database/databasetest"
)

func TestTheChoresDoNotReadTheInvokesThatHaveEndedSinceTheLastVacuum(t *testing.T) {
	t.Parallel()
	ctx, config := t.Context(), databasetest.Postgres(t)
	config.Connections = 1
	const ended = 20_000
	db := withRows(t, config,
		`ALTER TABLE invokes SET (autovacuum_enabled = false)`,
		fmt.Sprintf(`INSERT INTO invokes (call_id, request_id, session_id, page_session_id, started_at, holder, intent)
			SELECT 'call_z' || n, n, 's', 'p', {now}, '', repeat('x', 200)::bytea FROM generate_series(1, %d) AS n`, ended),
		`UPDATE invokes SET outcome = 'completed'`)
	read := func() (rows int) {
		check(t, db.Query(ctx, `SELECT pg_stat_force_next_flush()::text`).Scan(new(string)))
		check(t, db.Query(ctx, `SELECT seq_tup_read + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes i WHERE i.relid = t.relid)
			FROM pg_stat_user_tables t WHERE relname = 'invokes'`).Scan(&rows))
		return rows
	}
	s := &Store{db: db}
	for name, chore := range map[string]func() error{
		"the purge":                        func() error { return s.Purge(ctx, time.Hour, time.Hour) },
		"the search for abandoned invokes": func() error { _, err := s.Abandoned(ctx, time.Hour); return err },
	} {
		// A run cannot mark a row that an older transaction of another test might still see.
		for runs := 1; ; runs++ {
			before := read()
			check(t, chore())
			if rows := read() - before; rows < ended/10 {
				break
			} else if runs == 600 {
				t.Fatalf("%s still reads %d rows", name, rows)
			}
			time.Sleep(100 * time.Millisecond)
		}
	}
}

func TestManyDeliveriesAreNotComparedWithEachOther(t *testing.T) {
	t.Parallel()
	check(t, withRows(t, databasetest.Postgres(t)).WriteByKey(t.Context(), func(tx *database.Tx) error {
		steps, err := database.Strings(tx.Query(`EXPLAIN `+forgetDelivered, []string{"a", "b"}, []string{"c", "d"}, "replica"))
		if plan := strings.Join(steps, "\n"); !strings.Contains(plan, "hashed SubPlan") || !strings.Contains(plan, "Index Cond: (digest") {
			t.Error(plan)
		}
		return err
	}))
}
