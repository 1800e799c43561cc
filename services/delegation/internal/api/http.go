package api

import (
	"net/http"
	"time"

	delegationv1 "github.com/postern/postern/gen/postern/delegation/v1"
	"github.com/postern/postern/internal/httpio"
	"github.com/postern/postern/internal/keys"
	"github.com/postern/postern/internal/platform"
	"github.com/postern/postern/internal/wire"
	"github.com/postern/postern/services/delegation/internal/authority"
)

const maxBody = 32 << 10

var streamed = map[string]string{authority.KindRotated: authority.EndingType, authority.KindRevoked: authority.EndingType}

// routes are Pling's.
type routes struct {
	*API
	httpio.OKRoutes
}

type answer = []httpio.Field

func (a *API) mountHTTP(table *platform.Routes) {
	s := routes{a, httpio.OKRoutes{Log: a.Env.Log, MaxBody: maxBody, Invalid: authority.ErrInvalidRequest, Unknown: authority.ErrInternal}}
	table.Handle(platform.Public, "GET /delegation/health", s.Handler(s.health))
	table.Handle(platform.Public, "POST /delegation/introspect", s.Handler(s.introspect))
	table.Handle(platform.Public, "/delegation/", s.Handler(notFound))
	table.Handle(platform.Keyed, "GET /delegation/session", s.Handler(s.session))
	table.Handle(platform.Keyed, "POST /delegation/issue", s.Handler(s.issue))
	table.Handle(platform.Keyed, "POST /delegation/refresh", s.Handler(s.refresh))
	table.Handle(platform.Keyed, "POST /delegation/revoke", s.Handler(s.revoke))
	table.Handle(platform.Keyed, "GET /delegation/events", s.Handler(s.events))
}

func notFound(http.ResponseWriter, *http.Request) (answer, error) {
	return nil, authority.ErrNotFound.New("There is no such route. Check the path and the method.")
}

func (s routes) health(http.ResponseWriter, *http.Request) (answer, error) {
	return answer{{Name: "instance", Value: s.Env.Replica}}, nil
}

func (s routes) session(_ http.ResponseWriter, r *http.Request) (answer, error) {
	user, err := s.user(r.Header, keys.ActForUsers)
	return answer{
		{Name: "userId", Value: user.ID}, {Name: "expiresAt", Value: time.Now().Add(time.Hour).UnixMilli()}, {Name: "instance", Value: s.Env.Replica},
	}, err
}

func (s routes) issue(w http.ResponseWriter, r *http.Request) (answer, error) {
	var body struct {
		AgentID string   `json:"agentId"`
		Scope   []string `json:"scope"`
		TTL     wire.Raw `json:"ttlMs"`
	}
	user, err := s.userAndBody(w, r, &body)
	if err != nil {
		return nil, err
	}
	request := &delegationv1.IssueRequest{AgentId: body.AgentID, Scope: body.Scope}
	if !wire.Absent(body.TTL) {
		ttl, whole := wire.Integer(body.TTL)
		if !whole {
			return nil, authority.ErrInvalidRequest.New("ttlMs must be a whole number of milliseconds.")
		}
		request.TtlMs = &ttl
	}
	return viewWithToken(s.Authority.Issue(r.Context(), user, request))
}

func (s routes) introspect(w http.ResponseWriter, r *http.Request) (answer, error) {
	if err := s.Decode(w, r, &struct{}{}); err != nil {
		return nil, err
	}
	return view(s.Authority.Introspect(r.Context(), bearer(r.Header)))
}

func (s routes) refresh(w http.ResponseWriter, r *http.Request) (answer, error) {
	user, err := s.userAndBody(w, r, &struct{}{})
	if err != nil {
		return nil, err
	}
	return viewWithToken(s.Authority.Rotate(r.Context(), user, bearer(r.Header)))
}

func (s routes) revoke(w http.ResponseWriter, r *http.Request) (answer, error) {
	user, err := s.userAndBody(w, r, &struct{}{})
	if err != nil {
		return nil, err
	}
	return view(s.Authority.Revoke(r.Context(), user, bearer(r.Header)))
}

func (s routes) events(w http.ResponseWriter, r *http.Request) (answer, error) {
	return nil, s.Feeds.ServeSSE(w, r, func() (keys.User, error) { return s.user(r.Header, keys.ActForUsers) }, streamed)
}

func (s routes) userAndBody(w http.ResponseWriter, r *http.Request, body any) (keys.User, error) {
	user, err := s.user(r.Header, keys.ActForUsers)
	if err != nil {
		return user, err
	}
	return user, s.Decode(w, r, body)
}

func bearer(header keys.Header) string { return httpio.Bearer(header.Get("Authorization")) }

func view(credential *delegationv1.Credential, err error) (answer, error) {
	if err != nil {
		return nil, err
	}
	return answer{{Name: "credential", Value: wire.Flat(credential)}}, nil
}

func viewWithToken(issued authority.Issued, err error) (answer, error) {
	if err != nil {
		return nil, err
	}
	return answer{{Name: "credential", Value: struct {
		View  wire.Raw `json:",embed"` //nolint:staticcheck // The JSON library has this option, and the linter does not know it.
		Token string   `json:"token"`
	}{wire.Flat(issued.GetCredential()), issued.Token}}}, nil
}
