package node

import (
	"context"
	"crypto/tls"
	"errors"
	"log"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/postern/postern/internal/httpio"
	"github.com/postern/postern/internal/membudget"
)

// lastWords is how long, after the grace time, the calls that were cut short get to say so.
const lastWords = 2 * time.Second

// door is a listener for the services' routes.
type door struct {
	url    string
	server *http.Server
	// publicOnly leaves out the routes that take a key.
	publicOnly bool
	handler    atomic.Pointer[http.Handler] // nil until start-up is complete

	bodies, answers *membudget.Budget
	requests        atomic.Int64 // being served; HTTP/2 has many on a connection
}

func (n *Node) listen(ctx context.Context, addr string, publicOnly bool) (*door, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	d := &door{publicOnly: publicOnly, bodies: membudget.New(bodyBudget), answers: membudget.New(answerBudget)}
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { n.serve(d, w, r) })
	d.server = &http.Server{
		Handler:   http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { d.bounded(w, r, handler) }),
		Protocols: new(http.Protocols), TLSConfig: n.serverTLS(), ConnContext: markConn,
		HTTP2: &http.HTTP2Config{WriteByteTimeout: httpio.SlowPeer},
		// The timeout ends with the request's body, so it cuts short no call and no stream of answers.
		ReadTimeout: httpio.SlowPeer, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 32 << 10,
		ErrorLog: log.New(serverLog{n.config.Log}, "", 0),
	}
	if n.config.Watch != nil {
		d.server.Handler = n.config.Watch(d.server.Handler)
	}
	d.server.Protocols.SetHTTP1(true)
	d.server.Protocols.SetHTTP2(true)
	d.server.Protocols.SetUnencryptedHTTP2(true) // for gRPC
	scheme, serve := "http://", d.server.Serve
	if d.server.TLSConfig != nil {
		scheme, serve = "https://", func(l net.Listener) error { return d.server.ServeTLS(l, "", "") }
	}
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	host, _, _ := net.SplitHostPort(addr)
	d.url = scheme + OwnAddr(host, port)
	n.doors = append(n.doors, d)
	bounds := n.config.connectionBounds(n.config.PrivateAddr != "" && !publicOnly)
	log := n.config.Log.With("address", listener.Addr().String(), "limit", bounds.limit)
	if bounds.byFiles {
		log.InfoContext(ctx, "connections are limited by the limit on open files; raise that (ulimit -n) for more", "files", n.config.MaxFiles)
	}
	capped := &cappedListener{TCPListener: listener.(*net.TCPListener), connectionBounds: bounds, log: log, warning: rate.Sometimes{Interval: time.Minute}}
	// Nothing tells whose a connection is before its TLS handshake.
	if listener = capped; d.server.TLSConfig == nil {
		listener = n.newLobby(ctx, capped)
	}
	n.accept(serve, listener)
	return d, nil
}

// OwnAddr is where a listener on this host and port is reached from its own machine.
func OwnAddr(host, port string) string {
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return net.JoinHostPort(host, port)
}

func (n *Node) accept(serve func(net.Listener) error, listener net.Listener) {
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := serve(listener); !errors.Is(err, http.ErrServerClosed) {
			n.config.Log.Error("a listener failed", "address", listener.Addr().String(), "error", err)
		}
	})
	n.undo = append(n.undo, serving.Wait)
}

// serverTLS is nil unless there is a certificate. Each handshake takes the newest.
func (n *Node) serverTLS() *tls.Config {
	if n.config.Certificate == nil {
		return nil
	}
	return &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return n.certificate.Load(), nil }}
}

func (d *door) close(grace context.Context) {
	if d.server.Shutdown(grace) == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(grace), lastWords)
	defer cancel()
	if d.server.Shutdown(ctx) != nil {
		_ = d.server.Close()
	}
}
