package limits_test

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
)

const invokeRPC = "/postern.surface.v1.SurfaceService/Invoke"

func slowSenders(t *testing.T, g *gateway) {
	// A stream and a call that are older than the senders must outlive them.
	do := g.overHTTP2() //nolint:bodyclose // the streams end with the test
	stream, err := do(http.MethodGet, "/delegation/events", nil, "Postern-Key", admin, "Postern-Tenant", "rude", "Postern-User", "bob")
	if err != nil {
		t.Fatal(err)
	}
	defer stream.Body.Close()
	page, agent := g.Paired("bob")
	held := agent.Start("long", "hold")
	request := page.Frame("request.id", "long")

	conns := map[string]net.Conn{"nothing": g.dial(), "half a header": g.dial("POST /v1/surface HTTP/1.1\r\nHost: ga")}
	for _, path := range []string{
		"/v1/surface", "/mcp", "/oauth/token", "/v1/page-sessions", "/delegation/issue", "/pling/continuity/tasks", "/no/such/route",
		invokeRPC, "/postern.audit.v1.AuditService/ListEvents", "/postern.delegation.v1.AuthorityService/Verify",
	} {
		conns[path] = g.dial(head(path, 100), "{")
	}
	if response, err := do(http.MethodPost, invokeRPC, endless(t)); err != nil || response.Body.Close() != nil || response.StatusCode == http.StatusOK {
		t.Errorf("a body that never came over HTTP/2 gave %v, %v", response, err)
	}
	for name, conn := range conns {
		if !hangsUp(conn) {
			t.Errorf("%s: the connection is still open", name)
		}
	}

	page.Answer(request, `{"result":"late"}`)
	held().Is(http.StatusOK)
	page.Disconnect(agent).Is(http.StatusOK)
	for lines := bufio.NewScanner(stream.Body); !strings.Contains(lines.Text(), agent.SessionID); {
		if !lines.Scan() {
			t.Fatalf("the stream ended with the slow senders: %v", lines.Err())
		}
	}
}

func unfinishedBodies(t *testing.T, g *gateway) {
	paths := []string{"/v1/surface", "/mcp", invokeRPC}
	const each = 300 // 420 MiB in all
	var answers []<-chan string
	for _, path := range paths {
		conns := make(chan net.Conn, each)
		for range each {
			conns <- g.dial()
		}
		answers = append(answers, crowd(each, func() string {
			conn := <-conns
			_, _ = io.WriteString(conn, head(path, len(large)+1))
			_, _ = io.WriteString(conn, large)
			return answer(conn)
		}))
	}
	for i, path := range paths {
		refused := 0
		for range each {
			if strings.HasPrefix(<-answers[i], `503 retry=1 {"error":{"code":"UNAVAILABLE"`) {
				refused++
			}
		}
		if refused == 0 {
			t.Errorf("%s told nobody to try again", path)
		}
	}
}

func tenTimesTheSize(t *testing.T, g *gateway) {
	padded := func(size int) string { return `{"id":"` + strings.Repeat("x", size) + `"}` }
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	if _, err := io.WriteString(packer, padded(10<<20)); err != nil || packer.Close() != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ path, header, body, status, cause string }{
		{"/v1/surface", "", padded(5000 << 10), "413", "larger than 500 KiB"},
		{"/v1/surface", "", `{"input":` + strings.Repeat("[", 640) + strings.Repeat("]", 640) + "}", "400", "nested more than 64"},
		{"/v1/surface", "Padding: " + strings.Repeat("x", 320<<10) + "\r\n", "", "431", "Too Large"},
		{"/mcp", "", padded(10 << 20), "413", "larger than 1 MiB"},
		{invokeRPC, "", padded(10 << 20), "429", "resource_exhausted"},
		{invokeRPC, "Content-Encoding: gzip\r\n", packed.String(), "429", "resource_exhausted"},
		{"/v1/page-sessions", "", padded(640 << 10), "413", "larger than 64 KiB"},
		{"/oauth/token", "", padded(160 << 10), "400", "larger than 16 KiB"},
		{"/oauth/register", "", padded(160 << 10), "400", "at most 16 KiB"},
		{"/delegation/issue", "", padded(320 << 10), "400", "at most 32 KiB"},
		{"/pling/continuity/tasks", "", padded(2560 << 10), "422", "at most 256 KiB"},
	} {
		conn := g.dial()
		go func() { _, _ = io.WriteString(conn, head(c.path, len(c.body), c.header)+c.body) }() // the answer does not wait for the end
		if got := answer(conn); !strings.HasPrefix(got, c.status) || !strings.Contains(got, c.cause) {
			t.Errorf("%s with %d bytes gave %.300s, want %s and %q", c.path, len(c.header+c.body), got, c.status, c.cause)
		}
	}
	page := g.Session("bob").Connect()
	page.Send(padded(5120 << 10))
	page.Closed(websocket.StatusMessageTooBig)
}

const connectionCap = 50

func tooManyConnections(t *testing.T, g *gateway) {
	// One HTTP/2 connection is no way round the cap.
	do := g.overHTTP2() //nolint:bodyclose // the streams end with the test
	if response, err := do(http.MethodGet, "/health", nil); err != nil || response.Body.Close() != nil {
		t.Fatal(err)
	}
	statuses := crowd(4*connectionCap, func() int {
		response, err := do(http.MethodPost, invokeRPC, endless(t))
		if err != nil {
			return 0
		}
		defer response.Body.Close()
		return response.StatusCode
	})
	for range 2 * connectionCap {
		if status := <-statuses; status != http.StatusServiceUnavailable {
			t.Fatalf("a stream past the cap got %d", status)
		}
	}

	const health = "GET /health HTTP/1.1\r\nHost: gateway\r\n\r\n"
	var conns []net.Conn
	served, stalls := 0, 0
	for range 10 * connectionCap {
		began, conn := time.Now(), g.dial(health)
		conns = append(conns, conn)
		switch got := answer(conn); {
		case strings.HasPrefix(got, "200"):
			served++
		case strings.HasPrefix(got, "503 retry=1") && hangsUp(conn):
		case stalls < 3 && time.Since(began) > 2*time.Second:
			stalls++ // the gateway keeps a connection past the cap no longer, answered or not
		default:
			t.Fatalf("a connection past the cap got %.300s", got)
		}
	}
	if served == 0 || served > connectionCap {
		t.Errorf("%d connections were served, with a cap of %d", served, connectionCap)
	}
	for _, conn := range conns {
		_ = conn.Close()
	}
	g.Eventually("a new connection is served again", func() bool { return strings.HasPrefix(answer(g.dial(health)), "200") })
}
