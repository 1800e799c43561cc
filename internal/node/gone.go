package node

import (
	"sync"
	"time"
)

// Closing a socket takes some tens of microseconds, so this many in a tick leave most of a processor free.
const (
	closesPerTick = 4
	closeTick     = time.Millisecond
)

// gone closes the connections whose peers have left, a few at a time. Thousands can end in one moment,
// and no request is read until Go has been through all of them.
type gone struct {
	mu      sync.Mutex
	waiting []*countedConn
	closing bool
}

func (g *gone) add(conn *countedConn) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.waiting = append(g.waiting, conn); !g.closing {
		g.closing = true
		go g.closeAll()
	}
}

func (g *gone) closeAll() {
	for more := true; more; {
		for range closesPerTick {
			g.closeOne()
		}
		time.Sleep(closeTick)
		g.mu.Lock()
		g.closing = len(g.waiting) > 0
		more = g.closing
		g.mu.Unlock()
	}
}

func (g *gone) closeOne() {
	g.mu.Lock()
	if len(g.waiting) == 0 {
		g.mu.Unlock()
		return
	}
	conn := g.waiting[0]
	g.waiting[0], g.waiting = nil, g.waiting[1:]
	g.mu.Unlock()
	_ = conn.free()
}
