package faults_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postern/postern/e2e/internal/rig"
)

// round is one run of the clients against one system.
type round struct {
	plan
	t      *testing.T
	system *system
	found  *findings
	began  time.Time
	// http2 has no TLS, and is for gRPC.
	http, http2 *http.Client
	tally       tally

	// working ends when the clients are to stop. Pages listen on until open ends.
	working, open context.Context
	sockets       sync.WaitGroup
	// hangingUp is set while clients drop their connections in mid-call, and moving while pages keep opening new sockets.
	hangingUp, moving atomic.Bool
	// doomed is set for a moment before a crash. One agent takes it.
	doomed atomic.Pointer[crash]
	// Until rehearsed is set, agents seek out the scenes that have yet to succeed. rehearsing has those that are being played.
	rehearsed  atomic.Bool
	rehearsing sync.Map

	invokes   invokes
	histories histories
	expected  expectations

	// The rest belongs to the test's goroutine.
	faults, decks int
	injected      map[string]int
	checkpoints   map[string]string // by tenant, saved half way
	audited       int
}

// user is whom a client acts for. Each name is used in both tenants.
type user struct{ tenant, name string }

var users = []user{{"acme", "ann"}, {"acme", "bob"}, {"globex", "ann"}, {"globex", "bob"}}

// worker is one client's place in the round.
type worker struct {
	*round
	user
	index  int
	random *rand.Rand
	// served counts its successes, and generation the names that its user has had.
	served, generation *atomic.Int64
	// heard is the answer to its last invoke.
	heard *atomic.Pointer[reply]
}

// play runs a round to its end. What is wrong goes to found, and does not fail t.
func play(t *testing.T, p plan, s *system, found *findings) *round {
	transport := &http.Transport{MaxIdleConnsPerHost: 64, DisableCompression: true}
	defer transport.CloseIdleConnections()
	h2c := &http.Transport{Protocols: new(http.Protocols), DisableCompression: true}
	h2c.Protocols.SetUnencryptedHTTP2(true)
	defer h2c.CloseIdleConnections()
	r := &round{
		http2: &http.Client{Transport: h2c},
		plan:  p, t: t, system: s, found: found, began: time.Now(),
		http:     &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
		injected: map[string]int{}, checkpoints: map[string]string{},
	}
	var clients sync.WaitGroup
	var stop, leave context.CancelFunc
	r.open, leave = context.WithCancel(t.Context())
	r.working, stop = context.WithCancel(r.open)
	defer func() { leave(); clients.Wait(); r.sockets.Wait() }()
	var workers []worker
	for _, load := range workloads() {
		for _, u := range users {
			w := worker{r, u, len(workers), rand.New(rand.NewPCG(p.seed, uint64(len(workers)))), new(atomic.Int64), new(atomic.Int64), new(atomic.Pointer[reply])}
			workers = append(workers, w)
			clients.Go(func() { load.work(w) })
		}
	}

	healthy := r.rehearsal() && r.injectFaults() && r.everyoneIsServed(workers)
	stop()
	if clients.Wait(); healthy {
		r.reread()
		r.checkAudit()
		r.awaitFor(max(r.settle, rig.Patience), "every event has reached its stream", s.streamed)
	}
	r.checkHistories()
	r.checkOutput()
	return r
}

func (r *round) now() int64 { return int64(time.Since(r.began)) }

// await waits for a sign of life, and meanwhile starts again what a full disk has stopped.
func (r *round) await(what string, holds func() bool) bool {
	return r.awaitFor(rig.Patience, what, holds)
}

func (r *round) awaitFor(patience time.Duration, what string, holds func() bool) bool {
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		switch {
		case !r.revive():
			return false
		case holds():
			return true
		case time.Now().After(deadline):
			r.found.add(recovers, "%v after the faults had ended, it was still not true that %s", patience, what)
			return false
		}
	}
}

// wholeCast is the patience with what needs every client. Beside other tests, some scenes take many tries to beat a deadline of 2 s.
const wholeCast = 3 * rig.Patience

// rehearsal waits until each operation that is slow or takes many steps has succeeded once. Under faults that would be left to luck.
func (r *round) rehearsal() bool {
	defer r.rehearsed.Store(true)
	wanted := slices.Concat(beforeFaults, overEachBinding(), scenesOf(older), scenesOf(gated), scenesOf(goHost))
	done := r.awaitFor(wholeCast, "every operation has succeeded once", func() bool {
		wanted = slices.DeleteFunc(wanted, func(op string) bool { return r.tally.of(op).succeeded > 0 })
		return len(wanted) == 0 || r.found.count() > 0
	})
	if !done {
		r.t.Logf("these never succeeded: %q", wanted)
	}
	return done
}

// recovered waits until every process is ready and enough traffic of each kind has succeeded.
func (r *round) recovered() bool {
	before := r.tally.read()
	return r.await("every process is ready", r.system.ready) && r.await("enough calls succeed", func() bool {
		now := r.tally.read()
		gain := func(op string) int64 { return now[op].succeeded - before[op].succeeded }
		return gain(total) >= r.calm && min(gain("invoke"), gain("refresh"), gain("save")) > r.calm/100
	})
}

func (r *round) everyoneIsServed(workers []worker) bool {
	var before []int64
	for _, w := range workers {
		before = append(before, w.served.Load())
	}
	unserved := func(w worker) bool { return w.served.Load() == before[w.index] }
	if r.awaitFor(wholeCast, "every client is served", func() bool { return !slices.ContainsFunc(workers, unserved) }) {
		return true
	}
	for _, w := range workers {
		if unserved(w) {
			r.t.Logf("client %d is not served; its last invoke was answered %v", w.index, w.heard.Load())
		}
	}
	return false
}

var alarming = regexp.MustCompile(`(?m)^(WARNING: DATA RACE|panic: |fatal error: )|http: panic serving`)

func (r *round) checkOutput() {
	for _, id := range r.system.posterns {
		output := r.system.Log(id)
		if at := alarming.FindStringIndex(output); at != nil {
			r.found.add(survives, "%s printed:\n%.5000s", id, output[at[0]:])
		}
	}
}

// figures are what docs/guarantees.md reports of a round.
func (r *round) figures() string {
	var text strings.Builder
	counts := r.tally.read()
	fmt.Fprintf(&text, "\nseed %d, %v: %d faults, %d operations answered, %d invokes reached a page, %d histories checked, %d audit events verified, %d violations\n",
		r.seed, time.Since(r.began).Round(time.Second), r.faults, counts[total].succeeded+counts[total].refused,
		r.invokes.reached, len(r.histories.all), r.audited, r.found.count())
	for _, kind := range slices.Sorted(maps.Keys(r.injected)) {
		fmt.Fprintf(&text, "%5d × %s\n", r.injected[kind], kind)
	}
	fmt.Fprintf(&text, "%-36s %10s %10s %10s\n", "", "succeeded", "refused", "failed")
	for _, op := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(&text, "%-36s %10d %10d %10d\n", op, counts[op].succeeded, counts[op].refused, counts[op].failed)
	}
	return text.String()
}
