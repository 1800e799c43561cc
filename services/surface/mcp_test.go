package surface_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestAClientGetsAFormThatItAccepts(t *testing.T) {
	g := onSQLite(t)
	_, agent := g.Paired("ann")
	for accept, want := range map[string]string{
		"": "application/json", "*/*": "application/json", "application/json": "application/json", "text/event-stream, application/json": "application/json",
		"text/event-stream": "text/event-stream", "application/json;q=0, text/event-stream": "text/event-stream",
	} {
		for _, body := range []string{toolCall("describe", "{}"), `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`} {
			reply := agent.Call("POST", "/mcp", body, "Accept", accept).Is(200)
			if !strings.HasPrefix(reply.Header.Get("Content-Type"), want) || reply.Header.Get("Cache-Control") != "no-store" || !strings.Contains(string(reply.JSON), `"result"`) {
				t.Errorf("Accept %q got %v %.200s", accept, reply.Header, reply.JSON)
			}
		}
	}
}

type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(r)
}

func TestTheOfficialClientWorksOnEveryRevision(t *testing.T) {
	g := onSQLite(t)
	_, agent := g.Paired("ann")
	for _, revision := range []string{"2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"} {
		session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(),
			&mcp.StreamableClientTransport{Endpoint: g.URL + "/mcp", HTTPClient: &http.Client{Transport: bearer(agent.Token)}},
			&mcp.ClientSessionOptions{ProtocolVersion: revision})
		if err != nil {
			t.Fatalf("%s: %v", revision, err)
		}
		if got := session.InitializeResult().ProtocolVersion; got != revision {
			t.Errorf("asked for %s, got %s", revision, got)
		}
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "pling_surface_invoke", Arguments: object{"capability": "add", "input": object{"n": 1}}})
		if err != nil || result.IsError {
			t.Fatalf("%s: %v, error %v", revision, result, err)
		}
		document(result.Content[0].(*mcp.TextContent).Text).Has(t, "response.result.result.n", "1")
		_ = session.Close()
	}
}

func TestMCPRefusesAForeignOriginAndTakesAnyHost(t *testing.T) {
	g := onSQLite(t)
	_, agent := g.Paired("ann")
	const ping = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	agent.Call("POST", "/mcp", ping, "Origin", "https://elsewhere.example").Is(403, "error.code", "ORIGIN_NOT_ALLOWED")
	agent.Call("POST", "/mcp", ping, "Origin", g.Origin).Is(200)
	agent.Call("GET", "/mcp", nil).Is(405)
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, g.URL+"/mcp", strings.NewReader(ping))
	request.Host, request.Header = "agents.example", http.Header{"Content-Type": {"application/json"}}
	response, err := bearer(agent.Token).RoundTrip(request)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("behind a proxy on loopback: %v, error %v", response, err)
	}
	_ = response.Body.Close()
}
