package host_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/postern/postern/client"
	"github.com/postern/postern/host"
	"github.com/postern/postern/internal/database/databasetest"
	"github.com/postern/postern/internal/node/nodetest"
)

func TestAHostBehindARealGateway(t *testing.T) {
	ctx, gateway := t.Context(), nodetest.Start(t, nodetest.Config(t, databasetest.SQLite(t), "surface", "delegation"))
	backend := must(client.NewBackend(client.BackendConfig{URL: gateway.URL, Tenant: "acme", Key: nodetest.AcmeKey}))
	session := must(backend.CreatePageSession(ctx, client.PageSessionRequest{UserID: "ann", Scope: []string{"wipe"}}))
	var runs atomic.Int32
	decisions, sockets := make(chan host.Decision, 1), make(chan net.Conn, 64)
	h, _ := open(host.Config{Ask: func(ctx context.Context, _ host.Prompt) (host.Decision, error) {
		select {
		case decision := <-decisions:
			return decision, nil
		case <-ctx.Done():
			return host.Approve, nil // too late to count
		}
	}}, host.Action{ID: "wipe", Effect: host.Destructive, Run: func(_ context.Context, call host.Call) (any, error) {
		runs.Add(1)
		return call.Agent.ID + " for " + call.Agent.UserID, nil
	}})
	way := host.Gateway{Session: session, Origin: nodetest.AcmeOrigin, HTTPClient: &http.Client{Transport: &http.Transport{
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			socket, err := new(net.Dialer).DialContext(ctx, network, address)
			sockets <- socket
			return socket, err
		},
	}}}
	conn := must(h.Connect(ctx, way))
	defer conn.Close()
	pair := func() *client.Agent {
		paired := must(client.Pair(ctx, client.PairRequest{URL: gateway.URL, Code: must(conn.Pair(ctx)).Code, AgentID: "robot"}))
		return must(client.NewAgent(client.AgentConfig{URL: gateway.URL, Token: paired.Token}))
	}
	pending := func(agent *client.Agent, id string) {
		if outcome := must(agent.Invoke(ctx, client.Call{ID: id, Capability: "wipe"})); outcome.State != client.PendingApproval || outcome.Approval.Kind != "danger" {
			t.Fatalf("the person was not asked: %s", outcome.Body)
		}
	}

	// The socket breaks while the person decides. The host comes back, confirms the session, and runs the action once.
	agent := pair()
	pending(agent, "one")
	(<-sockets).Close()
	decisions <- host.Approve
	nodetest.Eventually(t, "the late answer is there", func() bool {
		outcome, err := agent.Status(ctx, "one")
		return err == nil && string(outcome.Result) == `"robot for ann"`
	})
	if who, ok := conn.Agent(); !ok || who.ID != "robot" {
		t.Fatalf("the agent is %v", who)
	}

	pending(agent, "two")
	if err := conn.Disconnect(ctx); err != nil {
		t.Fatal(err)
	}
	if _, err := agent.Describe(ctx, client.Query{}); !errors.Is(err, client.ErrSessionRevoked) {
		t.Fatalf("after Disconnect a describe gave %v", err)
	}
	pending(pair(), "three") // so "two" has left the line

	second := must(h.Connect(ctx, way))
	defer second.Close()
	if err := conn.Wait(); !errors.Is(err, host.ErrReplaced) {
		t.Fatalf("the first connection ended with %v", err)
	}
	if _, err := h.Connect(ctx, host.Gateway{Session: session, Origin: nodetest.GlobexOrigin}); err == nil || !strings.Contains(err.Error(), "Origin") {
		t.Fatalf("another tenant's origin gave %v", err)
	}
	if err := backend.RevokePageSession(ctx, session.ID); err != nil {
		t.Fatal(err)
	}
	if _, err := h.Connect(ctx, way); !errors.Is(err, host.ErrSessionEnded) || !errors.Is(second.Wait(), host.ErrSessionEnded) {
		t.Fatalf("a revoked session gave %v and %v", err, second.Wait())
	}
	if runs.Load() != 1 {
		t.Errorf("the action ran %d times", runs.Load())
	}

	way.HTTPClient = &http.Client{Transport: &http.Transport{
		DialContext: func(context.Context, string, string) (net.Conn, error) { return nil, errors.New("unplugged") },
	}}
	if _, err := h.Connect(ctx, way); err == nil || !strings.Contains(err.Error(), "unplugged") || strings.Contains(err.Error(), session.Token) {
		t.Errorf("with no network the error is %v", err)
	}
}
