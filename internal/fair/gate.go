package fair

import (
	"context"
	"hash/maphash"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/postern/postern/internal/headroom"
)

const (
	// company is how long after its last request a tenant still counts as present.
	company = time.Minute
	// maxWait is how long a request waits for its turn.
	maxWait = 5 * time.Second
	// pageWait is that time for a page, which gives a connection ten seconds. Each refusal only brings another connection.
	pageWait = 8 * time.Second
	tick     = time.Millisecond
	// A sender that keeps within so many requests a second, and so many at once, never waits.
	littleRate, littleBurst = 500, 64
	// littleSockets is that rate for the beginnings and the ends of pages' sockets, which cost several calls each.
	littleSockets = 100
	// dropsPerTick spreads out a line's refusals of work that arrived all at once, since they cost time too.
	dropsPerTick = 2
	// unproven starts the name of a queue whose requests have shown no known secret. No tenant's id has a control character.
	unproven = "\n"
)

// Gate lets requests start only as fast as the processor finishes them, so that the excess waits here, in a queue for each tenant,
// and not in Go's scheduler, ahead of everybody. Tenants with a queue take turns, and one that asks for little passes at once.
// While only one tenant is present nothing waits.
type Gate struct {
	known known

	mu sync.Mutex
	// latest is the last tenant that was seen, and otherAt when another was.
	latest            string
	latestAt, otherAt time.Time
	lines             map[sender]*line
	// turns are the lines in which something waits. pump runs for as long as there are any.
	turns []*line
	pace  pace
}

// Kind is one of a tenant's queues. They are apart so that a flood of calls does not hold up the revocation that would end it.
type Kind int

// The kinds, mostly by who sends the request.
const (
	Agents Kind = iota
	Pages
	Keys
	// Closes are the ends of pages' sockets. They cannot be refused, and so wait as long as it takes.
	Closes
)

type sender struct {
	tenant string
	kind   Kind
}

type line struct {
	waiters []waiter
	// little is what passes without a turn.
	little   *rate.Limiter
	patience time.Duration
}

func newLine(kind Kind) *line {
	perSecond, patience := littleRate, maxWait
	switch kind {
	case Pages:
		perSecond, patience = littleSockets, pageWait
	case Closes:
		perSecond, patience = littleSockets, math.MaxInt64
	case Agents, Keys:
	}
	return &line{little: rate.NewLimiter(rate.Limit(perSecond), littleBurst), patience: patience}
}

// next admits or refuses the first that waits.
func (l *line) next(admitted bool) {
	l.waiters[0].admitted <- admitted
	l.waiters[0] = waiter{}
	l.waiters = l.waiters[1:]
}

type waiter struct {
	since    time.Time
	admitted chan bool
}

// NewGate returns a Gate. It has a goroutine only while something waits.
func NewGate() *Gate {
	return &Gate{known: known{seed: maphash.MakeSeed()}, lines: map[sender]*line{}, pace: newPace()}
}

// Unproven names the queue of requests that only say where they come from, which anybody can. The caller bounds the origins.
func Unproven(origin string) string { return unproven + origin }

// IsUnproven reports whether Unproven made the name.
func IsUnproven(name string) bool { return strings.HasPrefix(name, unproven) }

// Wait returns once it is the turn of the tenant of ctx, or with ErrBusy.
func Wait(ctx context.Context, kind Kind) error {
	g := gateOf(ctx)
	if g == nil {
		return nil
	}
	admitted, err := g.join(sender{Tenant(ctx), kind}, time.Now())
	if admitted != nil && !<-admitted {
		return ErrBusy
	}
	return err
}

// join returns no channel if the request need not wait.
func (g *Gate) join(from sender, now time.Time) (chan bool, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.see(from.tenant, now); now.Sub(g.otherAt) > company {
		return nil, nil
	}
	l := g.lines[from]
	if l == nil {
		l = newLine(from.kind)
		g.lines[from] = l
	}
	switch {
	case len(l.waiters) >= MaxWaiting:
		return nil, ErrBusy
	case len(l.waiters) > 0:
	case len(g.turns) == 0 && g.pace.take(now), l.little.AllowN(now, 1):
		return nil, nil
	default:
		if g.turns = append(g.turns, l); len(g.turns) == 1 {
			go g.pump()
		}
	}
	admitted := make(chan bool, 1)
	l.waiters = append(l.waiters, waiter{now, admitted})
	return admitted, nil
}

// Contested reports whether more than one tenant is present, so that a request may have to wait.
func (g *Gate) Contested() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return time.Since(g.otherAt) <= company
}

// Queued reports whether any request waits for its turn at the gate of ctx.
func Queued(ctx context.Context) bool {
	g := gateOf(ctx)
	if g == nil {
		return false
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	return len(g.turns) > 0
}

func (g *Gate) see(tenant string, now time.Time) {
	if IsUnproven(tenant) {
		return
	}
	if tenant != g.latest {
		g.latest, g.otherAt = tenant, g.latestAt
	}
	g.latestAt = now
}

func (g *Gate) pump() {
	for more := true; more; {
		headroom.Widen()
		time.Sleep(tick)
		more = g.release(time.Now())
	}
}

// release gives out the turns that are due, and reports whether anything still waits.
func (g *Gate) release(now time.Time) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.pace.adjust()
	g.turns = slices.DeleteFunc(g.turns, func(l *line) bool {
		// The pace can fall very low on a machine that is starved from outside. A line that has only fallen behind must still catch up.
		for len(l.waiters) > 0 && len(l.waiters) <= int(l.little.Limit()) && l.little.AllowN(now, 1) {
			l.next(true)
		}
		for drops := 0; drops < dropsPerTick && len(l.waiters) > 0 && now.Sub(l.waiters[0].since) > l.patience; drops++ {
			l.next(false)
		}
		return len(l.waiters) == 0
	})
	for len(g.turns) > 0 && g.pace.take(now) {
		l := g.turns[0]
		l.next(true)
		if g.turns = g.turns[1:]; len(l.waiters) > 0 {
			g.turns = append(g.turns, l)
		}
	}
	return len(g.turns) > 0
}
