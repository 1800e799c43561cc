// Package telemetry sets up a process's traces, metrics and logs. What nobody collects is not recorded.
package telemetry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/contrib/instrumentation/runtime"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	promexporter "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/postern/postern/internal/token"
)

// Config is what the standard OTEL_* variables do not say. The SDK reads those itself, so this package does too.
type Config struct {
	// Name is the service.name, unless OTEL_SERVICE_NAME gives one.
	Name    string
	Version string
	// Scraped keeps metrics for Telemetry.Scrape.
	Scraped bool
	Log     *slog.Logger
}

// Telemetry is a process's providers. Each field is nil if nothing collects from it.
type Telemetry struct {
	Traces  trace.TracerProvider
	Metrics metric.MeterProvider
	// Scrape answers in Prometheus's format.
	Scrape http.Handler

	stops []func(context.Context) error
}

// Start does not wait for a collector, and one that is down later costs only its data.
func Start(ctx context.Context, c Config) (*Telemetry, error) {
	about, err := resource.New(ctx, resource.WithTelemetrySDK(), resource.WithAttributes(
		attribute.String("service.name", c.Name), attribute.String("service.version", c.Version), attribute.String("service.instance.id", token.ID("run")),
	), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { c.Log.Warn("telemetry was not exported", "error", err) }))
	t := &Telemetry{}
	if err := errors.Join(t.startTraces(ctx, about), t.startMetrics(ctx, about, c.Scraped)); err != nil {
		return nil, errors.Join(err, t.Stop(ctx))
	}
	return t, nil
}

// Stop sends what is left, until ctx ends.
func (t *Telemetry) Stop(ctx context.Context) error {
	var failed []error
	for _, stop := range t.stops {
		failed = append(failed, stop(ctx))
	}
	return errors.Join(failed...)
}

func setting(name string) string { return strings.ToLower(strings.TrimSpace(os.Getenv(name))) }

const overGRPC, overHTTP = "grpc", "http/protobuf"

// protocol returns how a signal, "TRACES" or "METRICS", is exported, or "" if it is not.
// Unlike the SDK's default, nothing is sent until an endpoint or the exporter is named.
func protocol(signal string) (string, error) {
	exporter := setting("OTEL_" + signal + "_EXPORTER")
	endpoint := cmp.Or(setting("OTEL_EXPORTER_OTLP_"+signal+"_ENDPOINT"), setting("OTEL_EXPORTER_OTLP_ENDPOINT"))
	chosen := cmp.Or(setting("OTEL_EXPORTER_OTLP_"+signal+"_PROTOCOL"), setting("OTEL_EXPORTER_OTLP_PROTOCOL"), overHTTP)
	switch {
	case setting("OTEL_SDK_DISABLED") == "true", exporter == "none", exporter == "" && endpoint == "":
		return "", nil
	case exporter != "" && exporter != "otlp":
		return "", fmt.Errorf("OTEL_%s_EXPORTER must be otlp or none, not %q; for Prometheus set POSTERN_OPS_ADDR", signal, exporter)
	case endpoint != "" && !strings.HasPrefix(endpoint, "http://") && !strings.HasPrefix(endpoint, "https://"):
		return "", fmt.Errorf("the OTLP endpoint for %s must start with http:// or https://, as in OTEL_EXPORTER_OTLP_ENDPOINT=http://collector:4318", strings.ToLower(signal))
	case chosen != overGRPC && chosen != overHTTP:
		return "", fmt.Errorf("the OTLP protocol for %s (OTEL_EXPORTER_OTLP_PROTOCOL) must be %s or %s, not %q", strings.ToLower(signal), overHTTP, overGRPC, chosen)
	}
	return chosen, nil
}

func (t *Telemetry) startTraces(ctx context.Context, about *resource.Resource) error {
	var exporter sdktrace.SpanExporter
	chosen, err := protocol("TRACES")
	switch chosen {
	case overGRPC:
		exporter, err = otlptracegrpc.New(ctx)
	case overHTTP:
		exporter, err = otlptracehttp.New(ctx)
	}
	if err != nil || exporter == nil {
		return err
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithResource(about), sdktrace.WithBatcher(exporter))
	t.Traces, t.stops = provider, append(t.stops, provider.Shutdown)
	return nil
}

func (t *Telemetry) startMetrics(ctx context.Context, about *resource.Resource, scraped bool) error {
	var exporter sdkmetric.Exporter
	chosen, err := protocol("METRICS")
	switch chosen {
	case overGRPC:
		exporter, err = otlpmetricgrpc.New(ctx)
	case overHTTP:
		exporter, err = otlpmetrichttp.New(ctx)
	}
	if err != nil || exporter == nil && !scraped {
		return err
	}
	options := []sdkmetric.Option{sdkmetric.WithResource(about)}
	if scraped {
		registry := prometheus.NewRegistry()
		reader, err := promexporter.New(promexporter.WithRegisterer(registry), promexporter.WithoutScopeInfo())
		if err != nil {
			return err
		}
		options = append(options, sdkmetric.WithReader(reader))
		t.Scrape = promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	}
	if exporter != nil {
		options = append(options, sdkmetric.WithReader(sdkmetric.NewPeriodicReader(exporter)))
	}
	provider := sdkmetric.NewMeterProvider(options...)
	t.Metrics, t.stops = provider, append(t.stops, provider.Shutdown)
	return runtime.Start(runtime.WithMeterProvider(provider))
}
