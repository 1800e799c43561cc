// Package api decodes the delegation service's routes and RPCs.
package api

import (
	"context"

	"github.com/postern/postern/gen/postern/delegation/v1/delegationv1connect"
	"github.com/postern/postern/internal/fault"
	"github.com/postern/postern/internal/feed"
	"github.com/postern/postern/internal/keys"
	"github.com/postern/postern/internal/platform"
	"github.com/postern/postern/services/delegation/internal/authority"
)

// API is every transport of the service.
type API struct {
	Env       platform.Env
	Authority *authority.Authority
	Feeds     *feed.Hub
}

// Mount adds the routes and RPCs.
func (a *API) Mount(routes *platform.Routes) {
	a.mountHTTP(routes)
	delegationv1connect.RegisterDelegationServiceHandler(routes.RPC[platform.Keyed], publicRPC{a})
	delegationv1connect.RegisterAuthorityServiceHandler(routes.RPC[platform.Internal], internalRPC{a})
}

func (a *API) user(header keys.Header, right keys.Right) (keys.User, error) {
	user, err := a.Env.Keys.ForUser(header, right)
	return user, recode(err)
}

func recode(err error) error {
	return keys.Recode(err, authority.ErrInvalidCredential, authority.ErrInvalidRequest)
}

func (a *API) rpcError(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	return fault.Public(ctx, a.Env.Log, err, authority.ErrInternal).RPC()
}
