package surface_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/postern/postern/client"
	"github.com/postern/postern/host"
	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/gatewaytest"
)

// shop is a Go host with a list of orders, and a model's view of it through /mcp/v2.
type shop struct {
	gatewaytest.Agent
	host *host.Host
	conn *host.Conn
	db   database.Config
	// answers has the person's decisions, and release ends one run of "slow".
	answers chan host.Decision
	release chan struct{}
	asked   atomic.Int32

	mu     sync.Mutex
	orders []string
	ran    []string
}

func (g *gateway) shop() *shop {
	t := g.T
	t.Helper()
	s := &shop{db: g.db, answers: make(chan host.Decision, 8), release: make(chan struct{}, 8), orders: []string{"1", "2", "3"}}
	var err error
	s.T = t
	s.host, err = host.New(host.Config{App: "Shop", Log: slog.New(slog.DiscardHandler), Ask: func(ctx context.Context, _ host.Prompt) (host.Decision, error) {
		s.asked.Add(1)
		select {
		case decision := <-s.answers:
			if ctx.Err() == nil {
				return decision, nil
			}
			s.answers <- decision // it is meant for the next question
		case <-ctx.Done():
		}
		return host.Deny, ctx.Err()
	}})
	must(t, err)
	anything := json.RawMessage(`{"type":"object","additionalProperties":true}`)
	s.add(host.Action{ID: "echo", Effect: host.Write, InputSchema: anything}, func(_ context.Context, call host.Call) (any, error) {
		var input struct {
			Value json.RawMessage `json:"value"`
		}
		err := call.Decode(&input)
		return input.Value, err
	})
	s.add(host.Action{ID: "slow", Effect: host.Write, InputSchema: anything}, func(_ context.Context, _ host.Call) (any, error) {
		select {
		case <-s.release:
		case <-t.Context().Done():
		}
		return fmt.Sprint("run ", len(s.runs())), nil
	})
	s.add(host.Action{ID: "refuse", Effect: host.Write}, func(context.Context, host.Call) (any, error) { return nil, &host.Error{Message: "The till is shut."} })
	s.add(host.Action{ID: "crash", Effect: host.Write}, func(context.Context, host.Call) (any, error) { return nil, context.Canceled })
	_, err = s.host.AddRecords(host.Records{ID: "orders", Label: "Orders", List: s.list, Actions: []host.Action{{
		ID: "delete@order", Description: "Delete {record}", Effect: host.Destructive,
		Run: func(_ context.Context, call host.Call) (any, error) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.ran, s.orders = append(s.ran, "delete "+call.Record.ID), slices.DeleteFunc(s.orders, func(id string) bool { return id == call.Record.ID })
			return nil, nil
		},
	}}})
	must(t, err)
	session := g.Session("ann")
	s.conn, err = s.host.Connect(t.Context(), host.Gateway{Session: &client.PageSession{SurfaceURL: g.URL + "/surface", Token: session.Token}, Origin: g.Origin})
	must(t, err)
	t.Cleanup(s.conn.Close)
	s.Agent = session.Pair()
	return s
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *shop) list(context.Context) (records []host.Record, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range s.orders {
		records = append(records, host.Record{ID: id, Fields: object{"item": "Lamp " + id, "paid": id != "2"}})
	}
	return records, nil
}

// add declares an action whose runs are counted.
func (s *shop) add(action host.Action, run func(context.Context, host.Call) (any, error)) {
	s.T.Helper()
	action.Description, action.Run = "Do "+action.ID, func(ctx context.Context, call host.Call) (any, error) {
		s.mu.Lock()
		s.ran = append(s.ran, action.ID)
		s.mu.Unlock()
		return run(ctx, call)
	}
	_, err := s.host.AddAction(action)
	must(s.T, err)
}

func (s *shop) runs() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.ran)
}

func (s *shop) hasRun(want ...string) {
	s.T.Helper()
	if got := s.runs(); !slices.Equal(got, want) {
		s.T.Errorf("the page ran %q, want %q", got, want)
	}
}

// told is a tool's result.
type told struct {
	gatewaytest.JSON
	t testing.TB
}

func callV2(agent gatewaytest.Agent, tool, arguments string) gatewaytest.Reply {
	return agent.Call("POST", "/mcp/v2", fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, tool, arguments))
}

func use(agent gatewaytest.Agent, tool, arguments string) told {
	agent.T.Helper()
	return told{callV2(agent, tool, arguments).Is(200).Get("result"), agent.T}
}

// find is use for a sequence that another replica may drive, and which is not found while that one stalls.
func find(agent gatewaytest.Agent, tool, arguments string) (result told) {
	agent.T.Helper()
	agent.Eventually("the sequence is found", func() bool {
		result = use(agent, tool, arguments)
		return !strings.HasPrefix(result.text(), "NOT_FOUND")
	})
	return result
}

func (s *shop) use(tool, arguments string) told {
	s.T.Helper()
	return use(s.Agent, tool, arguments)
}

func (r told) text() string { return r.Text("content.0.text") }

// is checks the whole text of a success.
func (r told) is(want string) told {
	r.t.Helper()
	r.Has(r.t, "content.0.text", want).Lacks(r.t, "isError")
	return r
}

func (r told) says(parts ...string) told {
	r.t.Helper()
	for _, part := range parts {
		if !strings.Contains(r.text(), part) {
			r.t.Errorf("%q is not in %.1500q", part, r.text())
		}
	}
	return r
}

// fails checks the code, and says the rest.
func (r told) fails(code string, parts ...string) told {
	r.t.Helper()
	if r.Has(r.t, "isError", "true"); !strings.HasPrefix(r.text(), code+": ") {
		r.t.Errorf("%q does not begin with %s", r.text(), code)
	}
	return r.says(parts...)
}

// id returns the arguments that name the call to which the result points.
func (r told) id() string {
	r.t.Helper()
	found := regexp.MustCompile(`(?m)^requestId: (.+)$`).FindStringSubmatch(r.text())
	if found == nil {
		r.t.Fatalf("no requestId in %q", r.text())
	}
	return fmt.Sprintf(`{"requestId":%q}`, found[1])
}

func toolsV2(agent gatewaytest.Agent) map[string]gatewaytest.JSON {
	agent.T.Helper()
	tools := map[string]gatewaytest.JSON{}
	for _, tool := range agent.Call("POST", "/mcp/v2/", `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`).Is(200).Get("result.tools").List() {
		tools[tool.Text("name")] = tool
	}
	return tools
}
