package node_test

import (
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/postern/postern/internal/database/databasetest"
	"github.com/postern/postern/internal/node"
	"github.com/postern/postern/internal/node/nodetest"
)

// The start is held at the last service's table of replicas, and loses its connection there.
func TestAStartThatAnOutageInterruptsBeginsAgain(t *testing.T) {
	t.Parallel()
	db, ctx := databasetest.Postgres(t), t.Context()
	c := nodetest.Config(t, db)
	nodetest.Start(t, c).Stop()
	operator, err := pgx.Connect(ctx, db.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer operator.Close(ctx)
	run := func(statement string) int64 {
		tag, err := operator.Exec(ctx, statement)
		if err != nil {
			t.Fatal(err)
		}
		return tag.RowsAffected()
	}

	run("BEGIN; LOCK postern_surface.replicas")
	started := make(chan error, 1)
	go func() {
		n, err := node.Start(ctx, c)
		if err == nil {
			n.Stop()
		}
		started <- err
	}()
	nodetest.Eventually(t, "the start waits for the table", func() bool {
		return run(`SELECT pg_terminate_backend(pid) FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid))`) > 0
	})
	run("ROLLBACK")
	if err := <-started; err != nil {
		t.Fatal(err)
	}
}
