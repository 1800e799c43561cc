package node

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/postern/postern/internal/fault"
	"github.com/postern/postern/internal/httpio"
	"github.com/postern/postern/internal/platform"
	"github.com/postern/postern/internal/telemetry"
)

var (
	errNotFound    = fault.Code{Name: "NOT_FOUND", HTTP: 404, RPC: connect.CodeNotFound}
	errUnavailable = fault.Code{Name: "UNAVAILABLE", HTTP: 503, RPC: connect.CodeUnavailable}
)

// lastWords is how long, after the grace time, the calls that were cut short get to say so.
const lastWords = 2 * time.Second

func (n *Node) newServer() *http.Server {
	protocols := new(http.Protocols)
	protocols.SetHTTP1(true)
	protocols.SetUnencryptedHTTP2(true) // for gRPC
	return &http.Server{
		Handler: http.HandlerFunc(n.serve), Protocols: protocols,
		ReadHeaderTimeout: httpio.SlowPeer, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 32 << 10,
		ErrorLog: slog.NewLogLogger(n.config.Log.Handler(), slog.LevelWarn),
	}
}

func (n *Node) stopServing(grace context.Context) {
	if n.server.Shutdown(grace) == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(grace), lastWords)
	defer cancel()
	if n.server.Shutdown(ctx) != nil {
		_ = n.server.Close()
	}
}

func (n *Node) serve(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if n.answerCORS(w, r) {
		return
	}
	handler := n.handler.Load()
	if handler == nil {
		httpio.WriteError(w, errUnavailable.New("The gateway is starting. Try again in a moment."))
		return
	}
	(*handler).ServeHTTP(w, telemetry.Continue(r))
}

// answerCORS lets the tenants' origins read our answers. It reports whether the request was a preflight.
func (n *Node) answerCORS(w http.ResponseWriter, r *http.Request) bool {
	if origin := r.Header.Get("Origin"); origin != "" {
		w.Header().Set("Vary", "Origin")
		if n.settings.Load().KnowsOrigin(origin) {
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

func (n *Node) mount() http.Handler {
	n.Routes.Handle(platform.Public, "GET /health", func(w http.ResponseWriter, _ *http.Request) {
		httpio.WriteJSON(w, http.StatusOK, map[string]any{
			"ok": true, "service": "postern", "version": n.config.Version, "now": time.Now().UTC().Format("2006-01-02T15:04:05.000Z"),
		})
	})
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		httpio.WriteError(w, errNotFound.New("There is no such route. Check the path and the method."))
	})
	for _, route := range n.Routes.HTTP {
		mux.Handle(route.Pattern, n.telemetry.Route(route.Pattern, route.Handler))
	}
	n.mountRPC(mux)
	return mux
}
