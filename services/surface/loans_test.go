package surface_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postern/postern/internal/bus/bustest"
	"github.com/postern/postern/internal/database/databasetest"
	"github.com/postern/postern/internal/gatewaytest"
	"github.com/postern/postern/internal/node"
)

// lending is a surface replica whose calls to the delegation service are counted, and can be stopped.
type lending struct {
	*gateway
	nats     *bustest.Server
	verified atomic.Int64
	down     atomic.Bool
}

func startLending(t *testing.T) *lending {
	t.Parallel()
	db, l := databasetest.Postgres(t), &lending{nats: bustest.Start(t, "")}
	shared := func(c *node.Config) { c.Bus.URL, c.Settings.Limits.MaxTokenRequests = "nats://"+l.nats.Addr, 1_000_000 }
	target, _ := url.Parse(start(t, db, shared, func(c *node.Config) { c.Services = []string{"delegation"} }).URL)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/Verify") {
			l.verified.Add(1)
		}
		if l.down.Load() {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)
	l.gateway = start(t, db, shared, func(c *node.Config) { c.Services, c.DelegationURL = []string{"surface"}, proxy.URL })
	return l
}

func ping(agent gatewaytest.Agent) gatewaytest.Reply {
	return agent.Call("POST", "/mcp", object{"jsonrpc": "2.0", "id": 1, "method": "ping"})
}

// borrow keeps the replica busy until it answers for the agent from memory.
func (l *lending) borrow(agent gatewaytest.Agent) {
	l.Eventually("calls pass unasked", func() bool {
		before := l.verified.Load()
		for range 20 {
			ping(agent).Is(200)
		}
		return l.verified.Load() == before
	})
}

func TestALentTokenEndsWithItsRotation(t *testing.T) {
	l := startLending(t)
	_, agent := l.Paired("ann")
	l.borrow(agent)
	agent.Call("POST", "/v1/agent-sessions/rotate", nil).Is(200)
	ping(agent).Is(401)
}

func TestALentTokenEndsThoughItsRecallIsLost(t *testing.T) {
	l := startLending(t)
	_, agent := l.Paired("ann")
	_, other := l.Paired("bob")
	l.borrow(agent)
	l.nats.Stop()
	agent.Call("POST", "/v1/agent-sessions/rotate", nil).Is(200)
	ping(agent).Is(401)
	l.nats.Resume()
	l.borrow(other)
	ping(agent).Is(401)
}

func TestWithoutTheDelegationServiceLoansEnd(t *testing.T) {
	l := startLending(t)
	_, agent := l.Paired("ann")
	l.borrow(agent)
	l.down.Store(true)
	time.Sleep(time.Second) // a lease
	ping(agent).Is(503)
}
