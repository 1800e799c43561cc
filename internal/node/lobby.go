package node

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/postern/postern/internal/fair"
	"github.com/postern/postern/internal/httpio"
)

// No whole request is as short as firstBytes. A head that is longer than usualHead is left to net/http.
const firstBytes, usualHead = 16, 2 << 10

var heads = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, usualHead) }}

// lobby is a listener at which a connection's first request waits for its turn before net/http has it. There it would wait with
// several times the memory, and thousands that arrive at once would hold up every tenant while that is allocated and collected.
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
	stop := context.AfterFunc(l.open, func() { _ = conn.Close() })
	r, err := peek(conn)
	if stop(); err != nil {
		_ = conn.Close()
		return
	}
	// Probes and other services never wait, and are among those that nothing is known of.
	if r != nil && r.ProtoMajor == 1 && r.Header.Get(serviceKeyHeader) == "" {
		tenant, kind := l.node.sender(r)
		if page := r.URL.Path == "/surface"; page || !fair.IsUnproven(tenant) {
			go l.await(conn, tenant, kind, page) // with a stack that parsing has not grown
			return
		}
	}
	l.pass(arrival{conn: conn})
}

// peek returns the first request's head if that comes in one piece, and leaves what it has read to be read again.
func peek(conn *countedConn) (*http.Request, error) {
	first := make([]byte, firstBytes)
	_ = conn.SetReadDeadline(time.Now().Add(httpio.SlowPeer)) // net/http sets its own
	size, err := conn.Read(first)
	if conn.early = first[:size]; err != nil || size < firstBytes {
		return nil, err
	}
	head := heads.Get().(*bufio.Reader)
	defer heads.Put(head)
	head.Reset(conn)
	if _, err := head.Peek(firstBytes + 1); err != nil {
		return nil, err
	}
	early, _ := head.Peek(head.Buffered())
	conn.early = bytes.Clone(early)
	head.Reset(bytes.NewReader(conn.early))
	r, _ := http.ReadRequest(head)
	return r, nil
}

func (l *lobby) await(conn *countedConn, tenant string, kind fair.Kind, page bool) {
	err := l.node.turns.wait(l.node.gate.For(l.open, tenant), kind, l.node.settings)
	if err != nil && page {
		turnAway(conn)
		return
	}
	conn.turn.Store(&err)
	l.pass(arrival{conn: conn})
}

// busy is the answer that net/http would give, at several times the cost. A browser shows a page none of it, so it needs no CORS headers.
var busy = func() []byte {
	refusal := *fair.ErrBusy
	refusal.Executed = "no"
	body := httpio.ErrorBody(&refusal)
	return fmt.Appendf(nil, "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nCache-Control: no-store\r\nRetry-After: %s\r\n"+
		"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", httpio.Seconds(refusal.RetryAfter), len(body), body)
}()

func turnAway(conn *countedConn) {
	_, _ = conn.Write(busy) // the first bytes on a connection, so it does not block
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
