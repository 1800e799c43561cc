// Package kept holds live tokens in memory, each until its time is up or its session changes.
package kept

import (
	"hash/maphash"
	"math"
	"sync"
	"sync/atomic"
	"time"

	delegationv1 "github.com/postern/postern/gen/postern/delegation/v1"
)

const (
	// At most twice halfBytes of tokens are kept.
	halfBytes = 8 << 20
	// tokenBytes is about what one takes beside its lists.
	tokenBytes = 768
)

// Tokens finds each by its hash. What it returns is shared, and must not be changed.
type Tokens struct {
	seed  maphash.Seed
	clock atomic.Uint64
	// changed is when a session last changed, for each hash of its id. During a commit, that is the end of time.
	changed [4096]atomic.Uint64

	mu           sync.Mutex
	newer, older map[string]entry
	bytes        int // of newer
	cleared      uint64
}

type entry struct {
	token *delegationv1.Authority
	read  uint64
	until time.Time
}

// Moment is when a read began. A change that overtakes the read so still ends what it finds.
type Moment struct {
	clock uint64
	at    time.Time
}

// New returns an empty memory.
func New() *Tokens { return &Tokens{seed: maphash.MakeSeed(), newer: map[string]entry{}} }

// Passed reports whether a time has come by either clock. The monotonic one stands still while a machine sleeps, and the other can be set back.
func Passed(at time.Time) bool {
	now := time.Now()
	return !now.Before(at) || !now.Round(0).Before(at)
}

// Now is the Moment to give to Keep. Take it before the read.
func (t *Tokens) Now() Moment { return Moment{t.clock.Load(), time.Now()} }

// Keep holds a token for a time from the beginning of its read.
func (t *Tokens) Keep(hash string, token *delegationv1.Authority, read Moment, goodFor time.Duration) {
	size := tokenBytes
	for _, list := range [][]string{token.GetCredential().GetScope(), token.GetResources()} {
		for _, text := range list {
			size += len(text)
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if goodFor <= 0 || read.clock < t.cleared {
		return
	}
	if t.bytes > halfBytes {
		t.age()
	}
	t.newer[hash], t.bytes = entry{token, read.clock, read.at.Add(goodFor)}, t.bytes+size
}

// Get returns nil for a token that must be read.
func (t *Tokens) Get(hash string) *delegationv1.Authority {
	t.mu.Lock()
	e, found := t.newer[hash]
	if !found {
		e, found = t.older[hash]
	}
	t.mu.Unlock()
	if !found || Passed(e.until) || t.of(e.token.GetCredential().GetSessionId()).Load() > e.read {
		return nil
	}
	return e.token
}

func (t *Tokens) of(session string) *atomic.Uint64 {
	return &t.changed[maphash.String(t.seed, session)%uint64(len(t.changed))]
}

// Changing ends the tokens of some sessions, also those whose reads begin before done is called. Its calls must not overlap.
func (t *Tokens) Changing(sessions []string) (done func()) {
	mark := func(at uint64) {
		for _, session := range sessions {
			t.of(session).Store(at)
		}
	}
	mark(math.MaxUint64)
	return func() { mark(t.clock.Add(1)) }
}

// Clear ends all that was read so far, or is being read.
func (t *Tokens) Clear() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.age()
	t.older, t.cleared = nil, t.clock.Add(1)
}

// Age lets go of the tokens that were not read since it was last called.
func (t *Tokens) Age() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.age()
}

func (t *Tokens) age() { t.newer, t.older, t.bytes = map[string]entry{}, t.newer, 0 }
