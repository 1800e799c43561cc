package telemetry_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	collectormetrics "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	collectortrace "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracev1 "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/postern/postern/internal/node"
	"github.com/postern/postern/internal/node/nodetest"
)

const (
	traceID     = "4bf92f3577b34da6a3ce929d0e0e4736"
	agentSpanID = "00f067aa0ba902b7"
	traceparent = "00-" + traceID + "-" + agentSpanID + "-01"
	// business is in every input and result, and must be in no telemetry.
	business = "salary-of-alice"
)

type object = map[string]any

// receiver is an OTLP endpoint.
type receiver struct {
	collectortrace.UnimplementedTraceServiceServer
	mu      sync.Mutex
	spans   []*tracev1.Span
	metrics []string
	text    strings.Builder
}

func (r *receiver) Export(_ context.Context, request *collectortrace.ExportTraceServiceRequest) (*collectortrace.ExportTraceServiceResponse, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.text.WriteString(request.String())
	for _, resource := range request.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			r.spans = append(r.spans, scope.GetSpans()...)
		}
	}
	return &collectortrace.ExportTraceServiceResponse{}, nil
}

type metricsReceiver struct {
	collectormetrics.UnimplementedMetricsServiceServer
	into *receiver
}

func (m metricsReceiver) Export(_ context.Context, request *collectormetrics.ExportMetricsServiceRequest) (*collectormetrics.ExportMetricsServiceResponse, error) {
	m.into.mu.Lock()
	defer m.into.mu.Unlock()
	m.into.text.WriteString(request.String())
	for _, resource := range request.GetResourceMetrics() {
		for _, scope := range resource.GetScopeMetrics() {
			for _, metric := range scope.GetMetrics() {
				m.into.metrics = append(m.into.metrics, metric.GetName())
			}
		}
	}
	return &collectormetrics.ExportMetricsServiceResponse{}, nil
}

// receive points the standard variables at a new receiver.
func receive(t *testing.T, protocol string) *receiver {
	r := &receiver{}
	metrics := metricsReceiver{into: r}
	t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
	if protocol == "grpc" {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		server := grpc.NewServer()
		collectortrace.RegisterTraceServiceServer(server, r)
		collectormetrics.RegisterMetricsServiceServer(server, metrics)
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(server.Stop)
		t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://"+listener.Addr().String())
		return r
	}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		spans, measures := &collectortrace.ExportTraceServiceRequest{}, &collectormetrics.ExportMetricsServiceRequest{}
		switch {
		case request.URL.Path == "/v1/traces" && proto.Unmarshal(body, spans) == nil:
			_, _ = r.Export(request.Context(), spans)
		case request.URL.Path == "/v1/metrics" && proto.Unmarshal(body, measures) == nil:
			_, _ = metrics.Export(request.Context(), measures)
		default:
			t.Errorf("%s got something that is not OTLP", request.URL.Path)
		}
	}))
	t.Cleanup(server.Close)
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.URL)
	return r
}

func post(t *testing.T, url string, body object, headers ...string) (answer object) {
	t.Helper()
	encoded, _ := json.Marshal(body)
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, url, bytes.NewReader(encoded))
	for pair := range slices.Chunk(append(headers, "Content-Type", "application/json"), 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		t.Fatal(err)
	}
	return answer
}

func scrape(t *testing.T, n *node.Node) string {
	t.Helper()
	response, err := http.Get(n.OpsURL + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		t.Fatalf("/metrics: %s", text)
	}
	return string(text)
}

// pair is a page that approves and answers everything, and an agent that is paired with it.
type pair struct {
	pageToken, agentToken string
	// parents has the traceparent of each request that reached the page.
	parents chan string
}

func connectPair(t *testing.T, n *node.Node) pair {
	t.Helper()
	ctx, p := t.Context(), pair{parents: make(chan string, 100)}
	session := post(t, n.URL+"/v1/page-sessions", object{"tenantId": "acme", "userId": "alice", "scope": []string{"*"}}, "Authorization", "Bearer "+nodetest.AcmeKey)
	p.pageToken, _ = session["token"].(string)
	//nolint:bodyclose // the socket owns the body
	socket, _, err := websocket.Dial(ctx, n.URL+"/surface?token="+p.pageToken, &websocket.DialOptions{HTTPHeader: http.Header{"Origin": {nodetest.AcmeOrigin}}})
	if err != nil {
		t.Fatal(session, err)
	}
	_ = wsjson.Write(ctx, socket, object{"type": "hello", "protocol": "pling.bridge/0.1", "app": "test"})
	if _, _, err := socket.Read(ctx); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer socket.CloseNow() //nolint:errcheck // the test is over
		for {
			var frame struct {
				Type, RequestID, Traceparent string
				Request                      struct{ ID string }
			}
			if wsjson.Read(ctx, socket, &frame) != nil {
				return
			}
			if frame.Type != "request" {
				continue
			}
			p.parents <- frame.Traceparent
			if frame.Request.ID == "ask" {
				_ = wsjson.Write(ctx, socket, object{"type": "approval_pending", "requestId": frame.RequestID, "approval": object{"description": business}})
			}
			_ = wsjson.Write(ctx, socket, object{"type": "response", "requestId": frame.RequestID, "response": object{
				"protocol": "pling.surface/0.1", "id": frame.Request.ID, "ok": true, "result": object{"result": business},
			}})
		}
	}()
	pairing := post(t, n.URL+"/v1/pairings", object{"pageToken": p.pageToken}, "Origin", nodetest.AcmeOrigin)
	agent := post(t, n.URL+"/v1/agent-sessions", object{"code": pairing["code"], "agentId": "helper"})
	if p.agentToken, _ = agent["token"].(string); p.agentToken == "" {
		t.Fatal(pairing, agent)
	}
	return p
}

func (p pair) invoke(t *testing.T, n *node.Node, id string) {
	t.Helper()
	answer := post(t, n.URL+"/v1/surface", object{
		"protocol": "pling.surface/0.1", "id": id, "method": "invoke", "capability": "todo.add", "input": object{"text": business},
	}, "Authorization", "Bearer "+p.agentToken, "Traceparent", traceparent)
	// A page that asks and then answers at once may be seen in either state.
	if answer["ok"] != true && answer["state"] != "pending_approval" {
		t.Fatal(answer)
	}
}
