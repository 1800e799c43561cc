package node

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"time"

	"connectrpc.com/grpchealth"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/fair"
	"github.com/postern/postern/internal/httpio"
	"github.com/postern/postern/internal/keys"
	"github.com/postern/postern/internal/token"
)

// workHeader tells another service whose work a request is.
const workHeader = "Postern-Work-For"

// admit marks each request as some tenant's work, and starts it in its turn. It allows nothing: each route checks its own credentials.
func (n *Node) admit(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A probe that waited behind strangers would have a healthy process restarted.
		if r.URL.Path == "/"+grpchealth.HealthV1ServiceName+"/Check" {
			next.ServeHTTP(w, r)
			return
		}
		if key := r.Header.Get(serviceKeyHeader); key != "" && r.Header.Get(keys.KeyHeader) == "" &&
			slices.Contains(n.serviceKeys.Load().hashes, token.Hash(key)) {
			// It has had its turn at the service that sent it.
			tenant, _ := url.PathUnescape(r.Header.Get(workHeader))
			next.ServeHTTP(w, r.WithContext(fair.For(r.Context(), tenant)))
			return
		}
		tenant, kind := n.sender(r)
		ctx := n.gate.For(r.Context(), tenant)
		turn := connOf(r).turn.Swap(nil)
		if turn == nil {
			turn = new(n.turns.wait(ctx, kind, n.settings))
		}
		if *turn != nil {
			refuse(w, r, fair.ErrBusy.Message)
			return
		}
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

// sender tells whose a request is, without the database.
func (n *Node) sender(r *http.Request) (string, fair.Kind) {
	secret, kind := cmp.Or(r.Header.Get(keys.KeyHeader), httpio.Bearer(r.Header.Get("Authorization"))), fair.Agents
	if secret == "" && r.URL.RawQuery != "" {
		secret, kind = r.URL.Query().Get("token"), fair.Pages
	}
	if tenant := n.gate.Owner(secret); tenant != "" {
		return tenant, kind
	}
	settings := n.settings.Load()
	if caller, err := n.keys.Recognize(secret, keys.AnyRole); err == nil {
		if tenant := settings.Tenant(cmp.Or(caller.Tenant, r.Header.Get(keys.TenantHeader))); tenant != nil {
			return tenant.ID, fair.Keys
		}
		return fair.Unproven(caller.Actor), fair.Keys
	}
	if origin, err := config.NormalOrigin(r.Header.Get("Origin")); err == nil && settings.KnowsOrigin(origin) {
		return fair.Unproven(origin), kind
	}
	return fair.Unproven(""), kind
}

func forwardWork(ctx context.Context, header http.Header) {
	if tenant := fair.Tenant(ctx); tenant != "" {
		header.Set(workHeader, url.PathEscape(tenant))
	}
}

// turnMetrics tell of the waits for a turn.
type turnMetrics struct {
	waited  metric.Float64Counter
	refused metric.Int64Counter
}

func (t *turnMetrics) start(ctx context.Context, meter metric.Meter) error {
	var errs [2]error
	t.waited, errs[0] = meter.Float64Counter("postern.turns.waited", metric.WithUnit("s"), metric.WithDescription("Time that requests have waited for their tenant's turn."))
	t.refused, errs[1] = meter.Int64Counter("postern.turns.refused", metric.WithDescription("Requests that were refused for want of a turn."))
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	t.waited.Add(ctx, 0)
	t.refused.Add(ctx, 0)
	return nil
}

// wait is fair.Wait, measured.
func (t *turnMetrics) wait(ctx context.Context, kind fair.Kind, settings *config.Live) error {
	began := time.Now()
	err := fair.Wait(ctx, kind)
	if waited := time.Since(began); waited >= time.Millisecond || err != nil {
		var labels []attribute.KeyValue
		if tenant := settings.Load().MetricLabel(fair.Tenant(ctx)); tenant != "" {
			labels = append(labels, attribute.String("tenant", tenant))
		}
		if t.waited.Add(ctx, waited.Seconds(), metric.WithAttributes(labels...)); err != nil {
			t.refused.Add(ctx, 1, metric.WithAttributes(labels...))
		}
	}
	return err
}
