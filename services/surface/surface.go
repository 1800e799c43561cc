// Package surface is the service that pages connect to and agents call.
package surface

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/postern/postern/gen/postern/delegation/v1/delegationv1connect"
	"github.com/postern/postern/gen/postern/surface/v1/surfacev1connect"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/membudget"
	"github.com/postern/postern/internal/platform"
	"github.com/postern/postern/internal/ratelimit"
	"github.com/postern/postern/services/surface/internal/api/console"
	"github.com/postern/postern/services/surface/internal/api/http"
	"github.com/postern/postern/services/surface/internal/api/mcp"
	"github.com/postern/postern/services/surface/internal/api/oauth"
	"github.com/postern/postern/services/surface/internal/api/rpc"
	"github.com/postern/postern/services/surface/internal/api/socket"
	"github.com/postern/postern/services/surface/internal/cluster"
	"github.com/postern/postern/services/surface/internal/delegationclient"
	"github.com/postern/postern/services/surface/internal/dispatch"
	"github.com/postern/postern/services/surface/internal/following"
	"github.com/postern/postern/services/surface/internal/issuers"
	"github.com/postern/postern/services/surface/internal/journal"
	"github.com/postern/postern/services/surface/internal/metrics"
	"github.com/postern/postern/services/surface/internal/modeltools"
	"github.com/postern/postern/services/surface/internal/pages"
	"github.com/postern/postern/services/surface/internal/reviews"
	"github.com/postern/postern/services/surface/internal/sessions"
	"github.com/postern/postern/services/surface/internal/signals"
	"github.com/postern/postern/services/surface/internal/store"
	"github.com/postern/postern/services/surface/internal/users"
)

// Config is what the service needs beyond its Env.
type Config struct {
	// Delegation reaches the delegation service's internal RPCs.
	Delegation *connect.Client
	// PublicURL is the address that pages and agents are given. It may have a path.
	PublicURL string
	// DemoTenant is the tenant whose publicDemo is served.
	DemoTenant string
	// TrustProxy is "true", or the networks of the proxies whose X-Forwarded-For is believed.
	TrustProxy string
}

type service struct {
	env        platform.Env
	store      *store.Store
	journal    *journal.Journal
	hub        *pages.Hub
	router     *cluster.Router
	calls      *ratelimit.Blocks
	sessions   *sessions.Service
	reviews    *reviews.Service
	users      *users.Service
	dispatcher *dispatch.Dispatcher
	tools      *modeltools.Service
	proxies    http.Proxies
	origin     string
}

// New migrates the service's database and returns the service.
func New(ctx context.Context, env platform.Env, c Config) (platform.Service, error) {
	s := &service{env: env}
	base, err := url.Parse(strings.TrimSpace(c.PublicURL))
	if err == nil {
		s.origin, err = config.NormalOrigin(base.Scheme + "://" + base.Host)
	}
	if err != nil || base.RawQuery != "" || base.Fragment != "" || base.User != nil {
		return nil, fmt.Errorf("--public-base-url must be an http or https address such as https://agents.example.com, not %q", c.PublicURL)
	}
	if s.proxies, err = http.ParseProxies(c.TrustProxy); err != nil {
		return nil, err
	}
	instruments, err := metrics.New(env.Meter, env.Settings)
	if err != nil {
		return nil, err
	}
	if s.store, err = store.Open(ctx, env); err != nil {
		return nil, err
	}
	delegation, limiter := delegationclient.New(delegationv1connect.NewAuthorityServiceClient(c.Delegation)), ratelimit.New(env.DB)
	s.journal = journal.New(s.store, env.Log, instruments.DroppedEvents)
	board, err := signals.New(env)
	if err != nil {
		return nil, err
	}
	baseURL := s.origin + strings.TrimRight(base.EscapedPath(), "/")
	s.hub = pages.NewHub(env, s.store, s.journal, delegation, instruments, board, baseURL)
	if s.router, err = cluster.New(ctx, env, s.store, s.journal, s.hub, board); err != nil {
		return nil, err
	}
	if s.calls, err = s.router.Limiter(); err != nil {
		return nil, err
	}
	followers := &following.Service{Store: s.store, Delegation: delegation, Router: s.router}
	requests := ratelimit.NewRequests(env.Settings)
	s.dispatcher = &dispatch.Dispatcher{
		Env: env, Delegation: delegation, Limiter: s.calls, Requests: requests, Router: s.router, Following: followers,
		Store: s.store, Journal: s.journal, Metrics: instruments, Signals: board,
	}
	if s.tools, err = modeltools.New(s.dispatcher, s.hub.Go); err != nil {
		return nil, err
	}
	s.sessions = &sessions.Service{
		Env: env, Store: s.store, Delegation: delegation, Limiter: limiter, Requests: requests, Router: s.router, Following: followers, Journal: s.journal, Metrics: instruments,
		Issuers: issuers.New(env.Log), BaseURL: baseURL, DemoTenant: c.DemoTenant,
	}
	s.reviews = &reviews.Service{Sessions: s.sessions, Store: s.store, Router: s.router, Signals: board, Metrics: instruments}
	s.users, err = users.New(env, s.sessions, s.hub, s.tools)
	return s, err
}

func (s *service) Mount(routes *platform.Routes) {
	http.API{
		Env: s.env, Sessions: s.sessions, Reviews: s.reviews, Users: s.users, Dispatcher: s.dispatcher, Proxies: s.proxies,
		Socket: socket.Server{Env: s.env, Hub: s.hub, Router: s.router, Frames: membudget.New(socket.FrameBudget)},
	}.Mount(routes)
	console.Mount(routes)
	mcp.New(s.env, s.dispatcher, s.tools, s.origin, s.sessions.BaseURL).Mount(routes)
	oauth.New(s.env, s.sessions, s.origin, s.proxies.Client).Mount(routes)
	rpc.Surface{Dispatcher: s.dispatcher}.Register(routes.RPC[platform.Public])
	surfacev1connect.RegisterSessionServiceHandler(routes.RPC[platform.Keyed], rpc.Sessions{Env: s.env, Service: s.sessions})
	surfacev1connect.RegisterReviewServiceHandler(routes.RPC[platform.Keyed], rpc.Reviews{Env: s.env, Service: s.reviews})
	surfacev1connect.RegisterUserServiceHandler(routes.RPC[platform.Keyed], rpc.Users{Env: s.env, Service: s.users})
}

func (s *service) Drain(ctx context.Context) {
	s.router.Drain(ctx)
	s.hub.Drain(ctx)
}

func (s *service) Run(ctx context.Context) {
	// The journal outlasts the rest, which may still have something to record.
	recording, stopRecording := context.WithCancel(context.WithoutCancel(ctx))
	var recorder, chores sync.WaitGroup
	recorder.Go(func() { s.journal.Run(recording) })
	chores.Go(func() { s.store.Outbox.Run(ctx) })
	chores.Go(func() { s.router.Run(ctx) })
	chores.Go(func() { s.users.Run(ctx) })
	chores.Go(func() { s.dispatcher.Delegation.Borrow(ctx, s.env) })
	chores.Go(func() { s.env.Every(ctx, 2*time.Second, "finish revocations", s.sessions.FinishRevocations) })
	chores.Go(func() { s.env.OnTenants(ctx, "end the sessions of removed tenants", s.sessions.EndRemoved()) })
	chores.Go(func() { s.env.Every(ctx, 5*time.Second, "purge", s.purge) })
	chores.Wait()
	s.hub.Stop()
	stopRecording()
	recorder.Wait()
	if err := s.router.Leave(ctx); err != nil {
		s.env.Log.WarnContext(ctx, "this replica's lease is left to run out", "error", err)
	} else if err := s.calls.Close(ctx); err != nil {
		s.env.Log.WarnContext(ctx, "the calls that this replica counted ahead stay counted", "error", err)
	}
}

func (s *service) purge(ctx context.Context) error {
	s.hub.ExpireResults()
	s.tools.Expire()
	settings := s.env.Settings.Load()
	limits := settings.Limits
	// A row also serves the status, and a late answer, after the longest call.
	keepInvokes := max(limits.ReplayWindow.Duration(), pages.LongestCall(settings)+limits.ResultTTL.Duration())
	return s.store.Purge(ctx, limits.SessionRetention.Duration(), keepInvokes)
}
