package journal

import (
	"errors"
	"slices"
	"testing"
	"time"

	"go.opentelemetry.io/otel/metric/noop"
	"google.golang.org/protobuf/proto"

	auditv1 "github.com/postern/postern/gen/postern/audit/v1"
	"github.com/postern/postern/internal/bus/bustest"
	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/database/databasetest"
	"github.com/postern/postern/internal/platform/platformtest"
	"github.com/postern/postern/services/surface/internal/envelope"
	"github.com/postern/postern/services/surface/internal/errcode"
	"github.com/postern/postern/services/surface/internal/store"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// withPage returns a journal that does not run. Its page "p" has the epoch 2, and the agents "first", "seated" and "undescribed".
func withPage(t *testing.T, config database.Config) (*Journal, *database.DB) {
	t.Helper()
	env, ctx := platformtest.Env(t, bustest.Start(t, "").Addr), t.Context()
	env.DB = must(database.Open(ctx, config, "surface"))
	t.Cleanup(func() { _ = env.DB.Close() })
	s := must(store.Open(ctx, env))
	must(env.DB.Exec(ctx, `INSERT INTO page_sessions (id, token_hash, tenant_id, user_id, scope, public_demo, expires_at, epoch, agent_session_id)
		VALUES ('p', 'p', 't', 'u', '[]', FALSE, 0, 2, 'first')`))
	must(env.DB.Exec(ctx, `INSERT INTO agent_sessions (id, tenant_id, user_id, page_session_id, expires_at, seated_in, undescribed)
		VALUES ('seated', 't', 'u', 'p', 0, 'p', FALSE), ('undescribed', 't', 'u', 'p', 0, 'p', TRUE), ('moved', 't', 'u', 'q', 0, 'p', FALSE)`))
	return New(s, env.Log, noop.Int64Counter{}), env.DB
}

func reservation(call, request, agent string, epoch int64) store.Reservation {
	return store.Reservation{Intent: &auditv1.Event{Id: call, RequestId: request, SessionId: agent, PageSessionId: "p"}, Epoch: epoch}
}

func ending(call, outcome, code string) store.Ending {
	return store.Ending{Event: &auditv1.Event{Id: call, TenantId: "t", Outcome: outcome, Code: code}}
}

func TestEachCallOfABatchIsJudgedByItself(t *testing.T) {
	t.Parallel()
	databasetest.Each(t, func(t *testing.T, config database.Config) {
		j, db := withPage(t, config)
		ctx := t.Context()
		_, made, err := j.store.Reserve(ctx, nil, []store.Reservation{
			reservation("a", "9", "first", 2), reservation("stale", "8", "first", 1), reservation("b", "9", "seated", 2),
			reservation("blind", "7", "undescribed", 2), reservation("gone", "6", "moved", 2), reservation("stranger", "5", "nobody", 2),
			reservation("c", "4", "first", 2), reservation("twin", "4", "first", 2), reservation("d", "3", "first", 2),
		})
		if err != nil {
			t.Fatal(err)
		}
		if want := []bool{true, false, true, false, false, false, true, false, true}; !slices.Equal(made, want) {
			t.Fatalf("made %v, want %v", made, want)
		}

		// An id that was released is free for the very next reservation.
		j.Note(store.Changes{Released: []string{"d"}})
		if !must(j.Reserve(ctx, reservation("e", "3", "first", 2))) || must(j.Reserve(ctx, reservation("again", "3", "first", 2))) {
			t.Error("a released id was not free exactly once")
		}

		lost := errcode.PageDisconnected.Name
		j.Note(store.Changes{Endings: []store.Ending{
			ending("a", "completed", ""), ending("b", envelope.Unanswered, lost), ending("c", "failed", "X"), ending("stale", "completed", ""),
			ending("a", envelope.Unanswered, lost), ending("b", "completed", ""), ending("c", "failed", "X"),
		}})
		if err := j.Flush(ctx); err != nil {
			t.Fatal(err)
		}
		rows := must(database.Strings(db.Query(ctx, `SELECT call_id || ' ' || outcome FROM invokes ORDER BY call_id`)))
		if want := []string{"a completed", "b completed", "c failed", "e "}; !slices.Equal(rows, want) {
			t.Errorf("the rows are %q, want %q", rows, want)
		}
		var body []byte
		var batch auditv1.EventBatch
		if db.Query(ctx, `SELECT body FROM outbox`).Scan(&body) != nil || proto.Unmarshal(body, &batch) != nil {
			t.Fatal("the outbox has no batch")
		}
		var recorded []string
		for _, event := range batch.GetEvents() {
			recorded = append(recorded, event.GetId()+" "+event.GetOutcome())
		}
		if want := []string{"a completed", "b unknown", "c failed", "b_late completed"}; !slices.Equal(recorded, want) {
			t.Errorf("the events are %q, want %q", recorded, want)
		}
	})
}

func TestOfTwinWritesOneBeginsUntilItsAnswerIsDelivered(t *testing.T) {
	t.Parallel()
	databasetest.Each(t, func(t *testing.T, config database.Config) {
		j, _ := withPage(t, config)
		ctx := t.Context()
		write := func(digest, id string) store.Write {
			return store.Write{Digest: digest, SessionID: "first", RequestID: id}
		}
		begins := func(w store.Write, want bool) {
			t.Helper()
			if must(j.Begin(ctx, w)) != want {
				t.Fatalf("%v: want begun to be %v", w, want)
			}
		}
		answer := func(w store.Write, lost bool) {
			t.Helper()
			j.Note(store.Changes{Deliveries: []store.Delivery{{Write: w, Lost: lost}}})
			must(0, j.Flush(ctx))
		}
		begins(write("d", "1"), true)
		must(j.Reserve(ctx, reservation("call", "1", "first", 2)))
		if got := must(j.store.Unanswered(ctx, "d")); got.RequestID != "1" {
			t.Fatalf("the invoke was reserved, and its write is on record as %+v", got)
		}
		answer(write("d", "1"), false)
		begins(write("d", "2"), true)
		begins(write("d", "3"), false)
		answer(write("d", "2"), false)
		begins(write("d", "4"), true)
		begins(write("d", "5"), false)

		begins(write("e", "6"), true)
		answer(write("e", "6"), true)
		must(0, j.store.Purge(ctx, time.Hour, time.Hour))
		begins(write("e", "7"), false)
	})
}

func TestWhoeverWaitsForAChangeHearsOnlyOnceItIsWritten(t *testing.T) {
	t.Parallel()
	databasetest.Each(t, func(t *testing.T, config database.Config) {
		j, db := withPage(t, config)
		ctx, heard := t.Context(), 0
		j.Note(store.Changes{Disconnects: []store.Disconnect{{PageSessionID: "p", Epoch: 2}}}, func() { heard++ })
		must(db.Exec(ctx, `ALTER TABLE page_sessions RENAME TO away`))
		if j.Flush(ctx) == nil || heard != 0 {
			t.Fatalf("heard %d times of a change that cannot be written", heard)
		}
		must(db.Exec(ctx, `ALTER TABLE away RENAME TO page_sessions`))
		if must(0, errors.Join(j.Flush(ctx), j.Flush(ctx))); heard != 1 {
			t.Errorf("heard %d times", heard)
		}
	})
}

func TestNothingIsReservedWhileEndingsCannotBeWritten(t *testing.T) {
	t.Parallel()
	databasetest.Each(t, func(t *testing.T, config database.Config) {
		j, db := withPage(t, config)
		ctx := t.Context()
		must(j.Reserve(ctx, reservation("a", "1", "first", 2)))
		must(db.Exec(ctx, `ALTER TABLE outbox RENAME TO away`))
		j.Note(store.Changes{Endings: []store.Ending{ending("a", "completed", "")}})
		time.Sleep(maxBehind)
		if made, err := j.Reserve(ctx, reservation("b", "2", "first", 2)); made || err == nil {
			t.Fatalf("made is %v, and the error %v", made, err)
		}
		must(db.Exec(ctx, `ALTER TABLE away RENAME TO outbox`))
		if !must(j.Reserve(ctx, reservation("c", "2", "first", 2))) {
			t.Error("the id is not free")
		}
	})
}
