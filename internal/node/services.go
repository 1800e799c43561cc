package node

import (
	"cmp"
	"context"
	"fmt"

	"github.com/postern/postern/internal/platform"
	"github.com/postern/postern/services/audit"
	"github.com/postern/postern/services/continuity"
	"github.com/postern/postern/services/delegation"
	"github.com/postern/postern/services/surface"
)

// serviceNames is in the order of starting. Services stop in the reverse order, so each outlasts those that need it.
var serviceNames = []string{"audit", "delegation", "continuity", "surface"}

func (n *Node) newService(ctx context.Context, env platform.Env) (platform.Service, error) {
	switch env.Service {
	case "audit":
		return audit.NewShipping(ctx, env, n.config.AuditKey, n.config.AuditReceiver)
	case "delegation":
		return delegation.New(ctx, env)
	case "continuity":
		return continuity.New(ctx, env)
	case "surface":
		return surface.New(ctx, env, surface.Config{
			Delegation: n.delegationClient(), PublicURL: cmp.Or(n.config.PublicURL, n.URL), DemoTenant: n.config.DemoTenant, TrustProxy: n.config.TrustProxy,
		})
	}
	return nil, fmt.Errorf("%q is not a service", env.Service)
}
