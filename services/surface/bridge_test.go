package surface_test

import (
	"context"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/postern/postern/internal/gatewaytest"
	"github.com/postern/postern/internal/node"
)

func TestASocketThatDiesWithoutAWordGoesOffline(t *testing.T) {
	g := onSQLite(t, func(c *node.Config) { c.Settings.Limits.PingInterval = 1000 })
	session := g.Session("ann")
	// A socket that nobody reads answers no ping.
	if err := session.Dial().Write(t.Context(), websocket.MessageText, []byte(gatewaytest.Hello)); err != nil {
		t.Fatal(err)
	}
	g.Audited(1, object{"type": "page.disconnected"})[0].Has(t, "reason", "silent")
	session.Code().Is(409, "error.code", "PAGE_NOT_CONNECTED")
}

func TestAPageThatSendsNothingStaysConnected(t *testing.T) {
	g := onSQLite(t, func(c *node.Config) { c.Settings.Limits.PingInterval = 4000 })
	session := g.Session("ann")
	pings := make(chan struct{}, 100)
	conn, _, err := websocket.Dial(t.Context(), g.URL+"/surface?token="+session.Token, &websocket.DialOptions{ //nolint:bodyclose // Dial closes it
		HTTPHeader:     map[string][]string{"Origin": {g.Origin}},
		OnPingReceived: func(context.Context, []byte) bool { pings <- struct{}{}; return true },
	})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.CloseNow() //nolint:errcheck // the test is over
	_ = conn.Write(t.Context(), websocket.MessageText, []byte(gatewaytest.Hello))
	_, _, _ = conn.Read(t.Context())
	conn.CloseRead(t.Context())
	g.Eventually("three pings came", func() bool { return len(pings) >= 3 })
	session.Code().Is(201)
}

func TestAHelloThatIsLateClosesTheSocket(t *testing.T) {
	g := onSQLite(t)
	if _, _, err := g.Session("ann").Dial().Read(t.Context()); websocket.CloseStatus(err) != 4008 {
		t.Errorf("got %v, want close code 4008", err)
	}
}

func TestBadFramesCloseTheSocketAndNothingElse(t *testing.T) {
	g := onSQLite(t)
	_, bystander := g.Paired("bob")
	for frame, want := range map[string]websocket.StatusCode{
		`{"pad":"` + strings.Repeat("x", 512<<10) + `"}`: 1009,
		`[]`:                                   1003,
		`{} {}`:                                1003,
		"{\"type\":\"\xff\"}":                  1003,
		`{"a":` + strings.Repeat("[", 200_000): 1003,
	} {
		page := g.Session("ann").Connect()
		page.Send(frame)
		page.Closed(want)
	}
	flood := g.Session("ann").Connect()
	for range 1001 {
		flood.Send(`{"type":"noise"}`)
	}
	flood.Closed(1008)
	bystander.Invoke("r1", "add", nil).Is(200)
}

func TestAnAnswerThatIsNoEnvelopeIsNotRelayed(t *testing.T) {
	g := onSQLite(t)
	page, agent := g.Paired("ann")
	const start = `{"protocol":"pling.surface/0.1","id":"ID",`
	for id, response := range map[string]string{
		"text":     `"done"`,
		"noOK":     start + `"result":{}}`,
		"noResult": start + `"ok":true}`,
		"noError":  start + `"ok":false}`,
		"otherID":  `{"protocol":"pling.surface/0.1","id":"other","ok":true,"result":{}}`,
		"repeated": start + `"ok":true,"result":{},"after":{"capabilities":[],"capabilities":[{"id":"secret"}]}}`,
		"deep":     start + `"ok":true,"result":{"result":` + strings.Repeat("[", 200) + strings.Repeat("]", 200) + `}}`,
	} {
		reply := agent.Start(id, "hold")
		page.Send(`{"type":"response","requestId":"` + page.Frame("request.id", id).Text("requestId") + `","response":` + strings.Replace(response, "ID", id, 1) + `}`)
		reply().Is(502, "id", id, "error.code", "INVALID_PAGE_RESPONSE", "error.executed", "unknown")
	}
}

func TestThePageIsToldOfAgentsInOrder(t *testing.T) {
	onBoth(t, func(t *testing.T, g *gateway) {
		page := g.Session("ann").Connect()
		var want []string
		for range 5 {
			agent := page.Pair()
			go agent.Invoke("r1", "add", nil)
			g.Keyed("POST", "/postern.delegation.v1.DelegationService/RevokeUser", object{}, "Postern-User", "ann").Is(200)
			want = append(want, "opened "+agent.SessionID, "closed "+agent.SessionID)
		}
		g.Eventually("the last agent is closed", func() bool { return len(page.Frames("action", "closed")) == 5 })
		var got []string
		for _, frame := range page.Frames("type", "agent_session") {
			got = append(got, frame.Text("action")+" "+frame.Text("session.sessionId"))
		}
		if strings.Join(got, "\n") != strings.Join(want, "\n") {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestANarrowerExposeTakesEffectAtOnce(t *testing.T) {
	g := onSQLite(t)
	page, agent := g.Paired("ann")
	page.Frame("action", "opened").Has(t, "session.scope", `["*"]`)
	g.node.Reload(exposing(t, "delete@t_1"))
	agent.Invoke("r1", "add", nil).Is(404, "error.code", "CAPABILITY_NOT_EXPOSED")
	agent.Describe().Is(200, "result.capabilities.0.id", "delete", "result.capabilities.#", "1")
	page.Frame("session.scope", `["delete@t_1"]`)
	page.Ran()
}
