// Package batch lets concurrent callers share one round trip: a commit, a query or an RPC.
package batch

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/postern/postern/internal/fair"
)

// maxOpen is how many batches may wait for their turn.
const maxOpen = 100

var errPanicked = errors.New("batch: the shared call panicked")

// Batcher runs one batch at a time and gathers the next meanwhile. A lone caller waits for others only if the last batch was a crowd.
// A batch starts only after its last member joined, so a shared read is never older than a caller.
// A tenant takes at most half of the room that it finds in a batch, so another's item goes in the next however many wait.
type Batcher[In, Out any] struct {
	run     func(context.Context, []In) ([]Out, error)
	size    int
	timeout time.Duration
	turn    chan struct{}
	recent  recent // kept by whoever has the turn

	mu   sync.Mutex
	open []*group[In, Out] // those that have not started, oldest first
}

type group[In, Out any] struct {
	in   []In
	of   map[string]int // how many items each tenant has
	out  []Out
	err  error
	done chan struct{}
	// filled is closed once it has enough members, if its leader waits for them.
	filled chan struct{}
	joined time.Time // of the last member who came during that wait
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
	if g.of[tenant]++; g.filled != nil {
		if g.joined = time.Now(); len(g.in) == enough {
			close(g.filled)
		}
	}
	return g, len(g.in) - 1
}

func (b *Batcher[In, Out]) lead(ctx context.Context, g *group[In, Out]) {
	defer close(g.done)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), b.timeout)
	defer cancel()
	select {
	case b.turn <- struct{}{}:
		defer func() { <-b.turn }()
		b.gather(ctx, g)
		b.seal(g)
		began := time.Now()
		g.out, g.err = b.run(ctx, g.in)
		b.recent.note(len(g.in), time.Since(began))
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
