package telemetry_test

import (
	"encoding/hex"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	tracev1 "go.opentelemetry.io/proto/otlp/trace/v1"

	auditv1 "github.com/postern/postern/gen/postern/audit/v1"
	"github.com/postern/postern/internal/auditlog/audittest"
	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/database/databasetest"
	"github.com/postern/postern/internal/node"
	"github.com/postern/postern/internal/node/nodetest"
	"github.com/postern/postern/internal/telemetry"
)

func awaitCalls(t *testing.T, n *node.Node, count int) (events []*auditv1.Event) {
	t.Helper()
	nodetest.Eventually(t, "the calls are in the audit log", func() bool {
		events = audittest.List(t, audittest.Client(n, nodetest.AcmeAuditor, ""), &auditv1.ListEventsRequest{Type: "surface.call"})
		return len(events) >= count
	})
	return events
}

// checkTrace wants every span of the agent's trace to descend from the agent's span, and these among them.
func checkTrace(t *testing.T, r *receiver, p pair, names ...string) {
	t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	byID := map[string]*tracev1.Span{}
	for _, span := range r.spans {
		if hex.EncodeToString(span.GetTraceId()) == traceID {
			byID[hex.EncodeToString(span.GetSpanId())] = span
		}
	}
	var got []string
	for _, span := range byID {
		got = append(got, strings.TrimPrefix(span.GetKind().String(), "SPAN_KIND_")+" "+span.GetName())
		if parent := hex.EncodeToString(span.GetParentSpanId()); parent != agentSpanID && byID[parent] == nil {
			t.Errorf("the span %q has no parent in the trace", span.GetName())
		}
	}
	for _, name := range append(names, "SERVER POST /v1/surface", "CLIENT postern.delegation.v1.AuthorityService/",
		"SERVER postern.delegation.v1.AuthorityService/", "CLIENT page invoke", "CONSUMER audit.write") {
		if !slices.ContainsFunc(got, func(span string) bool { return strings.HasPrefix(span, name) }) {
			t.Errorf("no span %q among %q", name, got)
		}
	}
	if parent := strings.Split(<-p.parents, "-"); len(parent) != 4 || byID[parent[2]].GetName() != "page invoke" {
		t.Errorf("the page got the traceparent %q", parent)
	}
	if !slices.Contains(r.metrics, "postern.surface.calls") || !slices.Contains(r.metrics, "postern.audit.stored") {
		t.Errorf("got the metrics %q", r.metrics)
	}
	if !strings.Contains(r.text.String(), "GET /surface") {
		t.Error("the page's socket has no span")
	}
	for _, secret := range []string{p.pageToken, p.agentToken, nodetest.AcmeKey, business, "alice"} {
		if strings.Contains(r.text.String(), secret) {
			t.Errorf("%q was exported", secret)
		}
	}
}

func TestAnOTLPReceiverGetsOneConnectedTrace(t *testing.T) {
	databasetest.Each(t, func(t *testing.T, db database.Config) {
		r := receive(t, "http/protobuf")
		n := nodetest.Start(t, nodetest.Config(t, db))
		p := connectPair(t, n)
		p.invoke(t, n, "1")
		awaitCalls(t, n, 1)
		n.Stop()
		checkTrace(t, r, p)
	})
}

// apart returns a function that starts one service in a node of its own, on a NATS server that all share.
func apart(t *testing.T, db database.Config) func(service string) *node.Node {
	nats, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(), NoSigs: true, NoLog: true})
	if err != nil {
		t.Fatal(err)
	}
	nats.Start()
	t.Cleanup(func() {
		nats.Shutdown()
		nats.WaitForShutdown()
	})
	if !nats.ReadyForConnections(time.Minute) {
		t.Fatal("NATS did not start")
	}
	var delegationURL string
	dirs := map[string]string{"audit": t.TempDir(), "delegation": t.TempDir(), "surface": t.TempDir()}
	return func(service string) *node.Node {
		config := nodetest.Config(t, database.Config{URL: db.URL, Dir: dirs[service]}, service)
		config.Bus.URL, config.DelegationURL, config.OpsAddr = nats.ClientURL(), delegationURL, "127.0.0.1:0"
		n := nodetest.Start(t, config)
		if service == "delegation" {
			delegationURL = n.URL
		}
		return n
	}
}

func TestATraceCrossesServicesAndReplicasOverGRPC(t *testing.T) {
	r, db := receive(t, "grpc"), databasetest.Postgres(t)
	start := apart(t, db)
	audit, delegation, owner := start("audit"), start("delegation"), start("surface")
	other := start("surface")
	p := connectPair(t, owner)
	p.invoke(t, other, "1")
	awaitCalls(t, audit, 1)
	for _, n := range []*node.Node{other, owner, delegation, audit} {
		n.Stop()
	}
	checkTrace(t, r, p, "CLIENT ask owner")
}

func TestWithNoExporterTheTraceIDStillReachesThePageAndTheAudit(t *testing.T) {
	n := nodetest.Start(t, nodetest.Config(t, databasetest.SQLite(t)))
	p := connectPair(t, n)
	p.invoke(t, n, "1")
	if event, parent := awaitCalls(t, n, 1)[0], <-p.parents; event.GetTraceId() != traceID || parent != traceparent {
		t.Errorf("the event has the trace %q, and the page got %q", event.GetTraceId(), parent)
	}
}

func TestWithTheAuditServiceDownCallsGoOnAndTheBacklogShows(t *testing.T) {
	databasetest.Each(t, func(t *testing.T, db database.Config) {
		start := apart(t, db)
		audit, _, surface := start("audit"), start("delegation"), start("surface")
		p := connectPair(t, surface)
		const invokes = 20
		for i := range invokes {
			if i == 5 {
				audit.Stop()
			}
			p.invoke(t, surface, fmt.Sprint(i))
		}
		depth := func() (events int) {
			_, line, _ := strings.Cut(scrape(t, surface), `postern_outbox_depth{lane="audit",source="surface"} `)
			if _, err := fmt.Sscan(line, &events); err != nil {
				t.Fatal(err)
			}
			return events
		}
		nodetest.Eventually(t, "the backlog shows", func() bool { return depth() >= invokes-5 })
		audit = start("audit")
		nodetest.Eventually(t, "the backlog is gone", func() bool { return depth() == 0 })
		if events := awaitCalls(t, audit, invokes); len(events) != invokes {
			t.Errorf("%d invokes gave %d events", invokes, len(events))
		}
	})
}

func TestTheManualListsExactlyTheMetricsThatAreServed(t *testing.T) {
	config := nodetest.Config(t, databasetest.SQLite(t))
	config.OpsAddr = "127.0.0.1:0"
	n := nodetest.Start(t, config)
	p := connectPair(t, n)
	p.invoke(t, n, "1")
	p.invoke(t, n, "ask")
	post(t, n.URL+"/v1/agent-sessions", object{"code": "000000000000", "agentId": "helper"})
	awaitCalls(t, n, 2)
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, n.URL+"/delegation/events", nil)
	request.Header = http.Header{"Postern-Key": {nodetest.AcmeKey}, "Postern-User": {"alice"}}
	feed, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer feed.Body.Close()

	manual, err := os.ReadFile("../../docs/monitoring.md")
	if err != nil {
		t.Fatal(err)
	}
	served := scrape(t, n)
	rows := map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `([a-z_]+)` \\| (counter|gauge|histogram) \\|(.*?)\\|").FindAllStringSubmatch(string(manual), -1) {
		if rows[row[1]] = row[3]; !strings.Contains(served, "# TYPE "+row[1]+" "+row[2]+"\n") {
			t.Errorf("the manual's %s %s is not served", row[2], row[1])
		}
	}
	var name string
	for line := range strings.Lines(served) {
		if _, err := fmt.Sscanf(line, "# TYPE %s", &name); err == nil && rows[name] == "" {
			t.Errorf("the manual lacks %s", line)
		}
		for _, label := range regexp.MustCompile(`[{,](\w+)="`).FindAllStringSubmatch(line, -1) {
			if label[1] != "le" && name != "target_info" && !strings.Contains(rows[name], "`"+label[1]+"`") {
				t.Errorf("the manual lacks the label %s of %s", label[1], name)
				rows[name] += "`" + label[1] + "`"
			}
		}
	}
	if strings.Contains(served, "alice") || strings.Contains(served, "todo.add") || strings.Contains(served, "helper") {
		t.Errorf("a label holds a caller's text:\n%s", served)
	}
}

func TestLogsCarryTheCallersTraceID(t *testing.T) {
	request := httptest.NewRequest(http.MethodGet, "/", nil)
	request.Header.Set("Traceparent", traceparent)
	var out strings.Builder
	telemetry.NewLogger(&out, slog.LevelInfo).With("service", "surface").InfoContext(telemetry.Continue(request).Context(), "hello")
	if !strings.Contains(out.String(), `"service":"surface","trace_id":"`+traceID+`"`) {
		t.Error(out.String())
	}
}

func TestAMistakenSettingIsNamed(t *testing.T) {
	for name, value := range map[string]string{"OTEL_TRACES_EXPORTER": "jaeger", "OTEL_EXPORTER_OTLP_PROTOCOL": "http/json", "OTEL_EXPORTER_OTLP_ENDPOINT": "127.0.0.1:4318"} {
		t.Run(name, func(t *testing.T) {
			receive(t, "http/protobuf")
			t.Setenv(name, value)
			if _, err := telemetry.Start(t.Context(), telemetry.Config{Log: slog.Default()}); err == nil || !strings.Contains(err.Error(), name) {
				t.Errorf("got %v", err)
			}
		})
	}
}
