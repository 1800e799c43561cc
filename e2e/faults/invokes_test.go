package faults_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"
)

const protocol = "pling.surface/0.1"

// marker is an invoke's input and its result: the number of the attempt, from 1.
type marker struct{ N int }

// attempt is one request to invoke, or one step of it. Several may have one id.
type attempt struct {
	*script
	agent *agent
	// id is "" until it reaches the page, if the gateway chooses it.
	id    string
	n     int
	began int64
	// barredBy is the check that it breaks by reaching a page, or "".
	barredBy check
	// callID is the gateway's id for it, once it has reached the page. The Go host does not tell that.
	callID string
	// It may run once for each time that it was sent, less those of which the agent was told "no", with the code toldNo.
	toldNo         string
	sendings, runs int8
	unnamed        bool
	reached        bool
	// lost means that the gateway cannot have written its answer, so that it may not run again if it is sent again.
	lost bool
	// approved is set before the person says yes, and reviewed before a reviewer does.
	approved, reviewed bool
}

func (a *attempt) String() string {
	return fmt.Sprintf("invoke %s (%s, attempt %d) of session %s in %s, begun at %v,", a.id, a.capability, a.n, a.agent.id, a.agent.kind, time.Duration(a.began))
}

// usage is what became of one of an agent's ids.
type usage struct {
	sent int
	// first was sent first, and the others reached the page and ran there.
	first, reached, ran *attempt
}

// invokes is every attempt, and what the pages saw of them.
type invokes struct {
	mu       sync.Mutex // also guards each attempt, and each agent's ids
	attempts []*attempt
	reached  int
}

// at is the attempt with this number, or a stray one.
func (i *invokes) at(n int) *attempt {
	if n < 1 || n > len(i.attempts) {
		return &attempt{}
	}
	return i.attempts[n-1]
}

// note changes the attempt with this number.
func (i *invokes) note(n int, change func(*attempt)) {
	i.mu.Lock()
	defer i.mu.Unlock()
	change(i.at(n))
}

// arrived judges an invoke as it reaches a page, and returns nil if it is a stray one. s is nil in the Go host.
func (p *page) arrived(s *socket, f frame) *attempt {
	p.invokes.mu.Lock()
	defer p.invokes.mu.Unlock()
	a := p.invokes.at(f.Request.Input.N)
	if a.agent == nil || a.agent.page != p || !a.unnamed && a.id != f.Request.ID || a.capability != f.Request.Capability || p.kind != older && a.agent.id != f.SessionID {
		p.found.add(isolated, "page %s got %+v, which its agents did not send", p.id, f)
		return nil
	}
	u := a.agent.ids[f.Request.ID]
	if a.lost && a.id != f.Request.ID {
		p.found.add(once, "%s reached the page again as %s, though its answer had been lost", a, f.Request.ID)
	}
	if a.unnamed {
		a.id, u.sent = f.Request.ID, u.sent+1
	}
	// A page is sent a call again after its review.
	if first := u.reached; first != nil && (first != a || first.callID != f.RequestID || !a.reviewed) {
		p.found.add(once, "%s reached the page as %s, and before as %s", a, f.RequestID, first.callID)
	}
	if a.barredBy != "" {
		p.found.add(a.barredBy, "%s reached the page with a token that had been ended before", a)
	}
	if s != nil {
		if replaced := s.replaced.Load(); replaced != 0 && replaced < a.began {
			p.found.add(fenced, "%s came over a socket that was replaced at %v", a, time.Duration(replaced))
		}
	}
	if !a.reached {
		p.invokes.reached++
	}
	a.callID, a.reached, u.reached = f.RequestID, true, a
	a.agent.ids[a.id] = u
	return a
}

// begin judges an invoke as its action begins.
func (p *page) begin(a *attempt, id string) {
	p.invokes.mu.Lock()
	defer p.invokes.mu.Unlock()
	u := a.agent.ids[id]
	if u.ran != nil {
		p.found.add(once, "%s ran, and so had attempt %d", a, u.ran.n)
	}
	if a.runs++; a.runs > a.sendings {
		p.found.add(brokenByRunning(a.toldNo), "%s ran after the answer %s", a, a.toldNo)
	}
	switch governed := p.tenant == governedTenant; {
	case (a.capability == asksItself || governed && a.capability == askedByRule) && !a.approved:
		p.found.add(approved, "%s ran, and the person had not said yes", a)
	case governed && (a.capability == deniedByRule || a.capability == heldByRule && !a.reviewed):
		p.found.add(permitted, "%s ran, which neither the policy nor a reviewer had allowed", a)
	case a.capability == dawdles:
		p.found.add(timely, "%s ran, though its page was ready only after the deadline", a)
	}
	u.ran = a
	if a.agent.ids[id] = u; a.begun != nil && a.runs == 1 {
		close(a.begun)
	}
}

// brokenByRunning is the check that an invoke breaks if it runs, and is told "no" with this code.
func brokenByRunning(code string) check {
	switch code {
	case "":
		return once
	case "CANCELLED":
		return cancelled
	case "GATEWAY_TIMEOUT", "GATEWAY_APPROVAL_TIMEOUT":
		return timely
	case "POLICY_DENIED":
		return permitted
	}
	return notRun
}

// takeNo notes that one sending of the attempt has not run and never will. It needs invokes.mu.
func (a *attempt) takeNo(code string, answer reply) {
	if a.sendings, a.toldNo = max(a.sendings-1, 0), code; a.runs > a.sendings {
		a.agent.found.add(brokenByRunning(code), "%s had run, and was answered %s", a, answer)
	}
}

// order is a request to invoke.
type order struct {
	// over is any binding that takes an id, unless it is set. The same goes for the door.
	over *binding
	at   *door
	with *token
	// hangUp, if set, ends when the caller goes.
	hangUp context.Context
	steps  []*attempt
}

// invoke sends a plain invoke, at the given door or any.
func (g *agent) invoke(id string, with *token, at *door) reply {
	return g.send(order{with: with, at: at, steps: []*attempt{{script: plain, id: id}}})
}

// send makes its attempts, or sends one again as it was, and judges the answer.
func (g *agent) send(o order) reply {
	b := o.over
	if b == nil {
		b = g.anyBinding("invoke", func(b *binding) bool {
			return !b.unnamed && (b != modelSteps || sequenceOf(o.steps[0].id) != o.steps[0].id)
		})
	}
	op, ranBefore := "invoke", make([]bool, len(o.steps))
	g.invokes.mu.Lock()
	for i, a := range o.steps {
		if a.sendings++; a.agent != nil {
			op = "invoke, repeated"
			continue
		}
		g.invokes.attempts = append(g.invokes.attempts, a)
		a.agent, a.n, a.began, a.unnamed = g, len(g.invokes.attempts), g.now(), b.unnamed
		if u := g.ids[a.id]; !a.unnamed {
			u.sent, u.first, ranBefore[i] = u.sent+1, cmp.Or(u.first, a), u.ran != nil
			if g.ids[a.id] = u; u.sent > 1 {
				op = "invoke, repeated"
			}
		}
		if g.revoked.Load() {
			a.barredBy, op = revoked, "invoke, revoked"
		} else if o.with.rotated.Load() {
			a.barredBy, op = credentials, "invoke, rotated"
		}
	}
	g.invokes.mu.Unlock()

	q := b.invoke(o.steps...)
	q.op, q.service, q.at, q.bearer, q.hangUp = op, "surface", o.at, o.with.secret, o.hangUp
	answer := g.do(q)
	g.tally.note(b.label("invoke"), answer)
	g.heard.Store(&answer)

	g.invokes.mu.Lock()
	defer g.invokes.mu.Unlock()
	if answer.status == http.StatusUnauthorized && !o.with.doubted.Load() && !g.ending.Load() {
		g.found.add(durable, "%s was answered %s, though nothing ended its token", o.steps[0], answer)
	}
	for i, v := range answer.views {
		a := o.steps[i]
		u := g.ids[a.id]
		if a.unnamed && a.runs > 0 {
			u.ran = a // if it was sent again, it may have two ids
		}
		switch {
		case bytes.HasPrefix(answer.raw, []byte(notRunAgain)):
			a.takeNo("", answer)
		case ranBefore[i] && (i == 0 || answer.views[i-1].Code == "") && v.Executed == "no" && answer.status != http.StatusServiceUnavailable:
			g.found.add(notRun, "%s was answered %s, but its id had run", a, answer)
		case v.Code == "REPLAY_DETECTED" && u.sent == 1 && !a.unnamed:
			g.found.add(isolated, "%s was refused as a repeat, though this session never used the id", a)
		// A refusal by the dispatcher has no "executed", and means the same of this attempt. So does the "no" of a 503.
		case v.Executed == "no", v.Executed == "" && v.Code != "":
			a.takeNo(v.Code, answer)
		case v.Code != "" || v.open():
		case u.ran == nil || v.n != u.ran.n || u.ran != a && !b.recalls:
			g.found.add(isolated, "%s was answered %s, which its page did not say", a, answer)
		default:
			g.served.Add(1)
		}
	}
	return answer
}

// status reads an invoke's status over any binding.
func (g *agent) status(id string, waitMs int) view {
	b := g.anyBinding("status", func(b *binding) bool { return b.status != nil })
	return g.inquire("status", b, b.status(id, waitMs), id)
}

func (g *agent) cancel(id string) view {
	b := g.anyBinding("cancel", func(b *binding) bool { return b.cancel != nil })
	return g.inquire("cancel", b, b.cancel(id), id)
}

// inquire sends a request that is answered with the status of these invokes, which must agree with the page. It returns the last.
func (g *agent) inquire(op string, b *binding, q request, ids ...string) (last view) {
	before := make([]*attempt, len(ids))
	g.invokes.mu.Lock()
	for i, id := range ids {
		before[i] = g.ids[id].ran
	}
	g.invokes.mu.Unlock()
	q.op, q.service, q.bearer = op, "surface", g.token.secret
	read := q.read
	q.read = func(answer *reply) error {
		err := read(answer)
		if len(answer.views) > 0 && answer.views[0].state != "" {
			answer.status = http.StatusOK // whatever became of the invoke
		}
		return err
	}
	answer := g.do(q)
	g.tally.note(b.label(op), answer)

	g.invokes.mu.Lock()
	defer g.invokes.mu.Unlock()
	for i, v := range answer.views {
		switch u := g.ids[ids[i]]; {
		case v.state == "" || v.open():
		// Of several requests with one id, a paused replica may yet send another than the one that this is about.
		case v.Executed == "no" && u.sent == 1 && u.first != nil:
			u.first.takeNo(v.Code, answer)
		case before[i] != nil && (v.state == "not_found" && len(ids) == 1 || v.Executed == "no"):
			g.found.add(notRun, "%s had run, and then had the status %s", before[i], answer)
		case v.state == "not_found":
		case v.Executed == "yes" && u.ran == nil, v.Code == "" && g.invokes.at(v.n) != u.ran:
			g.found.add(isolated, "invoke %s of session %s has the status %s, which its page did not give", ids[i], g.id, answer)
		}
		last = v
	}
	return last
}
