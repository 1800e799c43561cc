package audit_test

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	collector "go.opentelemetry.io/proto/otlp/collector/logs/v1"
	"golang.org/x/mod/sumdb/tlog"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	auditv1 "github.com/postern/postern/gen/postern/audit/v1"
	"github.com/postern/postern/internal/auditlog"
	"github.com/postern/postern/internal/auditlog/audittest"
	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/database/databasetest"
	"github.com/postern/postern/internal/node"
	"github.com/postern/postern/internal/node/nodetest"
	"github.com/postern/postern/internal/otlplogs"
	"github.com/postern/postern/internal/otlplogs/otlplogstest"
)

// siem is a receiver, and the database that is shipped to it.
type siem struct {
	*otlplogstest.Receiver
	t  *testing.T
	db database.Config
}

func eachSIEM(t *testing.T, test func(*testing.T, siem)) {
	t.Parallel()
	databasetest.Each(t, func(t *testing.T, db database.Config) { test(t, siem{otlplogstest.Start(t), t, db}) })
}

// config uses one protocol with each database, so that both are tested in the time of one.
func (s siem) config() node.Config {
	c := nodetest.Config(s.t, s.db, "audit")
	c.OpsAddr, c.AuditReceiver = "127.0.0.1:0", s.Config(otlplogs.HTTP)
	if s.db.URL != "" {
		c.DataDir, c.AuditReceiver = s.t.TempDir(), s.Config(otlplogs.GRPC)
	}
	return c
}

func (s siem) start() *node.Node { return nodetest.Start(s.t, s.config()) }

// of returns a tenant's records in their order: an entry's index, or the reason of a break and its index.
func (s siem) of(tenant string) (got []string) {
	for _, record := range s.Records() {
		if record.Text["postern.tenant"] == tenant {
			got = append(got, fmt.Sprint(record.Text["postern.audit.break"], record.Number["postern.audit.index"]))
		}
	}
	return got
}

// gets waits for these records, and no others.
func (s siem) gets(tenant string, want ...string) {
	s.t.Helper()
	nodetest.Eventually(s.t, fmt.Sprint(len(want), " records of ", tenant, " have come"), func() bool { return len(s.of(tenant)) >= len(want) })
	if got := s.of(tenant); !slices.Equal(got, want) {
		s.t.Fatalf("%s: got %v, want %v", tenant, got, want)
	}
}

// settle waits until every cursor is stored, after which nothing is repeated.
func (s siem) settle() {
	s.t.Helper()
	db := must(database.Open(s.t.Context(), s.db, "audit"))
	defer db.Close()
	nodetest.Eventually(s.t, "all is shipped", func() bool {
		var left int
		return db.Query(s.t.Context(), `SELECT COUNT(*) FROM logs WHERE size <> settled`).Scan(&left) == nil && left == 0
	})
}

func upTo(size int) (indexes []string) {
	for i := range size {
		indexes = append(indexes, strconv.Itoa(i))
	}
	return indexes
}

func awaitMetric(t *testing.T, n *node.Node, name string, holds func(float64) bool) {
	t.Helper()
	line := regexp.MustCompile(`(?m)^postern_audit_shipping_` + regexp.QuoteMeta(name) + ` (.+)$`)
	nodetest.Eventually(t, name+" is as expected", func() bool {
		response, err := http.Get(n.OpsURL + "/metrics")
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		found := line.FindSubmatch(must(io.ReadAll(response.Body)))
		return found != nil && holds(must(strconv.ParseFloat(string(found[1]), 64)))
	})
}

func is(want float64) func(float64) bool { return func(got float64) bool { return got == want } }

func old(events []*auditv1.Event) []*auditv1.Event {
	for _, event := range events {
		event.At = timestamppb.New(event.GetAt().AsTime().Add(-time.Hour))
	}
	return events
}

func statement(title string) string {
	_, text, _ := strings.Cut(string(must(os.ReadFile("../../docs/audit.md"))), "-- "+title+"\n")
	text, _, _ = strings.Cut(text, "```")
	return text
}

// follow runs the manual's SQL.
func (s siem) follow(title string, replace ...string) {
	s.t.Helper()
	text := strings.NewReplacer(replace...).Replace(statement(title))
	audittest.Tamper(s.t, s.db, strings.Split(strings.TrimRight(text, ";\n"), ";")...)
}

func TestNoEntryIsMissingAfterTheReceiverAndTheServiceWereStopped(t *testing.T) {
	eachSIEM(t, func(t *testing.T, s siem) {
		n := s.start()
		first := audittest.Calls("acme", 3)
		audittest.Deliver(t, n, first...)
		s.settle()
		s.Stop()
		audittest.Deliver(t, n, slices.Concat(old(audittest.Calls("acme", maxTurnAndMore)), audittest.Calls("globex", 5))...)
		nodetest.Eventually(t, "a request has failed", s.Missed)
		n.Stop()

		n = s.start()
		awaitMetric(t, n, "waiting", is(maxTurnAndMore+5))
		awaitMetric(t, n, "lag_seconds", func(lag float64) bool { return lag >= 3600 && lag < 4000 })
		awaitMetric(t, n, `failures_total{reason="unavailable"}`, func(failures float64) bool { return failures > 0 })
		s.Resume()
		s.gets("acme", upTo(3+maxTurnAndMore)...)
		s.gets("globex", upTo(5)...)
		awaitMetric(t, n, "lag_seconds", is(0))
		awaitMetric(t, n, "sent_total", is(maxTurnAndMore+5))

		// What has arrived is the log itself: it has the root that the service signs.
		var tree auditlog.Frontier
		for _, record := range s.Records() {
			if hash := tlog.RecordHash([]byte(record.GetBody().GetStringValue())); record.Text["log.record.uid"] != base64.StdEncoding.EncodeToString(hash[:]) {
				t.Fatalf("got %v", record)
			} else if record.Text["postern.tenant"] == "acme" {
				tree.Append(hash, nil)
			}
		}
		if signed := checkpointOf(t, audittest.Client(n, nodetest.AcmeAuditor, "")); tlog.Hash(signed.GetRootHash()) != tree.Tree().Hash {
			t.Error("the records do not have the log's root")
		}
		if got := s.Records()[0]; got.GetEventName() != "postern.surface.call" || hex.EncodeToString(got.GetTraceId()) != first[0].GetTraceId() ||
			got.GetTimeUnixNano() != uint64(first[0].GetAt().AsTime().UnixNano()) {
			t.Errorf("got %v", got)
		}
	})
}

// maxTurnAndMore entries do not fit one request.
const maxTurnAndMore = 600

func TestAnEntryThatIsNotTakenHoldsUpItsOwnLogAlone(t *testing.T) {
	for name, refusal := range map[string]error{"partly": nil, "invalid": status.Error(codes.InvalidArgument, "no"), "crash": status.Error(codes.Internal, "no")} {
		t.Run(name, func(t *testing.T) {
			eachSIEM(t, func(t *testing.T, s siem) {
				s.SetJudge(func(records []otlplogstest.Record, _ int) (*collector.ExportLogsPartialSuccess, error) {
					if slices.ContainsFunc(records, func(r otlplogstest.Record) bool {
						return r.Text["postern.tenant"] == "acme" && r.Number["postern.audit.index"] == 1
					}) {
						return &collector.ExportLogsPartialSuccess{RejectedLogRecords: 1}, refusal
					}
					return nil, nil
				})
				n := s.start()
				audittest.Deliver(t, n, slices.Concat(audittest.Calls("acme", 4), audittest.Calls("globex", 2))...)
				s.gets("acme", "0")
				audittest.Deliver(t, n, audittest.Calls("globex", 2)...)
				s.gets("globex", upTo(4)...)
				awaitMetric(t, n, "sent_total", is(5))
				s.follow("Pass over one entry", "41", "1", "(7,", "(1,")
				s.gets("acme", "0", "2", "3")
			})
		})
	}
}

func TestRequestsShrinkToWhatTheReceiverTakes(t *testing.T) {
	eachSIEM(t, func(t *testing.T, s siem) {
		s.SetJudge(func(_ []otlplogstest.Record, bytes int) (*collector.ExportLogsPartialSuccess, error) {
			if bytes > 20_000 {
				return nil, status.Error(codes.ResourceExhausted, "too large")
			}
			return nil, nil
		})
		// More logs than are read at a time.
		events := audittest.Calls("acme", 60)
		for i := range 110 {
			events = append(events, audittest.Calls(fmt.Sprint("t", i), 1)...)
		}
		audittest.Deliver(t, s.start(), events...)
		s.settle()
		if s.gets("acme", upTo(60)...); len(s.Records()) != len(events) {
			t.Errorf("got %d records of %d", len(s.Records()), len(events))
		}
	})
}

func TestOneReplicaShipsAndAnotherTakesOver(t *testing.T) {
	t.Parallel()
	s := siem{otlplogstest.Start(t), t, databasetest.Postgres(t)}
	first := s.start()
	audittest.Deliver(t, first, audittest.Calls("acme", 1)...)
	s.settle()
	second := s.start()
	audittest.Deliver(t, second, audittest.Calls("acme", 2)...)
	s.settle()
	awaitMetric(t, first, "sent_total", is(3))
	first.Stop()
	audittest.Deliver(t, second, audittest.Calls("acme", 2)...)
	awaitMetric(t, second, "sent_total", is(2))
	s.gets("acme", upTo(5)...)
}

func TestRetentionWaitsForTheReceiver(t *testing.T) {
	eachSIEM(t, func(t *testing.T, s siem) {
		// Without a receiver it waits for nothing.
		config := s.config()
		config.Settings.Limits.AuditRetention, config.AuditReceiver = 1000, otlplogs.Config{}
		n := nodetest.Start(t, config)
		pruned := func(tenant string) uint64 {
			return must(audittest.Client(n, nodetest.AdminToken, tenant).GetLogState(t.Context(), &auditv1.GetLogStateRequest{})).GetPruned()
		}
		audittest.Deliver(t, n, old(audittest.Calls("globex", 2))...)
		nodetest.Eventually(t, "retention has run", func() bool { return pruned("globex") == 2 })
		n.Stop()

		s.SetJudge(func(records []otlplogstest.Record, _ int) (*collector.ExportLogsPartialSuccess, error) {
			if slices.ContainsFunc(records, func(r otlplogstest.Record) bool { return r.Text["postern.tenant"] == "acme" }) {
				return nil, status.Error(codes.InvalidArgument, "no")
			}
			return nil, nil
		})
		config.AuditReceiver = s.config().AuditReceiver
		n = nodetest.Start(t, config)
		audittest.Deliver(t, n, old(slices.Concat(audittest.Calls("acme", 2), audittest.Calls("globex", 1)))...)
		nodetest.Eventually(t, "what was shipped is pruned", func() bool { return pruned("globex") == 4 })
		s.gets("globex", "pruned0", "2", "3", "4")
		s.SetJudge(nil)
		nodetest.Eventually(t, "the other log is pruned too", func() bool { return pruned("acme") > 0 })
		if got := s.of("acme"); !slices.Equal(got[:2], upTo(2)) {
			t.Errorf("got %v", got)
		}
	})
}

func TestDamageIsToldAndStopsNoLaterEntry(t *testing.T) {
	eachSIEM(t, func(t *testing.T, s siem) {
		n, _ := start(t, s.db)
		audittest.Deliver(t, n, audittest.Calls("acme", 7)...)
		n.Stop()
		audittest.Tamper(t, s.db, `UPDATE entries SET leaf = replace(leaf, 'alice', 'bob') WHERE pos % 1024 = 1`, `DELETE FROM entries WHERE pos % 1024 IN (3, 4, 6)`)
		s.follow("Set the log aside")
		n = s.start()
		aside := []string{"0", "damaged1", "2", "damaged3", "5", "damaged6"}
		s.gets("acme", aside...)
		audittest.Deliver(t, n, audittest.Calls("acme", 1)...)
		s.gets("acme", append(aside, "restarted0", "1")...)
		if records := s.Records(); records[0].Number["postern.audit.log"] == records[len(aside)].Number["postern.audit.log"] {
			t.Error("the new log cannot be told from the old")
		}
		awaitMetric(t, n, `breaks_total{reason="damaged"}`, is(3))
		awaitMetric(t, n, `breaks_total{reason="restarted"}`, is(1))
	})
}

func TestARestoredLogIsNoticedAndSentAgain(t *testing.T) {
	eachSIEM(t, func(t *testing.T, s siem) {
		n := s.start()
		audittest.Deliver(t, n, audittest.Calls("acme", 2)...)
		s.settle()
		audittest.Tamper(t, s.db, `CREATE TABLE kept AS SELECT * FROM logs`, `CREATE TABLE kept_cursors AS SELECT * FROM shipments`)
		restore := []string{`DELETE FROM logs`, `DELETE FROM entries WHERE pos % 1024 >= 2`, `INSERT INTO logs SELECT * FROM kept`}
		audittest.Deliver(t, n, audittest.Calls("acme", 1)...)
		s.settle()

		// The cursor goes back with the log, as in a failover. The process remembers.
		audittest.Tamper(t, s.db, append(restore, `DELETE FROM shipments`, `INSERT INTO shipments SELECT * FROM kept_cursors`)...)
		audittest.Deliver(t, n, audittest.Calls("acme", 2)...)
		s.settle()
		want := []string{"0", "1", "2", "restored2", "2", "3"}
		s.gets("acme", want...)
		n.Stop()

		// The log goes back alone, and grows past the cursor.
		audittest.Tamper(t, s.db, restore...)
		audittest.Deliver(t, s.start(), audittest.Calls("acme", 3)...)
		s.settle()
		want = slices.Concat(want, []string{"restored0"}, upTo(5))
		s.gets("acme", want...)

		s.follow("Send everything again")
		s.gets("acme", slices.Concat(want, upTo(5))...)
	})
}
