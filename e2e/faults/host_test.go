package faults_test

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/postern/postern/client"
	"github.com/postern/postern/e2e/internal/cluster"
	"github.com/postern/postern/host"
)

// program is the real Go host in a page's place.
func (p *page) program() (*host.Host, error) {
	h, err := host.New(host.Config{App: "faults", MaxAgents: maxAgents, ApprovalTimeout: questionTime, Ask: p.askPerson, Log: slog.New(slog.DiscardHandler)})
	for _, id := range capabilities {
		action := host.Action{ID: id, Description: id, Effect: host.Write, InputSchema: json.RawMessage(inputSchema)}
		action.Run = func(ctx context.Context, call host.Call) (any, error) { return p.runInHost(ctx, id, call) }
		switch id {
		case asksItself:
			action.Effect = host.Destructive
		case dawdles:
			action.Prepare = func(context.Context, host.Call) (host.Prepared, error) {
				p.sleep(requestTimeout + 100*time.Millisecond)
				return host.Prepared{Summary: id}, nil
			}
		}
		if err == nil {
			_, err = h.AddAction(action)
		}
	}
	return h, err
}

func (p *page) askPerson(ctx context.Context, prompt host.Prompt) (host.Decision, error) {
	var input marker
	if err := json.Unmarshal(prompt.Input, &input); err != nil {
		return host.Deny, err
	}
	says := no
	p.invokes.note(input.N, func(a *attempt) {
		if a.script != nil {
			says, a.approved = a.says, a.says == yes
		}
	})
	switch time.Sleep(rand.N(10 * time.Millisecond)); says {
	case no:
		return host.Deny, nil
	case silence:
		<-ctx.Done() // so this yes counts for nothing
	}
	return host.Approve, nil
}

func (p *page) runInHost(ctx context.Context, capability string, call host.Call) (any, error) {
	f := frame{SessionID: call.Agent.SessionID}
	f.Request.ID, f.Request.Capability = call.RequestID, capability
	if err := json.Unmarshal(call.Input, &f.Request.Input); err != nil {
		return nil, err
	}
	if a := p.arrived(nil, f); a != nil {
		if p.begin(a, call.RequestID); a.released != nil {
			select {
			case <-a.released:
			case <-ctx.Done():
			}
		}
	}
	if rand.N(30) == 0 {
		time.Sleep(rand.N(50 * time.Millisecond))
	}
	return map[string]int{"n": f.Request.Input.N}, nil
}

// balancer sends each request to any replica, over the link that can fail.
type balancer struct{ *round }

func (b balancer) RoundTrip(q *http.Request) (*http.Response, error) {
	q = q.Clone(q.Context())
	q.URL.Host = strings.TrimPrefix(b.pick("surface").linked(), "http://")
	q.Host = q.URL.Host
	return b.http.Transport.RoundTrip(q)
}

// connectHost starts the program anew. Between two such starts it mends its connection by itself.
func (p *page) connectHost(ctx context.Context) error {
	if former := p.conn.Swap(nil); former != nil {
		former.Close()
	}
	var err error
	if p.hosting == nil {
		if p.hosting, err = p.program(); err != nil {
			panic(err)
		}
	}
	conn, err := p.hosting.Connect(ctx, host.Gateway{
		Session: &client.PageSession{Token: p.token, SurfaceURL: p.pick("surface").linked() + "/surface"},
		Origin:  cluster.Origin, HTTPClient: &http.Client{Transport: balancer{p.round}}, RetryFor: -1,
	})
	if errors.Is(err, host.ErrSessionEnded) {
		p.found.add(durable, "page session %s is no longer known", p.id)
	}
	if err != nil {
		return err
	}
	p.conn.Store(conn)
	p.sockets.Go(func() {
		defer context.AfterFunc(p.open, conn.Close)()
		_ = conn.Wait() // the agents find out
		p.conn.CompareAndSwap(conn, nil)
	})
	return nil
}
