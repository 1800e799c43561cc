package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/postern/postern/client"
	"github.com/postern/postern/host"
)

// The page's actions, which only count their runs. The scope entry "conformance" covers them all.
const (
	trialWrite  = "conformance:write"
	trialDelete = "conformance:delete"
	trialHidden = "conformance:hidden"
)

var errHeld = errors.New("a rule holds the call for a reviewer, and so it was cancelled")

func (t *trial) newHost() (*host.Host, error) {
	t.decisions = make(chan host.Decision)
	h, err := host.New(host.Config{App: "Postern conformance", Log: slog.New(slog.DiscardHandler), Ask: func(ctx context.Context, _ host.Prompt) (host.Decision, error) {
		select {
		case decision := <-t.decisions:
			return decision, nil
		case <-ctx.Done():
			return host.Deny, ctx.Err()
		}
	}})
	for id, effect := range map[string]host.Effect{trialWrite: host.Write, trialDelete: host.Destructive, trialHidden: host.Write} {
		if err == nil {
			_, err = h.AddAction(host.Action{ID: id, Description: "Count a call of postern conformance", Effect: effect,
				Run: func(context.Context, host.Call) (any, error) { return t.runs.Add(1), nil }})
		}
	}
	return h, err
}

func (t *trial) connect(ctx context.Context) error {
	h, err := t.newHost()
	if err != nil {
		return err
	}
	advice := "the page did not connect at --public-url"
	if t.PublicURL == "" {
		t.PublicURL = strings.TrimSuffix(t.session.AgentSessionsURL, "/v1/agent-sessions")
		advice = "the page did not connect at the address that the gateway gives out. Check its POSTERN_PUBLIC_BASE_URL and its proxy, or give --public-url"
	} else {
		t.session.SurfaceURL, t.session.PairingURL = "ws"+strings.TrimPrefix(t.PublicURL, "http")+"/surface", t.PublicURL+"/v1/pairings"
	}
	t.page, err = h.Connect(ctx, host.Gateway{Session: t.session, Origin: t.Origin})
	switch {
	case errors.Is(err, host.ErrOriginRefused):
		return fmt.Errorf("the page was refused with HTTP 403. Check that --origin, %s, is one of the tenant's origins", t.Origin)
	case err != nil:
		return fmt.Errorf("%s: %w", advice, err)
	}
	stranger, err := h.Connect(ctx, host.Gateway{Session: t.session, Origin: "https://conformance.invalid"})
	if err == nil {
		stranger.Close()
	}
	return refused("a page from another origin", err, host.ErrOriginRefused)
}

func (t *trial) pair(ctx context.Context) error {
	pairing, err := t.page.Pair(ctx)
	if err != nil {
		return fmt.Errorf("the page got no code: %w", err)
	}
	session, err := client.Pair(ctx, client.PairRequest{URL: t.PublicURL, Code: pairing.Code, AgentID: trialAgent, Scope: []string{trialWrite, trialDelete}})
	if err != nil {
		return err
	}
	t.agentID = session.ID
	t.agent, err = client.NewAgent(client.AgentConfig{URL: t.PublicURL, Token: session.Token})
	return err
}

// attempt is how a call went.
type attempt struct {
	err   error
	asked bool
	runs  int32
}

// call makes a call, and gives the decision if the person is asked. A tenant's policy may have them asked about any call.
func (t *trial) call(ctx context.Context, id, capability string, decision host.Decision) (a attempt) {
	before := t.runs.Load()
	outcome, err := t.agent.Invoke(ctx, client.Call{ID: id, Capability: capability})
	if err == nil && outcome.State == client.PendingApproval {
		if outcome.Approval != nil && outcome.Approval.Kind == "review" {
			_, _ = t.agent.Cancel(ctx, id) // it answers with an error, and the cleanup ends the review too
			return attempt{err: errHeld}
		}
		a.asked = t.runs.Load() == before
		select {
		case t.decisions <- decision:
		case <-ctx.Done():
			return attempt{err: fmt.Errorf("the agent was told to wait for the person, who was not asked: %w", ctx.Err())}
		}
	}
	if err == nil && outcome.State != client.Done {
		_, err = t.agent.Wait(ctx, id)
	}
	a.err, a.runs = err, t.runs.Load()-before
	return a
}

func (a attempt) ranOnce(what string) error {
	if a.err == nil && a.runs != 1 {
		return fmt.Errorf("%s ran %d times", what, a.runs)
	}
	return a.err
}

func (a attempt) refused(what string, want error) error {
	if a.runs > 0 {
		return fmt.Errorf("%s ran", what)
	}
	return refused(what, a.err, want)
}

func (t *trial) keepScope(ctx context.Context) error {
	description, err := t.agent.Describe(ctx, client.Query{})
	if err != nil {
		return err
	}
	if shown := string(description.Body); strings.Contains(shown, trialHidden) || !strings.Contains(shown, trialWrite) {
		return errors.New("the page's description does not match the agent's scope")
	}
	return t.call(ctx, "hidden", trialHidden, host.Approve).refused("a call outside the scope", client.ErrNotExposed)
}

func (t *trial) callOnce(ctx context.Context) error {
	if err := t.call(ctx, "once", trialWrite, host.Approve).ranOnce("the call"); err != nil {
		return err
	}
	return t.call(ctx, "once", trialWrite, host.Approve).refused("the repeat", client.ErrReplay)
}

func (t *trial) approve(ctx context.Context) error {
	approved := t.call(ctx, "approved", trialDelete, host.Approve)
	if err := approved.ranOnce("the approved call"); err != nil || !approved.asked {
		return cmp.Or(err, errors.New("the call ran before the person was asked"))
	}
	return t.call(ctx, "denied", trialDelete, host.Deny).refused("the denied call", client.ErrPermissionDenied)
}

func (t *trial) revoke(ctx context.Context) error {
	// A gateway that remembers a token's standing has it fresh after this.
	if _, err := t.agent.Describe(ctx, client.Query{}); err != nil {
		return fmt.Errorf("before the revocation: %w", err)
	}
	if err := t.backend.RevokeAgentSession(ctx, t.agentID); err != nil {
		return fmt.Errorf("revoking the agent: %w", err)
	}
	if err := t.call(ctx, "revoked", trialWrite, host.Approve).refused("a revoked agent's call", client.ErrSessionRevoked); err != nil {
		return err
	}
	if err := t.backend.RevokePageSession(ctx, t.session.ID); err != nil {
		return fmt.Errorf("revoking the page: %w", err)
	}
	defer context.AfterFunc(ctx, t.page.Close)()
	if err := t.page.Wait(); !errors.Is(err, host.ErrSessionEnded) {
		return lacking("the revoked page was not told that its session has ended", err)
	}
	return nil
}
