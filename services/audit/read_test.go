package audit_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	auditv1 "github.com/postern/postern/gen/postern/audit/v1"
	"github.com/postern/postern/internal/auditlog/audittest"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/database/databasetest"
	"github.com/postern/postern/internal/node/nodetest"
)

var noon = time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)

func after(d time.Duration) *timestamppb.Timestamp { return timestamppb.New(noon.Add(d)) }

func TestFiltersAndPagesAgreeWithAPlainScan(t *testing.T) {
	databasetest.Each(t, func(t *testing.T, db database.Config) {
		n, client := start(t, db)
		random := rand.New(rand.NewPCG(3, 4))
		events := audittest.Calls("acme", 4400)
		for i, e := range events {
			e.UserId, e.AgentId, e.SessionId = fmt.Sprint(`u"`, random.IntN(40)), fmt.Sprint("a", random.IntN(3)), fmt.Sprint("s", i/300)
			e.Capability, e.Type = fmt.Sprint("c", random.IntN(12)), fmt.Sprint("t", random.IntN(2))
			e.Outcome = []string{"completed", "denied", ""}[random.IntN(3)]
			e.At = after(time.Duration(i-random.IntN(200)) * time.Second)
		}
		audittest.Deliver(t, n, events...)
		for range 60 {
			like, q := events[random.IntN(len(events))], &query{PageSize: int32(30 + random.IntN(971))}
			maybe := func(value string) string { return []string{value, "", "", ""}[random.IntN(4)] }
			q.UserId, q.AgentId, q.SessionId, q.RequestId = maybe(like.GetUserId()), maybe(like.GetAgentId()), maybe(like.GetSessionId()), maybe(maybe(like.GetRequestId()))
			q.Capability, q.Outcome, q.Type = maybe(like.GetCapability()), maybe(like.GetOutcome()), maybe(like.GetType())
			if random.IntN(2) == 0 {
				q.Since = like.GetAt()
			}
			if random.IntN(2) == 0 {
				q.Until = events[random.IntN(len(events))].GetAt()
			}
			is := func(filter, value string) bool { return filter == "" || filter == value }
			var want, got []string
			for _, e := range slices.Backward(events) {
				if is(q.GetUserId(), e.GetUserId()) && is(q.GetAgentId(), e.GetAgentId()) && is(q.GetSessionId(), e.GetSessionId()) &&
					is(q.GetRequestId(), e.GetRequestId()) && is(q.GetCapability(), e.GetCapability()) && is(q.GetOutcome(), e.GetOutcome()) && is(q.GetType(), e.GetType()) &&
					e.GetAt().GetSeconds() >= q.GetSince().GetSeconds() && (q.GetUntil() == nil || e.GetAt().GetSeconds() < q.GetUntil().GetSeconds()) {
					want = append(want, e.GetId())
				}
			}
			for _, e := range audittest.List(t, client, q) {
				got = append(got, e.GetId())
			}
			if !slices.Equal(got, want) {
				t.Fatalf("%v: got %d events, want %d", q, len(got), len(want))
			}
		}
		if all := audittest.List(t, client, &query{PageSize: 1000}); len(all) != len(events) {
			t.Errorf("without a filter, got %d events", len(all))
		}
	})
}

func TestAKeyReachesOnlyItsTenantAndItsRole(t *testing.T) {
	databasetest.Each(t, func(t *testing.T, db database.Config) {
		n, _ := start(t, db)
		ours, theirs := audittest.Calls("acme", 1100), audittest.Calls("globex", 1)
		theirs[0].Id = ours[0].GetId()
		audittest.Deliver(t, n, append(ours, theirs...)...)
		ctx := t.Context()

		globex := audittest.Client(n, nodetest.GlobexKey, "")
		for _, q := range []*query{{}, {UserId: "alice"}, {PageToken: "9223372036854775807"}} {
			if got := audittest.List(t, globex, q); len(got) != 1 || got[0].GetTenantId() != "globex" {
				t.Errorf("%v: got %v", q, got)
			}
		}
		export := must(globex.ExportLog(ctx, &auditv1.ExportLogRequest{}))
		defer export.Close()
		if header, entries := must(export.Receive()), must(export.Receive()).GetEntries(); header.GetCheckpoint().GetSize() != 1 || len(entries) != 1 || strings.Contains(entries[0].GetLeaf(), "acme") {
			t.Errorf("exported %v", entries)
		}
		calls := uint32(0)
		for _, bucket := range must(globex.CountCalls(ctx, &auditv1.CountCallsRequest{})).GetBuckets() {
			calls += bucket.GetCompleted()
		}
		if _, err := globex.GetInclusionProof(ctx, &auditv1.GetInclusionProofRequest{Index: 1 << 40, Size: 1 << 41}); calls != 1 || connect.CodeOf(err) != connect.CodeInvalidArgument {
			t.Errorf("counted %d calls; a proof past the log's end gave %v", calls, err)
		}

		for _, c := range []struct {
			key  string
			want connect.Code
		}{{"", connect.CodeUnauthenticated}, {"wrong", connect.CodeUnauthenticated}, {nodetest.GlobexKey, connect.CodePermissionDenied}, {nodetest.AcmeKey, connect.CodePermissionDenied}} {
			client := audittest.Client(n, c.key, "acme")
			tail, export := must(client.TailEvents(ctx, &auditv1.TailEventsRequest{})), must(client.ExportLog(ctx, &auditv1.ExportLogRequest{}))
			for i, err := range []error{
				failure(client.ListEvents(ctx, &query{})), failure(client.CountCalls(ctx, &auditv1.CountCallsRequest{})),
				failure(client.GetCheckpoint(ctx, &auditv1.GetCheckpointRequest{})), failure(client.GetLogState(ctx, &auditv1.GetLogStateRequest{})),
				failure(client.GetInclusionProof(ctx, &auditv1.GetInclusionProofRequest{})), failure(client.GetConsistencyProof(ctx, &auditv1.GetConsistencyProofRequest{})),
				failure(tail.Receive()), failure(export.Receive()),
			} {
				if connect.CodeOf(err) != c.want {
					t.Errorf("key %q, call %d: got %v", c.key, i, err)
				}
			}
			_, _ = tail.Close(), export.Close()
		}
	})
}

func failure[T any](_ T, err error) error { return err }

func TestBadRequestsAreRefusedByName(t *testing.T) {
	_, client := start(t, databasetest.SQLite(t))
	ctx := t.Context()
	for name, err := range map[string]error{
		"pageSize":      failure(client.ListEvents(ctx, &query{PageSize: 1001})),
		"pageToken":     failure(client.ListEvents(ctx, &query{PageToken: "x"})),
		"until":         failure(client.ListEvents(ctx, &query{Until: &timestamppb.Timestamp{Seconds: 1 << 60}})),
		"bucketSeconds": failure(client.CountCalls(ctx, &auditv1.CountCallsRequest{BucketSeconds: 90})),
		"1500 buckets":  failure(client.CountCalls(ctx, &auditv1.CountCallsRequest{Since: after(0), Until: after(26 * time.Hour)})),
		"index":         failure(client.GetInclusionProof(ctx, &auditv1.GetInclusionProofRequest{})),
		"oldSize":       failure(client.GetConsistencyProof(ctx, &auditv1.GetConsistencyProofRequest{OldSize: 1})),
	} {
		if connect.CodeOf(err) != connect.CodeInvalidArgument || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestCallsAreCountedByOutcome(t *testing.T) {
	databasetest.Each(t, func(t *testing.T, db database.Config) {
		n, client := start(t, db)
		events := audittest.Calls("acme", 6)
		for i, e := range events {
			e.At = after(time.Duration(i) * 30 * time.Second)
		}
		events[1].Outcome, events[1].Count = "denied", 40
		events[2].Outcome = "unknown"
		events[3].Late = true
		events[4].Type = "pairing.failed"
		audittest.Deliver(t, n, events[:2]...)
		audittest.Deliver(t, n, events...)
		for width, want := range map[uint32][]*auditv1.CallBucket{
			60:   {{Start: after(0), Completed: 1, Denied: 40}, {Start: after(time.Minute), Unknown: 1}, {Start: after(2 * time.Minute), Completed: 1}, {Start: after(3 * time.Minute)}},
			120:  {{Start: after(0), Completed: 1, Denied: 40, Unknown: 1}, {Start: after(2 * time.Minute), Completed: 1}},
			3600: {{Start: after(0), Completed: 2, Denied: 40, Unknown: 1}},
		} {
			got := must(client.CountCalls(t.Context(), &auditv1.CountCallsRequest{Since: after(time.Second), Until: after(200 * time.Second), BucketSeconds: width}))
			if !proto.Equal(got, &auditv1.CountCallsResponse{Buckets: want}) {
				t.Errorf("%d seconds: got %v", width, got)
			}
		}
	})
}

func TestATailFollowsResumesAndEndsWithItsKey(t *testing.T) {
	databasetest.Each(t, func(t *testing.T, db database.Config) {
		n, client := start(t, db)
		audittest.Deliver(t, n, audittest.Calls("acme", 2)...)
		tail := must(client.TailEvents(t.Context(), &auditv1.TailEventsRequest{RequestId: "req-1"}))
		defer tail.Close()
		if ready := must(tail.Receive()); ready.GetNextIndex() != 2 || len(ready.GetEvents()) > 0 {
			t.Fatalf("began with %v", ready)
		}
		audittest.Deliver(t, n, slices.Concat(audittest.Calls("globex", 2), audittest.Calls("acme", 3))...)
		if got := must(tail.Receive()); len(got.GetEvents()) != 1 || got.GetEvents()[0].GetIndex() != 3 || got.GetNextIndex() != 5 {
			t.Fatalf("got %v", got)
		}

		resumed := must(audittest.Client(n, nodetest.AdminToken, "acme").TailEvents(t.Context(), &auditv1.TailEventsRequest{FromIndex: new(uint64(0)), RequestId: "req-0"}))
		defer resumed.Close()
		must(resumed.Receive())
		if got := must(resumed.Receive()); len(got.GetEvents()) != 2 {
			t.Fatalf("got %v", got)
		}

		n.Reload(must(config.Parse([]byte(`{"tenants":[{"id":"acme","origin":"https://a.example"}]}`))))
		audittest.Deliver(t, n, audittest.Calls("acme", 2)[1])
		if got, err := tail.Receive(); connect.CodeOf(err) != connect.CodeUnauthenticated {
			t.Errorf("a withdrawn key got %v, %v", got, err)
		}
		n.Stop()
		if _, err := resumed.Receive(); err == nil || !strings.Contains(err.Error(), "shutting down") {
			t.Errorf("at shutdown: %v", err)
		}
	})
}

func TestApprovalEvidenceIsStampedBoundAndStoredOnce(t *testing.T) {
	databasetest.Each(t, func(t *testing.T, db database.Config) {
		n, auditor := start(t, db)
		backend, ctx := audittest.Client(n, nodetest.AcmeKey, ""), t.Context()
		request := &auditv1.AppendApprovalRequest{ApprovalId: "r1", SessionId: "s", RequestId: "q", ArgsHash: "abc", UserId: "alice", ExpiresAt: after(1234567)}
		first := must(backend.AppendApproval(ctx, request)).GetEvent()
		again := must(audittest.Client(n, nodetest.AdminToken, "acme").AppendApproval(ctx, request)).GetEvent()
		if first.GetActor() != "key:web" || first.GetType() != "approval.evidence" || first.GetArgsHash() != "abc" || !proto.Equal(first, again) {
			t.Errorf("first %v\nagain %v", first, again)
		}
		if _, err := auditor.AppendApproval(ctx, request); connect.CodeOf(err) != connect.CodePermissionDenied {
			t.Errorf("an auditor appended: %v", err)
		}
		for hash, want := range map[string]connect.Code{"other": connect.CodeAlreadyExists, "": connect.CodeInvalidArgument, "a\nb": connect.CodeInvalidArgument} {
			request.ArgsHash = hash
			if _, err := backend.AppendApproval(ctx, request); connect.CodeOf(err) != want {
				t.Errorf("argsHash %q: got %v", hash, err)
			}
		}
		if stored := audittest.List(t, auditor, &query{}); len(stored) != 1 || !proto.Equal(stored[0], first) {
			t.Errorf("stored %v", stored)
		}
	})
}
