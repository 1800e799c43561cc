package node

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/time/rate"
)

// excessLife is how long a connection past the limit is kept, to be told why it is refused.
const excessLife = 2 * time.Second

// cappedListener counts connections until they close, and so also the sockets that left their HTTP server.
type cappedListener struct {
	*net.TCPListener
	connectionBounds
	open, excess atomic.Int64
	log          *slog.Logger
	warning      rate.Sometimes
	gone         gone
}

func (l *cappedListener) Accept() (net.Conn, error) {
	for {
		accepted, err := l.AcceptTCP()
		if err != nil {
			return nil, err
		}
		conn := &countedConn{TCPConn: accepted, count: &l.open, gone: &l.gone}
		l.gone.closeOne() // so that those never take the place of a new one, however fast they come
		if conn.excess = l.limit > 0 && l.open.Load() >= l.limit; conn.excess {
			l.warning.Do(l.warn)
			if l.excess.Load() >= l.maxExcess {
				_ = accepted.Close()
				continue
			}
			conn.count = &l.excess
			time.AfterFunc(excessLife, func() { _ = conn.Close() })
		}
		conn.count.Add(1)
		return conn, nil
	}
}

func (l *cappedListener) warn() {
	if l.byFiles {
		l.log.Warn("connections are being refused at the limit on open files (ulimit -n)")
	} else {
		l.log.Warn("connections are being refused at POSTERN_MAX_CONNECTIONS")
	}
}

type countedConn struct {
	*net.TCPConn
	count  *atomic.Int64
	gone   *gone
	closed sync.Once
	excess bool
	// left means that the peer has gone, and ended that Close was called.
	left, ended atomic.Bool
	// early is what the lobby has read, and turn how the first request's wait there ended.
	early []byte
	turn  atomic.Pointer[error]
}

func (c *countedConn) Read(into []byte) (int, error) {
	if c.early != nil {
		size := copy(into, c.early)
		if c.early = c.early[size:]; len(c.early) == 0 {
			c.early = nil
		}
		return size, nil
	}
	size, err := c.TCPConn.Read(into)
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) {
		c.left.Store(true)
	}
	return size, err
}

func (c *countedConn) Close() error {
	if !c.left.Load() || c.excess {
		return c.free()
	}
	if !c.ended.Swap(true) {
		c.gone.add(c)
	}
	return nil
}

func (c *countedConn) free() error {
	defer c.closed.Do(func() { c.count.Add(-1) }) // once its file is free
	return c.TCPConn.Close()
}

type connKey struct{}

func markConn(ctx context.Context, conn net.Conn) context.Context {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	return context.WithValue(ctx, connKey{}, conn)
}

func connOf(r *http.Request) *countedConn { return r.Context().Value(connKey{}).(*countedConn) }
