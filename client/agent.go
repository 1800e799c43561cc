package client

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	protocol = "pling.surface/0.1"
	// longPoll is under the gateway's 45 s, and under the 60 s after which proxies cut a silent request.
	longPoll = 30 * time.Second
)

// PairRequest claims the code that a page shows.
type PairRequest struct {
	// URL is the gateway's address.
	URL  string
	Code string
	// AgentID is the name that the person sees.
	AgentID string
	// Scope asks for less than the page offers. Nil asks for all of it.
	Scope []string
	// TTL asks for a shorter session than the tenant's longest.
	TTL time.Duration
	// StayConnected asks for a session that follows its user to other tabs and sign-ins. [Pair] then waits until the person has answered in the page.
	StayConnected bool
	// HTTPClient defaults to [http.DefaultClient].
	HTTPClient *http.Client
}

// AgentSession is an agent's access to one page.
type AgentSession struct {
	ID            string   `json:"agentSessionId"`
	Token         string   `json:"token"`
	TenantID      string   `json:"tenantId"`
	PageSessionID string   `json:"pageSessionId"`
	AgentID       string   `json:"agentId"`
	Scope         []string `json:"scope"`
	ExpiresAt     Time     `json:"expiresAt"`
	MCPURL        string   `json:"mcpUrl"`
	// StayConnected means that the session follows its user. PageSessionID is then only where it began, and empty after a rotation.
	StayConnected bool `json:"stayConnected,omitzero"`
}

// Pair exchanges a pairing code for a session. The code works once, and the token is given once.
func Pair(ctx context.Context, pair PairRequest) (*AgentSession, error) {
	g, err := newGateway(pair.URL, pair.HTTPClient)
	if err != nil {
		return nil, err
	}
	r := request{method: http.MethodPost, path: "/v1/agent-sessions", body: struct {
		Code    string   `json:"code"`
		AgentID string   `json:"agentId"`
		Scope   []string `json:"scope,omitzero"`
		TTL     int64    `json:"ttlMs,omitzero"`
		Stay    bool     `json:"stayConnected,omitzero"`
	}{pair.Code, pair.AgentID, pair.Scope, millis(pair.TTL), pair.StayConnected}}
	session, err := call[AgentSession](ctx, g, r)
	for errors.Is(err, Code("CONFIRMATION_PENDING")) {
		select {
		case <-time.After(250 * time.Millisecond): // a gateway that is shutting down answers at once
		case <-ctx.Done():
		}
		session, err = call[AgentSession](ctx, g, r)
	}
	if err != nil {
		return nil, err
	}
	if session.Token == "" {
		return nil, foreignAnswer(r, http.StatusOK)
	}
	return &session, nil
}

// AgentConfig says how an agent reaches its page.
type AgentConfig struct {
	// URL is the gateway's address.
	URL string
	// Token is that of an [AgentSession] or a [Credential].
	Token string
	// HTTPClient defaults to [http.DefaultClient]. Its transport must not retry.
	HTTPClient *http.Client
}

// Agent calls a page over the HTTP JSON binding, where numbers keep their spelling.
type Agent struct {
	gateway *gateway
	header  http.Header
}

// NewAgent checks the configuration. It makes no call.
func NewAgent(config AgentConfig) (*Agent, error) {
	g, err := newGateway(config.URL, config.HTTPClient)
	if err != nil {
		return nil, err
	}
	if strings.TrimSpace(config.Token) == "" {
		return nil, errors.New("an agent needs a token: get one with Pair")
	}
	return &Agent{g, bearer(config.Token)}, nil
}

// Rotate replaces a paired agent's token. This Agent is then spent: make another with the new token.
func (a *Agent) Rotate(ctx context.Context) (*AgentSession, error) {
	return call[*AgentSession](ctx, a.gateway, request{method: http.MethodPost, path: "/v1/agent-sessions/rotate", header: a.header})
}

// Call asks a page to do something.
type Call struct {
	// ID names the call within the session, and defaults to a new one.
	// The gateway refuses an id that it has sent before, so a retry with the same ID is safe.
	ID         string
	Capability string
	// Input is nil, or anything that encodes as a JSON object.
	Input any
}

// State is how far a call has come.
type State string

// The states of a call.
const (
	Waiting         State = "waiting"
	PendingApproval State = "pending_approval"
	Done            State = "done"
)

// Outcome is a call that has succeeded, or has yet to end.
type Outcome struct {
	RequestID string
	State     State
	// Approval is what the person is being asked, while the state is [PendingApproval].
	Approval *Approval
	// Result is what the action returned, and After what changed in the page. Either may be nil.
	Result, After json.RawMessage
	// Body is the response envelope as it was sent, or until there is one the status view.
	Body json.RawMessage
}

// Approval is a question that waits for the person.
type Approval struct {
	Description string          `json:"description"`
	Args        json.RawMessage `json:"args"`
	Kind        string          `json:"kind"`
	ExpiresAt   Time            `json:"expiresAt"`
}

type envelope struct {
	Protocol   string `json:"protocol"`
	ID         string `json:"id"`
	Method     string `json:"method"`
	Capability string `json:"capability,omitzero"`
	Input      any    `json:"input,omitzero"`
}

func (a *Agent) post(e envelope) request {
	e.Protocol = protocol
	return request{method: http.MethodPost, path: "/v1/surface", header: a.header, body: e, harmless: e.Method == "describe"}
}

// Invoke sends a call, once. It returns when the page has answered or has begun to ask the person; [Agent.Wait] waits for the rest.
// A page's refusal is an [*Error] with an Action.
func (a *Agent) Invoke(ctx context.Context, c Call) (*Outcome, error) {
	if c.ID == "" {
		c.ID = rand.Text()
	}
	r := a.post(envelope{ID: c.ID, Method: "invoke", Capability: c.Capability, Input: c.Input})
	status, body, err := a.gateway.exchange(ctx, r)
	switch {
	case err != nil:
		return nil, about(c.ID, err)
	case status == http.StatusAccepted:
		return readStatus(r, c.ID, status, body)
	}
	return readResponse(r, c.ID, status, body)
}

// Status tells how far an earlier call has come. For one that has failed it returns the error that Invoke would have.
func (a *Agent) Status(ctx context.Context, requestID string) (*Outcome, error) {
	return a.status(ctx, requestID, 0)
}

// Wait waits until an earlier call has ended. If the gateway cannot be reached it fails, and is safe to call again.
func (a *Agent) Wait(ctx context.Context, requestID string) (*Outcome, error) {
	for {
		// A gateway that is shutting down answers a long poll at once.
		pause := time.After(250 * time.Millisecond)
		if outcome, err := a.status(ctx, requestID, longPoll); err != nil || outcome.State == Done {
			return outcome, err
		}
		select {
		case <-pause:
		case <-ctx.Done():
			return nil, about(requestID, noAnswer(request{harmless: true}, ctx.Err()))
		}
	}
}

func (a *Agent) status(ctx context.Context, id string, wait time.Duration) (*Outcome, error) {
	path := "/v1/surface/requests/" + segment(id) + "?waitMs=" + strconv.FormatInt(wait.Milliseconds(), 10)
	r := request{method: http.MethodGet, path: path, header: a.header}
	status, body, err := a.gateway.exchange(ctx, r)
	if err != nil {
		return nil, about(id, err)
	}
	return readStatus(r, id, status, body)
}

func readStatus(r request, id string, status int, body []byte) (*Outcome, error) {
	var view struct {
		State    State
		Approval *Approval
		Response json.RawMessage
	}
	_ = json.Unmarshal(body, &view) // what is no status view has no state
	switch view.State {
	case Waiting, PendingApproval:
		return &Outcome{RequestID: id, State: view.State, Approval: view.Approval, Body: body}, nil
	case Done:
		return readResponse(request{method: http.MethodPost}, id, status, view.Response) // it is the invoke's response
	case "not_found":
		message := "This session has made no such request, or made it too long ago."
		return nil, &Error{Code: ErrNotFound, Message: message, Status: status, RequestID: id, Body: body}
	}
	return nil, about(id, refusal(r, status, body))
}

func readResponse(r request, id string, status int, body []byte) (*Outcome, error) {
	var response struct {
		OK     bool
		After  json.RawMessage
		Result struct {
			Result json.RawMessage
			Error  *problem
		}
	}
	_ = json.Unmarshal(body, &response) // what is no envelope is not ok
	if !response.OK {
		return nil, about(id, refusal(r, status, body))
	}
	if p := response.Result.Error; p != nil {
		return nil, &Error{Action: ActionCode(p.Code), Message: p.Message, Status: status, RequestID: id, Body: body}
	}
	return &Outcome{RequestID: id, State: Done, Result: response.Result.Result, After: response.After, Body: body}, nil
}

func about(requestID string, err error) error {
	if failure, ok := errors.AsType[*Error](err); ok {
		failure.RequestID = requestID
	}
	return err
}
