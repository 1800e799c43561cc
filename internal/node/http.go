package node

import (
	"log/slog"
	"net/http"
	"strings"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/postern/postern/internal/fault"
	"github.com/postern/postern/internal/httpio"
	"github.com/postern/postern/internal/keys"
	"github.com/postern/postern/internal/openapi"
	"github.com/postern/postern/internal/platform"
	"github.com/postern/postern/internal/telemetry"
)

var (
	errNotFound    = fault.Code{Name: "NOT_FOUND", HTTP: 404, RPC: connect.CodeNotFound}
	errUnavailable = keys.ErrUnavailable
)

func (n *Node) serve(d *door, w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	excess := connOf(r).excess
	// A client that is told to leave cannot send its next call on a connection that is about to be closed.
	if excess || n.leaving.Load() {
		w.Header().Set("Connection", "close")
	}
	if n.answerProbe(w, r) || n.answerCORS(w, r) {
		return
	}
	requests, limit := d.requests.Add(1), int64(n.config.MaxConnections)
	defer d.requests.Add(-1)
	switch handler := d.handler.Load(); {
	case limit > 0 && requests > limit && r.ProtoMajor > 1:
		refuse(w, r, "The gateway has as many requests open as it takes. Nothing was done. Try again in a moment.")
	case excess:
		refuse(w, r, "The gateway has as many connections as it takes. Nothing was done. Try again in a moment.")
	case handler == nil:
		refuse(w, r, "The gateway is starting. Nothing was done. Try again in a moment.")
	case !n.tenants.Ready():
		refuse(w, r, noTenantsYet+" Nothing was done. Try again in a moment.")
	default:
		(*handler).ServeHTTP(w, telemetry.Continue(r))
	}
}

func refuse(w http.ResponseWriter, r *http.Request, why string) {
	refusal := errUnavailable.New("%s", why)
	// Whoever asks about an earlier invoke would take "no" to be about that.
	if !strings.HasPrefix(r.URL.Path, "/v1/surface/requests/") {
		refusal.Executed = "no"
	}
	httpio.WriteError(w, refusal)
}

// answerCORS lets the tenants' origins read our answers. It reports whether the request was a preflight.
func (n *Node) answerCORS(w http.ResponseWriter, r *http.Request) bool {
	if origin := r.Header.Get("Origin"); origin != "" {
		w.Header().Set("Vary", "Origin")
		if n.settings.Load().KnowsOrigin(origin) || openToAll(r.URL.Path) {
			w.Header().Set("Access-Control-Allow-Origin", origin)
			w.Header().Set("Access-Control-Expose-Headers", "Retry-After, WWW-Authenticate, Grpc-Status, Grpc-Message, Grpc-Status-Details-Bin")
			if r.Method == http.MethodOptions {
				w.Header().Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
				w.Header().Set("Access-Control-Allow-Headers", "Authorization, Content-Type, Traceparent, Mcp-Protocol-Version, Mcp-Method, Mcp-Name, "+
					"Connect-Protocol-Version, Connect-Timeout-Ms, Grpc-Timeout, X-Grpc-Web, X-User-Agent")
				w.Header().Set("Access-Control-Max-Age", "600")
			}
		}
	}
	if r.Method == http.MethodOptions {
		w.WriteHeader(http.StatusNoContent)
	}
	return r.Method == http.MethodOptions
}

// openToAll holds for the routes that an OAuth client calls from an origin of its own. None of them reads a cookie.
func openToAll(path string) bool {
	return strings.HasPrefix(path, "/.well-known/oauth-") || path == "/oauth/register" || path == "/oauth/token" || path == "/oauth/revoke"
}

func (n *Node) mount() {
	n.Routes.Handle(platform.Public, "GET /openapi.json", openapi.Serve)
	n.Routes.Handle(platform.Public, "GET /health", func(w http.ResponseWriter, _ *http.Request) {
		httpio.WriteJSON(w, http.StatusOK, map[string]any{
			"ok": true, "service": "postern", "version": n.config.Version, "now": time.Now().UTC().Format("2006-01-02T15:04:05.000Z"),
		})
	})
	for _, d := range n.doors {
		d.handler.Store(new(n.router(d.publicOnly)))
	}
}

func (n *Node) router(publicOnly bool) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		httpio.WriteError(w, errNotFound.New("There is no such route. Check the path and the method."))
	})
	for _, route := range n.Routes.HTTP {
		if route.Audience == platform.Public || !publicOnly {
			mux.Handle(route.Pattern, n.telemetry.Route(route.Pattern, route.Handler))
		}
	}
	n.mountRPC(mux, publicOnly)
	return n.admit(mux)
}

// serverLog gives all of net/http's lines one message. Each names its peer, so a flood of them would not count as repeats.
type serverLog struct{ log *slog.Logger }

func (s serverLog) Write(line []byte) (int, error) {
	s.log.Warn("the HTTP server reported an error", "error", strings.TrimSpace(string(line)))
	return len(line), nil
}
