package host_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postern/postern/client"
	"github.com/postern/postern/host"
	"github.com/postern/postern/internal/database/databasetest"
	"github.com/postern/postern/internal/gatewaytest"
	"github.com/postern/postern/internal/node"
	"github.com/postern/postern/internal/node/nodetest"
)

// callingWorld is a host and an agent at a real gateway, which can be restarted.
type callingWorld struct {
	gatewaytest.Agent
	host    *host.Host
	config  node.Config
	gateway atomic.Pointer[node.Node]

	// The action "export" goes on until finish or a cancel. The person approves "wipe" at approve, and withdrawn tells of a question taken away.
	finish, approve, withdrawn chan struct{}
	runs                       atomic.Int32
}

func newCallingWorld(t *testing.T) *callingWorld {
	t.Parallel()
	w := &callingWorld{
		config: nodetest.Config(t, databasetest.SQLite(t), "surface", "delegation"),
		finish: make(chan struct{}), approve: make(chan struct{}), withdrawn: make(chan struct{}, 1),
	}
	w.T = t
	w.config.Settings.Limits.RequestTimeout = 120_000 // no test here may depend on the machine's speed
	w.start()
	export := host.Action{ID: "export", Timeout: time.Hour}
	export.Run = func(ctx context.Context, call host.Call) (any, error) {
		w.runs.Add(1)
		call.Report(host.Progress{Done: 1, Total: 4, Message: "Rows"})
		select {
		case <-w.finish:
			return "exported", nil
		case <-ctx.Done():
		}
		if errors.Is(context.Cause(ctx), host.ErrCancelled) {
			return nil, &host.Error{Code: "CANCELLED", Message: "The export was undone."}
		}
		return nil, ctx.Err()
	}
	w.host, _ = open(host.Config{Ask: func(ctx context.Context, _ host.Prompt) (host.Decision, error) {
		select {
		case <-w.approve:
		case <-ctx.Done():
			w.withdrawn <- struct{}{}
		}
		return host.Approve, nil
	}}, export, host.Action{ID: "look", Effect: host.Read, Run: returning("seen")},
		host.Action{ID: "wipe", Effect: host.Destructive, Run: func(context.Context, host.Call) (any, error) { return w.runs.Add(1), nil }})

	backend := must(client.NewBackend(client.BackendConfig{URL: w.URL, Tenant: "acme", Key: nodetest.AcmeKey}))
	session := must(backend.CreatePageSession(t.Context(), client.PageSessionRequest{UserID: "ann", Scope: []string{"*"}}))
	conn := must(w.host.Connect(t.Context(), host.Gateway{Session: session, Origin: nodetest.AcmeOrigin, HTTPClient: &http.Client{Transport: &http.Transport{
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, strings.TrimPrefix(w.gateway.Load().URL, "http://"))
		},
	}}}))
	t.Cleanup(conn.Close)
	w.Token = must(client.Pair(t.Context(), client.PairRequest{URL: w.URL, Code: must(conn.Pair(t.Context())).Code, AgentID: "robot"})).Token
	return w
}

func (w *callingWorld) start() {
	if old := w.gateway.Load(); old != nil {
		old.Stop()
	}
	w.gateway.Store(nodetest.Start(w.T, w.config))
	w.URL = w.gateway.Load().URL
}

func (w *callingWorld) cancel(id string) gatewaytest.Reply {
	return w.Call(http.MethodPost, "/v1/surface/requests/"+id+"/cancel", nil)
}

func (w *callingWorld) ran(want int32) {
	if got := w.runs.Load(); got != want {
		w.T.Errorf("%d actions ran, want %d", got, want)
	}
}

func TestAnAgentWatchesALongActionReadsMeanwhileAndCancelsIt(t *testing.T) {
	w := newCallingWorld(t)
	long := w.Start("long", "export")
	w.Await("long", "progress.done", "1").Is(200, "state", "waiting", "progress.total", "4", "progress.message", "Rows")
	w.Invoke("read", "look", nil).Is(200, "result.result", "seen")
	w.cancel("long").Is(200)
	long().Is(200, "result.error.code", "CANCELLED", "result.error.executed", "no")
	w.ran(1)
}

func TestAnAgentCancelsAtTheQuestion(t *testing.T) {
	w := newCallingWorld(t)
	w.Invoke("asked", "wipe", nil).Is(202, "state", "pending_approval")
	w.Invoke("read", "look", nil).Is(200, "result.result", "seen")
	w.cancel("asked").Is(200)
	w.Await("asked", "state", "done").Is(200, "response.error.code", "CANCELLED", "response.error.executed", "no")
	receive(t, w.withdrawn)
	w.ran(0)
}

func TestTheAgentLearnsThatTheProgramStoppedItsCall(t *testing.T) {
	w := newCallingWorld(t)
	w.Invoke("asked", "wipe", nil).Is(202, "state", "pending_approval")
	w.host.Calls()[0].Stop()
	w.Await("asked", "state", "done").Is(200, "response.error.code", "CANCELLED", "response.error.executed", "no")
	w.ran(0)
}

func TestAQuestionOutlivesAGatewayRestart(t *testing.T) {
	w := newCallingWorld(t)
	w.Invoke("asked", "wipe", nil).Is(202, "state", "pending_approval")
	w.start()
	w.Await("asked", "state", "pending_approval")
	close(w.approve)
	w.Await("asked", "response.result.result", "1")
	w.ran(1)
}

func TestARunningActionOutlivesAGatewayRestart(t *testing.T) {
	w := newCallingWorld(t)
	long := w.Start("long", "export")
	w.Await("long", "progress.done", "1")
	w.start()
	long().Has(t, "error.executed", "unknown")
	w.Await("long", "progress.done", "1").Is(200, "state", "waiting")
	w.Invoke("read", "look", nil).Is(200, "result.result", "seen")
	close(w.finish)
	w.Await("long", "response.result.result", "exported")
	w.ran(1)
}
