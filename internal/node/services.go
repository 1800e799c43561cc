package node

import (
	"context"
	"fmt"

	"github.com/postern/postern/internal/platform"
	"github.com/postern/postern/services/audit"
	"github.com/postern/postern/services/continuity"
	"github.com/postern/postern/services/delegation"
)

// serviceNames is in the order of starting. Services stop in the reverse order, so each outlasts those that need it.
var serviceNames = []string{"audit", "delegation", "continuity", "surface"}

func (n *Node) newService(ctx context.Context, env platform.Env) (platform.Service, error) {
	switch env.Service {
	case "audit":
		return audit.New(ctx, env, n.config.AuditKey)
	case "delegation":
		return delegation.New(ctx, env)
	case "continuity":
		return continuity.New(ctx, env)
	}
	return nil, fmt.Errorf("%q is not a service", env.Service)
}
