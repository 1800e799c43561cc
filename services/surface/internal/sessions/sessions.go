// Package sessions decides who gets a page session or an agent session, and ends them.
package sessions

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	surfacev1 "github.com/postern/postern/gen/postern/surface/v1"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/fair"
	"github.com/postern/postern/internal/keys"
	"github.com/postern/postern/internal/platform"
	"github.com/postern/postern/internal/ratelimit"
	"github.com/postern/postern/internal/scope"
	"github.com/postern/postern/internal/token"
	"github.com/postern/postern/internal/wire"
	"github.com/postern/postern/services/surface/internal/cluster"
	"github.com/postern/postern/services/surface/internal/delegationclient"
	"github.com/postern/postern/services/surface/internal/errcode"
	"github.com/postern/postern/services/surface/internal/following"
	"github.com/postern/postern/services/surface/internal/issuers"
	"github.com/postern/postern/services/surface/internal/journal"
	"github.com/postern/postern/services/surface/internal/metrics"
	"github.com/postern/postern/services/surface/internal/store"
)

// maxString is the longest string in a request, in characters.
const maxString = 256

// Service is the gateway's rules about sessions. A keys.Caller that it is given has been checked for the right.
type Service struct {
	Env        platform.Env
	Store      *store.Store
	Delegation *delegationclient.Client
	Limiter    ratelimit.Limiter
	Requests   *ratelimit.Requests
	Router     *cluster.Router
	Following  *following.Service
	Issuers    *issuers.Verifier
	Journal    *journal.Journal
	Metrics    *metrics.Set
	// BaseURL is the gateway's public address, with no slash at the end.
	BaseURL string
	// DemoTenant is the tenant whose publicDemo is served.
	DemoTenant string
}

// text trims a string of a request, and checks it.
func text(name, value string, limit int) (string, error) {
	value = strings.TrimSpace(value)
	if err := wire.CheckID(value, limit); err != nil {
		return "", errcode.InvalidRequest.New("%s %v.", name, err)
	}
	return value, nil
}

func parseScope(entries []string) (scope.Scope, error) {
	if len(entries) == 0 {
		return nil, errcode.ScopeRequired.New(`The scope is missing or empty. List the capabilities to allow, such as ["add_task"].`)
	}
	parsed, err := scope.Parse(entries, scope.MaxEntries, scope.MaxLength)
	if err != nil {
		return nil, errcode.InvalidScope.New("The scope %v.", err)
	}
	return parsed, nil
}

// lifetime is the time asked for, cut to the maximum. Anything but a positive number asks for the maximum.
func lifetime(askedMs int64, most config.Millis) time.Duration {
	if askedMs > 0 {
		most = min(most, config.Millis(askedMs))
	}
	return most.Duration()
}

// Tenant returns a tenant that the caller sees. Another tenant's key learns no more than that there is none.
func (s *Service) Tenant(caller keys.Caller, id string) (*config.Tenant, error) {
	id, err := text("tenantId", id, config.MaxTenantID)
	if err != nil {
		return nil, err
	}
	if tenant := s.Env.Settings.Load().Tenant(id); tenant != nil && caller.Sees(id) {
		return tenant, nil
	}
	return nil, keys.ErrUnknownTenant.New("There is no tenant %q here. Check the id against the gateway's configuration, and that the key is this tenant's.", id)
}

// CreatePage lets one page of a signed-in user connect.
func (s *Service) CreatePage(ctx context.Context, caller keys.Caller, request *surfacev1.CreatePageSessionRequest) (*surfacev1.CreatePageSessionResponse, error) {
	tenant, err := s.Tenant(caller, request.GetTenantId())
	if err != nil {
		return nil, err
	}
	user, err := text("userId", request.GetUserId(), keys.MaxUserID)
	if err != nil {
		return nil, err
	}
	allowed, err := parseScope(request.GetScope())
	if err != nil {
		return nil, err
	}
	if entry := allowed.Outside(tenant.Expose); entry != "" {
		return nil, errcode.ScopeNotAllowed.New("The tenant does not expose %q. Leave it out, or add it to the tenant's expose.", entry)
	}
	return s.createPage(ctx, store.NewPage{
		Page: store.Page{Tenant: tenant.ID, UserID: user, Scope: allowed}, TTL: lifetime(request.GetTtlMs(), tenant.MaxPageSession), Actor: caller.Actor,
	})
}

// CreateDemoPage gives a page of the public demo a session for a made-up user.
func (s *Service) CreateDemoPage(ctx context.Context, origin, client string) (*surfacev1.CreatePageSessionResponse, error) {
	tenant := s.Env.Settings.Load().Tenant(s.DemoTenant)
	if tenant == nil || tenant.PublicDemo == nil {
		return nil, errcode.PublicDemoDisabled.New("This gateway has no public demo. Get a page session from the application's back end.")
	}
	demo := tenant.PublicDemo
	if err := checkOrigin(demo.Origins, origin); err != nil {
		return nil, err
	}
	wait, err := s.Limiter.Take(ctx, "demo/"+client, ratelimit.Limit{Max: demo.MaxSessionsPerWindow, Window: demo.Window.Duration()})
	if err := tooOften("demo sessions", wait, err); err != nil {
		return nil, err
	}
	created, err := s.createPage(ctx, store.NewPage{
		Page: store.Page{Tenant: tenant.ID, UserID: demo.UserIDPrefix + ":" + strings.ToLower(rand.Text()), Scope: demo.Scope},
		TTL:  min(demo.PageSession, tenant.MaxPageSession).Duration(), Actor: "page", DemoCapacity: demo.MaxActiveSessions,
	})
	if errors.Is(err, store.ErrDemoFull) {
		return nil, errcode.DemoCapacity.New("The public demo has as many sessions as it allows. Try again later.")
	}
	return created, err
}

func tooOften(what string, wait time.Duration, err error) error {
	return tooOftenFrom("address", what, wait, err)
}

func tooOftenFrom(source, what string, wait time.Duration, err error) error {
	if err != nil || wait == 0 {
		return err
	}
	refusal := errcode.RateLimited.New("Too many %s came from this %s. Try again in %v.", what, source, wait.Truncate(time.Second)+time.Second)
	refusal.RetryAfter = wait
	return refusal
}

func (s *Service) createPage(ctx context.Context, asked store.NewPage) (*surfacev1.CreatePageSessionResponse, error) {
	page, secret, err := s.storePage(ctx, asked)
	if err != nil {
		return nil, err
	}
	return s.pageView(page, secret), nil
}

// storePage returns a new session and its token.
func (s *Service) storePage(ctx context.Context, asked store.NewPage) (store.Page, string, error) {
	secret := token.For(token.Page, asked.Tenant, asked.UserID)
	asked.ID, asked.TokenHash = token.ID("ps"), token.Hash(secret)
	settings := s.Env.Settings.Load()
	tenant := settings.Tenant(asked.Tenant)
	if tenant == nil {
		return store.Page{}, "", keys.ErrUnknownTenant.New("The tenant %q has just been removed.", asked.Tenant)
	}
	asked.Quota, asked.Generation = tenant.Quotas.MaxPageSessions, settings.Generation(tenant.ID)
	fair.Assign(ctx, asked.Tenant)
	page, err := s.Store.CreatePage(ctx, asked)
	if err == nil {
		fair.Proven(ctx, secret, page.Tenant)
	}
	if errors.Is(err, store.ErrQuota) {
		err = errcode.QuotaExceeded.New("The tenant has %d live page sessions, all that quotas.maxPageSessions allows. Revoke one, or wait for one to expire.", asked.Quota)
	}
	return page, secret, err
}

func (s *Service) pageView(page store.Page, secret string) *surfacev1.CreatePageSessionResponse {
	return &surfacev1.CreatePageSessionResponse{
		PageSessionId: page.ID, Token: secret, ExpiresAt: page.ExpiresAt, TenantId: page.Tenant, Scope: page.Scope,
		SurfaceUrl: s.SocketURL(), PairingUrl: s.BaseURL + "/v1/pairings", AgentSessionsUrl: s.BaseURL + "/v1/agent-sessions", McpUrl: s.MCPURL(),
	}
}

// SocketURL is where pages connect.
func (s *Service) SocketURL() string {
	return "ws" + strings.TrimPrefix(s.BaseURL, "http") + "/surface"
}

// MCPURL is where MCP hosts connect.
func (s *Service) MCPURL() string { return s.BaseURL + "/mcp" }

// Page is a page that has shown its token, from an origin of its tenant.
type Page struct {
	store.Page
	tenant *config.Tenant
}

// AuthenticatePage checks a page's token and its Origin header, and counts the request against its session.
func (s *Service) AuthenticatePage(ctx context.Context, secret, origin string) (Page, error) {
	page, err := s.Store.PageByToken(ctx, token.Hash(strings.TrimSpace(secret)))
	if err != nil {
		return Page{}, err
	}
	tenant, err := s.Env.Tenants.Holder(ctx, page.Tenant, page.Generation)
	if err != nil {
		return Page{}, err
	}
	if !page.Live() || tenant == nil {
		return Page{}, errcode.PageSessionInvalid.New("The page token is unknown, expired or revoked. Get a new page session from the application's back end.")
	}
	fair.Proven(ctx, secret, page.Tenant)
	if err := checkOrigin(tenant.Origins, origin); err != nil {
		return Page{}, err
	}
	return Page{page, tenant}, s.Requests.Count(page.Tenant, page.ID, "This page")
}

// AuthenticateSocket is AuthenticatePage for a page that is about to connect.
func (s *Service) AuthenticateSocket(ctx context.Context, secret, origin string) (Page, error) {
	page, err := s.AuthenticatePage(ctx, secret, origin)
	if err != nil {
		return page, err
	}
	return page, s.countChange(ctx, page, "connect")
}

func (s *Service) countChange(ctx context.Context, page Page, act string) error {
	return ratelimit.Change(ctx, s.Limiter, s.Env.Settings, act, page.ID)
}

func checkOrigin(origins []string, header string) error {
	if header == "" {
		return errcode.OriginRequired.New("The request has no Origin header. This route is for the application's page.")
	}
	if !config.HasOrigin(origins, header) {
		return errcode.OriginNotAllowed.New("The origin %.200q is not allowed. Add it to the tenant's origins in the gateway's configuration.", header)
	}
	return nil
}
