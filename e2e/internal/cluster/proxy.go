package cluster

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// ProxyHeader marks an answer that is the proxy's own. It is "unsent" if no service can have seen the request, else "lost".
const ProxyHeader = "Test-Proxy"

const (
	probeEvery   = 200 * time.Millisecond
	probeTimeout = 3 * time.Second
	// ShutdownDelay outlasts a probe that gets no answer, so the proxy has turned away from a replica before that stops listening.
	ShutdownDelay = "3500ms"
)

// routes sends a path to a service. Every other is the surface service's.
var routes = map[string]string{
	"/delegation/": "delegation", "/postern.delegation.v1.DelegationService/": "delegation",
	"/pling/continuity/": "continuity", "/postern.continuity.v1.": "continuity",
	"/postern.audit.v1.": "audit",
}

// pick lists a service's ready processes, a different one first each time. The others follow, since a probe can be late
// on a busy machine, and so that their own answers are seen when none is ready.
func (c *Cluster) pick(service string, turn *atomic.Uint64, addr func(*process) string) []string {
	var ready, others []string
	for _, p := range c.of(service) {
		if p.inTurn.Load() {
			ready = append(ready, addr(p))
		} else {
			others = append(others, addr(p))
		}
	}
	if len(ready) == 0 {
		ready, others = others, nil
	}
	first := turn.Add(1) % uint64(len(ready))
	return slices.Concat(ready[first:], ready[:first], others)
}

// watchReadiness asks /readyz, as a kubelet would.
func (c *Cluster) watchReadiness() {
	ctx, cancel := context.WithCancel(context.Background())
	var probes sync.WaitGroup
	for _, p := range c.processes {
		if p.ops == "" {
			continue
		}
		prober := c.Via("http://" + p.ops)
		prober.HTTP = &http.Client{Transport: c.HTTP.Transport, Timeout: probeTimeout}
		probes.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(probeEvery) {
				p.inTurn.Store(prober.Do(http.MethodGet, "/readyz", nil).Status == http.StatusOK)
			}
		})
	}
	c.t.Cleanup(func() { cancel(); probes.Wait() })
}

// proxy gives each request to the next replica, and returns its own address.
func (c *Cluster) proxy(addr func(*process) string) string {
	plain := &http.Transport{TLSClientConfig: c.trust, MaxIdleConnsPerHost: 256}
	grpc := &http.Transport{TLSClientConfig: c.trust.Clone(), Protocols: new(http.Protocols)}
	grpc.Protocols.SetHTTP2(true)
	grpc.Protocols.SetUnencryptedHTTP2(true)
	turns := map[string]*atomic.Uint64{}
	for _, service := range services {
		turns[service] = new(atomic.Uint64)
	}
	server := &http.Server{Protocols: new(http.Protocols), Handler: &httputil.ReverseProxy{
		ErrorLog: log.New(io.Discard, "", 0),
		Rewrite:  func(r *httputil.ProxyRequest) { r.Out.URL.Scheme = c.scheme(); r.SetXForwarded() },
		Transport: roundTripper(func(r *http.Request) (response *http.Response, err error) {
			service, transport := "surface", plain
			for prefix, owner := range routes {
				if strings.HasPrefix(r.URL.Path, prefix) {
					service = owner
				}
			}
			if r.ProtoMajor == 2 {
				transport = grpc
			}
			for _, host := range c.pick(service, turns[service], addr) {
				attempt := r.Clone(r.Context())
				if attempt.URL.Host = host; r.Body != nil {
					attempt.Body = io.NopCloser(r.Body) // a refused dial would close it
				}
				if response, err = transport.RoundTrip(attempt); !refused(err) {
					break
				}
			}
			return response, err
		}),
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			if w.Header().Set(ProxyHeader, "lost"); refused(err) {
				w.Header().Set(ProxyHeader, "unsent")
			}
			http.Error(w, err.Error(), http.StatusBadGateway)
		},
	}}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(c.t)
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) })
	c.t.Cleanup(func() {
		_ = server.Close()
		serving.Wait()
		plain.CloseIdleConnections()
		grpc.CloseIdleConnections()
	})
	return listener.Addr().String()
}

func refused(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == "dial"
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }
