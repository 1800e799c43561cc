package audit_test

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"connectrpc.com/connect/v2"
	"go.opentelemetry.io/otel/metric/noop"
	"golang.org/x/mod/sumdb/tlog"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	auditv1 "github.com/postern/postern/gen/postern/audit/v1"
	"github.com/postern/postern/gen/postern/audit/v1/auditv1connect"
	userdatav1 "github.com/postern/postern/gen/postern/userdata/v1"
	"github.com/postern/postern/internal/auditlog"
	"github.com/postern/postern/internal/auditlog/audittest"
	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/database/databasetest"
	"github.com/postern/postern/internal/keys"
	"github.com/postern/postern/internal/node"
	"github.com/postern/postern/internal/node/backendtest"
	"github.com/postern/postern/internal/node/nodetest"
	"github.com/postern/postern/internal/platform"
	"github.com/postern/postern/services/audit/internal/ledger"
	"github.com/postern/postern/services/audit/internal/store"
)

const zoe = `zoë "z"@example.com`

func span(from, to int) (places []int) {
	for i := from; i < to; i++ {
		places = append(places, i)
	}
	return places
}

// verify reads the whole log as `postern audit verify` does. saved may be nil.
func verify(t testing.TB, client auditv1connect.AuditServiceClient, saved *auditv1.Checkpoint) auditlog.Report {
	t.Helper()
	stream := must(client.ExportLog(t.Context(), &auditv1.ExportLogRequest{}))
	defer stream.Close()
	header := auditlog.HeaderOf(must(stream.Receive()))
	var entries []*auditv1.Entry
	for message, err := stream.Receive(); !errors.Is(err, io.EOF); message, err = stream.Receive() {
		if entries = append(entries, must(message, err).GetEntries()...); message.GetErasure() != nil {
			header.Erasures = append(header.Erasures, auditlog.ErasureOf(message.GetErasure()))
		}
	}
	report, err := auditlog.Verify(header, func() (auditlog.Entry, error) {
		if len(entries) == 0 {
			return auditlog.Entry{}, io.EOF
		}
		entry := entries[0]
		entries = entries[1:]
		return auditlog.EntryOf(entry), nil
	}, auditlog.Trust{Saved: saved.GetNote()}, func(int64, int64) {})
	if err != nil {
		t.Fatal(err)
	}
	if state := must(client.GetLogState(t.Context(), &auditv1.GetLogStateRequest{})); !state.GetVerified() {
		t.Fatalf("the service finds: %s", state.GetProblem())
	}
	return report
}

func exportOf(t *testing.T, n *node.Node, user string) (indexes []int) {
	t.Helper()
	if err := audittest.Steps(t, n, userdatav1.Step_STEP_EXPORT, user, func(reply *userdatav1.StepReply) error {
		for _, record := range reply.GetRecords() {
			indexes = append(indexes, int(must(auditlog.ParseLeaf(record)).GetIndex()))
		}
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	return indexes
}

func erasures(t testing.TB, client auditv1connect.AuditServiceClient) (counts []uint32) {
	for _, event := range slices.Backward(audittest.List(t, client, &query{Type: auditlog.TypeErased})) {
		counts = append(counts, event.GetErasedCount())
	}
	return counts
}

func TestAnErasedUserLeavesOnlyHashes(t *testing.T) {
	t.Parallel()
	databasetest.Each(t, func(t *testing.T, db database.Config) {
		n, client := start(t, db)
		tables := backendtest.Database(t, db, "audit")
		// Most of one block and more than a page of an export, a few in the next block, and some that no block has yet.
		own := slices.Concat(span(0, 800), []int{1024, 1500, 2047, 2048, 2059})
		events := audittest.Of(zoe, audittest.Calls("acme", 2060), own...)
		events[900].Actor, events[901].UserId = "key:"+zoe, zoe+"2"
		late := answeredLate(events[7], "completed")
		audittest.Deliver(t, n, slices.Concat(events, []*auditv1.Event{late}, audittest.Of(zoe, audittest.Calls("globex", 1), 0))...)
		backend := audittest.Client(n, nodetest.AcmeKey, "")
		evidence := &auditv1.AppendApprovalRequest{ApprovalId: "receipt", SessionId: "s", RequestId: "r", ArgsHash: "00", UserId: zoe}
		must(backend.AppendApproval(t.Context(), evidence))
		own = append(own, 2060, 2061)
		saved, buckets := checkpointOf(t, client), &auditv1.CountCallsRequest{Until: timestamppb.Now()}
		counts := must(client.CountCalls(t.Context(), buckets))

		if got := exportOf(t, n, zoe); !slices.Equal(got, own) {
			t.Fatalf("exported %v", got)
		}
		if erased := audittest.Erase(t, n, zoe); erased != len(own) {
			t.Fatalf("erased %d of %d", erased, len(own))
		}
		if report := verify(t, client, saved); report.Erased != int64(len(own)) || report.Unerased != 0 || report.N != 2063 {
			t.Errorf("got %+v", report)
		}

		t.Log("Nothing else went, and nothing of the user is left.")
		if got := exportOf(t, n, zoe); len(got) > 0 {
			t.Errorf("exported %v", got)
		}
		if left := backendtest.Rows(t, tables, `entries WHERE leaf LIKE '%example.com%'`); left != 3 {
			t.Errorf("%d entries have the text, and not just the key's, the neighbour's and the other tenant's", left)
		}
		for _, field := range []string{"userId", "sessionId", "requestId"} {
			var column []byte
			if err := tables.Query(t.Context(), `SELECT data FROM blocks WHERE field = $1 AND block = 0`, field).Scan(&column); err != nil || !bytes.Equal(column[:1600], make([]byte, 1600)) {
				t.Errorf("the index still has fingerprints of %s (%v)", field, err)
			}
		}
		kept := 2062 - len(own)
		for _, c := range []struct {
			query *query
			want  int
		}{
			{&query{PageSize: 1000}, kept + 1}, {&query{FinalOutcomes: true, PageSize: 1000}, kept + 1}, {&query{Until: timestamppb.New(time.Now().Add(time.Hour)), PageSize: 1000}, kept + 1},
			{&query{UserId: "alice", PageSize: 1000}, kept - 1}, {&query{UserId: zoe}, 0},
		} {
			if got := len(audittest.List(t, client, c.query)); got != c.want {
				t.Errorf("%v lists %d, want %d", c.query, got, c.want)
			}
		}
		if now := must(client.CountCalls(t.Context(), buckets)); !proto.Equal(now, counts) {
			t.Errorf("the counts were %v, and are %v", counts, now)
		}
		tail := must(client.TailEvents(t.Context(), &auditv1.TailEventsRequest{FromIndex: new(uint64(0)), FinalOutcomes: true}))
		defer tail.Close()
		var tailed []*auditv1.Event
		for next := uint64(0); next < 2063; {
			news := must(tail.Receive())
			tailed, next = append(tailed, news.GetEvents()...), news.GetNextIndex()
		}
		if last := tailed[len(tailed)-1]; len(tailed) != kept+1 || last.GetType() != auditlog.TypeErased || last.GetActor() != "key:ops" || last.GetUserId() != "" {
			t.Errorf("the tail had %d events, and the last was %v", len(tailed), last)
		}
		proof := must(client.GetInclusionProof(t.Context(), &auditv1.GetInclusionProofRequest{Index: 1500, Size: saved.GetSize()}))
		entry := proof.GetEntry()
		if err := tlog.CheckRecord(hashes(proof.GetHashes()), 2062, tlog.Hash(saved.GetRootHash()), 1500, tlog.Hash(entry.GetHash())); err != nil || entry.GetErasedBy() != 2062 {
			t.Errorf("got %v: %v", entry, err)
		}
		if _, err := backend.AppendApproval(t.Context(), evidence); connect.CodeOf(err) != connect.CodeAlreadyExists {
			t.Errorf("evidence that was erased and is sent again: %v", err)
		}

		t.Log("Neither a repeat nor an event that poses as an erasure is stored, and a straggler only without its user.")
		straggler, forged := proto.CloneOf(events[0]), &auditv1.Event{Id: "forged", Type: auditlog.TypeErased, TenantId: "acme"}
		straggler.Id, straggler.AgentId, straggler.Record, straggler.RequestId = "straggler", zoe, zoe, zoe
		audittest.Deliver(t, n, events[0], late, forged, straggler)
		if got := must(client.ListEvents(t.Context(), &query{})).GetEvents()[0]; got.GetId() != "straggler" || got.GetReason() != "erased" || strings.Contains(got.String(), "example.com") {
			t.Errorf("got %v", got)
		}
		if erased := audittest.Erase(t, n, zoe); erased != 0 {
			t.Errorf("erased %d more", erased)
		}
		hasVerified(t, n, 2064)

		t.Log("Someone who signs in again is recorded, and can be erased again. So can someone with no entries, once.")
		again := audittest.Of(zoe, audittest.Calls("acme", 1), 0)
		again[0].At = timestamppb.New(time.Now().Add(time.Second))
		audittest.Deliver(t, n, again...)
		for _, user := range []string{zoe, "nobody", "nobody"} {
			audittest.Erase(t, n, user)
		}
		if got := erasures(t, client); !slices.Equal(got, []uint32{uint32(len(own)), 1, 0}) {
			t.Errorf("the erasures had %v entries", got)
		}
		if err := audittest.Steps(t, n, userdatav1.Step_STEP_ERASE, "", nil); err == nil || !strings.Contains(err.Error(), "userId") {
			t.Errorf("erasing no user: %v", err)
		}
	})
}

var errCrash = errors.New("crash")

// begin leaves an erasure with its event stored, and no entry erased.
func begin(t *testing.T, n *node.Node, user string) {
	t.Helper()
	if err := audittest.Steps(t, n, userdatav1.Step_STEP_ERASE, user, func(*userdatav1.StepReply) error { return errCrash }); !errors.Is(err, errCrash) {
		t.Fatal(err)
	}
}

func openStore(t *testing.T, db database.Config) *store.Store {
	return must(store.Open(t.Context(), backendtest.Database(t, db, "audit"), slog.New(slog.DiscardHandler)))
}

func TestAnErasureVerifiesWhereverItStopsAndHoweverFarItIsPruned(t *testing.T) {
	t.Parallel()
	databasetest.Each(t, func(t *testing.T, db database.Config) {
		n, client := start(t, db)
		events := audittest.Of("bob", audittest.Of(zoe, audittest.Calls("acme", 1040), 1, 5, 1023, 1024, 1030), 2, 1031)
		audittest.Deliver(t, n, events...)
		saved, logs := checkpointOf(t, client), openStore(t, db)
		has := func(erased, unerased int64) {
			t.Helper()
			if report := verify(t, client, saved); report.Erased != erased || report.Unerased != unerased {
				t.Errorf("%d are erased and %d are not, want %d and %d", report.Erased, report.Unerased, erased, unerased)
			}
		}
		prune := func(end int) {
			audittest.Tamper(t, db, fmt.Sprintf(`UPDATE entries SET since = 0 WHERE pos %% 4096 < %d`, end))
			must(logs.Prune(t.Context(), "acme", time.Hour))
		}
		begin(t, n, zoe)
		begin(t, n, "bob")
		has(0, 7)
		must(logs.Finish(t.Context(), must(logs.Tombstone(t.Context(), "acme", zoe)), time.Time{}))
		has(3, 4)
		prune(3)
		has(2, 3)

		// One is asked for again. The service finds the other by itself, once it is old enough.
		n.Stop()
		audittest.Tamper(t, db, `UPDATE tombstones SET cutoff = cutoff - 120000 WHERE done = 0`)
		n, client = start(t, db)
		if erased := audittest.Erase(t, n, zoe); erased != 2 {
			t.Errorf("erased %d", erased)
		}
		nodetest.Eventually(t, "the other erasure is finished", func() bool { return len(audittest.List(t, client, &query{UserId: "bob"})) == 0 })
		has(5, 0)
		if got := erasures(t, client); !slices.Equal(got, []uint32{5, 2}) {
			t.Errorf("the erasures had %v entries", got)
		}
		prune(1031)
		has(1, 0)
		prune(1032)
		has(0, 0)

		tables := backendtest.Database(t, db, "audit")
		audittest.Tamper(t, db, `UPDATE tombstones SET cutoff = 0 WHERE cutoff = (SELECT MIN(cutoff) FROM tombstones)`)
		if err := logs.ForgetTombstones(t.Context()); err != nil || backendtest.Rows(t, tables, "tombstones") != 1 || backendtest.Rows(t, tables, "erasures") != 0 {
			t.Errorf("a list or an old tombstone is left, or a new one is not (%v)", err)
		}
	})
}

func TestAnExportThatAnErasureOvertakesSaysSo(t *testing.T) {
	t.Parallel()
	db := databasetest.SQLite(t)
	n, _ := start(t, db)
	audittest.Deliver(t, n, audittest.Of(zoe, audittest.Calls("acme", 1001), 1000)...)
	// A ledger of its own has no buffer between it and the test, so the last entry is read after the erasure.
	logs := must(ledger.New(t.Context(), platform.Env{Meter: noop.Meter{}}, openStore(t, db), nil))
	erase := sync.OnceValue(func() int { return audittest.Erase(t, n, zoe) })
	err := logs.Export(t.Context(), keys.Caller{Tenant: "acme"}, func(*auditv1.ExportLogResponse) error {
		erase()
		return nil
	})
	if !errors.Is(err, ledger.ErrUnavailable) || !strings.Contains(err.Error(), "erased") {
		t.Errorf("got %v", err)
	}
}

func TestReplicasThatEraseOneUserTogetherWriteOneEvent(t *testing.T) {
	t.Parallel()
	db := databasetest.Postgres(t)
	first, client := start(t, db)
	second, _ := start(t, database.Config{URL: db.URL, Dir: t.TempDir()})
	audittest.Deliver(t, first, audittest.Of(zoe, audittest.Calls("acme", 1100), span(900, 1100)...)...)
	stragglers := audittest.Of(zoe, audittest.Calls("acme", 20), span(0, 20)...)
	var work sync.WaitGroup
	var erased atomic.Int64
	for i, n := range []*node.Node{first, second, first, second} {
		work.Go(func() { erased.Add(int64(audittest.Erase(t, n, zoe))) })
		work.Go(func() {
			for _, event := range stragglers[5*i:][:5] {
				audittest.Deliver(t, n, event, audittest.Calls("acme", 1)[0])
			}
		})
	}
	work.Wait()
	report, counts := verify(t, client, nil), erasures(t, client)
	if len(counts) != 1 || int64(counts[0]) != erased.Load() || report.Erased != erased.Load() || report.N != 1100+40+1 || len(exportOf(t, first, zoe)) > 0 {
		t.Errorf("erased %d, in events for %v: %+v", erased.Load(), counts, report)
	}

	// The race above may not have been close. This one is.
	logs := openStore(t, db)
	stale, log := must(logs.Tombstone(t.Context(), "acme", zoe)), must(logs.Log(t.Context(), "acme"))
	stale.Events--
	if err := logs.Commit(t.Context(), log, stale, []int64{900}, "admin", "er_1", nil); !errors.Is(err, store.ErrRaced) {
		t.Errorf("got %v", err)
	}
}

func TestErasingHidesNoDamageAndReachesALogThatWasSetAside(t *testing.T) {
	t.Parallel()
	databasetest.Each(t, func(t *testing.T, db database.Config) {
		n, _ := start(t, db)
		audittest.Deliver(t, n, audittest.Of("bob", audittest.Calls("acme", 6), 0, 5)...)
		for _, c := range []struct{ damage, finding string }{
			{`UPDATE logs SET size = 4`, "more than the 4 entries"},
			{`UPDATE entries SET leaf = replace(leaf, 'alice', 'bob') WHERE pos % 1024 = 2`, "entry 2 was changed"},
		} {
			audittest.Tamper(t, db, c.damage)
			if err := audittest.Steps(t, n, userdatav1.Step_STEP_ERASE, "bob", nil); err == nil || !strings.Contains(err.Error(), c.finding) {
				t.Errorf("got %v, want %q", err, c.finding)
			}
		}
		audittest.Tamper(t, db, statement("Set the log aside"))
		n.Stop()

		n, client := start(t, db)
		if got := len(exportOf(t, n, "bob")); got != 3 {
			t.Errorf("exported %d", got)
		}
		if erased := audittest.Erase(t, n, "bob"); erased != 3 || backendtest.Rows(t, backendtest.Database(t, db, "audit"), `entries WHERE leaf LIKE '%"bob"%'`) > 0 {
			t.Errorf("erased %d", erased)
		}
		if report := verify(t, client, nil); !report.Restarted || report.N != 2 {
			t.Errorf("got %+v", report)
		}
	})
}

func TestErasedEntriesAreShippedAsTheirHashes(t *testing.T) {
	eachSIEM(t, func(t *testing.T, s siem) {
		s.Stop()
		n := s.start()
		audittest.Deliver(t, n, audittest.Of(zoe, audittest.Calls("acme", 4), 0, 2)...)
		audittest.Erase(t, n, zoe)
		s.Resume()
		s.gets("acme", upTo(5)...)
		var tree auditlog.Frontier
		for i, record := range s.Records() {
			tree.Append(tlog.Hash(must(base64.StdEncoding.DecodeString(record.Text["log.record.uid"]))), nil)
			erased := record.GetEventName() == "postern.shipping.erased" && record.GetBody().GetStringValue() == "" && record.Number["postern.audit.erased_by"] == 4
			if erased != (i == 0 || i == 2) {
				t.Errorf("got %v", record)
			}
		}
		if signed := checkpointOf(t, audittest.Client(n, nodetest.AcmeAuditor, "")); tlog.Hash(signed.GetRootHash()) != tree.Tree().Hash {
			t.Error("the records do not have the log's root")
		}
	})
}
