package node

import (
	"context"
	"fmt"

	"github.com/postern/postern/internal/platform"
)

// serviceNames is in the order of starting. Services stop in the reverse order, so each outlasts those that need it.
var serviceNames = []string{"audit", "delegation", "continuity", "surface"}

func (n *Node) newService(_ context.Context, env platform.Env) (platform.Service, error) {
	switch env.Service {
	}
	return nil, fmt.Errorf("%q is not a service", env.Service)
}
