package faults_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

// check is a statement that a round can find false.
type check string

const (
	once        check = "an invoke runs at most once"
	revoked     check = "no invoke starts after a revocation and reaches the page"
	notRun      check = `"executed: no" is true`
	approved    check = "nothing runs without the person's yes, if it needs one"
	permitted   check = "nothing runs against a policy"
	cancelled   check = `nothing runs after a cancel that said "no"`
	timely      check = "nothing runs after its deadline"
	fenced      check = "no invoke starts after a new socket's greeting and reaches the old one"
	durable     check = "what was acknowledged is still there"
	credentials check = "a delegation's history is linearizable"
	leases      check = "a task's history is linearizable"
	audited     check = "the audit log is complete, and verifies"
	isolated    check = "nothing crosses between tenants, users or sessions"
	recovers    check = "service returns when the faults end"
	survives    check = "no process panics, races or exits unasked"
)

// findings are a round's violations. The first few of each check are kept.
type findings struct {
	mu     sync.Mutex
	counts map[check]int
	text   strings.Builder
}

func (f *findings) add(broken check, format string, args ...any) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.counts == nil {
		f.counts = map[check]int{}
	}
	if f.counts[broken]++; f.counts[broken] <= 3 {
		fmt.Fprintf(&f.text, "VIOLATED, %s: %s\n", broken, fmt.Sprintf(format, args...))
	}
}

// count counts the violations of these checks, or of all.
func (f *findings) count(checks ...check) (sum int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for broken, count := range f.counts {
		if checks == nil || slices.Contains(checks, broken) {
			sum += count
		}
	}
	return sum
}

func (f *findings) String() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.text.String()
}

// outcomes counts calls: 2xx, 4xx, and those with a 5xx or no answer.
type outcomes struct{ succeeded, refused, failed int64 }

const total = "~ all"

// tally counts outcomes by operation.
type tally struct {
	mu       sync.Mutex
	counts   map[string]outcomes
	reported int64
}

func (t *tally) add(op string, answer reply) { t.count(answer, op, total) }

// note counts what is no operation of its own, and so stays out of the total.
func (t *tally) note(what string, answer reply) { t.count(answer, what) }

func (t *tally) of(op string) outcomes {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.counts[op]
}

func (t *tally) count(answer reply, ops ...string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[string]outcomes{}
	}
	for _, op := range ops {
		count := t.counts[op]
		switch {
		case answer.ok():
			count.succeeded++
		case answer.definite():
			count.refused++
		default:
			count.failed++
		}
		t.counts[op] = count
	}
}

func (t *tally) read() map[string]outcomes {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.counts)
}

func (t *tally) newlyAnswered() int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	before := t.reported
	t.reported = t.counts[total].succeeded + t.counts[total].refused
	return t.reported - before
}
