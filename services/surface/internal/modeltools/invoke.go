package modeltools

import (
	"context"
	"strings"

	"github.com/postern/postern/internal/coerce"
	"github.com/postern/postern/internal/fault"
	"github.com/postern/postern/internal/mcptools"
	"github.com/postern/postern/internal/token"
	"github.com/postern/postern/internal/wire"
	"github.com/postern/postern/services/surface/internal/dispatch"
	"github.com/postern/postern/services/surface/internal/envelope"
	"github.com/postern/postern/services/surface/internal/errcode"
	"github.com/postern/postern/services/surface/internal/signals"
)

// invoke runs the capability that a tool stands for.
func (s *Service) invoke(ctx context.Context, r Request) Result {
	known, described := s.catalogWith(ctx, r.Caller, r.Tool)
	t := known.resolve(r.Tool)
	if !t.schemas().ownsHostKey {
		r.Arguments = withoutHostKey(r.Arguments)
	}
	if t.read {
		return t.structure(s.run(ctx, r, known, t, token.ID("req")))
	}
	intent, refusal := s.d.Intend(ctx, r.Caller, r.Tool, r.Arguments)
	if refusal != nil {
		return refused(r.Caller, refusal)
	}
	var result Result
	var status envelope.CallStatus
	if intent.Repeat {
		if result, status = s.recall(ctx, r, known, intent.RequestID); !worthRepeating(status) {
			return s.owed(intent, t.structure(repeated(result), status))
		}
		// An id that was never used stays, since a replica that was paused may yet send the first call under it.
		if status.State != envelope.NotFound {
			if intent, refusal = s.d.Renew(ctx, intent); refusal != nil {
				return s.owed(intent, refused(r.Caller, refusal))
			}
		}
	}
	if known == nil {
		result = unsent(r.Caller, described)
		result.untold = intent.Repeat
		return s.owed(intent, result)
	}
	if result, status = s.run(ctx, r, known, t, intent.RequestID); status.Answer.Code == errcode.ReplayDetected.Name {
		result, status = s.recall(ctx, r, known, intent.RequestID)
		result = repeated(result)
	} else if !status.Recorded {
		// The page's replica did not answer, or did not take a call whose twin may still be on its way.
		result.untold = status.Answer.Executed == "unknown" || intent.Repeat
	}
	return s.owed(intent, t.structure(result, status))
}

// owed makes a result the answer to a write.
func (s *Service) owed(intent dispatch.Intent, result Result) Result {
	told := !result.untold
	result.Delivered = func(delivered bool) { s.d.Delivered(intent, delivered && told) }
	return result
}

func repeated(result Result) Result {
	result.Text = repeatNote + result.Text
	return result
}

const repeatNote = "This same call was made a moment ago and its answer was lost, so it was not run again. Its outcome:\n"

// worthRepeating reports whether a call came to nothing for a reason other than the page's, the person's or a policy's no.
func worthRepeating(status envelope.CallStatus) bool {
	return status.State == envelope.NotFound || status.Answer.Executed == "no" && status.Answer.Code != errcode.PolicyDenied.Name && (!status.Answer.OK || status.Answer.Code == errcode.Cancelled.Name)
}

// resolve returns the tool of this name. One that is not listed is tried as an id, since the page can best say why it is not on offer.
func (c *catalog) resolve(name string) *tool {
	if c != nil {
		if t := c.named(name); t != nil {
			return t
		}
	}
	return &tool{id: name, schemas: func() (none schemas) { return none }}
}

// request makes the envelope for a call of the tool.
func (t *tool) request(id string, arguments wire.Raw) envelope.Request {
	fields := envelope.Fields{
		Protocol: wire.Quote(envelope.Protocol), ID: wire.Quote(id), Method: wire.Quote(envelope.Invoke), Capability: wire.Quote(t.id), Input: t.schemas().input.Keys.Restore(arguments),
	}
	request := fields.Check(len(arguments))
	if err := wire.Decode(arguments, &struct{}{}); err != nil && arguments.Kind() == '{' {
		request.Malformed = errcode.InvalidRequest.New("The tool's input %v.", err)
	}
	if t.prefix != "" && request.Record != "" {
		request.Capability, request.Input = t.prefix+request.Record, object(request.Input).With("record", nil).Raw()
		if err := wire.CheckID(request.Capability, envelope.MaxID); err != nil {
			request.Invalid = errcode.InvalidRequest.New("The record's id %v.", err)
		}
	}
	return request
}

func (s *Service) run(ctx context.Context, r Request, known *catalog, t *tool, id string) (Result, envelope.CallStatus) {
	status := s.d.HandleUnless(ctx, r.Cancelled, r.Caller, t.request(id, r.Arguments))
	result := s.tell(r.Caller, known, status, 0)
	if code := status.Answer.Code; t.name == "" && (code == errcode.CapabilityNotExposed.Name || code == "ACTION_NOT_FOUND") {
		result = refused(r.Caller, known.noSuchTool(r.Tool))
	}
	return result, status
}

func (c *catalog) names() []string {
	names := make([]string, len(c.tools))
	for i, t := range c.tools {
		names[i] = t.name
	}
	return names
}

func (c *catalog) nearest(name string) string { return coerce.Nearest(name, c.names()) }

func (c *catalog) noSuchTool(name string) *fault.Error {
	if nearest := c.nearest(name); nearest != "" {
		return errcode.CapabilityNotExposed.New("The page has no tool %.80q just now. The nearest is %s.", name, nearest)
	}
	return errcode.CapabilityNotExposed.New("The page has no tool %.80q just now. It has: %.2000s.", name, strings.Join(c.names(), ", "))
}

// recall gives the outcome of an earlier call, as that call would have.
func (s *Service) recall(ctx context.Context, r Request, known *catalog, id string) (Result, envelope.CallStatus) {
	s.d.CancelWhen(r.Cancelled, r.Caller, id)
	wait := left(ctx)
	wait.State = envelope.Waiting
	status, refusal := s.d.Status(ctx, r.Caller, id, wait)
	if refusal != nil {
		return unanswered(id, refusal), envelope.CallStatus{}
	}
	return s.tell(r.Caller, known, status, 0), status
}

func (s *Service) wait(ctx context.Context, r Request, arguments wire.Object) Result {
	id := arguments.Text("requestId")
	offset, _ := wire.Integer(arguments.Get("offset"))
	if index, ok := wire.Integer(arguments.Get("file")); ok {
		return s.readFile(ctx, r.Caller, id, index, offset)
	}
	return s.about(ctx, r, id, false, offset, func() (envelope.CallStatus, *fault.Error) { return s.d.Status(ctx, r.Caller, id, left(ctx)) })
}

func (s *Service) cancel(ctx context.Context, r Request, arguments wire.Object) Result {
	id := arguments.Text("requestId")
	result := s.about(ctx, r, id, true, 0, func() (envelope.CallStatus, *fault.Error) { return s.d.Cancel(ctx, r.Caller, id) })
	switch cancelled := strings.HasPrefix(result.Text, errcode.Cancelled.Name); {
	case cancelled:
		result.IsError = false // it is what was asked for
	case !result.Open && !result.IsError:
		result.Text = "It had finished, and is not undone. Its result:\n" + result.Text
	}
	return result
}

// about answers for a request id, which is an invoke's or a sequence's.
func (s *Service) about(ctx context.Context, r Request, id string, cancel bool, offset int64, ask func() (envelope.CallStatus, *fault.Error)) Result {
	status, refusal := ask()
	if refusal != nil {
		return unanswered(id, refusal)
	}
	if status.State != envelope.NotFound {
		known, _ := s.catalogs.get(r.Caller.SessionID())
		return s.tell(r.Caller, known, status, offset)
	}
	if result, ok := s.followSequence(ctx, r.Caller, id, cancel); ok {
		return result
	}
	return Result{IsError: true, Text: "NOT_FOUND: This agent has no call of that requestId, or it ended too long ago. If it was a " + mcptools.Do +
		", send that again with this requestId: none of its steps runs twice."}
}

// announce notes that a page, which may be one that announces nothing itself, has offered something new.
func (s *Service) announce(caller dispatch.Caller) {
	s.d.Signals.Send(signals.ToolsChanged(caller.SessionID()))
}
