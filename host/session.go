package host

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/postern/postern/internal/scope"
	"github.com/postern/postern/internal/wire"
)

const protocol = "pling.surface/0.1"

// The codes that more than one place gives.
const (
	invalidRequest    = "INVALID_REQUEST"
	internalError     = "INTERNAL_ERROR"
	invalidParams     = "INVALID_PARAMS"
	actionNotFound    = "ACTION_NOT_FOUND"
	actionUnavailable = "ACTION_UNAVAILABLE"
	executionFailed   = "EXECUTION_FAILED"
)

// refusal is a failure with one of the protocol's own codes: the answer has ok false.
type refusal struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (r *refusal) Error() string { return r.Code + ": " + r.Message }

var errNoSession = &refusal{"SESSION_REQUIRED", "No agent session is open in this host."}

// ErrOutcomeUnknown means that an action had begun and did not answer in time. It may yet take effect.
var ErrOutcomeUnknown = errors.New("host: the action did not answer in time, and may have taken effect")

// Agent is who is calling, and for whom.
type Agent struct {
	SessionID string
	// ID is the name that the agent gave itself.
	ID     string
	UserID string
	// Scope is what it may call. An empty one covers nothing, and "*" everything.
	Scope []string
	// ExpiresAt is the end of the session. In process, the zero time means never.
	ExpiresAt time.Time
}

// Session is one agent's access to a host.
type Session struct {
	host *Host
	// open ends with the session.
	open context.Context
	end  context.CancelFunc

	mu    sync.Mutex
	agent Agent
	// scope is the agent's, within the host's allowlist.
	scope scope.Scope
	// remembered holds the calls that need no new approval.
	remembered map[string]bool
	// lastList is the fingerprint of the capabilities last described, and known the ids that the agent has been told of.
	lastList string
	known    map[string]bool
}

// Open starts a session for an agent in this process. Scope, schemas and approvals hold as they do over the bridge.
// What the gateway adds does not: there is no replay protection, rate limit or audit log.
func (h *Host) Open(agent Agent) *Session {
	s := &Session{host: h}
	s.open, s.end = context.WithCancel(context.Background())
	s.update(agent)
	return s
}

// Close ends the session. Whatever waits for a person is denied, and an action that has begun goes on.
func (s *Session) Close() { s.end() }

// update forgets what the agent was told and allowed, if its terms have changed.
func (s *Session) update(agent Agent) {
	agent.Scope = slices.Clone(agent.Scope)
	allowed := scope.Scope(agent.Scope).Intersect(s.host.expose)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.remembered == nil || !agent.ExpiresAt.Equal(s.agent.ExpiresAt) || !slices.Equal(allowed, s.scope) {
		s.lastList, s.known, s.remembered = "", nil, map[string]bool{}
	}
	s.agent, s.scope = agent, allowed
}

func (s *Session) caller() Agent {
	s.mu.Lock()
	defer s.mu.Unlock()
	agent := s.agent
	agent.Scope = slices.Clone(agent.Scope)
	return agent
}

func (s *Session) view() view {
	declared := s.host.registry()
	s.mu.Lock()
	defer s.mu.Unlock()
	return view{declared, s.scope}
}

// Handle answers a request envelope of pling.surface/0.1 with a response envelope, waiting for the person if it must.
// A refusal is a response too. The error is [ErrOutcomeUnknown], when ctx ends or 20 seconds pass while an action runs.
func (s *Session) Handle(ctx context.Context, request json.RawMessage) (json.RawMessage, error) {
	expired := func() bool {
		end := s.caller().ExpiresAt
		return !end.IsZero() && !time.Now().Before(end)
	}
	if expired() {
		s.Close()
	}
	// The first of an answer and the news that there will be none in time.
	answers := make(chan wire.Raw, 2)
	go func() {
		response, _ := s.host.handle(ctx, s, wire.Raw(request), link{
			timeout: defaultTimeout, announce: func(wire.Raw) {}, decided: func(string) {},
			live:    func(context.Context) bool { return !expired() },
			overdue: func() { answers <- nil },
		})
		answers <- response
	}()
	if response := <-answers; response != nil {
		return json.RawMessage(response), nil
	}
	return nil, ErrOutcomeUnknown
}

// link is one request's way back to whoever sent it.
type link struct {
	timeout     time.Duration
	traceparent string
	announce    func(approval wire.Raw)
	decided     func(decision string)
	// live looks afresh at whether the agent still has its session. In doubt it has not.
	live    func(ctx context.Context) bool
	overdue func()
}

type request struct {
	Protocol   wire.Raw `json:"protocol"`
	ID         wire.Raw `json:"id"`
	Method     wire.Raw `json:"method"`
	Capability wire.Raw `json:"capability"`
	Input      wire.Raw `json:"input"`
}

// handle gives no response if an action was cut short, since it may have taken effect. s is nil if there is no agent.
func (h *Host) handle(ctx context.Context, s *Session, envelope wire.Raw, l link) (response wire.Raw, approvalID string) {
	var r request
	unreadable := wire.Decode(envelope, &r)
	call := &invocation{session: s, link: l, input: r.Input}
	call.requestID, _ = wire.String(r.ID)
	call.capability, _ = wire.String(r.Capability)
	result, err := guarded(func() (wire.Raw, error) {
		version, named := wire.String(r.Protocol)
		switch method, _ := wire.String(r.Method); {
		case unreadable != nil:
			return nil, &refusal{invalidRequest, fmt.Sprintf("The envelope %v.", unreadable)}
		case blank(call.requestID) || !named:
			return nil, &refusal{invalidRequest, "A request is an object with a string id and a string protocol."}
		case version != protocol:
			return nil, &refusal{"PROTOCOL_VERSION_UNSUPPORTED", "This host speaks " + protocol + " only."}
		case s == nil || s.open.Err() != nil:
			return nil, errNoSession
		case !oneOf(method, "describe", "invoke"):
			return nil, &refusal{"METHOD_NOT_SUPPORTED", "The method must be describe or invoke."}
		case r.Input != nil && r.Input.Kind() != '{':
			return nil, &refusal{invalidRequest, "The input must be an object."}
		case method == "describe":
			ctx, cancel := context.WithTimeout(ctx, l.timeout)
			defer cancel()
			return s.describe(ctx, r.Input)
		case blank(call.capability):
			return nil, &refusal{invalidRequest, "An invoke must name a capability."}
		}
		return call.run(ctx)
	})
	if errors.Is(err, errCutShort) {
		return nil, ""
	}
	if business, ok := errors.AsType[*Error](err); ok && string(r.Method) != `"describe"` {
		result, err = businessError(cmp.Or(business.Code, executionFailed), fmt.Sprintf("%.2000s", business.Message), ""), nil
	}
	refused, ok := errors.AsType[*refusal](err)
	if err != nil && !ok {
		h.report(ctx, err)
		refused = &refusal{internalError, "The application could not read its own data. Its log has the cause."}
	}
	return wire.Encode(struct {
		Protocol string   `json:"protocol"`
		ID       string   `json:"id"`
		OK       bool     `json:"ok"`
		Result   wire.Raw `json:"result,omitzero"`
		Error    *refusal `json:"error,omitzero"`
		After    wire.Raw `json:"after,omitzero"`
	}{protocol, call.requestID, err == nil, result, refused, call.after}), call.approvalID
}

func businessError(code, message, executed string) wire.Raw {
	type failure struct {
		refusal
		Executed string `json:"executed,omitzero"`
	}
	return wire.Encode(map[string]failure{"error": {refusal{code, message}, executed}})
}
