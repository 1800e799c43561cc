// Package batch lets concurrent callers share one round trip: a commit, a query or an RPC.
package batch

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/postern/postern/internal/fair"
)

const (
	// After a few batches of one, a leader yields only every so many.
	lonelyAfter, probeEvery = 8, 32
	// maxOpen is how many batches may wait for their turn.
	maxOpen = 100
)

var errPanicked = errors.New("batch: the shared call panicked")

// Batcher runs one batch at a time and gathers the next meanwhile. A lone caller waits for nobody.
// A batch starts only after its last member joined, so a shared read is never older than a caller.
// A tenant takes at most half of the room that it finds in a batch, so another's item goes in the next however many wait.
type Batcher[In, Out any] struct {
	run     func(context.Context, []In) ([]Out, error)
	size    int
	timeout time.Duration
	turn    chan struct{}
	lonely  uint // batches of one in a row, counted by whoever has the turn

	mu   sync.Mutex
	open []*group[In, Out] // those that have not started, oldest first
}

type group[In, Out any] struct {
	in   []In
	of   map[string]int // how many items each tenant has
	out  []Out
	err  error
	done chan struct{}
}

// New returns a Batcher of at most size items a batch. run must give one result for each item, in order.
// The timeout covers a batch's wait for its turn as well as the run.
func New[In, Out any](size int, timeout time.Duration, run func(context.Context, []In) ([]Out, error)) *Batcher[In, Out] {
	return &Batcher[In, Out]{run: run, size: size, timeout: timeout, turn: make(chan struct{}, 1)}
}

// Do adds an item to the next batch and waits for its result. The first member's context lends
// its values to the run; cancelling it does not stop a batch that others share. It fails with fair.ErrBusy if no batch has room.
func (b *Batcher[In, Out]) Do(ctx context.Context, item In) (Out, error) {
	var none Out
	g, i := b.join(fair.Tenant(ctx), item)
	if g == nil {
		return none, fair.ErrBusy
	}
	if i == 0 {
		b.lead(fair.For(ctx, ""), g)
	}
	if <-g.done; g.err != nil {
		return none, g.err
	}
	return g.out[i], nil
}

func (b *Batcher[In, Out]) join(tenant string, item In) (*group[In, Out], int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	at := slices.IndexFunc(b.open, func(g *group[In, Out]) bool { return g.of[tenant] < b.size-len(g.in) })
	if at < 0 {
		if at = len(b.open); at == maxOpen {
			return nil, 0
		}
		b.open = append(b.open, &group[In, Out]{of: map[string]int{}, done: make(chan struct{}), err: errPanicked})
	}
	g := b.open[at]
	g.in = append(g.in, item)
	g.of[tenant]++
	return g, len(g.in) - 1
}

func (b *Batcher[In, Out]) lead(ctx context.Context, g *group[In, Out]) {
	defer close(g.done)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), b.timeout)
	defer cancel()
	select {
	case b.turn <- struct{}{}:
		defer func() { <-b.turn }()
		// Yielding lets others join a run that would never block. A lone caller pays for it, so then it is only tried now and then.
		if b.lonely < lonelyAfter || b.lonely%probeEvery == 0 {
			runtime.Gosched()
		}
		b.seal(g)
		if b.lonely++; len(g.in) > 1 {
			b.lonely = 0
		}
		g.out, g.err = b.run(ctx, g.in)
	case <-ctx.Done():
		b.seal(g)
		g.err = ctx.Err()
	}
}

func (b *Batcher[In, Out]) seal(g *group[In, Out]) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.open = slices.DeleteFunc(b.open, func(other *group[In, Out]) bool { return other == g })
}
