package limits_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/postern/postern/internal/gatewaytest"
)

// greet connects a page that does nothing by itself.
func greet(t *testing.T, session gatewaytest.Session) *websocket.Conn {
	conn := session.Dial()
	if err := conn.Write(t.Context(), websocket.MessageText, []byte(gatewaytest.Hello)); err != nil {
		t.Fatal(err)
	}
	if _, _, err := conn.Read(t.Context()); err != nil {
		t.Fatal(err)
	}
	return conn
}

// end reads a socket until the gateway ends it.
func end(t *testing.T, conn *websocket.Conn) (err error) {
	ctx, cancel := context.WithTimeout(t.Context(), gatewaytest.Patience)
	defer cancel()
	for err == nil {
		_, _, err = conn.Read(ctx)
	}
	if ctx.Err() != nil {
		t.Fatal("the socket is still open")
	}
	return err
}

func unfinishedFrames(t *testing.T, g *gateway) {
	var conns []*websocket.Conn
	for range 600 { // 280 MiB
		conn := greet(t, g.Session("bob"))
		frame, err := conn.Writer(t.Context(), websocket.MessageText)
		if err == nil {
			_, err = io.WriteString(frame, large)
		}
		if conns = append(conns, conn); err != nil {
			t.Fatal(err)
		}
	}
	_ = end(t, conns[0])
}

func silentAndFloodingPages(t *testing.T, g *gateway) {
	session := g.Session("bob")
	var silent []*websocket.Conn
	for range 200 {
		silent = append(silent, session.Dial())
	}
	flooding := g.Session("bob").Connect()
	for range 10000 {
		flooding.Send(`{"type":"session_check","requestId":"none"}`)
	}
	flooding.Closed(websocket.StatusPolicyViolation)
	for _, conn := range silent {
		if err := end(t, conn); websocket.CloseStatus(err) != 4008 {
			t.Fatalf("a socket that never said hello ended with %v", err)
		}
	}
}

var largeDescribe = `{"protocol":"` + gatewaytest.Protocol + `","id":"d","method":"describe","input":{"record":"` + large + `"}}`

func deafPage(t *testing.T, g *gateway) {
	session := g.Session("bob")
	greet(t, session)
	agent := session.Pair()
	const calls = 100 // far more than the socket's buffers take
	replies := crowd(calls, func() gatewaytest.Reply { return agent.Call(http.MethodPost, "/v1/surface", largeDescribe) })
	codes := map[string]int{}
	for range calls {
		reply := <-replies
		if codes[reply.Text("error.code")]++; codes["UNAVAILABLE"] == 1 && reply.Text("error.code") == "UNAVAILABLE" {
			// The agent has all the room that it gets, and there is some left for others.
			_, other := g.polite.Paired("cy")
			other.Invoke("large", "add", object{"text": large}).Is(http.StatusOK)
		}
	}
	if codes["UNAVAILABLE"] == 0 || codes["PAGE_DISCONNECTED"] == 0 || codes["UNAVAILABLE"]+codes["PAGE_DISCONNECTED"]+codes["PAGE_NOT_CONNECTED"] != calls {
		t.Errorf("the calls ended as %v", codes)
	}
	agent.Describe().Has(t, "error.code", "PAGE_NOT_CONNECTED")
}

func abandonedDescribes(t *testing.T, g *gateway) {
	session := g.Session("bob")
	page := greet(t, session)
	agent := session.Pair()
	request := strings.Replace(head("/v1/surface", len(largeDescribe)), admin, agent.Token, 1)
	ctx, cancel := context.WithTimeout(t.Context(), 2*gatewaytest.Patience)
	defer cancel()
	for range 256 { // 120 MiB, and as many as a page may have open
		conn := g.dial(request, largeDescribe)
		for size := int64(0); size < int64(len(large)); {
			_, frame, err := page.Reader(ctx)
			if err == nil {
				size, err = io.Copy(io.Discard, frame)
			}
			if err != nil {
				t.Fatalf("the page got no describe: %v", err)
			}
		}
		_ = conn.Close()
	}
	agent.Describe().Has(t, "error.code", "PAGE_BUSY")
}
