// Package oauth is the authorization server for MCP hosts. It knows no users: a pairing code stands in for a sign-in,
// and what it grants is a delegation. Nothing is kept in memory between requests.
package oauth

import (
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/fault"
	"github.com/postern/postern/internal/httpio"
	"github.com/postern/postern/internal/platform"
	"github.com/postern/postern/services/surface/internal/errcode"
	"github.com/postern/postern/services/surface/internal/sessions"
)

const (
	resourceMetadata = "/.well-known/oauth-protected-resource"
	serverMetadata   = "/.well-known/oauth-authorization-server"
)

// resourcePaths are the MCP addresses. Each is a resource of its own.
var resourcePaths = []string{"/mcp", "/mcp/tools", offeredPath}

// offeredPath is the one that messages name.
const offeredPath = "/mcp/v2"

// The errors of RFC 6749, 7591 and 8707.
var (
	errInvalidRequest  = fault.Code{Name: "invalid_request", HTTP: http.StatusBadRequest}
	errInvalidClient   = fault.Code{Name: "invalid_client", HTTP: http.StatusUnauthorized}
	errInvalidGrant    = fault.Code{Name: "invalid_grant", HTTP: http.StatusBadRequest}
	errInvalidTarget   = fault.Code{Name: "invalid_target", HTTP: http.StatusBadRequest}
	errGrantType       = fault.Code{Name: "unsupported_grant_type", HTTP: http.StatusBadRequest}
	errResponseType    = fault.Code{Name: "unsupported_response_type", HTTP: http.StatusBadRequest}
	errAccessDenied    = fault.Code{Name: "access_denied", HTTP: http.StatusForbidden}
	errInvalidRedirect = fault.Code{Name: "invalid_redirect_uri", HTTP: http.StatusBadRequest}
	errInvalidMetadata = fault.Code{Name: "invalid_client_metadata", HTTP: http.StatusBadRequest}
	errTooOften        = fault.Code{Name: "temporarily_unavailable", HTTP: http.StatusTooManyRequests}
	errServer          = fault.Code{Name: "server_error", HTTP: http.StatusInternalServerError}
)

// Server serves the OAuth routes.
type Server struct {
	env      platform.Env
	sessions *sessions.Service
	// base is the issuer: the gateway's public address. basePath is its path.
	base, basePath string
	// caller names the sender of a request, for rate limits.
	caller    func(*http.Request) string
	documents *fetcher
	sameSite  *http.CrossOriginProtection
}

// New returns the Server for a gateway whose own origin is given.
func New(env platform.Env, s *sessions.Service, origin string, caller func(*http.Request) string) *Server {
	server := &Server{
		env: env, sessions: s, base: s.BaseURL, basePath: strings.TrimPrefix(s.BaseURL, origin), caller: caller,
		documents: newFetcher(publicNetwork()), sameSite: http.NewCrossOriginProtection(),
	}
	_ = server.sameSite.AddTrustedOrigin(origin) // it is a checked origin. A proxy may have changed Host.
	return server
}

// Mount adds the routes.
func (s *Server) Mount(routes *platform.Routes) {
	routes.Handle(platform.Public, "GET "+resourceMetadata, s.describeResource)
	routes.Handle(platform.Public, "GET "+resourceMetadata+"/", s.describeResource)
	routes.Handle(platform.Public, "GET "+serverMetadata, s.describeServer)
	routes.Handle(platform.Public, "GET "+serverMetadata+"/", s.describeServer)
	routes.Handle(platform.Public, "POST /oauth/register", s.answer(http.StatusCreated, s.register))
	routes.Handle(platform.Public, "POST /oauth/token", s.answer(http.StatusOK, s.token))
	routes.Handle(platform.Public, "POST /oauth/revoke", s.answer(http.StatusOK, s.revoke))
	routes.Handle(platform.Public, "GET /oauth/authorize", s.authorize)
	routes.Handle(platform.Public, "POST /oauth/authorize", s.authorize)
}

// Challenge is the WWW-Authenticate header of a 401 from the MCP address with this path.
func Challenge(base, path string, hadToken bool) string {
	challenge := `Bearer resource_metadata="` + base + resourceMetadata + strings.TrimSuffix(path, "/") + `"`
	if hadToken {
		challenge += `, error="invalid_token"`
	}
	return challenge
}

// describeResource answers under the base URL, where the challenge points, and at the host's root, where RFC 9728 looks.
func (s *Server) describeResource(w http.ResponseWriter, r *http.Request) {
	asked := strings.TrimSuffix(strings.TrimPrefix(r.URL.EscapedPath(), resourceMetadata), "/")
	for _, path := range slices.Concat(resourcePaths, []string{""}) {
		if asked == path || asked == s.basePath+path {
			httpio.WriteJSON(w, http.StatusOK, map[string]any{
				"resource": s.base + path, "authorization_servers": []string{s.base}, "bearer_methods_supported": []string{"header"},
			})
			return
		}
	}
	httpio.WriteError(w, errcode.NotFound.New("There is no such resource. The MCP address is %s.", s.base+offeredPath))
}

func (s *Server) describeServer(w http.ResponseWriter, r *http.Request) {
	if asked := strings.TrimSuffix(strings.TrimPrefix(r.URL.EscapedPath(), serverMetadata), "/"); asked != "" && asked != s.basePath {
		httpio.WriteError(w, errcode.NotFound.New("There is no such issuer. This one is %s.", s.base))
		return
	}
	httpio.WriteJSON(w, http.StatusOK, map[string]any{
		"issuer": s.base, "authorization_endpoint": s.base + "/oauth/authorize", "token_endpoint": s.base + "/oauth/token",
		"registration_endpoint": s.base + "/oauth/register", "revocation_endpoint": s.base + "/oauth/revoke",
		"response_types_supported": []string{"code"}, "response_modes_supported": []string{"query"}, "grant_types_supported": grantTypes,
		"code_challenge_methods_supported": []string{"S256"}, "token_endpoint_auth_methods_supported": authMethods,
		"revocation_endpoint_auth_methods_supported": authMethods, "client_id_metadata_document_supported": true,
		"authorization_response_iss_parameter_supported": true,
	})
}

// resources returns the MCP addresses that a request's resource parameters name. The base URL names the paths ofBase.
func (s *Server) resources(params url.Values, ofBase []string) (named []string, err error) {
	for _, given := range params["resource"] {
		if given == "" {
			continue
		}
		var asked string
		if address, err := url.Parse(given); err == nil && address.User == nil && !strings.Contains(given, "#") {
			origin, _ := config.NormalOrigin(address.Scheme + "://" + address.Host)
			asked = origin + strings.TrimSuffix(address.EscapedPath(), "/")
		}
		known := asked == s.base
		for _, path := range resourcePaths {
			if asked == s.base+path || asked == s.base && slices.Contains(ofBase, path) {
				named, known = append(named, s.base+path), true
			}
		}
		if !known {
			return nil, errInvalidTarget.New("The resource is not an MCP address of this gateway, such as %s.", s.base+offeredPath)
		}
	}
	slices.Sort(named)
	return slices.Compact(named), nil
}

// public is fault.Public in OAuth's words.
func (s *Server) public(r *http.Request, err error) *fault.Error {
	refusal := fault.Public(r.Context(), s.env.Log, err, errServer)
	if refusal.Code.HTTP == http.StatusServiceUnavailable {
		return errTooOften.Unavailable().New("%s", refusal.Message)
	}
	return refusal
}

func (s *Server) answer(status int, route func(http.ResponseWriter, *http.Request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		answer, err := route(w, r)
		if err == nil {
			httpio.WriteJSON(w, status, answer)
			return
		}
		if limited, ok := errors.AsType[*fault.Error](err); ok && limited.Code == errcode.RateLimited {
			limited.Code = errTooOften
		}
		refusal := s.public(r, err)
		if refusal.Code == errInvalidClient {
			w.Header().Set("WWW-Authenticate", `Basic realm="oauth"`)
		}
		httpio.SetRetryAfter(w, refusal.RetryAfter)
		httpio.WriteJSON(w, refusal.Code.HTTP, map[string]string{"error": refusal.Code.Name, "error_description": refusal.Message})
	}
}

// readForm reads a form-encoded body of at most limit bytes.
func readForm(w http.ResponseWriter, r *http.Request, limit int64) (url.Values, error) {
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/x-www-form-urlencoded" {
		return nil, errInvalidRequest.New("The body must be sent as application/x-www-form-urlencoded.")
	}
	r.Body = http.MaxBytesReader(w, r.Body, limit)
	if err := r.ParseForm(); err != nil {
		cause := "is not a whole, valid form"
		if _, large := errors.AsType[*http.MaxBytesError](err); large {
			cause = fmt.Sprintf("is larger than %d KiB", limit>>10)
		}
		return nil, errInvalidRequest.New("The body %s.", cause)
	}
	return r.PostForm, nil
}

// once refuses a repeat of one of these parameters, and bytes in them that no URL, id or secret has.
func once(params url.Values, names ...string) error {
	for _, name := range names {
		if len(params[name]) > 1 || !printable(params.Get(name)) {
			return errInvalidRequest.New("%s must be sent once, in printable ASCII.", name)
		}
	}
	return nil
}

func printable(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
}
