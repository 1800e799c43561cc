package audit_test

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	auditv1 "github.com/postern/postern/gen/postern/audit/v1"
	"github.com/postern/postern/gen/postern/audit/v1/auditv1connect"
	"github.com/postern/postern/internal/auditlog"
	"github.com/postern/postern/internal/auditlog/audittest"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/database/databasetest"
	"github.com/postern/postern/internal/node"
	"github.com/postern/postern/internal/node/nodetest"
)

type query = auditv1.ListEventsRequest

func start(t testing.TB, db database.Config) (*node.Node, auditv1connect.AuditServiceClient) {
	t.Helper()
	n := nodetest.Start(t, nodetest.Config(t, db, "audit"))
	return n, audittest.Client(n, nodetest.AcmeAuditor, "")
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAnEventIsStoredOnceAndListedAsItWasSent(t *testing.T) {
	databasetest.Each(t, func(t *testing.T, db database.Config) {
		n, _ := start(t, db)
		sent := audittest.Calls("acme", 3)
		sent[1].Capability, sent[1].Traceparent = "<img src=x>\x00'\"", "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
		audittest.Deliver(t, n, sent[0], sent[1], sent[0])
		n.Stop()
		n, client := start(t, db)
		audittest.Deliver(t, n, sent...)

		listed := audittest.List(t, client, &query{})
		if len(listed) != len(sent) {
			t.Fatalf("listed %v", listed)
		}
		for i, event := range sent {
			event.Index, event.Traceparent = new(uint64(i)), ""
			if got := listed[len(sent)-1-i]; !proto.Equal(got, event) {
				t.Errorf("got  %v\nwant %v", got, event)
			}
		}
	})
}

func TestABadEventHoldsUpNoOther(t *testing.T) {
	databasetest.Each(t, func(t *testing.T, db database.Config) {
		n, client := start(t, db)
		events := audittest.Calls("acme", 9)
		events[0].Id = ""
		events[1].Id = "nul\x00"
		events[2].Id = strings.Repeat("long", 5000)
		events[3].At = nil
		events[4].At, events[4].ExpiresAt = &timestamppb.Timestamp{Seconds: 1 << 60}, &timestamppb.Timestamp{Nanos: -1}
		events[5].Outcome = "\x00"
		events[6].TenantId = "no\x00tenant"
		events[7].Type, events[7].PrunedBefore = auditlog.TypePruned, 99
		notUTF8 := []byte{0x0a, 0x03, 0x0a, 0x01, 0xff}
		body := slices.Concat(notUTF8, audittest.Encode(t, events...), []byte{0x0a, 0x7f, 0x01})
		for range 2 {
			if !audittest.Send(t, n, body) {
				t.Fatal("the batch was refused")
			}
		}
		var got []string
		for _, event := range audittest.List(t, client, &query{}) {
			got = append(got, event.GetRequestId())
		}
		if want := "req-8 req-5 req-4 req-3 req-2 req-1 req-0"; strings.Join(got, " ") != want {
			t.Errorf("stored %v, want %s", got, want)
		}
	})
}

func TestEventsOfAFormerTenantAreKept(t *testing.T) {
	n, _ := start(t, databasetest.SQLite(t))
	audittest.Deliver(t, n, audittest.Calls("former tenant+", 2)...)
	n.Reload(must(config.Parse([]byte(`{"tenants":[{"id":"former tenant+","origin":"https://a.example"}]}`))))
	client := audittest.Client(n, nodetest.AdminToken, "former tenant+")
	if state := must(client.GetLogState(t.Context(), &auditv1.GetLogStateRequest{})); state.GetSize() != 2 || !state.GetVerified() {
		t.Fatalf("got %v", state)
	}
}

func TestABatchThatWasNotCommittedIsNotAcknowledged(t *testing.T) {
	databasetest.Each(t, func(t *testing.T, db database.Config) {
		n, client := start(t, db)
		body := audittest.Encode(t, audittest.Calls("acme", 5)...)
		audittest.Tamper(t, db, `ALTER TABLE counts RENAME TO away`)
		if audittest.Send(t, n, body) || len(audittest.List(t, client, &query{})) > 0 {
			t.Fatal("a failed transaction was acknowledged, or left events")
		}
		audittest.Tamper(t, db, `ALTER TABLE away RENAME TO counts`)
		if !audittest.Send(t, n, body) || len(audittest.List(t, client, &query{})) != 5 {
			t.Fatal("the second delivery did not store the events")
		}
	})
}

func TestReplicasBuildOneTreeAndSignNoFork(t *testing.T) {
	db := databasetest.Postgres(t)
	events := slices.Concat(audittest.Calls("acme", 1200), audittest.Calls("globex", 1200))
	var mu sync.Mutex
	var signed []*auditv1.Checkpoint
	var client auditv1connect.AuditServiceClient
	var work sync.WaitGroup
	begin := make(chan struct{})
	for replica := range 3 {
		n, own := start(t, database.Config{URL: db.URL, Dir: t.TempDir()})
		client = own
		work.Go(func() {
			<-begin
			// Every replica gets every event, in an order of its own, in batches that span both tenants.
			for step := range 24 {
				at := (step + 8*replica) % 24 * 50
				audittest.Deliver(t, n, slices.Concat(events[1200+at:][:50], events[at:][:50])...)
				answer, err := own.GetCheckpoint(t.Context(), &auditv1.GetCheckpointRequest{})
				if err != nil {
					t.Error(err)
					return
				}
				mu.Lock()
				signed = append(signed, answer.GetCheckpoint())
				mu.Unlock()
			}
		})
	}
	close(begin)
	work.Wait()
	state := must(client.GetLogState(t.Context(), &auditv1.GetLogStateRequest{}))
	if state.GetSize() != 1200 || state.GetChecked() != 1200 || !state.GetVerified() {
		t.Fatalf("got %v", state)
	}
	for _, earlier := range signed {
		checkConsistency(t, client, earlier, state.GetCheckpoint())
	}
}
