package faults_test

import (
	"slices"
	"time"
)

// crash is the killing of a process that agents call.
type crash struct {
	at *door
	// ready is closed once a write that came through that door is running.
	ready, over chan struct{}
}

// kill first gives one agent a moment to begin a write, if the process takes any.
func (r *round) kill(id string) {
	doors := r.system.doors["surface"]
	if i := slices.IndexFunc(doors, func(d *door) bool { return d.id == id }); i >= 0 {
		coming := &crash{doors[i], make(chan struct{}), make(chan struct{})}
		defer close(coming.over)
		r.doomed.Store(coming)
		defer r.doomed.Store(nil)
		select {
		case <-coming.ready:
		case <-time.After(300 * time.Millisecond):
		}
	}
	r.system.Kill(id)
}

// sendAcross keeps a write that has no id running through a crash. If that broke its connection, it sends the same once more.
func (g *agent) sendAcross(coming *crash) {
	a, running := &attempt{script: lingering()}, false
	o := order{over: modelTool, at: coming.at, with: g.token, steps: []*attempt{a}}
	first := g.whileRunning(o, a.script, func() {
		running = true
		close(coming.ready)
		<-coming.over
	})
	if !running || !first.broken {
		return
	}
	g.invokes.note(a.n, func(a *attempt) { a.lost = true })
	// The wait stays well within the minute in which it counts as a repeat.
	for until := time.Now().Add(10 * time.Second); time.Now().Before(until) && g.working.Err() == nil; {
		if g.connect(); g.connected() {
			o.at = nil
			g.tally.note("write sent again after a crash", g.send(o))
			return
		}
	}
}
