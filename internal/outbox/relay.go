package outbox

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/postern/postern/internal/database"
)

const (
	pollInterval = time.Second
	sendTimeout  = 10 * time.Second
	// After a batch of busyBytes, a lane's pause is six times as long.
	busyBytes = 8 << 10
	// complainEvery is how often a failure that lasts is logged.
	complainEvery = 30 * time.Second
	// tenantLines is how many tenants a lane names in its log in that time.
	tenantLines = 10
)

// lane is the queues that have one receiver, so that the receiver's outage holds up no other.
// No replica locks a lane: a frozen one would stall it for all.
type lane struct {
	name string
	// send delivers rows, each tenant's in order, and returns those that arrived.
	// refused has the failures that may be one tenant's alone, and err is one that is everybody's.
	send func(context.Context, []row) (sent []row, refused map[string]error, err error)
	// assign gives unassigned rows to their tenants.
	assign func(*database.Tx, []row) error
	// rows is the most in a batch.
	rows  int
	pause time.Duration
	// ownFirst leaves a row to its writer at first, at the price of the order.
	ownFirst bool
	wake     chan struct{}

	backlog  backlog
	holds    holds
	failures atomic.Int64
	lines    *rate.Limiter
}

func ready(l *lane) *lane {
	l.wake, l.holds.begun = make(chan struct{}, 1), make(chan struct{}, 1)
	l.holds.tenants, l.backlog.tenants = map[string]*hold{}, map[string]waiting{}
	l.lines = rate.NewLimiter(rate.Every(complainEvery/tenantLines), tenantLines)
	return l
}

func (l *lane) nudge() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// relay delivers for the tenants that are not on hold. They share batches, in the order of their ids.
// After a full batch the next tenant comes first, so a backlog costs the others one batch of waiting.
func (o *Outbox) relay(ctx context.Context, l *lane) {
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()
	var complained time.Time
	for first := after(unassigned); ; {
		b, refused, err := o.deliver(ctx, l, l.holds.around(first))
		if ctx.Err() != nil {
			return
		}
		if first = after(unassigned); b.full {
			first = after(b.rows[len(b.rows)-1].tenant)
		}
		for tenant := range refused {
			l.holds.begin(tenant)
		}
		wake := l.wake
		switch {
		case err != nil:
			wake = nil
			if time.Since(complained) > complainEvery {
				complained = time.Now()
				o.env.Log.WarnContext(ctx, "events are waiting in the outbox", "lane", l.name, "backlog", l.backlog.total().events, "error", err)
			}
		case b.full || len(refused) > 0:
			continue
		case !complained.IsZero():
			complained = time.Time{}
			o.env.Log.InfoContext(ctx, "the outbox has caught up", "lane", l.name)
		}
		select {
		case <-wake:
			time.Sleep(l.pause)
			if b.bytes >= busyBytes {
				time.Sleep(5 * l.pause)
			}
		case <-poll.C:
		case <-ctx.Done():
			return
		}
	}
}

// deliver sends one batch from the spans, and removes what has arrived.
func (o *Outbox) deliver(ctx context.Context, l *lane, spans []span) (b batch, refused map[string]error, err error) {
	defer func() {
		// A damaged log must not look like an outage.
		if err != nil || slices.ContainsFunc(slices.Collect(maps.Values(refused)), func(cause error) bool { return !errors.Is(cause, errDamaged) }) {
			l.failures.Add(1)
		}
	}()
	for i := 0; i < len(spans) && !b.full; i++ {
		if err := o.fill(ctx, l, &b, spans[i]); err != nil {
			return b, nil, err
		}
	}
	if len(b.rows) == 0 {
		return b, nil, nil
	}
	if err := o.env.Bus.Down(); err != nil {
		return b, nil, err
	}
	sending, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	sent, refused, err := l.send(sending, b.rows)
	if len(sent) > 0 {
		err = errors.Join(err, o.env.DB.Write(ctx, func(tx *database.Tx) error {
			_, err := remove(tx, l, sent)
			return err
		}))
	}
	return b, refused, err
}
