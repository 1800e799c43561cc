package client_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/postern/postern/client"
	"github.com/postern/postern/internal/database/databasetest"
	"github.com/postern/postern/internal/node/nodetest"
)

const partner = "https://partner.example"

func wantText(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("want %q in %s", want, text)
		}
	}
}

// In both applications the whole Cookie header is the user's id.
func goApplication(t *testing.T, gateway string) string {
	server := httptest.NewServer(must(backendOf(gateway, nil).Forward(client.ForwardConfig{
		User: func(r *http.Request) (string, error) { return r.Header.Get("Cookie"), nil }, MaxScope: []string{"read", "delete@"}, Origins: []string{partner},
	})))
	t.Cleanup(server.Close)
	return server.URL
}

// nodeApplication runs the example handler for Node.
func nodeApplication(t *testing.T, gateway string) string {
	if _, err := exec.LookPath("node"); err != nil {
		databasetest.Missing(t, "Node")
	}
	handler := must(os.ReadFile("../examples/scripts/forward.js"))
	node := exec.CommandContext(t.Context(), "node", "--input-type=module")
	node.Stderr, node.Stdin = t.Output(), strings.NewReader(fmt.Sprintf(`%s
		import { createServer } from "node:http";
		const options = { gateway: %q, tenant: "acme", key: %q, maxScope: ["read", "delete@"], origins: [%q], userOf: (request) => request.headers.cookie };
		const server = createServer(forwarder(options)).listen(0, "127.0.0.1", () => console.log("http://127.0.0.1:" + server.address().port));`,
		handler, gateway, nodetest.AcmeKey, partner))
	output := must(node.StdoutPipe())
	wantError(t, node.Start(), nil)
	t.Cleanup(func() { _ = node.Wait() })
	return strings.TrimSpace(must(bufio.NewReader(output).ReadString('\n')))
}

func TestForwarding(t *testing.T) {
	for name, start := range map[string]func(*testing.T, string) string{"go": goApplication, "node": nodeApplication} {
		t.Run(name, func(t *testing.T) {
			var arrived atomic.Pointer[http.Header]
			gateway := httputil.NewSingleHostReverseProxy(must(url.Parse(startGateway(t, "delegation", "continuity"))))
			spy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				arrived.Store(new(r.Header.Clone()))
				gateway.ServeHTTP(w, r)
			}))
			t.Cleanup(spy.Close)
			testForwarding(t, start(t, spy.URL), &arrived)
		})
	}
}

func testForwarding(t *testing.T, app string, arrived *atomic.Pointer[http.Header]) {
	open := func(route, body string, headers ...string) *http.Response {
		method, path, _ := strings.Cut(route, " ")
		request := must(http.NewRequestWithContext(t.Context(), method, app+path, strings.NewReader(body)))
		request.Header = http.Header{"Cookie": {"ada 100%"}, "Content-Type": {"application/json"}}
		for i := 0; i < len(headers); i += 2 {
			request.Header.Set(headers[i], headers[i+1])
		}
		arrived.Store(nil)
		return must(http.DefaultTransport.RoundTrip(request))
	}
	send := func(route, body string, headers ...string) string {
		response := open(route, body, headers...)
		defer response.Body.Close()
		return fmt.Sprint(response.StatusCode, " ", string(must(io.ReadAll(response.Body))))
	}
	const issue, allowed = "POST /delegation/issue", `{"agentId":"bot","scope":[" read ","delete@t1"]}`

	// The user is the cookie's, whatever else the browser says.
	posing := []string{"Postern-User", "eve", "Postern-Key", nodetest.GlobexKey, "Postern-Service-Key", "x", "Authorization", "Bearer app-secret"}
	wantText(t, send("GET /delegation/session", "", posing...), "200 ", `"userId":"ada 100%"`)
	if got := *arrived.Load(); got.Get("Cookie")+got.Get("Postern-Service-Key")+got.Get("Authorization") != "" || got.Get("Postern-Key") != nodetest.AcmeKey {
		t.Errorf("the gateway got %v", got)
	}
	wantText(t, send("GET /pling/continuity/session", "", append(posing, "Cookie", "")...), "401 ", "UNAUTHORIZED")
	wantText(t, send(issue, allowed, "Cookie", ""), "401 ", "DELEGATION_INVALID_CREDENTIAL")

	for _, refused := range []struct {
		route, body, want string
		headers           []string
	}{
		{issue, allowed, "ORIGIN_NOT_ALLOWED", []string{"Origin", "https://other.example"}},
		{issue, allowed, "ORIGIN_NOT_ALLOWED", []string{"Origin", "null"}},
		{"GET /pling/continuity/events", "", "ORIGIN_NOT_ALLOWED", []string{"Sec-Fetch-Site", "same-site"}},
		{issue, `{"agentId":"bot","scope":["*"]}`, "SCOPE_NOT_ALLOWED", nil},
		{issue, `{"agentId":"bot","scope":["read","read_more"]}`, "SCOPE_NOT_ALLOWED", nil},
		{issue, `{"agentId":"bot","scope":["*"],"Scope":["read"]}`, "SCOPE_NOT_ALLOWED", nil},
		{issue, `{"agentId":"bot","scope":["read"],"scope":["*"]}`, `"ok":false`, nil},
		{issue, `{"agentId":"bot","scope":"*"}`, "DELEGATION_INVALID_REQUEST", nil},
		{issue, `{`, "DELEGATION_INVALID_REQUEST", nil},
		{"POST /delegation/%69ssue", `{"agentId":"bot","scope":["*"]}`, `"ok":false`, nil},
		{"POST /delegation/%2e%2e/v1/page-sessions", "{}", "404 ", nil},
		{"POST /postern.delegation.v1.DelegationService/Issue", "{}", "404 ", nil},
		{"POST /pling/continuity/tasks", strings.Repeat(" ", 256<<10+1), "INVALID_STATE", nil},
	} {
		if got := send(refused.route, refused.body, refused.headers...); !strings.Contains(got, refused.want) || arrived.Load() != nil {
			t.Errorf("%s %.60s %v: got %s (forwarded: %t), want %s", refused.route, refused.body, refused.headers, got, arrived.Load() != nil, refused.want)
		}
	}

	var issued struct{ Credential client.Credential }
	wantError(t, json.Unmarshal([]byte(strings.TrimPrefix(send(issue, allowed, "Origin", app), "200 ")), &issued), nil)
	wantText(t, send("POST /delegation/revoke", "", "Authorization", "Bearer "+issued.Credential.Token, "Origin", partner), "200 ", "revokedAt")

	// Events come as they happen, and an id keeps its slash.
	stream := open("GET /pling/continuity/events", "")
	defer stream.Body.Close()
	lines := bufio.NewReader(stream.Body)
	await := func(want string) {
		for !strings.Contains(must(lines.ReadString('\n')), want) {
			continue
		}
	}
	await("ready")
	wantText(t, send("POST /pling/continuity/tasks",
		`{"ownerId":"tab","ttlMs":9000,"envelope":{"version":2,"sessionId":"a/b","revision":0,"status":"active","summary":"kept","messages":[],"events":[]}}`), "200 ")
	await(`"a/b"`)
	wantText(t, send("GET /pling/continuity/tasks/a%2Fb", ""), `"summary":"kept"`)
}
