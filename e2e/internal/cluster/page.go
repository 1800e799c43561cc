package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/postern/postern/e2e/internal/rig"
)

const (
	protocol = "pling.surface/0.1"
	// Origin must be an origin of each tenant that a Page belongs to.
	Origin = "http://127.0.0.1:5220"
)

// The capabilities of a Page.
const (
	// Echo answers with its input, after input.ms milliseconds.
	Echo = "echo"
	// Hang answers only when the test calls Answer.
	Hang = "hang"
	// Ask waits for a person, and then is like Hang.
	Ask = "ask"
)

// Page stands in a page's place. It guards nothing, so whatever it counts the gateway let through.
type Page struct {
	// ID and Token are the page session's.
	ID, Token string

	client Client
	mu     sync.Mutex
	latest *Socket
	runs   map[string]int
	calls  map[string]string // the gateway's id for each of the agent's
	closes []int
}

// CreatePage asks for a page session.
func (c Client) CreatePage(tenant, user string) Reply {
	return c.Admin(http.MethodPost, "/v1/page-sessions", M{"tenantId": tenant, "userId": user, "scope": []string{Echo, Hang, Ask}})
}

// NewPage makes a page session, and does not connect it.
func (c Client) NewPage(tenant, user string) *Page {
	c.T.Helper()
	session := c.CreatePage(tenant, user).Is(http.StatusCreated)
	return &Page{ID: session.Text("pageSessionId"), Token: session.Text("token"), client: c, runs: map[string]int{}, calls: map[string]string{}}
}

// Code asks for a pairing code.
func (p *Page) Code(at Client) Reply {
	return at.Do(http.MethodPost, "/v1/pairings", M{"pageToken": p.Token}, "Origin", Origin)
}

// Pair gives the connected page an agent, and returns the agent's token and session id.
func (p *Page) Pair(at Client) (token, sessionID string) {
	at.T.Helper()
	agent := at.Claim(p.Code(at).Is(http.StatusCreated).Text("code")).Is(http.StatusCreated)
	return agent.Text("token"), agent.Text("agentSessionId")
}

// Socket is one connection of a page.
type Socket struct {
	conn    *websocket.Conn
	greeted chan struct{}
	ended   chan struct{}

	mu     sync.Mutex
	frames map[string]int
	code   int
}

// Open connects and says hello. It returns once the gateway has greeted the socket or closed it, and nil if there was no upgrade.
func (p *Page) Open(at Client) *Socket {
	s := &Socket{greeted: make(chan struct{}), ended: make(chan struct{}), frames: map[string]int{}}
	ctx, cancel := context.WithTimeout(p.client.T.Context(), rig.Patience)
	defer cancel()
	conn, _, err := websocket.Dial(ctx, at.URL+"/surface?token="+p.Token, &websocket.DialOptions{ //nolint:bodyclose // Dial owns the body
		HTTPClient: &http.Client{Transport: cmp.Or(at.HTTP, http.DefaultClient).Transport}, HTTPHeader: http.Header{"Origin": {Origin}},
		OnPingReceived: func(context.Context, []byte) bool { s.count("ping"); return true },
	})
	if err != nil {
		return nil
	}
	conn.SetReadLimit(2 << 20)
	s.conn = conn
	s.send(M{"type": "hello", "protocol": "pling.bridge/0.1", "app": "test"})
	go p.serve(s) // until the socket or the test ends
	select {
	case <-s.greeted:
	case <-s.ended:
	}
	return s
}

// Connect is Open for a socket that must be greeted.
func (p *Page) Connect(at Client) *Socket {
	at.T.Helper()
	s := p.Open(at)
	if s == nil || s.Count("hello_ack") == 0 {
		at.T.Fatalf("the page could not connect to %s", at.URL)
	}
	return s
}

// Stay connects, and comes back after each close that allows it, until the test ends.
func (p *Page) Stay(at Client) {
	at.T.Helper()
	s, ctx := p.Connect(at), p.client.T.Context()
	var staying sync.WaitGroup
	p.client.T.Cleanup(staying.Wait)
	staying.Go(func() {
		for ; ctx.Err() == nil; s = p.Open(at) {
			if s != nil {
				if <-s.ended; s.CloseCode() >= 4001 && s.CloseCode() <= 4003 {
					return
				}
			}
			time.Sleep(50*time.Millisecond + rand.N(100*time.Millisecond))
		}
	})
}

func (p *Page) serve(s *Socket) {
	defer close(s.ended)
	for {
		_, data, err := s.conn.Read(p.client.T.Context())
		if err != nil {
			p.mu.Lock()
			s.mu.Lock()
			s.code = int(websocket.CloseStatus(err))
			p.closes = append(p.closes, s.code)
			s.mu.Unlock()
			p.mu.Unlock()
			return
		}
		frame := parse(data)
		s.count(cmp.Or(frame.Text("action"), frame.Text("type")))
		switch frame.Text("type") {
		case "hello_ack":
			p.mu.Lock()
			p.latest = s
			p.mu.Unlock()
			close(s.greeted)
		case "request":
			p.handle(s, frame)
		}
	}
}

func (p *Page) handle(s *Socket, frame Doc) {
	call, id := frame.Text("requestId"), frame.Text("request.id")
	if frame.Text("request.method") == "describe" {
		s.answer(call, id, M{"protocol": protocol, "capabilities": []M{{"id": Echo, "description": "Echo", "effect": "write"}}, "context": M{}})
		return
	}
	p.mu.Lock()
	p.runs[id]++
	p.calls[id] = call
	p.mu.Unlock()
	switch frame.Text("request.capability") {
	case Echo:
		ms, _ := frame.At("request.input.ms").Value.(float64)
		time.AfterFunc(time.Duration(ms)*time.Millisecond, func() { s.answer(call, id, M{"result": frame.At("request.input").Value}) })
	case Ask:
		s.send(M{"type": "approval_pending", "requestId": call, "approval": M{"description": "Allow it?"}})
	}
}

// Answer answers an invoke, over the newest socket.
func (p *Page) Answer(id string, result any) {
	p.mu.Lock()
	s, call := p.latest, p.calls[id]
	p.mu.Unlock()
	s.answer(call, id, M{"result": result})
}

// Runs is how often an invoke of each id has reached the page.
func (p *Page) Runs() map[string]int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.runs)
}

// Closes lists the close codes of its sockets so far: -1 for one that just broke.
func (p *Page) Closes() []int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.closes)
}

func (s *Socket) answer(call, id string, result M) {
	s.send(M{"type": "response", "requestId": call, "response": M{"protocol": protocol, "id": id, "ok": true, "result": result}})
}

func (s *Socket) send(frame M) {
	data, _ := json.Marshal(frame)
	_ = s.conn.Write(context.Background(), websocket.MessageText, data) // the reader sees a broken socket
}

func (s *Socket) count(kind string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.frames[kind]++
}

// Count is how many frames of a type have arrived. An agent_session counts as "opened" or "closed", and pings as "ping".
func (s *Socket) Count(kind string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.frames[kind]
}

// CloseCode is 0 while the socket is open, and -1 if it just broke.
func (s *Socket) CloseCode() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.code
}

// Close leaves without a word.
func (s *Socket) Close() { _ = s.conn.CloseNow() }
