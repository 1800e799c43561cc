package cluster

import (
	"net"
	"sync"
	"testing"
	"time"
)

// Targets lists the addresses to try for a new connection, in order.
type Targets func() []string

func fixed(addr string) Targets { return func() []string { return []string{addr} } }

// Link relays TCP, and can fail as a network does. Its methods may be called from any goroutine.
type Link struct {
	listeners []net.Listener

	mu      sync.Mutex
	mended  *sync.Cond
	open    map[net.Conn]bool
	cut     bool
	stalled bool
	delay   time.Duration
	idle    time.Duration
}

// NewLink listens on one loopback port for each of targets, until the test ends.
func NewLink(t testing.TB, targets ...Targets) *Link {
	l := &Link{open: map[net.Conn]bool{}}
	l.mended = sync.NewCond(&l.mu)
	var work sync.WaitGroup
	for _, target := range targets {
		listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
		l.listeners = append(l.listeners, listener)
		work.Go(func() {
			for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
				work.Go(func() { l.relay(client, target) })
			}
		})
	}
	t.Cleanup(func() {
		for _, listener := range l.listeners {
			_ = listener.Close()
		}
		l.Cut()
		work.Wait()
	})
	return l
}

// Addr is the host and port that lead to the target of this index.
func (l *Link) Addr(index int) string { return l.listeners[index].Addr().String() }

// Drop breaks every connection, losing what is in flight. New ones get through.
func (l *Link) Drop() { l.change(l.drop) }

// Cut breaks every connection, and each new one until Mend.
func (l *Link) Cut() { l.change(func() { l.cut, l.stalled = true, false; l.drop() }) }

// Stall holds all bytes until Mend, and tells neither end.
func (l *Link) Stall() { l.change(func() { l.stalled = true }) }

// Delay holds each read's bytes for this long, in both directions, until Mend.
func (l *Link) Delay(delay time.Duration) { l.change(func() { l.delay = delay }) }

// Mend undoes Cut, Stall and Delay.
func (l *Link) Mend() { l.change(func() { l.cut, l.stalled, l.delay = false, false, 0 }) }

// CutSilent breaks each new connection once its server has sent nothing for this long, as a proxy's read timeout does.
func (l *Link) CutSilent(after time.Duration) { l.change(func() { l.idle = after }) }

func (l *Link) change(apply func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	apply()
	l.mended.Broadcast()
}

func (l *Link) drop() {
	for conn := range l.open {
		_ = conn.Close()
	}
	clear(l.open)
}

func (l *Link) relay(client net.Conn, targets Targets) {
	defer client.Close()
	server, err := dialFirst(targets())
	if err != nil {
		return
	}
	defer server.Close()
	l.mu.Lock()
	cut, idle := l.cut, l.idle
	l.open[client], l.open[server] = true, true
	l.mu.Unlock()
	defer l.change(func() { delete(l.open, client); delete(l.open, server) })
	if cut {
		return
	}
	var both sync.WaitGroup
	both.Go(func() { l.copy(server, client, 0) })
	l.copy(client, server, idle)
	both.Wait()
}

func dialFirst(addrs []string) (conn net.Conn, err error) {
	err = net.ErrClosed
	for _, addr := range addrs {
		if conn, err = net.Dial("tcp", addr); err == nil {
			break
		}
	}
	return conn, err
}

func (l *Link) copy(to, from net.Conn, idle time.Duration) {
	defer to.Close()
	defer from.Close()
	for buffer := make([]byte, 32<<10); ; {
		if idle > 0 {
			_ = from.SetReadDeadline(time.Now().Add(idle))
		}
		size, err := from.Read(buffer)
		l.mu.Lock()
		for l.stalled && l.open[from] {
			l.mended.Wait()
		}
		delay := l.delay
		l.mu.Unlock()
		time.Sleep(delay)
		if _, failed := to.Write(buffer[:size]); err != nil || failed != nil {
			return
		}
	}
}
