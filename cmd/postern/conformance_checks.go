package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/postern/postern/client"
	"github.com/postern/postern/host"
)

const (
	trialAgent = "postern-conformance"
	trialTask  = "conformance"
	// trialTTL ends the sessions and tokens of a run that is killed.
	trialTTL = 10 * time.Minute
)

type check struct {
	claim string
	run   func(context.Context) error
	// needed means that the later checks cannot run if this one fails.
	needed bool
}

// trial is one run of postern conformance.
type trial struct {
	*conformanceCommand
	backend *client.Backend
	userID  string
	// tasked means that the user may have a task to remove.
	tasked bool

	session *client.PageSession
	page    *host.Conn
	agent   *client.Agent
	agentID string
	// runs counts the page's actions, and decisions carries the person's answers.
	runs      atomic.Int32
	decisions chan host.Decision
}

func (t *trial) checks() []check {
	return []check{
		{"The gateway takes the key, and makes a page session", t.createSession, true},
		{"The gateway refuses a wrong key", t.wrongKey, false},
		{"A delegation's token ends when it is rotated, and when it is revoked", t.delegate, false},
		{"A task keeps its checkpoint, and only its lease's holder can save it", t.saveTask, false},
		{"A page connects from the tenant's origin, and from no other", t.connect, true},
		{"An agent pairs with the page's code", t.pair, true},
		{"The agent cannot see or call what is outside its scope", t.keepScope, false},
		{"A call runs once, and its repeat is refused", t.callOnce, false},
		{"A destructive call waits for the person, and runs only if they approve", t.approve, false},
		{"A revocation stops the agent at once, and closes the page", t.revoke, false},
	}
}

// refused returns nil if err is the wanted refusal of what was tried.
func refused(tried string, err, want error) error {
	switch {
	case err == nil:
		return fmt.Errorf("%s was accepted", tried)
	case !errors.Is(err, want):
		return fmt.Errorf("%s was not refused as it should be: %w", tried, err)
	}
	return nil
}

func (t *trial) sessionRequest() client.PageSessionRequest {
	return client.PageSessionRequest{UserID: t.userID, Scope: []string{trialWrite, trialDelete, trialHidden}, TTL: trialTTL}
}

func (t *trial) createSession(ctx context.Context) error {
	session, err := t.backend.CreatePageSession(ctx, t.sessionRequest())
	failure, _ := errors.AsType[*client.Error](err)
	switch {
	case err == nil && (session == nil || session.Token == ""):
		return fmt.Errorf("something answered at %s, but not with a page session. Check --url", t.URL)
	case err == nil:
		t.session = session
	case failure != nil && failure.Status == http.StatusNotFound && failure.Code != client.ErrUnknownTenant:
		return fmt.Errorf("%s has no route for back ends. Give --url the private address, if the gateway has one, with no path: %w", t.URL, err)
	case errors.Is(err, client.ErrNoAnswer):
		return fmt.Errorf("no gateway answered at %s (--url or POSTERN_URL): %w", t.URL, err)
	}
	return err
}

func (t *trial) wrongKey(ctx context.Context) error {
	stranger, err := client.NewBackend(client.BackendConfig{URL: t.URL, Tenant: t.Tenant, Key: "not-a-key-of-" + t.userID})
	if err != nil {
		return err
	}
	_, err = stranger.CreatePageSession(ctx, t.sessionRequest())
	return refused("a wrong key", err, client.ErrWrongKey)
}

func (t *trial) delegate(ctx context.Context) error {
	user := t.backend.User(t.userID)
	introspect := func(credential *client.Credential) error {
		agent, err := client.NewAgent(client.AgentConfig{URL: t.URL, Token: credential.Token})
		if err == nil {
			_, err = agent.Introspect(ctx)
		}
		return err
	}
	first, err := user.Issue(ctx, client.IssueRequest{AgentID: trialAgent, Scope: []string{trialWrite}})
	if err != nil {
		return fmt.Errorf("the delegation service issued no token: %w", err)
	}
	second, err := user.Rotate(ctx, first.Token)
	if err != nil {
		return fmt.Errorf("rotating the token: %w", err)
	}
	if err := refused("a token that was rotated", introspect(first), client.ErrDelegationRevoked); err != nil {
		return err
	}
	if err := introspect(second); err != nil {
		return fmt.Errorf("using the new token: %w", err)
	}
	if _, err := user.Revoke(ctx, second.Token); err != nil {
		return fmt.Errorf("revoking the token: %w", err)
	}
	return refused("a token that was revoked", introspect(second), client.ErrDelegationRevoked)
}

func (t *trial) saveTask(ctx context.Context) error {
	user := t.backend.User(t.userID)
	checkpoint := func(goal string) any {
		return map[string]any{"version": 2, "sessionId": trialTask, "revision": 0, "status": "active", "goal": goal, "summary": "", "messages": []any{}, "events": []any{}}
	}
	first, err := user.CreateTask(ctx, "first", time.Minute, checkpoint("begun"))
	if t.tasked = err == nil || errors.Is(err, client.ErrOutcomeUnknown); err != nil || first == nil {
		return lacking("the continuity service made no task", err)
	}
	second, err := user.Claim(ctx, client.ClaimRequest{TaskID: trialTask, OwnerID: "second", Revision: first.Task.Revision, TTL: time.Minute, Preempt: true})
	if err != nil || second == nil {
		return lacking("a second owner got no lease", err)
	}
	_, err = user.Save(ctx, first.Lease, second.Task.Revision, checkpoint("stale"))
	if err := refused("a save by the former holder", err, client.ErrOwnerMismatch); err != nil {
		return err
	}
	if _, err := user.Save(ctx, second.Lease, second.Task.Revision, checkpoint("saved")); err != nil {
		return fmt.Errorf("saving as the holder: %w", err)
	}
	if tasks, err := user.Tasks(ctx); err != nil || len(tasks) != 1 || tasks[0].Goal != "saved" {
		return lacking("the saved checkpoint did not come back", err)
	}
	return nil
}

// lacking is for a result that is missing or wrong, whether or not its call failed.
func lacking(what string, err error) error {
	if err == nil {
		return errors.New(what)
	}
	return fmt.Errorf("%s: %w", what, err)
}

// cleanUp does all that it can, even if a part fails.
func (t *trial) cleanUp(ctx context.Context) error {
	if t.page != nil {
		t.page.Close()
	}
	removal := make(chan error, 1)
	go func() { removal <- t.removeTask(ctx) }()
	revoked, removed := t.backend.RevokeUser(ctx, t.userID), <-removal
	switch {
	case removed != nil:
		return fmt.Errorf("a task may be left, which `postern user erase %s` removes: %w", t.userID, removed)
	case revoked != nil:
		return fmt.Errorf("the user may not be revoked, but their sessions and tokens expire within %.0f minutes: %w", trialTTL.Minutes(), revoked)
	}
	return nil
}

func (t *trial) removeTask(ctx context.Context) error {
	if !t.tasked {
		return nil
	}
	user := t.backend.User(t.userID)
	task, err := user.Task(ctx, trialTask)
	if failure, ok := errors.AsType[*client.Error](err); ok && failure.Code == client.ErrNotFound && failure.Status == http.StatusOK {
		return nil
	} else if err != nil {
		return err
	}
	grant, err := user.Claim(ctx, client.ClaimRequest{TaskID: trialTask, OwnerID: "cleanup", Revision: task.Revision, TTL: time.Minute, Preempt: true})
	if err != nil || grant == nil {
		return lacking("its lease was not given", err)
	}
	_, err = user.Remove(ctx, grant.Lease)
	return err
}
