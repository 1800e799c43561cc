package host

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/postern/postern/internal/wire"
)

const (
	defaultExpectTimeout = 2 * time.Second
	expectInterval       = 25 * time.Millisecond
)

var (
	// errCutShort is an action that failed once its time was up. Its request may have reached a back end, so nobody knows the outcome.
	errCutShort = errors.New("the action was cut short")
	errBusy     = &Error{actionUnavailable, "The application was busy until this call's time was up, so it did not run."}
)

// invocation is one invoke, from its wait in line to its answer.
type invocation struct {
	session               *Session
	link                  link
	requestID, capability string
	input                 wire.Raw

	deadline time.Time
	target   target
	// args is the input as the action gets it.
	args       wire.Raw
	receipt    any
	approvalID string
	after      wire.Raw
}

func (c *invocation) run(ctx context.Context) (wire.Raw, error) {
	c.deadline = time.Now().Add(c.link.timeout)
	select {
	case c.session.host.turn <- struct{}{}:
	case <-time.After(c.link.timeout):
		return nil, errBusy
	case <-ctx.Done():
		return nil, errBusy
	}
	release := sync.OnceFunc(func() { <-c.session.host.turn })
	defer release()
	if err := c.prepare(ctx); err != nil {
		return nil, err
	}

	ctx, cancel := context.WithDeadline(ctx, c.deadline)
	defer cancel()
	before, _ := within(ctx, func() (*observation, error) { return c.session.observe(ctx), nil })
	switch {
	case ctx.Err() != nil: // its caller has given up, and must not be surprised later
		return nil, errBusy
	case c.session.open.Err() != nil:
		return nil, errNoSession
	}
	defer context.AfterFunc(ctx, func() {
		release()
		c.link.overdue()
	})()
	result, err := c.execute(ctx)
	if err == nil {
		c.after = c.session.changes(ctx, before, maxBytes-len(result))
	}
	return result, err
}

// prepare finds the target, and gets from the person what it needs.
func (c *invocation) prepare(ctx context.Context) (err error) {
	if c.target, c.args, err = c.resolve(ctx); err != nil {
		return err
	}
	if c.target.action.Approval != "" {
		if err := c.withPerson(ctx, c.approve); err != nil {
			return err
		}
	}
	if c.target.action.Handoff != nil {
		return c.withPerson(ctx, c.handOff)
	}
	return nil
}

// resolve gives up at the deadline, so that a List that hangs does not hold the line.
func (c *invocation) resolve(ctx context.Context) (target, wire.Raw, error) {
	ctx, cancel := context.WithDeadline(ctx, c.deadline)
	defer cancel()
	type found struct {
		target
		args wire.Raw
	}
	f, err := within(ctx, func() (f found, err error) {
		f.target, f.args, err = c.session.view().resolve(ctx, c.capability, c.input)
		return f, err
	})
	if ctx.Err() != nil {
		err = errBusy
	}
	return f.target, f.args, err
}

// withPerson takes a step that waits for the person, then makes sure that the session and the action are still what they were.
func (c *invocation) withPerson(ctx context.Context, step func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.session.open, cancel)()
	if err := step(ctx); err != nil {
		return err
	}
	checking, cancel := context.WithTimeout(ctx, c.link.timeout)
	defer cancel()
	if !c.link.live(checking) || c.session.open.Err() != nil {
		return denied("The agent's session ended, or could not be confirmed.")
	}
	c.deadline = time.Now().Add(c.link.timeout)
	fresh, _, err := c.resolve(ctx)
	if err != nil {
		return err
	}
	was := c.target
	if fresh.id != was.id || fresh.wording() != was.wording() || fresh.action.Effect != was.action.Effect || fresh.action.Approval != was.action.Approval {
		return &Error{actionUnavailable, "The action or its record changed while the person was deciding, so it did not run."}
	}
	c.target = fresh
	return nil
}

func (c *invocation) call() Call {
	return Call{c.requestID, c.session.caller(), json.RawMessage(c.args.Clone()), c.target.row.Record, c.receipt, c.link.traceparent}
}

// execute returns an error only if the action did.
func (c *invocation) execute(ctx context.Context) (wire.Raw, error) {
	h, a, call := c.session.host, c.target.action, c.call()
	var value any
	var err error
	if a.Run != nil {
		value, err = guarded(func() (any, error) { return a.Run(ctx, call) })
	}
	if refused, ok := errors.AsType[*Error](err); ok {
		return nil, refused
	}
	if err != nil {
		if h.report(ctx, err); ctx.Err() != nil {
			return nil, errCutShort
		}
		return nil, &Error{executionFailed, "The action failed in the application. Describe it before you try again."}
	}

	ranBut := func(code, problem string, cause error) (wire.Raw, error) {
		if cause != nil {
			h.report(ctx, cause)
		}
		return businessError(code, "The action ran, but "+problem+". Do not repeat it: describe the application.", "yes"), nil
	}
	if met, err := guarded(func() (bool, error) { return a.expectation(ctx, call, value), nil }); !met {
		return ranBut("EXPECTATION_FAILED", "the expected outcome did not show in time", err)
	}
	sensitive := a.Sensitive
	if list := c.target.row.list; list != nil {
		sensitive = slices.Concat(sensitive, list.Sensitive)
	}
	data, err := guarded(func() (wire.Raw, error) { return toData(value, sensitive) })
	if err = cmp.Or(err, need(len(data) <= maxBytes, "a result is larger than 508 KiB")); err != nil {
		return ranBut(executionFailed, "its result is not JSON data of at most 508 KiB", err)
	}
	return wire.Object{{Name: "result", Value: data}}.Raw(), nil
}

func (a *action) expectation(ctx context.Context, call Call, result any) bool {
	if a.Expect == nil {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(a.ExpectTimeout, defaultExpectTimeout))
	defer cancel()
	for !a.Expect(call, result) {
		select {
		case <-time.After(expectInterval):
		case <-ctx.Done():
			return false
		}
	}
	return true
}
