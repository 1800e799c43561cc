package store

import (
	"context"
	"testing"

	auditv1 "github.com/postern/postern/gen/postern/audit/v1"
	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/database/databasetest"
	"github.com/postern/postern/internal/outbox"
)

// Each commit is given the row "b" before "a". Another transaction has "a", as a revocation or a replica's commit would, and then takes "b".
func TestACommitLocksRowsInOneOrder(t *testing.T) {
	ctx := context.Background()
	const twoRows = ` FROM unnest(ARRAY['b', 'a']) AS id`
	db := withRows(t, databasetest.Postgres(t),
		`INSERT INTO page_sessions (id, token_hash, tenant_id, user_id, scope, public_demo, expires_at, epoch, agent_session_id) SELECT id, id, 't', 'u', '[]', FALSE, 0, 1, 's'`+twoRows,
		`INSERT INTO invokes (call_id, request_id, session_id, page_session_id, started_at, holder, intent, outcome) SELECT id, id, 's', 'a', 0, '', '', 'completed'`+twoRows)
	s := &Store{db: db, Outbox: &outbox.Outbox{}}
	asked := []Approval{{CallID: "b"}}
	for _, c := range []struct {
		name, table, key string
		changes          Changes
	}{
		{"two tabs close", "page_sessions", "id", Changes{Disconnects: []Disconnect{{"b", 1}, {"a", 1}}}},
		{"two invokes change", "invokes", "call_id", Changes{Approvals: asked, Judgements: []Judgement{{Intent: &auditv1.Event{Id: "a"}}}}},
	} {
		committed := make(chan error, 1)
		if err := db.Write(ctx, func(tx *database.Tx) error {
			_, err := tx.Exec(`UPDATE ` + c.table + ` SET ` + c.key + ` = 'a' WHERE ` + c.key + ` = 'a'`)
			go func() { committed <- s.Apply(ctx, c.changes) }()
			for waits := false; err == nil && !waits; {
				err = tx.Query(`SELECT EXISTS (SELECT 1 FROM pg_locks WHERE NOT granted AND transactionid = pg_current_xact_id()::xid), pg_sleep(0.01)::text`).Scan(&waits, new(string))
			}
			if err == nil {
				_, err = tx.Exec(`SELECT 1 FROM ` + c.table + ` WHERE ` + c.key + ` = 'b' FOR UPDATE NOWAIT`)
			}
			return err
		}); err != nil {
			t.Errorf("%s: %v", c.name, err)
		}
		check(t, <-committed)
	}
}
