package host

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"time"

	"github.com/postern/postern/internal/wire"
)

const maxRemembered = 256

// Binding is what an approval holds for.
type Binding struct {
	ChallengeID string
	RequestID   string
	// Capability is the action's ID as declared, and Record the row's or "".
	Capability string
	Record     string
	// ArgsHash is the SHA-256 of [Call.Input], in hex.
	ArgsHash  string
	UserID    string
	AgentID   string
	SessionID string
	ExpiresAt time.Time
}

// Witnessed is a back end's record of an approval.
type Witnessed struct {
	// ApprovalID goes to the audit log, and must be set.
	ApprovalID string
	// Receipt goes to the action alone.
	Receipt any
}

// Prompt is a question to the person. The agent chose its AgentID and its Input, so show them as text: %q does that for a terminal.
type Prompt struct {
	Binding
	// Description is the action's, or a hand-off's reason.
	Description string
	Input       json.RawMessage
	Effect      Effect
	// Handoff means that the person is asked to do a step, and approves by saying that it is done.
	Handoff bool
	// CanApprove is false while [Handoff.Perform] leads the step: the person can only cancel.
	CanApprove bool
	// CanRemember says whether [Remember] means more than [Approve].
	CanRemember bool
}

// Decision is the person's answer.
type Decision int

// Remember approves, and allows the same action with the same input for the rest of the agent's session.
const (
	Deny Decision = iota
	Approve
	Remember
)

// The ways in which a question ends without the person's answer.
const (
	expired Decision = -1 - iota
	withdrawn
	failed
)

func denied(why string) error { return &Error{"PERMISSION_DENIED", why + " The action did not run."} }

var errCannotAsk = denied("This application has no way to ask the person.")

func (c *invocation) prompt(description string, timeout time.Duration) Prompt {
	agent, hash := c.session.caller(), sha256.Sum256(c.args)
	binding := Binding{
		ChallengeID: rand.Text(), RequestID: c.requestID, Capability: c.target.action.ID, Record: c.target.row.ID, ArgsHash: hex.EncodeToString(hash[:]),
		UserID: agent.UserID, AgentID: agent.ID, SessionID: agent.SessionID, ExpiresAt: time.Now().Add(cmp.Or(timeout, c.session.host.config.ApprovalTimeout)),
	}
	return Prompt{Binding: binding, Description: description, Input: json.RawMessage(c.args.Clone()), Effect: c.target.action.Effect, CanApprove: true}
}

// ask puts a question to the person, and tells the gateway of it and of its end. perform, unless nil, answers in the place of "done".
func (c *invocation) ask(ctx context.Context, prompt Prompt, perform func(context.Context) (Decision, error)) Decision {
	h := c.session.host
	if c.session.open.Err() != nil {
		return withdrawn
	}
	c.link.announce(prompt.announcement())
	asking, cancel := context.WithDeadline(ctx, prompt.ExpiresAt)
	defer cancel()
	answers := make(chan Decision, 2)
	answer := func(callback func() (Decision, error), canApprove bool) {
		decision, err := guarded(callback)
		switch {
		case asking.Err() != nil:
		case err != nil:
			h.report(ctx, err)
			answers <- failed
		case !oneOf(decision, Approve, Remember):
			answers <- Deny
		case canApprove:
			answers <- decision
		}
	}
	go answer(func() (Decision, error) { return h.config.Ask(asking, prompt) }, prompt.CanApprove)
	if perform != nil {
		go answer(func() (Decision, error) { return perform(asking) }, true)
	}
	decision, word := expired, "expired"
	select {
	case decision = <-answers:
		if word = "denied"; decision > Deny {
			word = "approved"
		}
	case <-asking.Done():
		if ctx.Err() != nil {
			decision, word = withdrawn, "denied"
		}
	}
	c.link.decided(word)
	return decision
}

func (p Prompt) announcement() wire.Raw {
	kind, args := "write", wire.Raw(p.Input)
	if p.Handoff {
		kind = "handoff"
	} else if p.Effect == Destructive {
		kind = "danger"
	}
	// The agent has its own input, so a frame too large for the gateway can do without.
	if len(args) > maxBytes-8<<10 {
		args = wire.Raw("{}")
	}
	return wire.Encode(map[string]any{"description": fmt.Sprintf("%.1000s", p.Description), "args": args, "kind": kind, "expiresAt": p.ExpiresAt.UnixMilli()})
}

// approve gets the person's approval, then the back end's receipt for it.
func (c *invocation) approve(ctx context.Context) error {
	s, prompt := c.session, c.prompt(c.target.wording(), 0)
	prompt.CanRemember = c.target.action.Approval == Ask
	key := fmt.Sprintf("%q %q %s", c.target.id, prompt.Description, prompt.ArgsHash)
	s.mu.Lock()
	// A change of the session's terms replaces the map, and so drops what is added to this one.
	memory := s.remembered
	remembered := prompt.CanRemember && memory[key]
	s.mu.Unlock()
	if remembered {
		return c.witness(ctx, prompt.Binding)
	}
	if s.host.config.Ask == nil {
		return errCannotAsk
	}
	switch c.ask(ctx, prompt, nil) {
	case Approve:
	case Remember:
		s.mu.Lock()
		if prompt.CanRemember && len(memory) < maxRemembered {
			memory[key] = true
		}
		s.mu.Unlock()
	case Deny:
		return denied("The person denied it.")
	case expired:
		return denied("The person did not decide in time.")
	case withdrawn:
		return denied("The agent's session or its call ended while the person was deciding.")
	default:
		return denied("The application could not ask the person.")
	}
	return c.witness(ctx, prompt.Binding)
}

func (c *invocation) witness(ctx context.Context, binding Binding) error {
	h := c.session.host
	if h.config.Witness == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, c.link.timeout)
	defer cancel()
	witnessed, err := within(ctx, func() (Witnessed, error) { return h.config.Witness(ctx, binding) })
	if err = cmp.Or(err, need(wire.CheckID(witnessed.ApprovalID, 256) == nil, "Witness must return an ApprovalID of at most 256 characters")); err != nil {
		h.report(ctx, err)
		return denied("The application's back end did not confirm the approval.")
	}
	c.approvalID, c.receipt = witnessed.ApprovalID, witnessed.Receipt
	return nil
}

// handOff waits until the person has done the action's step.
func (c *invocation) handOff(ctx context.Context) error {
	if c.session.host.config.Ask == nil {
		return errCannotAsk
	}
	step, call := c.target.action.Handoff, c.call()
	prompt := c.prompt(step.Reason, step.Timeout)
	prompt.Handoff, prompt.CanApprove = true, step.Perform == nil
	var perform func(context.Context) (Decision, error)
	if step.Perform != nil {
		perform = func(ctx context.Context) (Decision, error) {
			if done, err := step.Perform(ctx, call); !done || err != nil {
				return Deny, err
			}
			return Approve, nil
		}
	}
	switch c.ask(ctx, prompt, perform) {
	case Approve, Remember:
		return nil
	case Deny, withdrawn:
		return &Error{"HANDOFF_CANCELLED", "The person's step was cancelled."}
	case expired:
		return &Error{"HANDOFF_TIMEOUT", "The person did not finish the step in time."}
	}
	return &Error{"HANDOFF_FAILED", "The person's step failed in the application."}
}
