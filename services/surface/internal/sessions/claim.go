package sessions

import (
	"cmp"
	"context"
	"errors"
	"time"

	auditv1 "github.com/postern/postern/gen/postern/audit/v1"
	delegationv1 "github.com/postern/postern/gen/postern/delegation/v1"
	"github.com/postern/postern/internal/fair"
	"github.com/postern/postern/internal/fault"
	"github.com/postern/postern/internal/ratelimit"
	"github.com/postern/postern/internal/scope"
	"github.com/postern/postern/services/surface/internal/delegationclient"
	"github.com/postern/postern/services/surface/internal/errcode"
	"github.com/postern/postern/services/surface/internal/seating"
	"github.com/postern/postern/services/surface/internal/store"
)

var errBadCode = errcode.PairingInvalid.New("That code is unknown, used or expired. Ask the person for a new one.")

// Claim is an agent's request for a session.
type Claim struct {
	Code, AgentID string
	// Scope is nil to ask for all of the page's.
	Scope []string
	TTLMs int64
	// Client is the caller's address, against which failures count.
	Client string
	// Stay asks for a delegation that follows its user. The claim then waits up to Wait for the person to confirm it.
	Stay bool
	Wait time.Duration
	// OAuth makes the grant's token an authorization code. RedirectHost is where that goes, in words for the person.
	OAuth        *delegationv1.OAuthTerms
	RedirectHost string
	// Replaces are agents of the page's user whose places it may take. Ending them is left to the caller.
	Replaces []string
	// codeHash stands for a Code that was typed earlier.
	codeHash string
}

func (c *Claim) hash() string { return cmp.Or(c.codeHash, hashCode(c.Code)) }

// Grant is an agent session with its token.
type Grant struct {
	AgentSessionID string      `json:"agentSessionId"`
	Token          string      `json:"token"`
	TenantID       string      `json:"tenantId"`
	PageSessionID  string      `json:"pageSessionId"`
	AgentID        string      `json:"agentId"`
	Scope          scope.Scope `json:"scope"`
	ExpiresAt      int64       `json:"expiresAt"`
	MCPURL         string      `json:"mcpUrl"`
	StayConnected  bool        `json:"stayConnected,omitzero"`
}

func (s *Service) grant(session delegationclient.Session, secret string) Grant {
	return Grant{session.ID, secret, session.Tenant, session.PageSessionID, session.AgentID, session.Scope, session.ExpiresAt, s.MCPURL(), session.Follows}
}

// Claim exchanges a code for an agent session. A refusal leaves the code as it was.
func (s *Service) Claim(ctx context.Context, claim Claim) (grant Grant, err error) {
	err = s.attempt(context.WithoutCancel(ctx), claim, func(claim Claim, offer Offer) (err error) {
		grant, err = s.claim(ctx, claim, offer)
		return err
	})
	return grant, err
}

// attempt gives use the checked claim and its code's offer, and counts any refusal against the client.
func (s *Service) attempt(ctx context.Context, claim Claim, use func(Claim, Offer) error) error {
	limits := s.Env.Settings.Load().Limits
	name, limit := "claim/"+claim.Client, ratelimit.Limit{Max: limits.MaxPairingClaims, Window: limits.PairingClaimWindow.Duration()}
	wait, err := s.Limiter.Peek(ctx, name, limit)
	if err := tooOften("failed claims", wait, err); err != nil {
		s.Metrics.FailedClaim(ctx, errcode.RateLimited.Name)
		return err
	}
	if err := claim.check(); err != nil {
		return err
	}
	page, err := s.Store.PageByCode(ctx, claim.hash())
	if err != nil {
		return err
	}
	if page.ID != "" {
		fair.Assign(ctx, page.Tenant)
	}
	offer, err := s.offer(ctx, claim, page)
	if err == nil {
		err = use(claim, offer)
	}
	refusal, refused := errors.AsType[*fault.Error](err)
	if !refused || errors.Is(err, errPending) {
		return err
	}
	s.Metrics.FailedClaim(ctx, refusal.Code.Name)
	// A code that is not known belongs to no tenant's log.
	if page.ID != "" {
		event := page.Event("pairing.failed", "agent")
		event.AgentId, event.Code = claim.AgentID, refusal.Code.Name
		s.Journal.Audit(ctx, event)
	}
	wait, err = s.Limiter.Take(ctx, name, limit)
	if err := tooOften("failed claims", wait, err); err != nil {
		return err
	}
	return refusal
}

func (c *Claim) check() (err error) {
	if c.Code, err = text("code", c.Code, maxCode); err != nil && c.codeHash == "" {
		return err
	}
	if c.AgentID, err = text("agentId", c.AgentID, maxString); err != nil || c.Scope == nil {
		return err
	}
	c.Scope, err = parseScope(c.Scope)
	return err
}

func (s *Service) claim(waiting context.Context, claim Claim, offer Offer) (Grant, error) {
	// A token that is issued must be handed over or revoked, even if the agent hangs up.
	ctx, page := context.WithoutCancel(waiting), offer.page
	if claim.Scope == nil {
		claim.Scope = offer.Scope
	}
	if entry := scope.Scope(claim.Scope).Outside(offer.Scope); entry != "" {
		return Grant{}, errcode.ScopeNotAllowed.New("The page does not offer %q. Ask for less, or leave the scope out to get the page's.", entry)
	}
	if len(claim.Scope) == 0 {
		return Grant{}, errcode.ScopeNotAllowed.New("The tenant no longer exposes anything in this page's scope. Ask the person to reload the page.")
	}
	terms := &delegationv1.PairRequest{
		TenantId: page.Tenant, UserId: page.UserID, AgentId: claim.AgentID, Scope: claim.Scope, PageSessionId: page.ID, Oauth: claim.OAuth, SeenAt: page.Now,
		ExpiresAt: page.Now + lifetime(claim.TTLMs, offer.tenant.MaxAgentSession).Milliseconds(), Generation: new(page.Generation),
	}
	// The end of a renewable session is not known yet. FinishRevocations ends its agents when it lapses.
	if !page.Renewable {
		terms.ExpiresAt = min(terms.ExpiresAt, page.ExpiresAt)
	}
	if claim.Stay {
		expiresAt, err := s.confirmGrant(waiting, claim, offer)
		if err == nil {
			page, err = s.Store.Page(ctx, page.ID)
		}
		if err != nil {
			return Grant{}, err
		}
		terms.PageSessionId, terms.Follows, terms.ExpiresAt = "", true, expiresAt
	}
	company, err := s.vacant(ctx, page, claim.Replaces...)
	if err != nil {
		return Grant{}, err
	}
	session, secret, err := s.Delegation.Pair(ctx, terms)
	if fault.CodeOfRPC(err) == "DELEGATION_REVOKED" {
		return Grant{}, errBadCode // its user has just been erased
	}
	if err != nil {
		return Grant{}, err
	}
	if err := s.seat(ctx, claim.hash(), company, session); err != nil {
		return Grant{}, err
	}
	s.Router.Refresh(ctx, page.ID)
	fair.Proven(ctx, secret, page.Tenant)
	session.PageSessionID = page.ID
	return s.grant(session, secret), nil
}

// seat takes the code and a place in the page. The token of a claim that loses never leaves, and is revoked.
func (s *Service) seat(ctx context.Context, codeHash string, company seating.Company, session delegationclient.Session) error {
	page := company.Page
	err := s.Store.Claim(ctx, codeHash,
		store.Seating{Agent: store.Agent{ID: session.ID, PageSessionID: page.ID, ExpiresAt: session.ExpiresAt, Follows: session.Follows}, Leaving: company.Gone},
		&auditv1.Event{
			Type: "pairing.claimed", Actor: "agent", TenantId: page.Tenant, UserId: page.UserID, PageSessionId: page.ID,
			AgentId: session.AgentID, SessionId: session.ID, DelegationId: session.DelegationID, Scope: session.Scope,
		})
	if err == nil {
		return nil
	}
	if failed := s.endAgent(ctx, page.Tenant, session.ID, "gateway"); failed != nil {
		s.Env.Log.WarnContext(ctx, "a delegation that nobody holds is left to expire", "error", failed)
	}
	switch {
	case errors.Is(err, store.ErrCodeGone), errors.Is(err, store.ErrPageEnded):
		return errBadCode
	case errors.Is(err, store.ErrFull):
		return errFull(page)
	}
	return err
}

// Rotate gives a paired agent a new token, and ends the old one.
func (s *Service) Rotate(ctx context.Context, secret string) (Grant, error) {
	session, next, err := s.Delegation.Rotate(ctx, secret)
	return s.grant(session, next), err
}
