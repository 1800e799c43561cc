package faults_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"
)

// The capabilities of every page. The rules are those of governedTenant alone, so that pages are also run without a policy.
const (
	ordinary     = "add"
	asksItself   = "remove"
	askedByRule  = "pay"
	deniedByRule = "publish"
	heldByRule   = "refund"
	// dawdles is ready to begin only after its deadline.
	dawdles = "report"

	governedTenant = "acme"
)

var capabilities = []string{ordinary, asksItself, askedByRule, deniedByRule, heldByRule, dawdles}

// script is what the page and its person do with an attempt.
type script struct {
	capability string
	says       verdict
	// If these are set, begun is closed when the action begins, and it ends when released is, or when it is cancelled.
	begun, released chan struct{}
}

var plain = &script{capability: ordinary}

func lingering() *script {
	return &script{capability: ordinary, begun: make(chan struct{}), released: make(chan struct{})}
}

// verdict is a person's answer.
type verdict int

const (
	yes verdict = iota
	no
	// silence lasts until the question has been withdrawn. The person then presses yes.
	silence
)

// scene is something rarer and slower than a plain invoke. play reports whether it came to the point that it is there for.
type scene struct {
	name string
	// It is played one time in rarity that it is drawn.
	rarity int
	// It needs a policy, or one of these kinds of page. Each kind is counted by itself.
	governed bool
	kinds    []kind
	play     func(*agent) bool
}

func scenes() []scene {
	all, asking := []kind{older, gated, goHost}, []kind{gated, goHost}
	ends := func(capability string, says verdict, codes ...string) func(*agent) bool {
		return func(g *agent) bool {
			id, v := g.start(&script{capability: capability, says: says})
			v = g.await(id, v)
			return v.state == "done" && slices.Contains(codes, v.Code)
		}
	}
	const unasked = "PERMISSION_DENIED"
	return []scene{ // the slowest first
		{"past the deadline", 400, false, asking, ends(dawdles, yes, "GATEWAY_TIMEOUT")},
		{"person says nothing", 300, false, asking, ends(asksItself, silence, unasked, "GATEWAY_APPROVAL_TIMEOUT")},
		{"person says yes", 8, false, asking, ends(asksItself, yes, "")},
		{"person says no", 16, false, asking, ends(asksItself, no, unasked)},
		{"rule denies", 8, true, all, ends(deniedByRule, yes, "POLICY_DENIED")},
		{"rule asks, yes", 8, true, asking, ends(askedByRule, yes, "")},
		{"rule asks, no", 8, true, all, ends(askedByRule, no, unasked, "POLICY_DENIED")},
		{"reviewer approves", 8, true, all, func(g *agent) bool { return g.review("approved", "") }},
		{"reviewer rejects", 8, true, all, func(g *agent) bool { return g.review("denied", "POLICY_DENIED") }},
		{"cancel at a review", 16, true, all, func(g *agent) bool { return g.cancelAtQuestion(heldByRule) }},
		{"cancel at a dialog", 8, false, asking, func(g *agent) bool { return g.cancelAtQuestion(asksItself) }},
		{"cancel in the queue", 16, false, all, (*agent).cancelQueuedAndRunning},
		{"cancel a sequence", 64, false, asking, (*agent).cancelSequence},
		{"several steps", 32, false, all, (*agent).sequence},
		{"write sent again", 32, false, all, (*agent).sendAgain},
	}
}

var allScenes = scenes()

func (s scene) label(k kind) string { return fmt.Sprint(s.name, ", ", k) }

// scenesOf names what must have succeeded in pages of one kind.
func scenesOf(k kind) (ops []string) {
	for _, s := range allScenes {
		if slices.Contains(s.kinds, k) {
			ops = append(ops, s.label(k))
		}
	}
	return ops
}

func (s scene) suits(g *agent) bool {
	return slices.Contains(s.kinds, g.kind) && (!s.governed || g.tenant == governedTenant)
}

// maybeScene reports whether it has played one.
func (g *agent) maybeScene() bool {
	s := allScenes[g.random.IntN(len(allScenes))]
	if !s.suits(g) || g.random.IntN(s.rarity) != 0 || !g.rehearsed.Load() {
		return false
	}
	g.perform(s)
	return true
}

// rehearse plays a scene that has yet to succeed, and that nobody else is playing. It reports whether there was one.
// The pages that have a policy are left free for the scenes that need one.
func (g *agent) rehearse() bool {
	for _, s := range allScenes {
		if !s.suits(g) || s.governed != (g.tenant == governedTenant) || g.tally.of(s.label(g.kind)).succeeded > 0 {
			continue
		}
		if _, taken := g.rehearsing.LoadOrStore(s.label(g.kind), true); !taken {
			defer g.rehearsing.Delete(s.label(g.kind))
			g.perform(s)
			return true
		}
	}
	return false
}

func (g *agent) perform(s scene) {
	outcome := reply{status: http.StatusOK}
	if !s.play(g) {
		outcome = reply{}
		time.Sleep(backOff / 2)
	}
	g.tally.note(s.label(g.kind), outcome)
}

// start sends an invoke under a new id.
func (g *agent) start(s *script) (id string, v view) {
	id = g.newID()
	if answer := g.send(order{with: g.token, steps: []*attempt{{script: s, id: id}}}); answer.views != nil {
		v = answer.views[0]
	}
	if v.state == "" && (v.Code != "" || v.n != 0) {
		v.state = "done"
	}
	return id, v
}

// await waits for the end of an invoke that is open.
func (g *agent) await(id string, v view) view {
	for tries := 0; v.open() && tries < 3 && g.working.Err() == nil; tries++ {
		v = g.status(id, 1000)
	}
	return v
}

// decide has a reviewer of this tenant answer the review of an invoke, and returns the review's id if that was taken.
func (g *agent) decide(id, decision string) string {
	var list struct {
		Reviews []struct {
			ID, SessionID, RequestID string
			Input                    marker
		}
	}
	answer := g.do(request{op: "list reviews", service: "surface", method: http.MethodGet, path: "/admin/reviews", bearer: keyOf(g.tenant), opaque: true})
	_ = json.Unmarshal(answer.raw, &list) // a failure lists nothing
	for _, review := range list.Reviews {
		if review.SessionID != g.id || review.RequestID != id {
			continue
		}
		if g.random.IntN(4) == 0 && g.do(decisionBy(g.otherTenant(), "as a stranger", review.ID, "approved")).ok() {
			g.found.add(isolated, "the key of %s approved the review %s of %s", g.otherTenant(), review.ID, g.tenant)
		}
		g.invokes.note(review.Input.N, func(a *attempt) { a.reviewed = decision == "approved" })
		if g.do(decisionBy(g.tenant, "decide review", review.ID, decision)).ok() {
			return review.ID
		}
	}
	return ""
}

func decisionBy(tenant, op, review, decision string) request {
	return request{op: op, service: "surface", path: "/admin/reviews/" + review, bearer: keyOf(tenant), body: fmt.Sprintf(`{"decision":%q}`, decision)}
}

func (g *agent) review(decision, code string) bool {
	id, v := g.start(&script{capability: heldByRule})
	if !v.open() {
		return false
	}
	review := g.decide(id, decision)
	if review == "" {
		return false
	}
	if decision == "denied" && g.do(decisionBy(g.tenant, "decide review", review, "approved")).ok() {
		g.found.add(permitted, "the review %s was approved after it had been denied", review)
	}
	v = g.await(id, v)
	return v.state == "done" && v.Code == code
}

// cancelAtQuestion cancels an invoke that waits for a person or a reviewer, whose yes races with the cancel or follows it.
func (g *agent) cancelAtQuestion(capability string) bool {
	id, v := g.start(&script{capability: capability, says: []verdict{yes, silence}[g.random.IntN(2)]})
	if !v.open() {
		return false
	}
	together(func() {
		time.Sleep(rand.N(5 * time.Millisecond))
		v = g.cancel(id)
	}, func() {
		if capability == heldByRule {
			g.decide(id, "approved")
		}
	})
	g.status(id, 0)
	return v.failure == failure{"CANCELLED", "no"}
}

// whileRunning sends an order with a lingering step, and calls meanwhile if that begins. The step is then released.
func (g *agent) whileRunning(o order, step *script, meanwhile func()) (answer reply) {
	answered := make(chan struct{})
	together(func() {
		defer close(answered)
		answer = g.send(o)
	}, func() {
		defer close(step.released)
		select {
		case <-step.begun:
			meanwhile()
		case <-answered:
		}
	})
	return answer
}

func (g *agent) cancelQueuedAndRunning() bool {
	running, queued := &attempt{script: lingering(), id: g.newID()}, g.newID()
	var v view
	var pending []func()
	inBackground := func(task func()) {
		done := make(chan struct{})
		pending = append(pending, func() { <-done })
		go func() { defer close(done); task() }()
	}
	g.whileRunning(order{with: g.token, steps: []*attempt{running}}, running.script, func() {
		inBackground(func() { g.invoke(queued, g.token, nil) })
		for tries := 0; tries < 5 && (tries == 0 || v.state == "not_found"); tries++ {
			time.Sleep(time.Duration(tries) * 5 * time.Millisecond)
			v = g.cancel(queued)
		}
		// An older page is never told of a cancel, so this one is not waited for before the action is released.
		inBackground(func() { g.cancel(running.id) })
		time.Sleep(rand.N(20 * time.Millisecond))
	})
	together(pending...)
	return v.failure == failure{"CANCELLED", "no"}
}

// steps makes an attempt of each script, under the ids that postern_do gives them.
func (g *agent) steps(id string, scripts ...*script) (o order, ids []string) {
	o = order{over: modelSteps, with: g.token}
	for i, s := range scripts {
		ids = append(ids, fmt.Sprint(sequenceOf(id), ".", i+1))
		o.steps = append(o.steps, &attempt{script: s, id: ids[i]})
	}
	return o, ids
}

// sequence sends three steps, of which the second may be stopped. It may then send them all again, and one over another binding.
func (g *agent) sequence() bool {
	id, second := g.newID(), &script{capability: []string{ordinary, deniedByRule, askedByRule, asksItself}[g.random.IntN(4)], says: verdict(g.random.IntN(2))}
	if g.kind == older && second.capability == asksItself {
		second = plain
	}
	o, ids := g.steps(id, plain, second, plain)
	answer := g.send(o)
	if answer.views != nil && answer.views[0].open() {
		g.inquire("status", modelSteps, aboutCall("postern_wait", sequenceOf(id), readSteps(len(ids))), ids...)
	}
	if g.random.IntN(2) == 0 {
		again, _ := g.steps(id, plain, second, plain)
		together(func() { g.send(again) }, func() { g.invoke(ids[2], g.token, nil) })
	}
	return len(answer.views) == len(ids) && answer.views[2].n != 0
}

func (g *agent) cancelSequence() (stopped bool) {
	id, second := g.newID(), lingering()
	o, ids := g.steps(id, plain, second, plain)
	g.whileRunning(o, second, func() {
		last := g.inquire("cancel", modelSteps, aboutCall("postern_cancel", sequenceOf(id), readSteps(len(ids))), ids...)
		stopped = last.Code == "CANCELLED"
	})
	return stopped
}

// sendAgain hangs up on a write that has no id, and then sends the same. If it is told that this did not run again, that must be so.
func (g *agent) sendAgain() bool {
	ctx, hangUp := context.WithCancel(g.open)
	defer hangUp()
	a := &attempt{script: lingering()}
	o := order{over: modelTool, with: g.token, hangUp: ctx, steps: []*attempt{a}}
	g.whileRunning(o, a.script, func() {
		hangUp()
		time.Sleep(rand.N(50 * time.Millisecond))
	})
	o.hangUp = nil
	return strings.HasPrefix(string(g.send(o).raw), notRunAgain)
}
