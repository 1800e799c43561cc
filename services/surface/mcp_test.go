package surface_test

import (
	"encoding/json"
	"net/http"
	"reflect"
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

// A member that JSON-RPC does not know sends a message to the SDK, which ignores it.
func TestThePlainPathAnswersAsTheSDKDoes(t *testing.T) {
	g := onSQLite(t)
	exact := func(text string) (value any) {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		if err := decoder.Decode(&value); err != nil {
			return text
		}
		return value
	}
	calls := []string{
		toolCall("describe", `{}`), toolCall("describe", `{"limit":2,"offset":null}`),
		toolCall("invoke", `{"requestId":"a","capability":"add","input":{"n":9007199254740993,"t":"<\u00e9>\u2028\n\ud83d\ude00","f":1.10}}`),
		toolCall("invoke", `{"requestId":"a","capability":"add"}`), toolCall("invoke", `{"requestId":"b","capability":"refuse"}`),
		toolCall("invoke", `{"requestId":"c"}`), toolCall("invoke", `{"requestId":"d","capability":"add","capability":"secret"}`),
		toolCall("approval_status", `{"requestId":"a"}`), toolCall("approval_status", `{"requestId":"none","waitMs":-1}`), toolCall("approval_status", `{}`),
		toolCall("nothing", `{}`), toolCall("describe", `null`),
	}
	for _, id := range []string{`0`, `-7`, `"x"`, `""`, `"<é>"`, `"a\"b"`, `1.0`, `4294967296`, `null`} {
		calls = append(calls, strings.Replace(toolCall("approval_status", `{"requestId":"b"}`), `"id":1`, `"id":`+id, 1))
	}
	for _, revision := range []string{"", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28", "1999-01-01"} {
		_, plain := g.Paired("ann")
		_, sdk := g.Paired("ann")
		for _, call := range calls {
			ours := plain.Call("POST", "/mcp", call, "Mcp-Protocol-Version", revision)
			theirs := sdk.Call("POST", "/mcp", `{"other":1,`+call[1:], "Mcp-Protocol-Version", revision)
			if ours.Status != theirs.Status || ours.Header.Get("Content-Type") != theirs.Header.Get("Content-Type") || !reflect.DeepEqual(exact(string(ours.JSON)), exact(string(theirs.JSON))) {
				t.Errorf("revision %q, %s:\nours   %d %.400s\ntheirs %d %.400s", revision, call, ours.Status, ours.JSON, theirs.Status, theirs.JSON)
			}
		}
	}
}
