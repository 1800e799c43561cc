package batch

import (
	"context"
	"runtime"
	"time"

	"github.com/postern/postern/internal/fair"
)

const (
	// After a few batches of one, a leader yields only every so many.
	lonelyAfter, probeEvery = 8, 32
	// After a batch of crowd or more, the next waits to have enough: twice as long as that one ran, and at most maxWait.
	crowd, enough = 3, 16
	maxWait       = 6 * time.Millisecond
	// A shorter timer may take as long as minWait all the same.
	minWait = time.Millisecond
	// After waits in vain, the square of their number, up to this, go without waiting. The members may be all the callers that there are.
	mostVain = 6
)

// recent is what the last batches say about the next.
type recent struct {
	lonely   uint // batches of one in a row
	patience time.Duration
	// vain counts the waits in a row in whose second half nobody came, and rest the batches until the next wait.
	vain, rest int
}

func (r *recent) note(members int, took time.Duration) {
	if r.lonely++; members > 1 {
		r.lonely = 0
	}
	if r.patience = 0; r.rest > 0 {
		r.rest--
	} else if members >= crowd {
		r.patience = min(2*took, maxWait)
	}
}

// gather gives others a moment to join. A round trip to another process costs as much as many items do.
func (b *Batcher[In, Out]) gather(ctx context.Context, g *group[In, Out]) {
	switch r := &b.recent; {
	case r.patience < minWait, fair.Queued(ctx): // a quiet tenant must not wait for the crowd of one that is held back
	case b.await(g):
		r.rest, r.vain = r.vain*r.vain, min(r.vain+1, mostVain)
	default:
		r.vain = 0
	}
	// Yielding lets others join a run that would never block. A lone caller pays for it, so then it is only tried now and then.
	if b.recent.lonely < lonelyAfter || b.recent.lonely%probeEvery == 0 {
		runtime.Gosched()
	}
}

// await waits for enough members, and reports whether it did so in vain.
func (b *Batcher[In, Out]) await(g *group[In, Out]) bool {
	b.mu.Lock()
	if len(g.in) >= enough {
		b.mu.Unlock()
		return false
	}
	g.filled = make(chan struct{})
	b.mu.Unlock()
	select {
	case <-g.filled:
		return false
	case <-time.After(b.recent.patience):
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return time.Since(g.joined) > b.recent.patience/2
}
