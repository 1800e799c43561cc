package pages

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/postern/postern/internal/fair"
	"github.com/postern/postern/internal/fault"
	"github.com/postern/postern/internal/wire"
	"github.com/postern/postern/services/surface/internal/calls"
	"github.com/postern/postern/services/surface/internal/signals"
	"github.com/postern/postern/services/surface/internal/store"
)

// Page is one connection of a page session. It does the I/O for a calls.Machine, which decides.
type Page struct {
	hub     *Hub
	session names
	epoch   int64
	conn    Conn
	out     outgoing
	watch   watch
	inbox   inbox
	strays  budget // used by the reader alone
	cut     atomic.Pointer[Closing]
	// several and relays mean that it has the features Agents and Elsewhere, and judged that it has Policy and Calls.
	several, relays, judged bool

	mu    sync.Mutex // only step takes it
	state state
}

// names are all that a Page keeps of its session. The rest changes, and is read when it is needed.
type names struct{ ID, Tenant, UserID string }

func (n names) stored() store.Page { return store.Page{ID: n.ID, Tenant: n.Tenant, UserID: n.UserID} }

// Connect makes conn the page session's one connection, and greets it. It returns the replica that had the page before.
// If it fails, it has closed conn.
func (h *Hub) Connect(ctx context.Context, opened store.Page, conn Conn, hello wire.Object) (page *Page, former string, err error) {
	features, _ := wire.Strings(hello.Get("features"))
	can := store.Abilities{Confirms: slices.Contains(features, Grants)}
	if slices.Contains(features, Agents) {
		most, _ := wire.Integer(hello.Get("maxAgents"))
		can.MaxAgents = int(min(max(most, 1), calls.MaxAgents))
	}
	session, epoch, err := h.store.Connect(ctx, opened, h.env.Settings.Load(), can)
	if errors.Is(err, store.ErrQuota) {
		conn.Close(OverQuota)
		return nil, "", ErrClosed
	}
	if errors.Is(err, store.ErrOvertaken) {
		conn.Close(LateHello)
		return nil, "", ErrClosed
	}
	if fault.AsOutage(err) != nil || errors.Is(err, fair.ErrBusy) {
		conn.Close(Outage)
		return nil, "", err
	}
	if err != nil {
		conn.Close(Refused)
		return nil, "", err
	}
	if epoch == 0 {
		conn.Close(endOf(session))
		return nil, "", ErrClosed
	}
	page = newPage(h, session, epoch, conn)
	page.state.machine.Gated = slices.Contains(features, Calls)
	page.several, page.relays = can.MaxAgents > 0, slices.Contains(features, Elsewhere)
	page.judged = page.state.machine.Gated && slices.Contains(features, Policy)
	loser, why := h.seat(page)
	if loser != nil {
		loser.Close(why)
	}
	if loser == page {
		return nil, "", ErrClosed
	}
	if session.Owner != "" {
		h.signals.Post(signals.Moved, []byte(session.ID)) // the former owner may be in no state to say so
	}
	page.step(func(s *state) {
		// A page with several agents is greeted by its first look, which knows who is there.
		if s.listen(); !page.several {
			s.greet(nil)
		}
	})
	page.check(ctx)
	page.step(func(s *state) { s.greet(nil) })
	return page, session.Owner, nil
}

// ErrClosed means that a connection was turned away for a reason that its close code gives.
var ErrClosed = errors.New("the connection was closed")

func newPage(h *Hub, session store.Page, epoch int64, conn Conn) *Page {
	p := &Page{hub: h, session: names{session.ID, session.Tenant, session.UserID}, epoch: epoch, conn: conn}
	h.metrics.Pages.Add(p.work(), 1)
	p.state.page, p.watch.expires = p, time.Now().Add(time.Duration(session.ExpiresAt-session.Now)*time.Millisecond)
	return p
}

// work is the context of what is done for the page outside any request.
func (p *Page) work() context.Context { return fair.For(context.Background(), p.session.Tenant) }

// step is the only way to a page's state. It runs an event, carries out the effects, and writes the frames that they made.
// Nothing that blocks may happen in event.
func (p *Page) step(event func(*state)) {
	p.mu.Lock()
	s := &p.state
	s.now, s.wrote = time.Now(), false
	s.machine.Now = s.now
	event(s)
	s.machine.Effects(s.carry)
	s.arm()
	wrote := s.wrote && s.greeted
	p.mu.Unlock()
	if wrote {
		p.flush()
	}
}

func (p *Page) flush() {
	if p.out.flush(p.conn) != nil {
		p.Close(Silent)
	}
}

// Close ends the connection and its open calls. Those still queued were not sent, and are told so.
// If the page is on its way to another document, the calls that can wait for that do.
func (p *Page) Close(why Closing) {
	p.step(func(s *state) {
		if s.machine.Closed() {
			return
		}
		if s.closing.Reason == "" {
			s.closing = why
		}
		if why == Left || why == Silent || why == Replaced {
			s.machine.Cut(why == Replaced)
		} else {
			s.machine.Close(func(sessionID string) string { return s.agent(sessionID).callsEnd(why) })
		}
		if why == Replaced {
			p.hub.unseat(p)
		}
		s.machine.Effects(s.carry) // the calls' ends come before the page's in the audit log
		s.hangUp()
		s.awaitNextDocument()
	})
}

// Cut says that the connection has ended, and that Close may be long in coming. A call for the page does not wait for that.
func (p *Page) Cut(why Closing) { p.cut.Store(&why) }

// drain takes no more calls, and closes when the machine or ctx says so.
func (p *Page) drain(ctx context.Context) {
	drained := make(chan struct{})
	p.step(func(s *state) {
		s.drained = drained
		s.machine.Drain()
	})
	select {
	case <-drained:
	case <-ctx.Done():
	}
	p.Close(GoingAway)
}
