package faults_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/postern/postern/e2e/internal/cluster"
	"github.com/postern/postern/host"
)

// kind is what stands in a page's place.
type kind string

const (
	// older names no feature, as Pling's page does, and runs whatever it is sent.
	older kind = "older page"
	// gated asks leave as the page library does, and runs whatever it gets leave for.
	gated  kind = "gated page"
	goHost kind = "Go host"
)

const (
	// maxAgents leaves a place for an agent whose claim was never answered.
	maxAgents   = 3
	inputSchema = `{"type":"object","properties":{"n":{"type":"integer"}},"required":["n"]}`
)

var (
	hellos = map[kind]string{
		older: `{"type":"hello","protocol":"pling.bridge/0.1"}`,
		gated: fmt.Sprintf(`{"type":"hello","protocol":"pling.bridge/0.1","features":["calls","agents","policy"],"maxAgents":%d}`, maxAgents),
	}
	description = func() string {
		var listed []string
		for _, id := range capabilities {
			listed = append(listed, fmt.Sprintf(`{"id":%q,"description":%q,"effect":"write","inputSchema":%s}`, id, id, inputSchema))
		}
		return `{"capabilities":[` + strings.Join(listed, ",") + `]}`
	}()
)

// page counts everything. A scripted one guards nothing, so whatever it sees the gateway let through.
type page struct {
	worker
	kind              kind
	id, token, userID string

	connecting sync.Mutex // also guards hosting
	hosting    *host.Host
	conn       atomic.Pointer[host.Conn]

	// socket is the newest that was greeted. Older ones are read until the gateway closes them, as if half open.
	socket    atomic.Pointer[socket]
	exchanges sync.Map // by the gateway's id
	mu        sync.Mutex
	owed      [][]byte // answers to invokes whose socket was dropped
}

type socket struct {
	conn *websocket.Conn
	// replaced is when a newer socket was greeted, or 0. That one is next, once gone is closed.
	replaced atomic.Int64
	gone     chan struct{}
	next     *socket
	closed   atomic.Bool
}

func (s *socket) write(ctx context.Context, frame []byte) bool {
	return s.conn.Write(ctx, websocket.MessageText, frame) == nil
}

// frame is what a page reads of the gateway's.
type frame struct {
	from                               *socket
	Type, RequestID, SessionID, Reason string
	TimeoutMs                          int
	Ask                                bool
	Options                            struct{ Judge bool }
	Request                            struct {
		ID, Method, Capability string
		Input                  marker
	}
}

func (f frame) response(result string) []byte {
	return fmt.Appendf(nil, `{"type":"response","requestId":%q,"response":{"protocol":%q,"id":%q,"ok":true,"result":%s}}`, f.RequestID, protocol, f.Request.ID, result)
}

func (p *page) connected() bool {
	s := p.socket.Load()
	return s != nil && !s.closed.Load() || p.conn.Load() != nil
}

// connect opens another socket, to any replica. If one is being opened, it only waits for that.
func (p *page) connect() {
	busy := !p.connecting.TryLock()
	if busy {
		p.connecting.Lock()
	}
	defer p.connecting.Unlock()
	if busy {
		return
	}
	ctx, cancel := context.WithTimeout(p.open, callTimeout)
	defer cancel()
	connect := p.connectScripted
	if p.kind == goHost {
		connect = p.connectHost
	}
	if connect(ctx) != nil {
		p.tally.add("connect page", reply{})
		time.Sleep(backOff)
		return
	}
	p.tally.add("connect page", reply{status: http.StatusOK})
}

func (p *page) connectScripted(ctx context.Context) error {
	conn, response, err := websocket.Dial(ctx, p.pick("surface").linked()+"/surface?token="+p.token, //nolint:bodyclose // Dial owns the body
		&websocket.DialOptions{HTTPClient: p.http, HTTPHeader: http.Header{"Origin": {cluster.Origin}}})
	if response != nil && response.StatusCode == http.StatusUnauthorized {
		p.found.add(durable, "page session %s is no longer known", p.id)
	}
	if err != nil {
		return err
	}
	if err = conn.Write(ctx, websocket.MessageText, []byte(hellos[p.kind])); err == nil {
		_, _, err = conn.Read(ctx) // the greeting comes first
	}
	if err != nil {
		_ = conn.CloseNow()
		return err
	}
	s := &socket{conn: conn, gone: make(chan struct{})}
	if former := p.socket.Swap(s); former != nil {
		former.next = s
		former.replaced.Store(p.now())
		close(former.gone)
	}
	p.sockets.Go(func() { p.serve(s) })
	return nil
}

// close ends the page after its last calls have had their time. Its attempts outlive it, and must not keep its connection in memory.
func (p *page) close() {
	p.hosting = nil
	time.AfterFunc(callTimeout, func() {
		if s := p.socket.Swap(nil); s != nil {
			_ = s.conn.CloseNow()
		}
		if conn := p.conn.Load(); conn != nil {
			conn.Close()
		}
	})
}

func (p *page) serve(s *socket) {
	defer s.closed.Store(true)
	defer func() { _ = s.conn.CloseNow() }()
	p.mu.Lock()
	owed := p.owed
	p.owed = nil
	p.mu.Unlock()
	for _, answer := range owed {
		p.answer(s, answer)
	}
	for {
		_, data, err := s.conn.Read(p.open)
		f := frame{from: s}
		if err != nil || json.Unmarshal(data, &f) != nil {
			return
		}
		switch f.Type {
		case "ping":
			s.write(p.open, []byte(`{"type":"pong"}`))
		case "classify":
			s.write(p.open, fmt.Appendf(nil, `{"type":"classified","requestId":%q,"concurrent":false}`, f.RequestID))
		case "verdict", "proceed", "cancel":
			if x, ok := p.exchanges.Load(f.RequestID); ok {
				select {
				case x.(*exchange).inbox <- f:
				default:
				}
			}
		case "request":
			p.request(s, f)
		}
	}
}

func (p *page) request(s *socket, f frame) {
	if f.Request.Method == "describe" {
		s.write(p.open, f.response(description))
		return
	}
	switch a := p.arrived(s, f); {
	case a == nil:
	case p.kind == gated:
		p.take(s, f, a)
	case a.released != nil:
		p.begin(a, f.Request.ID)
		p.sockets.Go(func() { <-a.released; p.finish(s, f) })
	default:
		p.begin(a, f.Request.ID)
		p.finish(s, f)
	}
}

// finish answers an invoke that has run.
func (p *page) finish(s *socket, f frame) {
	answer := f.response(fmt.Sprintf(`{"result":{"n":%d}}`, f.Request.Input.N))
	switch {
	case p.hangingUp.Load() && rand.N(4) == 0:
		_ = f.from.conn.CloseNow()
		p.answer(f.from, answer)
	case rand.N(30) == 0: // so that faults find calls open, and others in the queue
		time.AfterFunc(rand.N(50*time.Millisecond), func() { p.answer(s, answer) })
	default:
		p.answer(s, answer)
	}
}

// answer sends a response over this socket, or with nil over the newest. Failing that, it goes over the next.
func (p *page) answer(s *socket, response []byte) {
	if s = cmp.Or(s, p.socket.Load()); s != nil && !s.write(p.open, response) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.owed = append(p.owed, response)
	}
}
