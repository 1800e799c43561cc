package pages

import (
	"cmp"
	"time"

	"github.com/postern/postern/services/surface/internal/calls"
	"github.com/postern/postern/services/surface/internal/signals"
	"github.com/postern/postern/services/surface/internal/store"
)

// state is all that changes about a page. Only Page.step hands it out, so whoever has it has the lock, and must not block.
type state struct {
	page    *Page
	machine calls.Machine
	calls   map[string]*call    // by the gateway's id, until they end
	uploads map[string]*upload  // by the same id, until the answer
	relayed map[string]*relayed // by the question's id
	agents  []*agent
	// crowded have a seat, and no room: the page came back with a smaller limit.
	crowded []string
	drained chan struct{}
	// greeted means that frames may be written. unlisten ends what listen began.
	greeted  bool
	unlisten []func()
	// closing is why the connection ends, and hungUp whether it has. The machine may outlast it.
	closing Closing
	hungUp  bool
	// owed counts the frames that we have asked for about no open call, and so are no strays.
	owed int
	// The signal that the capabilities have changed, and the frame that the user's agents have.
	toolsNews, agentsNews news

	now   time.Time // of the present step
	wrote bool      // the present step has frames to write

	// One timer serves the machine, and the next look at the sessions.
	timer         *time.Timer
	armed, lookAt time.Time
}

func (s *state) write(frame []byte) {
	if !s.hungUp && !s.machine.Closed() {
		s.page.out.add(frame)
		s.wrote = true
	}
}

// request writes a frame that the page will answer.
func (s *state) request(frame []byte) {
	s.owed = min(s.owed+1, maxStrays)
	s.write(frame)
}

// inPage returns the call of this id if the page has it, else nil.
func (s *state) inPage(id string) *call {
	if c := s.calls[id]; c != nil && c.life.InPage() {
		return c
	}
	return nil
}

func (s *state) add(c *call) {
	if s.calls == nil {
		s.calls = map[string]*call{}
	}
	s.calls[c.ID] = c
}

func (s *state) arrive(c *call) {
	s.add(c)
	s.machine.Arrive(&c.life)
}

func (s *state) cancel(c *call) {
	if !c.life.Cancelled() {
		c.reports++
	}
	s.machine.Cancel(&c.life)
}

// hangUp ends the connection, once.
func (s *state) hangUp() {
	if s.hungUp {
		return
	}
	p, why := s.page, cmp.Or(s.closing, Left)
	s.hungUp = true
	p.conn.Close(why)
	for _, stop := range s.unlisten {
		stop()
	}
	for id := range s.uploads {
		s.endUpload(id).release()
	}
	event := p.session.stored().Event("page.disconnected", "gateway")
	if event.Reason = why.Reason; why == Left {
		event.Actor = "page"
	}
	p.hub.journal.Audit(p.work(), event)
	p.hub.metrics.Pages.Add(p.work(), -1)
}

// closed gives up the page session, once no call waits for it here.
func (s *state) closed() {
	p, h := s.page, s.page.hub
	h.unseat(p)
	left := store.Changes{Disconnects: []store.Disconnect{{PageSessionID: p.session.ID, Epoch: p.epoch}}}
	if s.hangUp(); len(s.agents) == 0 {
		h.journal.Note(left)
	} else {
		h.Go(func() { h.signals.Post(signals.Moved, []byte(p.session.ID)) })
		// Whoever lists the agents must find this tab closed.
		h.journal.Note(left, func() { h.Go(p.agentsChanged) })
	}
	for _, a := range s.agents {
		forget(h, h.byAgent, a.ID, p)
	}
	if s.agents = nil; s.timer != nil {
		s.timer.Stop()
	}
}

// arm sets the timer, unless it goes off sooner anyway: most calls end long before their deadline.
func (s *state) arm() {
	next := s.machine.Next()
	if next.IsZero() || !s.lookAt.IsZero() && s.lookAt.Before(next) {
		next = s.lookAt
	}
	if next.IsZero() || s.machine.Closed() || !s.armed.IsZero() && !next.Before(s.armed) {
		return
	}
	if s.armed = next; s.timer == nil {
		s.timer = time.AfterFunc(next.Sub(s.now), func() { s.page.step((*state).tick) })
	} else {
		s.timer.Reset(next.Sub(s.now))
	}
}

func (s *state) tick() {
	if s.armed = (time.Time{}); !s.lookAt.IsZero() && !s.now.Before(s.lookAt) {
		if s.lookAt = (time.Time{}); s.page.cut.Load() == nil || s.hungUp {
			s.page.checkSoon()
		} else {
			s.lookAt = s.now.Add(checkIdle) // it is about to close
		}
	}
	s.machine.Tick()
}
