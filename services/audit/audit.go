// Package audit keeps each tenant's events in an append-only log, under a signed Merkle tree.
package audit

import (
	"context"
	"crypto/ed25519"
	"sync"

	"github.com/postern/postern/internal/otlplogs"
	"github.com/postern/postern/internal/platform"
	"github.com/postern/postern/internal/userdata"
	"github.com/postern/postern/services/audit/internal/ledger"
	"github.com/postern/postern/services/audit/internal/rpc"
	"github.com/postern/postern/services/audit/internal/shipper"
	"github.com/postern/postern/services/audit/internal/sink"
	"github.com/postern/postern/services/audit/internal/store"
)

type service struct {
	env     platform.Env
	logs    *ledger.Ledger
	sink    *sink.Sink
	shipper *shipper.Shipper
	users   *userdata.Server
}

// New returns the service. key signs its checkpoints; if it is nil, one is made and kept in the database.
func New(ctx context.Context, env platform.Env, key ed25519.PrivateKey) (platform.Service, error) {
	return NewShipping(ctx, env, key, otlplogs.Config{})
}

// NewShipping is New for a service that also sends its entries to the receiver, if that has an address.
func NewShipping(ctx context.Context, env platform.Env, key ed25519.PrivateKey, receiver otlplogs.Config) (platform.Service, error) {
	tables, err := store.Open(ctx, env.DB, env.Log)
	if err != nil {
		return nil, err
	}
	tables.Ships = receiver.URL != nil
	logs, err := ledger.New(ctx, env, tables, key)
	if err != nil {
		return nil, err
	}
	if env.DB.Restarted() {
		if err := logs.RecordRestart(ctx); err != nil {
			return nil, err
		}
	}
	events, err := sink.Open(env, logs)
	if err != nil {
		return nil, err
	}
	shipping, err := shipper.New(ctx, env, tables, receiver)
	if err != nil {
		return nil, err
	}
	users, err := userdata.Serve(env, ledger.Users{Ledger: logs}, nil)
	if err != nil {
		return nil, err
	}
	return service{env, logs, events, shipping, users}, nil
}

func (s service) Mount(routes *platform.Routes) { rpc.Mount(routes, s.env, s.logs) }

func (s service) Run(ctx context.Context) {
	var chores sync.WaitGroup
	chores.Go(func() { s.logs.Run(ctx) })
	chores.Go(func() { s.shipper.Run(ctx) })
	chores.Go(func() { s.users.Run(ctx) })
	s.sink.Run(ctx)
	chores.Wait()
}
