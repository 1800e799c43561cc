package node

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"time"

	"github.com/postern/postern/internal/fair"
	"github.com/postern/postern/internal/httpio"
)

const (
	// pageRequest is how a page's connection starts. Its token follows.
	pageRequest = "GET /surface?token="
	// firstBytes has room for both.
	firstBytes = 96
	// usualHead has room for the rest of a browser's request.
	usualHead = 2 << 10
)

// lobby is a listener at which a page's connection waits for its turn before net/http has it. There it would wait with
// ten times the memory, and thousands that arrive at once would hold up every tenant while that is allocated and collected.
type lobby struct {
	*cappedListener
	node     *Node
	arrivals chan arrival
	open     context.Context
	shut     context.CancelFunc
}

type arrival struct {
	conn net.Conn
	err  error
}

func (n *Node) newLobby(ctx context.Context, listener *cappedListener) *lobby {
	l := &lobby{cappedListener: listener, node: n, arrivals: make(chan arrival)}
	l.open, l.shut = context.WithCancel(context.WithoutCancel(ctx))
	go l.receive()
	return l
}

func (l *lobby) receive() {
	for l.open.Err() == nil {
		conn, err := l.cappedListener.Accept()
		if counted, ok := conn.(*countedConn); ok && !counted.excess && l.node.gate.Contested() {
			go l.hold(counted)
		} else {
			l.pass(arrival{conn, err}) // net/http knows which errors to wait out
		}
	}
}

func (l *lobby) hold(conn *countedConn) {
	defer context.AfterFunc(l.open, func() { _ = conn.Close() })()
	first := make([]byte, firstBytes)
	_ = conn.SetReadDeadline(time.Now().Add(httpio.SlowPeer)) // net/http sets its own
	size, err := conn.Read(first)
	if err != nil {
		_ = conn.Close()
		return
	}
	conn.early = first[:size]
	if tenant := l.pageOf(conn.early); tenant != "" {
		if l.node.turns.wait(l.node.gate.For(l.open, tenant), fair.Pages, l.node.settings) != nil {
			turnAway(conn)
			return
		}
		conn.hadTurn.Store(true)
	}
	l.pass(arrival{conn: conn})
}

// pageOf returns the tenant whose page a connection is, if its first bytes tell.
func (l *lobby) pageOf(first []byte) string {
	rest, isPage := bytes.CutPrefix(first, []byte(pageRequest))
	if secret, _, _ := bytes.Cut(rest, []byte(" ")); isPage {
		return l.node.gate.Owner(string(secret))
	}
	return ""
}

// busy is the answer that net/http would give, at several times the cost.
var busy = func() []byte {
	refusal := *fair.ErrBusy
	refusal.Executed = "no"
	body := httpio.ErrorBody(&refusal)
	return fmt.Appendf(nil, "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nCache-Control: no-store\r\nRetry-After: %s\r\n"+
		"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", httpio.Seconds(refusal.RetryAfter), len(body), body)
}()

func turnAway(conn *countedConn) {
	// Closing with the request unread would reset the connection, and the answer might be lost.
	_ = conn.SetDeadline(time.Now().Add(excessLife))
	_, _ = conn.TCPConn.Read(make([]byte, usualHead))
	_, _ = conn.Write(busy)
	_ = conn.Close()
}

func (l *lobby) pass(a arrival) {
	select {
	case l.arrivals <- a:
	case <-l.open.Done():
		if a.conn != nil {
			_ = a.conn.Close()
		}
	}
}

func (l *lobby) Accept() (net.Conn, error) {
	select {
	case a := <-l.arrivals:
		return a.conn, a.err
	case <-l.open.Done():
		return nil, net.ErrClosed
	}
}

func (l *lobby) Close() error {
	l.shut()
	return l.cappedListener.Close()
}
