package databasetest

import (
	"context"
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postern/postern/internal/database"
)

// Proxy stands before PostgreSQL, so that a test can have an outage of its own.
type Proxy struct {
	// Config reaches the database through the proxy.
	Config database.Config
	// Sends counts the pieces that clients have sent, and Delay is how many nanoseconds each is held.
	Sends, Delay atomic.Int64

	mu   sync.Mutex
	up   context.Context
	stop context.CancelFunc
}

// NewProxy starts a proxy on loopback for a database from Postgres.
func NewProxy(t testing.TB, config database.Config) *Proxy {
	t.Helper()
	address, err := url.Parse(config.URL)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	target := address.Host
	address.Host = listener.Addr().String()
	p := &Proxy{Config: database.Config{URL: address.String(), Dir: config.Dir}}
	p.Mend()
	var work sync.WaitGroup
	work.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			work.Go(func() { p.relay(client, target) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		p.Cut()
		work.Wait()
	})
	return p
}

// Cut breaks every connection and refuses new ones.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stop()
}

// Mend lets connections through again.
func (p *Proxy) Mend() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.up == nil || p.up.Err() != nil {
		p.up, p.stop = context.WithCancel(context.Background())
	}
}

func (p *Proxy) relay(client net.Conn, target string) {
	defer client.Close()
	p.mu.Lock()
	up := p.up
	p.mu.Unlock()
	server, err := new(net.Dialer).DialContext(up, "tcp", target)
	if err != nil {
		return
	}
	defer context.AfterFunc(up, func() { _ = server.Close() })()
	var sending sync.WaitGroup
	sending.Go(func() {
		_, _ = io.Copy(gate{p, up, server}, client)
		_ = server.Close()
	})
	_, _ = io.Copy(client, server)
	_ = client.Close()
	sending.Wait()
}

// gate lets nothing pass once Cut has returned, even before the connection is closed.
type gate struct {
	proxy *Proxy
	up    context.Context
	io.Writer
}

func (g gate) Write(data []byte) (int, error) {
	g.proxy.Sends.Add(1)
	time.Sleep(time.Duration(g.proxy.Delay.Load()))
	if err := g.up.Err(); err != nil {
		return 0, err
	}
	return g.Writer.Write(data)
}
