package node

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/metric/noop"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/directory"
	"github.com/postern/postern/internal/fair"
	"github.com/postern/postern/internal/keys"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// contestedNode has seen two tenants, and knows the token "known".
func contestedNode(t *testing.T) *Node {
	t.Helper()
	tenants := new(directory.Directory)
	tenants.Settings.Store(&config.Settings{})
	n := &Node{gate: fair.NewGate(), settings: &tenants.Settings, keys: keys.NewRing(tenants)}
	check(t, n.turns.start(t.Context(), noop.Meter{}))
	for _, tenant := range []string{"acme", "globex"} {
		ctx := n.gate.For(t.Context(), tenant)
		fair.Proven(ctx, "known", tenant)
		check(t, fair.Wait(ctx, fair.Agents))
	}
	return n
}

func contestedLobby(t *testing.T, limit int64) *lobby {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(t, err)
	l := contestedNode(t).newLobby(context.Background(), &cappedListener{TCPListener: listener, connectionBounds: connectionBounds{limit: limit}})
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func dialLobby(t *testing.T, l *lobby, request string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", l.Addr().String())
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	check(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	_, err = io.WriteString(conn, request)
	check(t, err)
	return conn
}

func pageHead(token string) string {
	return fmt.Sprintf("GET /surface?token=%s HTTP/1.1\r\nHost: gateway\r\nUser-Agent: %s\r\n\r\n", token, strings.Repeat("x", 600))
}

func TestTheLobbyPassesEveryByteOnAndHoldsOnlyPagesAndKnownSenders(t *testing.T) {
	l := contestedLobby(t, 0)
	silent := dialLobby(t, l, "")
	for request, hadTurn := range map[string]bool{
		pageHead("known"): true, pageHead("unknown"): true, pageHead(strings.Repeat("x", usualHead)): false,
		"POST /mcp HTTP/1.1\r\nauthorization: bearer known\r\nContent-Length: 2\r\n\r\n{}":         true,
		"POST /mcp HTTP/1.1\r\nAuthorization: Bearer known\r\n" + serviceKeyHeader + ": x\r\n\r\n": false,
		"POST /mcp HTTP/1.1\r\nAuthorization: Bearer known\r\n":                                    false,
		"GET /livez?verbose HTTP/1.1\r\n\r\n":                                                      false, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n": false, "G": false,
	} {
		dialLobby(t, l, request)
		conn, err := l.Accept()
		check(t, err)
		got := make([]byte, len(request))
		_, err = io.ReadFull(conn, got)
		if check(t, errors.Join(err, conn.Close())); string(got) != request || (conn.(*countedConn).turn.Load() != nil) != hadTurn {
			t.Errorf("%.30q came as %.30q; want hadTurn to be %v", request, got, hadTurn)
		}
	}
	check(t, l.Close())
	if _, err := silent.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("a connection that was held when the lobby closed reads %v", err)
	}
}

func TestAPageThatIsTurnedAwayHearsWhenToComeBack(t *testing.T) {
	l := contestedLobby(t, 0)
	page := dialLobby(t, l, pageHead("known"))
	conn, err := l.Accept()
	check(t, err)
	turnAway(conn.(*countedConn))
	answer, err := http.ReadResponse(bufio.NewReader(page), nil)
	check(t, err)
	body, err := io.ReadAll(answer.Body)
	check(t, errors.Join(err, answer.Body.Close()))
	if answer.StatusCode != http.StatusServiceUnavailable || answer.Header.Get("Retry-After") != "1" || !strings.Contains(string(body), `"code":"UNAVAILABLE"`) {
		t.Errorf("the answer is %s %v %s", answer.Status, answer.Header, body)
	}
}

func TestConnectionsWhosePeersHaveLeftAreClosedAndKeepNobodyOut(t *testing.T) {
	const limit = 200
	l := contestedLobby(t, limit+1) // one may be closing
	for range 2 {
		var peers, conns []net.Conn
		for range limit {
			peers = append(peers, dialLobby(t, l, "x"))
			conn, err := l.Accept()
			check(t, err)
			conns = append(conns, conn)
		}
		for i, conn := range conns {
			check(t, peers[i].(*net.TCPConn).CloseWrite())
			_, err := io.ReadAll(conn)
			check(t, errors.Join(err, conn.Close(), conn.Close()))
		}
		t.Cleanup(func() {
			for _, peer := range peers {
				if _, err := peer.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
					t.Fatalf("a peer that has left reads %v", err)
				}
			}
		})
	}
}
