package faults_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// agent is one agent session. All of them count their ids from 1, so that sessions would collide if they could.
type agent struct {
	*page
	id string
	// former is the token that it had before, if any.
	token, former *token
	used          int
	// random is its own, since a page's agents work at the same time.
	random *rand.Rand
	// ending is set before a revocation is sent, and revoked after it has returned.
	ending, revoked atomic.Bool

	ids map[string]usage
}

type token struct {
	secret string
	// doubted is set before a rotation is sent, and rotated after it has returned.
	doubted, rotated atomic.Bool
}

// tab is a browser tab with its back end: one page session after another, each with a few agents.
func (w worker) tab(k kind) {
	for w.working.Err() == nil {
		created := w.do(request{op: "create page session", service: "surface", path: "/v1/page-sessions", bearer: keyOf(w.tenant),
			body: fmt.Sprintf(`{"tenantId":%q,"userId":%q,"scope":["%s"]}`, w.tenant, w.tabUser(), strings.Join(capabilities, `","`))})
		if !created.ok() {
			continue
		}
		p := &page{worker: w, kind: k, id: created.PageSessionID, token: created.Token, userID: w.tabUser()}
		w.expected.add(event{Type: "page_session.created", TenantID: w.tenant, UserID: p.userID, PageSessionID: p.id})
		for p.host() {
			continue
		}
		p.close()
	}
}

// tabUser is the tab's own in its tenant, so that revoking a user ends nothing of another client's.
func (w worker) tabUser() string {
	return fmt.Sprint(w.name, "-tab", w.index/len(users), "-", w.generation.Load())
}

// host pairs one agent and sees it to its end, while others come and go beside it. It reports whether the page can take more.
func (p *page) host() bool {
	g := p.pair()
	if g == nil {
		return false
	}
	var over atomic.Bool
	var second *agent
	together(func() {
		defer over.Store(true)
		steps := 10 + g.random.IntN(150)
		if p.index%5 == 0 { // one of each kind keeps its session through every fault, and repeats its oldest ids
			steps = math.MaxInt
		}
		g.work(steps, &over)
	}, func() {
		for p.kind != older && !over.Load() {
			if second = p.pair(); second == nil {
				return
			}
			p.tally.note(severalAgents(p.kind), reply{status: http.StatusOK})
			if second.work(10+second.random.IntN(150), &over); !over.Load() {
				second.revoke(second.random.IntN(2))
				second = nil
			}
		}
	})
	way := g.random.IntN(5)
	if second == nil {
		return g.revoke(way)
	}
	if way < 2 {
		return g.revoke(way) && second.revoke(1-way)
	}
	return g.revoke(way, second)
}

func severalAgents(k kind) string { return fmt.Sprint("two agents, ", k) }

func (g *agent) work(steps int, over *atomic.Bool) {
	for ; steps > 0 && g.working.Err() == nil && !over.Load() && g.step(steps > 1000); steps-- {
		continue
	}
}

func (p *page) pair() *agent {
	for p.working.Err() == nil {
		if !p.connected() {
			p.connect()
			continue
		}
		code := p.do(request{op: "make code", service: "surface", path: "/v1/pairings", body: fmt.Sprintf(`{"pageToken":%q}`, p.token)})
		if code.Error.Code == "AGENT_SESSION_ACTIVE" {
			return nil
		}
		if !code.ok() {
			p.wait(code)
			continue
		}
		claimed := p.do(request{op: "claim code", service: "surface", path: "/v1/agent-sessions", body: fmt.Sprintf(`{"code":%q,"agentId":"agent"}`, code.Code)})
		switch {
		case claimed.ok():
			p.expected.add(event{Type: "pairing.claimed", TenantID: p.tenant, UserID: p.userID, SessionID: claimed.AgentSessionID})
			return &agent{page: p, id: claimed.AgentSessionID, token: &token{secret: claimed.Token}, random: p.fork(), ids: map[string]usage{}}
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
	// The Go host comes back by itself, but after a long outage only slowly.
	if away := failure.Error.Code == "PAGE_NOT_CONNECTED"; !p.connected() || p.kind == goHost && away && rand.N(100) == 0 ||
		p.index%2 == 1 && failure.Error.Code != "PAGE_BUSY" && rand.N(3) == 0 {
		p.connect()
	}
}

func (g *agent) newID() string {
	g.used++
	return strconv.Itoa(g.used) + firstStep
}

// oldID is one that was used, or one of the next few.
func (g *agent) oldID(next int) string { return strconv.Itoa(1+g.random.IntN(g.used+next)) + firstStep }

// step does one thing that an agent or its page might, and reports whether the token is still good.
func (g *agent) step(keepToken bool) bool {
	with := g.token
	if coming := g.doomed.Swap(nil); coming != nil {
		g.sendAcross(coming)
	}
	switch dice := g.random.IntN(100); {
	case dice >= 50 && !g.rehearsed.Load() && g.rehearse():
	case dice == 23, g.moving.Load():
		// With nothing in the queue, whose second check would tell the former owner.
		g.connect()
		g.invokeEverywhere(with)
	case dice < 8:
		g.invoke(g.oldID(1), with, nil)
	case dice < 14:
		g.status(g.oldID(2), 0)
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
	case dice == 24, dice >= 90 && !g.rehearsed.Load():
		id := g.newID()
		together(func() { g.invoke(id, with, nil) }, func() { g.cancel(id) })
	case dice < 28 && g.former != nil:
		g.invokeEverywhere(g.former) // a replica may have lost its lease since, and got another
	case dice < 30:
		g.useTool()
	case dice < 70 && g.maybeScene():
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

// useTool calls a capability's own tool. It may then send the id that the gateway chose over another binding.
func (g *agent) useTool() {
	a := &attempt{script: plain}
	if answer := g.send(order{over: g.anyBinding("invoke", func(b *binding) bool { return b.unnamed }), with: g.token, steps: []*attempt{a}}); !answer.ok() {
		g.wait(answer)
	}
	var id string
	if g.invokes.note(a.n, func(a *attempt) { id = a.id }); id != "" && g.random.IntN(4) == 0 {
		g.invoke(id, g.token, nil)
	}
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
	var answer reply
	var answered atomic.Bool
	tasks := []func(){func() {
		defer answered.Store(true)
		answer = g.do(request{op: "rotate agent", service: "surface", path: "/v1/agent-sessions/rotate", bearer: old.secret})
	}}
	// A ping costs little but the token's check. So a replica is likely to ask for the token between its recall and the commit.
	for _, at := range g.system.doors["surface"] {
		tasks = append(tasks, func() {
			for pings := 0; pings < 30 && !answered.Load(); pings++ {
				g.do(request{op: "ping, rotating", at: at, path: "/mcp", bearer: old.secret, opaque: true, body: `{"jsonrpc":"2.0","id":1,"method":"ping"}`})
			}
		})
	}
	together(tasks...)
	if !answer.ok() {
		return false
	}
	old.rotated.Store(true)
	g.token, g.former = &token{secret: answer.Token}, old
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

// revoke ends the agent in one of the five ways, and reports whether that leaves its page. The last three end the others in its page too.
func (g *agent) revoke(way int, others ...*agent) bool {
	key, all := keyOf(g.tenant), append([]*agent{g}, others...)
	q := []request{
		{op: "revoke agent, by its page", service: "surface", path: "/v1/agent-sessions/revoke", body: fmt.Sprintf(`{"pageToken":%q,"agentSessionId":%q}`, g.page.token, g.id)},
		{op: "revoke agent", service: "surface", method: http.MethodDelete, path: "/admin/agent-sessions/" + g.id, bearer: key},
		{op: "revoke user's delegations", service: "delegation", path: delegationRPC + "RevokeUser", body: "{}", as: user{g.tenant, g.userID}},
		{op: "revoke page session", service: "surface", method: http.MethodDelete, path: "/admin/page-sessions/" + g.page.id, bearer: key},
		{op: "revoke user", service: "surface", path: "/v1/users/revoke", body: fmt.Sprintf(`{"tenantId":%q,"userId":%q}`, g.tenant, g.userID), bearer: key},
	}[way]
	clean := true
	for _, each := range all {
		each.ending.Store(true)
	}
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
	for _, each := range all {
		each.staysRevoked()
	}
	// A request that was given up may still arrive, and would then end the user's next session.
	if byUser := way == 2 || way == 4; byUser && !clean {
		g.generation.Add(1)
		return false
	}
	return way < 3
}

// staysRevoked follows a revocation that has returned.
func (g *agent) staysRevoked() {
	g.revoked.Store(true)
	g.invokeEverywhere(g.token)
	g.expected.add(event{Type: "delegation.revoked", TenantID: g.tenant, UserID: g.userID, SessionID: g.id})
	g.histories.atEnd(func(ctx context.Context) {
		answer := g.insist(ctx, request{op: "status, revoked", service: "surface", method: http.MethodGet, path: "/v1/surface/requests/1", bearer: g.token.secret})
		if answer.definite() && answer.Error.Code != "SESSION_REVOKED" {
			g.found.add(durable, "the revoked session %s is answered %s", g.id, answer)
		}
	})
}
