package faults_test

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// agent is one agent session. All of them count their ids from 1, so that sessions would collide if they could.
type agent struct {
	*page
	id    string
	token *token
	used  int
	// ending is set before a revocation is sent, and revoked after it has returned.
	ending, revoked atomic.Bool

	sent map[string]int
	ran  map[string]*attempt
}

type token struct {
	secret string
	// doubted is set before a rotation is sent, and rotated after it has returned.
	doubted, rotated atomic.Bool
}

// tab is a browser tab with its back end: one page session after another, each with a few agents.
func (w worker) tab() {
	for w.working.Err() == nil {
		created := w.do(request{op: "create page session", service: "surface", path: "/v1/page-sessions", bearer: keyOf(w.tenant),
			body: fmt.Sprintf(`{"tenantId":%q,"userId":%q,"scope":["add"]}`, w.tenant, w.tabUser())})
		if !created.ok() {
			continue
		}
		p := &page{worker: w, id: created.PageSessionID, token: created.Token, userID: w.tabUser()}
		w.expected.add(event{Type: "page_session.created", TenantID: w.tenant, UserID: p.userID, PageSessionID: p.id})
		for p.host() {
			continue
		}
		if s := p.socket.Load(); s != nil {
			time.AfterFunc(callTimeout, func() { _ = s.conn.CloseNow() })
		}
	}
}

// tabUser is the tab's own in its tenant, so that revoking a user ends nothing of another client's.
func (w worker) tabUser() string {
	return fmt.Sprint(w.name, "-tab", w.index/len(users), "-", w.generation.Load())
}

// host pairs one agent and sees it to its end. It reports whether the page can take another.
func (p *page) host() bool {
	g := p.pair()
	if g == nil {
		return false
	}
	steps := 10 + p.random.IntN(150)
	if p.index < 2 { // these keep their session through every fault, and repeat its oldest ids
		steps = math.MaxInt
	}
	for ; steps > 0 && p.working.Err() == nil && g.step(steps > 1000); steps-- {
		continue
	}
	return g.revoke()
}

func (p *page) pair() *agent {
	for p.working.Err() == nil {
		if !p.connected() {
			p.connect()
			continue
		}
		code := p.do(request{op: "make code", service: "surface", path: "/v1/pairings", body: fmt.Sprintf(`{"pageToken":%q}`, p.token)})
		if !code.ok() {
			p.wait(code)
			continue
		}
		claimed := p.do(request{op: "claim code", service: "surface", path: "/v1/agent-sessions", body: fmt.Sprintf(`{"code":%q,"agentId":"agent"}`, code.Code)})
		switch {
		case claimed.ok():
			p.expected.add(event{Type: "pairing.claimed", TenantID: p.tenant, UserID: p.userID, SessionID: claimed.AgentSessionID})
			return &agent{page: p, id: claimed.AgentSessionID, token: &token{secret: claimed.Token}, sent: map[string]int{}, ran: map[string]*attempt{}}
		case claimed.Error.Code == "PAIRING_INVALID":
			p.found.add(durable, "a code of page session %s was refused at its first use: %s", p.id, claimed)
		case claimed.Error.Code == "AGENT_SESSION_ACTIVE":
			return nil // the answer to an earlier claim was lost
		}
	}
	return nil
}

// wait follows a failure. Half of the tabs may then try a new socket; the others rely on the gateway to close a dead one.
func (p *page) wait(failure reply) {
	if failure.definite() {
		time.Sleep(backOff / 2)
	}
	if !p.connected() || p.index%2 == 1 && p.random.IntN(3) == 0 {
		p.connect()
	}
}

func (g *agent) newID() string {
	g.used++
	return strconv.Itoa(g.used)
}

// step does one thing that an agent or its page might, and reports whether the token is still good.
func (g *agent) step(keepToken bool) bool {
	with := g.token
	switch dice := g.random.IntN(100); {
	case dice == 23, g.moving.Load():
		// With nothing in the queue, whose second check would tell the former owner.
		g.connect()
		g.invokeEverywhere(with)
	case dice < 8:
		g.invoke(strconv.Itoa(1+g.random.IntN(g.used+1)), with, nil)
	case dice < 14:
		g.status(strconv.Itoa(1 + g.random.IntN(g.used+2)))
	case dice < 18:
		id := g.newID()
		together(func() { g.invoke(id, with, nil) }, func() { g.invoke(id, with, nil) })
	case dice < 20:
		g.amidInvokes(g.connect)
		g.invokeEverywhere(with)
	case dice < 22 && !keepToken:
		return g.rotate()
	case dice == 22:
		g.trespass()
	default:
		// As a careful agent does, it sends the same id again until it knows what happened.
		for id, tries := g.newID(), 0; tries < 4; tries++ {
			answer := g.invoke(id, with, nil)
			if answer.ok() || answer.Error.Code == "REPLAY_DETECTED" || g.working.Err() != nil {
				break
			}
			g.wait(answer)
		}
	}
	return true
}

func together(tasks ...func()) {
	var running sync.WaitGroup
	for _, task := range tasks {
		running.Go(task)
	}
	running.Wait()
}

// amidInvokes makes a change while invokes are on their way and in the queue.
func (g *agent) amidInvokes(change func()) {
	with, tasks := g.token, []func(){change}
	for range 3 {
		id := g.newID()
		tasks = append(tasks, func() { g.invoke(id, with, nil) })
	}
	together(tasks...)
}

// invokeEverywhere tries each replica, since the one that missed some news is the one that matters.
func (g *agent) invokeEverywhere(with *token) {
	var tasks []func()
	for _, at := range g.system.doors["surface"] {
		id := g.newID()
		tasks = append(tasks, func() { g.invoke(id, with, at) })
	}
	together(tasks...)
}

func (g *agent) rotate() bool {
	old := g.token
	old.doubted.Store(true)
	answer := g.do(request{op: "rotate agent", service: "surface", path: "/v1/agent-sessions/rotate", bearer: old.secret})
	if !answer.ok() {
		return false
	}
	old.rotated.Store(true)
	g.token = &token{secret: answer.Token}
	g.invokeEverywhere(old)
	return true
}

// trespass has the other tenant's key try to end this session.
func (g *agent) trespass() {
	path := []string{"/admin/agent-sessions/" + g.id, "/admin/page-sessions/" + g.page.id}[g.random.IntN(2)]
	if answer := g.do(request{op: "as a stranger", service: "surface", method: http.MethodDelete, path: path, bearer: keyOf(g.otherTenant())}); answer.ok() {
		g.found.add(isolated, "the key of %s revoked %s of %s", g.otherTenant(), path, g.tenant)
	}
}

// revoke ends the agent in one of the five ways, and reports whether that leaves its page.
func (g *agent) revoke() bool {
	key := keyOf(g.tenant)
	way := g.random.IntN(5)
	q := []request{
		{op: "revoke agent, by its page", service: "surface", path: "/v1/agent-sessions/revoke", body: fmt.Sprintf(`{"pageToken":%q,"agentSessionId":%q}`, g.page.token, g.id)},
		{op: "revoke agent", service: "surface", method: http.MethodDelete, path: "/admin/agent-sessions/" + g.id, bearer: key},
		{op: "revoke user's delegations", service: "delegation", path: delegationRPC + "RevokeUser", body: "{}", as: user{g.tenant, g.userID}},
		{op: "revoke page session", service: "surface", method: http.MethodDelete, path: "/admin/page-sessions/" + g.page.id, bearer: key},
		{op: "revoke user", service: "surface", path: "/v1/users/revoke", body: fmt.Sprintf(`{"tenantId":%q,"userId":%q}`, g.tenant, g.userID), bearer: key},
	}[way]
	clean := true
	g.ending.Store(true)
	g.amidInvokes(func() {
		answer := g.do(q)
		if !answer.definite() {
			clean, answer = false, g.insist(g.working, q)
		}
		if g.revoked.Store(answer.ok()); answer.definite() && !answer.ok() {
			g.found.add(durable, "%s: session %s was answered %s", q.op, g.id, answer)
		}
	})
	if !g.revoked.Load() {
		return false
	}
	g.invokeEverywhere(g.token)
	g.expected.add(event{Type: "delegation.revoked", TenantID: g.tenant, UserID: g.userID, SessionID: g.id})
	g.histories.atEnd(func(ctx context.Context) {
		answer := g.insist(ctx, request{op: "status, revoked", service: "surface", method: http.MethodGet, path: "/v1/surface/requests/1", bearer: g.token.secret})
		if answer.definite() && answer.Error.Code != "SESSION_REVOKED" {
			g.found.add(durable, "the revoked session %s is answered %s", g.id, answer)
		}
	})
	// A request that was given up may still arrive, and would then end the user's next session.
	if byUser := way == 2 || way == 4; byUser && !clean {
		g.generation.Add(1)
		return false
	}
	return way < 3
}
