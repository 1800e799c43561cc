package telemetry

import (
	"cmp"
	"net/http"
	"strings"

	"connectrpc.com/connect/v2"
	"connectrpc.com/otelconnect"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// Continue puts the caller's traceparent into the request's context. It needs no exporter:
// the trace id still reaches logs, audit events and the page.
func Continue(r *http.Request) *http.Request {
	if len(r.Header["Traceparent"]) == 0 {
		return r
	}
	return r.WithContext(propagation.TraceContext{}.Extract(r.Context(), propagation.HeaderCarrier(r.Header)))
}

// Forward is the reverse of Continue, for a request to another service.
func Forward(r *http.Request) {
	propagation.TraceContext{}.Inject(r.Context(), propagation.HeaderCarrier(r.Header))
}

// Route gives each request of a plain HTTP route a span. It records the pattern and never the URL, which may hold a token.
func (t *Telemetry) Route(pattern string, next http.Handler) http.Handler {
	if t.Traces == nil {
		return next
	}
	tracer, attributes := t.Traces.Tracer("postern/http"), []attribute.KeyValue{attribute.String("http.route", pattern)}
	if method, path, ok := strings.Cut(pattern, " "); ok {
		attributes = []attribute.KeyValue{attribute.String("http.route", path), attribute.String("http.request.method", method)}
	}
	options := []trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindServer), trace.WithAttributes(attributes...)}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, span := tracer.Start(r.Context(), pattern, options...)
		defer span.End()
		answer := &statusWriter{ResponseWriter: w}
		next.ServeHTTP(answer, r.WithContext(ctx))
		span.SetAttributes(attribute.Int("http.response.status_code", cmp.Or(answer.status, http.StatusOK)))
		if answer.status >= http.StatusInternalServerError {
			span.SetStatus(codes.Error, "")
		}
	})
}

type statusWriter struct {
	http.ResponseWriter
	status int
}

func (w *statusWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

// Unwrap lets a handler reach deadlines and hijacking.
func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// Flush is for libraries that look for an http.Flusher.
func (w *statusWriter) Flush() { _ = http.NewResponseController(w.ResponseWriter).Flush() }

// Interceptors returns what instruments Connect servers and clients: nothing, if nothing is collected.
func (t *Telemetry) Interceptors() ([]connect.ServerInterceptor, []connect.ClientInterceptor, error) {
	if t.Traces == nil && t.Metrics == nil {
		return nil, nil, nil
	}
	traces, metrics := otelconnect.WithoutTracing(), otelconnect.WithoutMetrics()
	if t.Traces != nil {
		traces = otelconnect.WithTracerProvider(t.Traces)
	}
	if t.Metrics != nil {
		metrics = otelconnect.WithMeterProvider(t.Metrics)
	}
	options := []otelconnect.Option{traces, metrics, otelconnect.WithTrustRemote(), otelconnect.WithPropagator(propagation.TraceContext{})}
	server, err := otelconnect.NewServerInterceptor(options...)
	if err != nil {
		return nil, nil, err
	}
	client, err := otelconnect.NewClientInterceptor(options...)
	return []connect.ServerInterceptor{server}, []connect.ClientInterceptor{client}, err
}
