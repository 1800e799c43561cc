// Package delegationclient asks the delegation service who may act. No answer is stale: it is to an RPC
// that began after the question was put, or about a token that the service has lent and must recall before it changes.
package delegationclient

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"connectrpc.com/connect/v2"

	delegationv1 "github.com/postern/postern/gen/postern/delegation/v1"
	"github.com/postern/postern/gen/postern/delegation/v1/delegationv1connect"
	"github.com/postern/postern/internal/batch"
	"github.com/postern/postern/internal/fault"
	"github.com/postern/postern/internal/kept"
	"github.com/postern/postern/internal/scope"
	"github.com/postern/postern/internal/token"
	"github.com/postern/postern/services/surface/internal/errcode"
)

const (
	timeout     = 5 * time.Second
	maxPerBatch = 1000
)

// Session is an agent's session as the delegation service last saw it. The zero value is an unknown one.
type Session struct {
	Standing      delegationv1.Standing
	ID            string
	DelegationID  string
	Tenant        string
	UserID        string
	AgentID       string
	PageSessionID string
	Scope         scope.Scope
	ExpiresAt     int64
	RevokedAt     *int64
	// Follows means that it is bound to no page session. The dispatcher fills in PageSessionID for each call.
	Follows bool
	// Resources are the only addresses at which an OAuth client's token is good.
	Resources []string
}

// FromProto converts the delegation service's answer.
func FromProto(a *delegationv1.Authority) Session {
	c := a.GetCredential()
	if c == nil {
		return Session{}
	}
	return Session{
		Standing: a.GetStanding(), ID: c.GetSessionId(), DelegationID: c.GetDelegationId(), Tenant: a.GetTenantId(), UserID: c.GetUserId(),
		AgentID: c.GetAgentId(), PageSessionID: a.GetPageSessionId(), Scope: c.GetScope(), ExpiresAt: c.GetExpiresAt(), RevokedAt: c.RevokedAt,
		Follows: a.GetPageSessionId() == "", Resources: a.GetResources(),
	}
}

// Proto is the reverse of FromProto.
func (s Session) Proto() *delegationv1.Authority {
	return &delegationv1.Authority{Standing: s.Standing, TenantId: s.Tenant, PageSessionId: s.PageSessionID, Credential: &delegationv1.Credential{
		SessionId: s.ID, DelegationId: s.DelegationID, UserId: s.UserID, AgentId: s.AgentID, Scope: s.Scope, ExpiresAt: s.ExpiresAt, RevokedAt: s.RevokedAt,
	}}
}

// Live reports whether the session may act.
func (s Session) Live() bool { return s.Standing == delegationv1.Standing_STANDING_LIVE }

// Refusal says why the session may not act, or is nil.
func (s Session) Refusal() *fault.Error {
	switch s.Standing {
	case delegationv1.Standing_STANDING_LIVE:
		return nil
	case delegationv1.Standing_STANDING_REVOKED:
		return errcode.SessionRevoked.New("This token was revoked, or replaced by a newer one. Ask the person to connect the agent again.")
	case delegationv1.Standing_STANDING_EXPIRED:
		return errcode.SessionExpired.New("This session has expired. Ask the person to connect the agent again.")
	default:
		return errcode.SessionInvalid.New("This token is not known. Send the agent's token, which claiming a pairing code gives.")
	}
}

// Client shares one RPC among concurrent questions.
type Client struct {
	rpc       delegationv1connect.AuthorityServiceClient
	questions *batch.Batcher[question, Session]
	loans     loans
}

type question struct{ hash, sessionID string }

// New returns a Client.
func New(rpc delegationv1connect.AuthorityServiceClient) *Client {
	c := &Client{rpc: rpc, loans: loans{tokens: kept.New(), busy: make(chan struct{}, 1)}}
	c.questions = batch.New(maxPerBatch, timeout, c.verify)
	return c
}

// failed words the error of an RPC, and marks an outage as one.
func failed(doing string, err error) error {
	return fmt.Errorf("%s: %w", doing, fault.OfService("delegation", err))
}

// ByToken returns the standing of a token.
func (c *Client) ByToken(ctx context.Context, secret string) (Session, error) {
	hash := token.Hash(secret)
	if lent := c.loans.get(hash); lent != nil {
		return FromProto(lent), nil
	}
	return c.questions.Do(ctx, question{hash: hash})
}

// ByID returns the standing of a session, whichever token is its current one.
func (c *Client) ByID(ctx context.Context, id string) (Session, error) {
	if id == "" {
		return Session{}, nil
	}
	return c.questions.Do(ctx, question{sessionID: id})
}

// ByIDs is ByID for many sessions. Those that are not known are left out.
func (c *Client) ByIDs(ctx context.Context, ids []string) (map[string]Session, error) {
	byID := make(map[string]Session, len(ids))
	if len(ids) == 1 {
		session, err := c.ByID(ctx, ids[0]) // which shares its RPC with others
		if session.ID != "" {
			byID[session.ID] = session
		}
		return byID, err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for some := range slices.Chunk(ids, maxPerBatch) {
		questions := make([]question, len(some))
		for i, id := range some {
			questions[i].sessionID = id
		}
		sessions, err := c.verify(ctx, questions)
		if err != nil {
			return nil, err
		}
		for _, session := range sessions {
			if session.ID != "" {
				byID[session.ID] = session
			}
		}
	}
	return byID, nil
}

func (c *Client) verify(ctx context.Context, questions []question) ([]Session, error) {
	asked := c.loans.tokens.Now() // before the look at the lease, so that a gap after that ends what is lent
	request := &delegationv1.VerifyRequest{Borrow: c.loans.leased()}
	for _, q := range questions {
		if q.hash != "" {
			request.TokenHashes = append(request.TokenHashes, q.hash)
		} else {
			request.SessionIds = append(request.SessionIds, q.sessionID)
		}
	}
	response, err := c.rpc.Verify(ctx, request)
	if err != nil {
		return nil, failed("ask the delegation service", err)
	}
	tokens, sessions := response.GetTokens(), response.GetSessions()
	if len(tokens) != len(request.TokenHashes) || len(sessions) != len(request.SessionIds) || len(response.GetLentMs()) > len(tokens) {
		return nil, errors.New("the delegation service's answers do not match the questions")
	}
	for i, ms := range response.GetLentMs() {
		c.loans.tokens.Keep(request.TokenHashes[i], tokens[i], asked, time.Duration(ms)*time.Millisecond)
	}
	answers := make([]Session, len(questions))
	for i, q := range questions {
		if q.hash != "" {
			answers[i], tokens = FromProto(tokens[0]), tokens[1:]
		} else {
			answers[i], sessions = FromProto(sessions[0]), sessions[1:]
		}
	}
	return answers, nil
}

// Pair starts a paired agent's delegation, and returns its token.
func (c *Client) Pair(ctx context.Context, request *delegationv1.PairRequest) (Session, string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	response, err := c.rpc.Pair(ctx, request)
	if err != nil {
		return Session{}, "", failed("issue a delegation", err)
	}
	return FromProto(response.GetAuthority()), response.GetToken(), nil
}

// Rotate replaces a paired agent's token.
func (c *Client) Rotate(ctx context.Context, secret string) (Session, string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	response, err := c.rpc.RotatePaired(ctx, &delegationv1.RotatePairedRequest{TokenHash: token.Hash(secret)})
	if limited := tooOften(err, renewsTooOften); limited != nil {
		return Session{}, "", limited
	}
	if name := fault.CodeOfRPC(err); name != "" && connect.CodeOf(err) != connect.CodeUnavailable && fault.RetryAfterOfRPC(err) == 0 {
		return Session{}, "", errcode.AgentSessionInvalid.New("This token is unknown, expired, revoked or already rotated. Ask the person to connect the agent again.")
	}
	if err != nil {
		return Session{}, "", failed("rotate a delegation", err)
	}
	return FromProto(response.GetAuthority()), response.GetToken(), nil
}

const renewsTooOften = "This session has renewed its token as often as it may in a minute. The token still works; renew it later."

// tooOften passes on the delegation service's refusal of one request too many.
func tooOften(err error, message string) error {
	if fault.CodeOfRPC(err) != errcode.RateLimited.Name {
		return nil
	}
	refusal := errcode.RateLimited.New("%s", message)
	refusal.RetryAfter = fault.RetryAfterOfRPC(err)
	return refusal
}

// End revokes delegations, and returns those that were live.
func (c *Client) End(ctx context.Context, request *delegationv1.EndRequest) ([]Session, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	response, err := c.rpc.End(ctx, request)
	if err != nil {
		return nil, failed("revoke a delegation", err)
	}
	var ended []Session
	for _, a := range response.GetEnded() {
		ended = append(ended, FromProto(a))
	}
	return ended, nil
}

// Exchange gives an OAuth client tokens. It goes on if the client hangs up, which may then try again within the grace time.
func (c *Client) Exchange(ctx context.Context, request *delegationv1.ExchangeRequest) (*delegationv1.ExchangeResponse, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	response, err := c.rpc.Exchange(ctx, request)
	if limited := tooOften(err, renewsTooOften); limited != nil {
		return nil, limited
	}
	if err != nil {
		return nil, failed("exchange an OAuth grant", err)
	}
	return response, nil
}

// Surrender revokes the grant of an OAuth client's token, unless it is another client's.
func (c *Client) Surrender(ctx context.Context, secret, clientID string) (wrongClient bool, err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	response, err := c.rpc.Surrender(ctx, &delegationv1.SurrenderRequest{Token: secret, ClientId: clientID})
	if limited := tooOften(err, "This token was sent too often in a minute. It has ended already, or is another client's."); limited != nil {
		return false, limited
	}
	if err != nil {
		return false, failed("revoke an OAuth grant", err)
	}
	return response.GetWrongClient(), nil
}
