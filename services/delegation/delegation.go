// Package delegation is the service that issues, checks, rotates and revokes what users allow agents. It also stores the tenants.
package delegation

import (
	"context"
	"sync"
	"time"

	"github.com/postern/postern/internal/events"
	"github.com/postern/postern/internal/feed"
	"github.com/postern/postern/internal/outbox"
	"github.com/postern/postern/internal/platform"
	"github.com/postern/postern/internal/ratelimit"
	"github.com/postern/postern/internal/userdata"
	"github.com/postern/postern/services/delegation/internal/api"
	"github.com/postern/postern/services/delegation/internal/authority"
	"github.com/postern/postern/services/delegation/internal/registry"
	"github.com/postern/postern/services/delegation/internal/store"
)

const purgeInterval = time.Minute

type service struct {
	*api.API
	users   *userdata.Server
	tenants api.Tenants
}

// New brings the service's tables up to date and returns it.
func New(ctx context.Context, env platform.Env) (platform.Service, error) {
	if err := env.DB.Migrate(ctx, env.Log, "delegation", store.Migrations); err != nil {
		return nil, err
	}
	box, err := outbox.New(ctx, env, events.Delegation)
	if err != nil {
		return nil, err
	}
	feeds, err := feed.New(env, feed.Config{Family: events.Delegation, TooMany: authority.ErrInvalidRequest, Broken: authority.ErrInternal.Unavailable()})
	if err != nil {
		return nil, err
	}
	uses := store.NewUses(env.DB)
	tokens, err := store.NewTokens(ctx, env.DB, uses)
	if err != nil {
		return nil, err
	}
	delegations := &authority.Authority{
		DB: env.DB, Bus: env.Bus, Outbox: box, Settings: env.Settings, Uses: uses, Tokens: tokens,
		Limiter: ratelimit.New(env.DB), Requests: ratelimit.NewRequests(env.Settings),
	}
	if env.DB.Shared() {
		env.DB.OnReports(delegations.Recall)
	}
	tenants, err := registry.New(ctx, env, delegations)
	if err != nil {
		return nil, err
	}
	users, err := userdata.Serve(env, store.Users{DB: env.DB}, box)
	return service{&api.API{Env: env, Feeds: feeds, Authority: delegations}, users, api.Tenants{Env: env, Registry: tenants}}, err
}

func (s service) Mount(routes *platform.Routes) {
	s.API.Mount(routes)
	s.tenants.Mount(routes)
}

func (s service) Run(ctx context.Context) {
	var work sync.WaitGroup
	work.Go(func() { s.Authority.Outbox.Run(ctx) })
	work.Go(func() { s.users.Run(ctx) })
	work.Go(func() { s.tenants.Registry.Run(ctx) })
	s.Env.Every(ctx, purgeInterval, "purge ended delegations", s.Authority.Purge)
	work.Wait()
	s.Authority.Uses.Wait()
}
