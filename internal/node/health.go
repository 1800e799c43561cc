package node

import (
	"context"
	"net/http"
	"slices"
	"time"

	"connectrpc.com/grpchealth"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/fault"
	"github.com/postern/postern/internal/httpio"
	"github.com/postern/postern/internal/platform"
)

// probeTimeout lets a probe hear that the database is stalled before it gives up itself.
const probeTimeout = 2 * time.Second

// answerProbe reports whether the request was for /livez or /readyz.
func (n *Node) answerProbe(w http.ResponseWriter, r *http.Request) bool {
	switch r.URL.Path {
	case "/livez": // no restart mends a database, so this asks nothing of one
	case "/readyz":
		if why := n.unready(r.Context()); why != nil {
			httpio.WriteError(w, why)
			return true
		}
	default:
		return false
	}
	httpio.WriteJSON(w, http.StatusOK, map[string]bool{"ok": true})
	return true
}

// unready returns why the node should get no new work, or nil.
func (n *Node) unready(ctx context.Context) *fault.Error {
	switch {
	case n.leaving.Load():
		return errUnavailable.New("The gateway is shutting down.")
	case !n.started.Load():
		return errUnavailable.New("The gateway is starting. If that lasts, its log says what it waits for.")
	case !n.Bus.Joined():
		// A wrong address or password must halt a rollout. A later outage must not take revocation away too.
		return errUnavailable.New("The gateway has not reached NATS yet.")
	case !n.tenants.Ready():
		return errUnavailable.New(noTenantsYet)
	}
	for _, env := range n.envs {
		if trouble := env.DB.Trouble(); trouble != "" {
			return errUnavailable.New("The %s service cannot write. %s", env.Service, database.Troubles[trouble])
		}
	}
	why, err := n.pings.Do(ctx, struct{}{})
	if err != nil {
		return errUnavailable.New("The gateway cannot reach its database.")
	}
	return why
}

// ping answers all the probes that wait. They need no key and take no turn, so together they get one connection.
func (n *Node) ping(ctx context.Context, probes []struct{}) ([]*fault.Error, error) {
	var why *fault.Error
	for _, env := range n.envs {
		if env.DB.Ping(ctx) != nil {
			why = errUnavailable.New("The %s service cannot reach its database.", env.Service)
			break
		}
	}
	return slices.Repeat([]*fault.Error{why}, len(probes)), nil
}

// observeDatabase reports each of the troubles, so that every series exists before it is needed.
func observeDatabase(env platform.Env) error {
	_, err := env.Meter.Int64ObservableGauge("postern.database.failing", metric.WithDescription("1 while a service's writes fail for this reason."),
		metric.WithInt64Callback(func(_ context.Context, observer metric.Int64Observer) error {
			now := env.DB.Trouble()
			for trouble := range database.Troubles {
				var value int64
				if trouble == now {
					value = 1
				}
				observer.Observe(value, metric.WithAttributes(attribute.String("source", env.Service), attribute.String("reason", string(trouble))))
			}
			return nil
		}))
	return err
}

// health answers gRPC health checks, for the whole process or for one of its Connect services.
type health struct {
	node     *Node
	services []string
}

func (h health) Check(ctx context.Context, request *grpchealth.CheckRequest) (*grpchealth.CheckResponse, error) {
	if request.Service != "" && !slices.Contains(h.services, request.Service) {
		// A checker with no services words the protocol's "not found".
		return grpchealth.NewStaticChecker().Check(ctx, request)
	}
	status := grpchealth.StatusServing
	if h.node.unready(ctx) != nil {
		status = grpchealth.StatusNotServing
	}
	return &grpchealth.CheckResponse{Status: status}, nil
}
