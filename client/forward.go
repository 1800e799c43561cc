package client

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/postern/postern/internal/scope"
	"github.com/postern/postern/internal/wire"
)

const (
	// maxForwarded is the larger of the two families' limits. The gateway applies the smaller.
	maxForwarded = 256 << 10
	slowBrowser  = 30 * time.Second
	issuePath    = "/delegation/issue"
)

// Only these routes are forwarded, each by its own spelling, so the key opens nothing else to a browser.
var forwarded = []string{
	"GET /delegation/health", "GET /delegation/session", "GET /delegation/events",
	"POST " + issuePath, "POST /delegation/introspect", "POST /delegation/refresh", "POST /delegation/revoke",
	"GET /pling/continuity/health", "GET /pling/continuity/session", "GET /pling/continuity/events",
	"GET " + tasksPath, "POST " + tasksPath,
	"GET " + tasksPath + "/{id}", "PUT " + tasksPath + "/{id}", "DELETE " + tasksPath + "/{id}",
	"POST " + tasksPath + "/{id}/claim", "POST " + tasksPath + "/{id}/renew", "POST " + tasksPath + "/{id}/release",
}

// ForwardConfig configures [Backend.Forward].
type ForwardConfig struct {
	// User returns the id of the request's signed-in user, or "" if there is none. It is required.
	User func(*http.Request) (string, error)
	// MaxScope is the most that a browser may delegate. If it is empty, a browser can delegate nothing.
	MaxScope []string
	// Origins may call as well as the application's own origin, such as "https://app.example.com".
	Origins []string
	// Log gets the errors of User and of reaching the gateway. It defaults to [slog.Default].
	Log *slog.Logger
}

// Forward returns the handler for "/delegation/" and "/pling/continuity/", which passes a browser's requests to
// the gateway in the name of the signed-in user. It refuses requests from other sites, and passes on
// no cookie and no Postern-* header of the browser's.
func (b *Backend) Forward(config ForwardConfig) (http.Handler, error) {
	if config.User == nil {
		return nil, errors.New("ForwardConfig.User is required")
	}
	limit, err := scope.Parse(config.MaxScope, scope.MaxEntries, scope.MaxLength)
	if err != nil {
		return nil, fmt.Errorf("ForwardConfig.MaxScope %w", err)
	}
	f := &forwarder{b, config.User, limit, http.NewCrossOriginProtection(), cmp.Or(config.Log, slog.Default())}
	for _, origin := range config.Origins {
		if err := f.sites.AddTrustedOrigin(origin); err != nil {
			return nil, fmt.Errorf("ForwardConfig.Origins: %w", err)
		}
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		refuse(w, r, http.StatusNotFound, "DELEGATION_NOT_FOUND", "NOT_FOUND", "There is no such route. Check the path and the method.")
	})
	for _, pattern := range forwarded {
		_, path, _ := strings.Cut(pattern, " ")
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			f.serve(w, r, strings.Replace(path, "{id}", segment(r.PathValue("id")), 1))
		})
	}
	return mux, nil
}

type forwarder struct {
	backend *Backend
	user    func(*http.Request) (string, error)
	limit   scope.Scope
	sites   *http.CrossOriginProtection
	log     *slog.Logger
}

func (f *forwarder) serve(w http.ResponseWriter, r *http.Request, path string) {
	// Checked as a POST, since a GET too can use up one of the user's event streams.
	if f.sites.Check(&http.Request{Method: http.MethodPost, Host: r.Host, Header: r.Header, URL: r.URL}) != nil {
		refuse(w, r, http.StatusForbidden, "ORIGIN_NOT_ALLOWED", "ORIGIN_NOT_ALLOWED", "The request comes from another site.")
		return
	}
	user, err := f.user(r)
	if err != nil {
		f.fail(w, r, http.StatusInternalServerError, "The application could not tell who is signed in.", err)
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxForwarded))
	if err != nil {
		refuseBody(w, r, "The body is too large, or did not arrive whole.")
		return
	}
	if path == issuePath && user != "" && !f.mayIssue(w, r, body) {
		return
	}
	outgoing, err := http.NewRequestWithContext(r.Context(), r.Method, f.backend.gateway.base+path, bytes.NewReader(body))
	if err != nil {
		f.fail(w, r, http.StatusInternalServerError, "The request could not be forwarded.", err)
		return
	}
	// With no user the key stays here, and the gateway answers as it does to anyone.
	if user != "" {
		outgoing.Header = f.backend.User(user).header
	}
	copyHeaders(outgoing.Header, r.Header, "Traceparent")
	if len(body) > 0 {
		copyHeaders(outgoing.Header, r.Header, "Content-Type")
	}
	// Any other bearer token is the application's own.
	if strings.Contains(r.Header.Get("Authorization"), " plg_") {
		copyHeaders(outgoing.Header, r.Header, "Authorization")
	}
	response, err := f.backend.gateway.do(outgoing)
	if err != nil {
		f.fail(w, r, http.StatusBadGateway, "The gateway did not answer. The call may have taken effect.", err)
		return
	}
	defer response.Body.Close()
	copyHeaders(w.Header(), response.Header, "Content-Type", "Retry-After", "X-Accel-Buffering")
	begin(w, response.StatusCode)
	_, _ = io.Copy(flusher{w}, response.Body) // an event stream ends when either side leaves
}

// mayIssue reads the body with the gateway's own parser, so the two cannot see different scopes in it.
func (f *forwarder) mayIssue(w http.ResponseWriter, r *http.Request, body []byte) bool {
	var issue struct {
		Scope []string `json:"scope"`
	}
	if err := wire.Decode(body, &issue); err != nil {
		refuseBody(w, r, fmt.Sprintf("The body %v.", err))
		return false
	}
	asked, err := scope.Parse(issue.Scope, scope.MaxEntries, scope.MaxLength)
	if err != nil {
		refuseBody(w, r, fmt.Sprintf("The scope %v.", err))
		return false
	}
	entry := asked.Outside(f.limit)
	if entry != "" {
		refuse(w, r, http.StatusForbidden, "SCOPE_NOT_ALLOWED", "", fmt.Sprintf("This application does not let a browser delegate %q.", entry))
	}
	return entry == ""
}

func (f *forwarder) fail(w http.ResponseWriter, r *http.Request, status int, message string, cause error) {
	if r.Context().Err() == nil {
		f.log.ErrorContext(r.Context(), "postern: a request was not forwarded", "route", r.Pattern, "error", cause)
	}
	refuse(w, r, status, "DELEGATION_INTERNAL_ERROR", "STORE_UNAVAILABLE", message)
}

func refuseBody(w http.ResponseWriter, r *http.Request, message string) {
	status := http.StatusUnprocessableEntity
	if isDelegation(r) {
		status = http.StatusBadRequest
	}
	refuse(w, r, status, "DELEGATION_INVALID_REQUEST", "INVALID_STATE", message)
}

func isDelegation(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, "/delegation/") }

// refuse answers with the code of the request's family.
func refuse(w http.ResponseWriter, r *http.Request, status int, delegationCode, code, message string) {
	if isDelegation(r) {
		code = delegationCode
	}
	w.Header().Set("Content-Type", "application/json")
	begin(w, status)
	_, _ = w.Write(wire.Encode(map[string]any{"ok": false, "error": map[string]string{"code": code, "message": message}}))
}

func begin(w http.ResponseWriter, status int) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
}

func copyHeaders(to, from http.Header, names ...string) {
	for _, name := range names {
		if value := from.Get(name); value != "" {
			to.Set(name, value)
		}
	}
}

// flusher sends each event as it comes. Its deadline outlives the server's WriteTimeout, and drops a browser that stops reading.
type flusher struct{ w http.ResponseWriter }

func (f flusher) Write(data []byte) (int, error) {
	control := http.NewResponseController(f.w)
	_ = control.SetWriteDeadline(time.Now().Add(slowBrowser))
	n, err := f.w.Write(data)
	_ = control.Flush() // a failure shows in the next write
	return n, err
}
