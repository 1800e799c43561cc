// Package socket carries pling.bridge/0.1 over a WebSocket.
package socket

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/coder/websocket"

	"github.com/postern/postern/internal/fair"
	"github.com/postern/postern/internal/membudget"
	"github.com/postern/postern/internal/platform"
	"github.com/postern/postern/internal/wire"
	"github.com/postern/postern/services/surface/internal/cluster"
	"github.com/postern/postern/services/surface/internal/pages"
	"github.com/postern/postern/services/surface/internal/store"
)

const (
	maxFrame     = 512 << 10
	helloTimeout = 5 * time.Second
	writeTimeout = 10 * time.Second
)

// Server turns requests into connected pages.
type Server struct {
	Env    platform.Env
	Hub    *pages.Hub
	Router *cluster.Router
	// Frames holds the frames that are still arriving, of all sockets together.
	Frames *membudget.Budget
}

// FrameBudget is the size for Server.Frames.
const FrameBudget = 32 << 20

// Accept upgrades a request whose token and origin were checked when session was read.
// It returns once the page has said hello, since a socket that outlives its HTTP handler costs less memory.
func (s Server) Accept(w http.ResponseWriter, r *http.Request, session store.Page) {
	conn, err := s.upgrade(w, r)
	if err != nil {
		return // the library has answered
	}
	late := time.AfterFunc(helloTimeout, func() { conn.Close(pages.LateHello) })
	hello, why := conn.read()
	for why == notYet {
		hello, why = conn.read()
	}
	if !late.Stop() {
		return
	}
	if hello != nil && (hello.Text("type") != "hello" || hello.Text("protocol") != pages.Bridge) {
		hello, why = nil, pages.BadHello
	}
	if hello == nil {
		conn.Close(why)
		return
	}
	ctx := context.WithoutCancel(r.Context())
	page, former, err := s.Hub.Connect(ctx, session, conn, hello)
	if err != nil {
		if !errors.Is(err, pages.ErrClosed) {
			s.Env.Log.ErrorContext(ctx, "a page could not connect", "error", err)
		}
		return
	}
	s.Router.Tell(former, session.ID)
	conn.keepAlive(page, s.Env.Settings.Load().Limits.PingInterval.Duration())
	features, _ := wire.Strings(hello.Get("features"))
	reloads := slices.Contains(features, pages.Reloads)
	work := fair.Detach(ctx)
	// Thousands of sockets can end at once. Each is freed now, and the rest of its close waits for its turn, once.
	waited := false
	awaitTurn := func(why pages.Closing) {
		if !waited {
			waited = true
			page.Cut(why)
			conn.stopPinging()
			_ = fair.Wait(work, fair.Closes) // if too many wait, it goes ahead
		}
	}
	conn.listen(func() { awaitTurn(pages.Left) }, func() (open bool) {
		for {
			frame, why := conn.read()
			if why == notYet {
				return true
			}
			if frame == nil {
				if conn.goingAway && reloads {
					page.Receive(work, leaving)
				}
				conn.Close(why)
				awaitTurn(why)
				page.Close(why)
				return
			}
			page.Receive(work, frame)
		}
	})
}

func (s Server) upgrade(w http.ResponseWriter, r *http.Request) (_ *socket, err error) {
	conn := &socket{hub: s.Hub, frames: s.Frames}
	conn.ws, err = websocket.Accept(hijacker{w, &conn.line}, r, &websocket.AcceptOptions{
		InsecureSkipVerify: true, // the origin is the tenant's, not ours
		OnPingReceived:     func(context.Context, []byte) bool { conn.restAfterControl(); return true },
		OnPongReceived:     func(context.Context, []byte) { conn.restAfterControl() },
	})
	if err != nil {
		return nil, err
	}
	conn.ws.SetReadLimit(maxFrame)
	return conn, nil
}

// leaving stands for the close code 1001. Firefox closes the socket with that before the document can say that it is going.
var leaving, _ = wire.Members([]byte(`{"type":"leaving"}`))

type socket struct {
	line   line
	ws     *websocket.Conn
	hub    *pages.Hub
	frames *membudget.Budget
	// These are the reader's alone. between means that the library waits for a message's first frame.
	goingAway, between bool

	mu     sync.Mutex
	pinger *time.Timer
	closed bool
}

// read returns the next frame, or notYet, or why there will be none.
func (s *socket) read() (wire.Object, pages.Closing) {
	s.between = true
	kind, reader, err := s.ws.Reader(context.Background())
	if s.between = false; errors.Is(err, errRest) {
		return nil, notYet
	}
	if err != nil {
		s.goingAway = websocket.CloseStatus(err) == websocket.StatusGoingAway
		return nil, pages.Left
	}
	claim := s.frames.Claim(func() { s.Close(pages.Silent) })
	defer claim.Release()
	data, err := io.ReadAll(membudget.Reader{From: reader, Claim: claim})
	if errors.Is(err, membudget.ErrFull) {
		return nil, pages.Silent
	}
	if errors.Is(err, websocket.ErrMessageTooBig) {
		return nil, pages.TooLarge
	}
	if err != nil {
		return nil, pages.Left
	}
	frame, ok := wire.Members(data)
	if kind != websocket.MessageText || !ok || !utf8.Valid(data) {
		return nil, pages.BadFrame
	}
	return frame, pages.Closing{}
}

func (s *socket) Write(frame []byte) error {
	return s.ws.Write(context.Background(), websocket.MessageText, frame) // the line has a deadline
}

func (s *socket) Close(why pages.Closing) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	if s.closed = true; s.pinger != nil {
		s.pinger.Stop()
	}
	s.hub.Go(func() {
		if why.Code == 0 {
			_ = s.ws.CloseNow()
		} else {
			_ = s.ws.Close(websocket.StatusCode(why.Code), why.Reason)
		}
	})
}

// keepAlive drops a page that has not answered one ping when the next is due.
// The browser answers these itself, so a tab whose timers are throttled stays connected.
func (s *socket) keepAlive(page *pages.Page, interval time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	s.pinger = time.AfterFunc(interval, func() {
		due := time.Now().Add(interval)
		ctx, cancel := context.WithDeadline(context.Background(), due)
		defer cancel()
		if s.ws.Ping(ctx) != nil {
			page.Close(pages.Silent)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if !s.closed {
			s.pinger.Reset(time.Until(due))
		}
	})
}

func (s *socket) stopPinging() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pinger != nil {
		s.pinger.Stop()
	}
}
