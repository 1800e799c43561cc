package faults_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/postern/postern/e2e/internal/cluster"
)

// guest is a user who is made for one grant, tenant or erasure. All of their pages count into one list.
type guest struct {
	worker
	as  user
	key string

	mu     sync.Mutex
	visits []*visit
	ran    map[string]*visit
}

// visit is one attempt to invoke in a guest's page.
type visit struct {
	id string
	// barredBy is the check that it breaks by reaching a page, or "".
	barredBy check
	saidNo   bool
	callID   string
}

// guestInput says whose page an invoke is for, and which of their visits it is.
type guestInput struct {
	For   string `json:"for"`
	Visit int    `json:"visit"`
}

func (w worker) guest(as user, key string) *guest {
	return &guest{worker: w, as: as, key: key, ran: map[string]*visit{}}
}

// newGuest has a name that the other tenant has too.
func (w worker) newGuest(kind string) *guest {
	return w.guest(user{w.tenant, fmt.Sprint(w.name, "-", kind, "-", w.generation.Add(1))}, keyOf(w.tenant))
}

// rest keeps a client's share of the processor small.
func (r *round) rest(d time.Duration) {
	select {
	case <-time.After(d):
	case <-r.working.Done():
	}
}

// doSlow sends once a request of many steps, and waits for as long as the gateway works on it.
func (r *round) doSlow(ctx context.Context, q request) reply {
	answer := reply{began: r.now()}
	if r.exchange(ctx, r.pick(q.service).url, q, &answer) != nil {
		answer.status = 0
	}
	answer.ended = r.now()
	r.tally.add(q.op, answer)
	return answer
}

// everywhere does something at each replica of a service, since the one that missed some news is the one that matters.
func (r *round) everywhere(service string, do func(*door)) {
	var all sync.WaitGroup
	for _, at := range r.system.doors[service] {
		all.Go(func() { do(at) })
	}
	all.Wait()
}

// vouched makes a request the back end's, for this guest.
func (g *guest) vouched(q request) request {
	q.header = http.Header{"Postern-Key": {g.key}, "Postern-User": {g.as.name}}
	return q
}

func (g *guest) ids() string {
	return fmt.Sprintf(`"tenantId":%q,"userId":%q`, g.as.tenant, g.as.name)
}

// delegate issues a delegation that follows the guest.
func (g *guest) delegate() reply {
	return g.do(g.vouched(request{op: "issue", service: "delegation", path: "/delegation/issue", body: `{"agentId":"agent","scope":["add"],"ttlMs":86400000}`}))
}

// plan notes a visit before it is sent, and returns its input.
func (g *guest) plan(id string, barredBy check) (*visit, []byte) {
	g.mu.Lock()
	defer g.mu.Unlock()
	v := &visit{id: id, barredBy: barredBy}
	input, _ := json.Marshal(guestInput{fmt.Sprint(g.as), len(g.visits)})
	g.visits = append(g.visits, v)
	return v, input
}

// call invokes over HTTP JSON, at the given door or any. It also returns the gateway's id for the call, if that has reached a page.
func (g *guest) call(op, id, secret string, barredBy check, at *door) (answer reply, callID string) {
	v, input := g.plan(id, barredBy)
	answer = g.do(request{op: op, service: "surface", at: at, path: "/v1/surface", bearer: secret,
		body: fmt.Sprintf(`{"protocol":%q,"id":%q,"method":"invoke","capability":"add","input":%s}`, protocol, id, input)})
	g.mu.Lock()
	defer g.mu.Unlock()
	switch v.saidNo = answer.Error.Executed == "no"; {
	case v.saidNo && v.callID != "":
		g.found.add(notRun, "invoke %s of %v was answered %s, but had reached a page", id, g.as, answer)
	case answer.ok() && v.callID == "":
		g.found.add(isolated, "invoke %s of %v was answered %s by no page of theirs", id, g.as, answer)
	}
	return answer, v.callID
}

// arrived judges an invoke as it reaches any of the guest's pages.
func (g *guest) arrived(callID, id string, input guestInput) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if input.For != fmt.Sprint(g.as) || input.Visit >= len(g.visits) || g.visits[input.Visit].id != id {
		g.found.add(isolated, "a page of %v got invoke %s with %+v, which their agents did not send", g.as, id, input)
		return
	}
	v := g.visits[input.Visit]
	if first := g.ran[id]; first != nil {
		g.found.add(once, "invoke %s of %v ran as %s, and before as %s", id, g.as, callID, first.callID)
	}
	if v.barredBy != "" {
		g.found.add(v.barredBy, "invoke %s of %v reached a page with a token that had been ended before", id, g.as)
	}
	if v.saidNo {
		g.found.add(notRun, "invoke %s of %v reached a page after that answer", id, g.as)
	}
	v.callID, g.ran[id] = callID, v
}

// guestPage runs whatever arrives, and lets any agent stay connected.
type guestPage struct {
	*guest
	id, token string
	// conn is the newest socket, or nil once that has closed.
	conn atomic.Pointer[websocket.Conn]
}

// openPage asks once for a page session, and returns nil if it gets none.
func (g *guest) openPage() *guestPage {
	created := g.do(request{op: "create page session", service: "surface", path: "/v1/page-sessions", bearer: g.key, body: `{` + g.ids() + `,"scope":["add"]}`})
	if !created.ok() {
		return nil
	}
	return &guestPage{guest: g, id: created.PageSessionID, token: created.Token}
}

// connect opens a socket unless the page has one, and reports whether it has one then.
func (p *guestPage) connect() bool {
	if p.conn.Load() != nil {
		return true
	}
	ctx, cancel := context.WithTimeout(p.open, callTimeout)
	defer cancel()
	conn, _, err := websocket.Dial(ctx, p.pick("surface").linked()+"/surface?token="+p.token, //nolint:bodyclose // Dial owns the body
		&websocket.DialOptions{HTTPClient: p.http, HTTPHeader: http.Header{"Origin": {cluster.Origin}}})
	if err == nil {
		err = conn.Write(ctx, websocket.MessageText, []byte(`{"type":"hello","protocol":"pling.bridge/0.1","features":["grants"]}`))
	}
	if err == nil {
		_, _, err = conn.Read(ctx) // the greeting comes first
	}
	if err != nil {
		if conn != nil {
			_ = conn.CloseNow()
		}
		time.Sleep(backOff)
		return false
	}
	p.conn.Store(conn)
	p.sockets.Go(func() { p.serve(conn) })
	return true
}

func (p *guestPage) close() {
	if conn := p.conn.Swap(nil); conn != nil {
		_ = conn.CloseNow()
	}
}

func (p *guestPage) serve(conn *websocket.Conn) {
	defer p.conn.CompareAndSwap(conn, nil)
	defer func() { _ = conn.CloseNow() }()
	send := func(format string, args ...any) {
		_ = conn.Write(p.open, websocket.MessageText, fmt.Appendf(nil, format, args...)) // the next read sees a failure
	}
	for {
		var f struct {
			Type, RequestID string
			Request         struct {
				ID, Method string
				Input      guestInput
			}
		}
		if _, data, err := conn.Read(p.open); err != nil || json.Unmarshal(data, &f) != nil {
			return
		}
		switch f.Type {
		case "grant_request":
			send(`{"type":"grant_decision","requestId":%q,"decision":"approved"}`, f.RequestID)
		case "request":
			if f.Request.Method == "invoke" {
				p.arrived(f.RequestID, f.Request.ID, f.Request.Input)
			}
			send(`{"type":"response","requestId":%q,"response":{"protocol":%q,"id":%q,"ok":true,"result":{}}}`, f.RequestID, protocol, f.Request.ID)
		}
	}
}

func (p *guestPage) codeRequest(op string) request {
	return request{op: op, service: "surface", path: "/v1/pairings", body: fmt.Sprintf(`{"pageToken":%q}`, p.token)}
}

// code tries once for a pairing code, and returns "" if it gets none.
func (p *guestPage) code() string {
	if p.connect() {
		if made := p.do(p.codeRequest("make code")); made.ok() {
			return made.Code
		}
	}
	return ""
}

// pair tries once to claim a new code of the page.
func (p *guestPage) pair(stay bool) reply {
	code := p.code()
	if code == "" {
		return reply{}
	}
	return p.do(request{op: "claim code", service: "surface", path: "/v1/agent-sessions", body: fmt.Sprintf(`{"code":%q,"agentId":"agent","stayConnected":%t}`, code, stay)})
}

// holdings are one of each secret that a user is given.
type holdings struct {
	*guestPage
	agent, delegation, spareCode string
}

// endow returns nil at the first failure, so a guest who has holdings has no request on its way.
func (g *guest) endow() *holdings {
	p := g.openPage()
	if p == nil {
		return nil
	}
	h := &holdings{guestPage: p, agent: p.pair(false).Token}
	if h.agent != "" {
		h.spareCode = p.code()
	}
	if h.spareCode != "" {
		h.delegation = g.delegate().Credential.Token
	}
	if h.delegation == "" {
		p.close()
		return nil
	}
	return h
}

// areDead tries each secret at a door, or at any, until it is answered.
func (h *holdings) areDead(ctx context.Context, broken check, op string, at *door) {
	status := func(secret string) request {
		return request{op: op, service: "surface", method: http.MethodGet, path: "/v1/surface/requests/1", bearer: secret}
	}
	for _, secret := range []struct {
		name    string
		use     request
		refusal int
	}{
		{"page token", h.codeRequest(op), http.StatusUnauthorized},
		{"agent token", status(h.agent), http.StatusUnauthorized},
		{"delegation", status(h.delegation), http.StatusUnauthorized},
		{"pairing code", request{op: op, service: "surface", path: "/v1/agent-sessions", body: fmt.Sprintf(`{"code":%q,"agentId":"agent"}`, h.spareCode)}, http.StatusNotFound},
	} {
		secret.use.at = at
		if answer := h.insist(ctx, secret.use); answer.definite() && answer.status != secret.refusal {
			h.found.add(broken, "%s: the %s of %v was answered %s at %v", op, secret.name, h.as, answer, time.Duration(answer.ended))
		}
	}
}

// awaitClosed waits for the gateway to close the page's socket.
func (p *guestPage) awaitClosed(ctx context.Context, broken check) {
	for ; p.conn.Load() != nil; time.Sleep(backOff) {
		if ctx.Err() != nil {
			p.found.add(broken, "the socket of %v is still open", p.as)
			return
		}
	}
}
