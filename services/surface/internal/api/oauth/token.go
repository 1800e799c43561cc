package oauth

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"net/url"
	"strings"

	delegationv1 "github.com/postern/postern/gen/postern/delegation/v1"
	"github.com/postern/postern/internal/fault"
	"github.com/postern/postern/internal/token"
)

const maxTokenRequest = 16 << 10

// authenticate reads a client's form, and returns the client's id. One that has a metadata document is public, and needs no look-up.
func (s *Server) authenticate(w http.ResponseWriter, r *http.Request) (form url.Values, id string, err error) {
	if form, err = readForm(w, r, maxTokenRequest); err != nil {
		return nil, "", err
	}
	if user, password, basic := r.BasicAuth(); basic {
		user, _ = url.QueryUnescape(user)
		if cmp.Or(form.Get("client_id"), user) != user {
			return nil, "", errInvalidRequest.New("The Authorization header and client_id name different clients.")
		}
		form.Set("client_id", user)
		form.Set("client_secret", password)
	}
	if err := once(form, "client_id", "client_secret", "grant_type", "code", "code_verifier", "redirect_uri", "refresh_token", "token"); err != nil {
		return nil, "", err
	}
	if id = form.Get("client_id"); isDocument(id) {
		return form, id, nil
	}
	client, err := s.sessions.Store.Client(r.Context(), id)
	switch {
	case err != nil:
	case client.ID == "":
		err = errInvalidClient.New("client_id is missing, or names no registered client. Register again.")
	case client.SecretHash != "" && client.SecretHash != token.Hash(form.Get("client_secret")):
		err = errInvalidClient.New("The client's secret is missing or wrong.")
	}
	return form, id, err
}

func (s *Server) token(w http.ResponseWriter, r *http.Request) (any, error) {
	form, clientID, err := s.authenticate(w, r)
	if err != nil {
		return nil, err
	}
	request := &delegationv1.ExchangeRequest{Terms: &delegationv1.OAuthTerms{ClientId: clientID}}
	// The base URL stands for whatever the grant has, which may be from a time of fewer addresses.
	if request.Terms.Resources, err = s.resources(form, nil); err != nil {
		return nil, err
	}
	switch form.Get("grant_type") {
	case "authorization_code":
		verifier := form.Get("code_verifier")
		if form.Get("code") == "" || verifier == "" {
			return nil, errInvalidRequest.New("code and code_verifier are both needed.")
		}
		if len(verifier) < 43 || len(verifier) > 128 {
			return nil, errInvalidGrant.New("A code_verifier has 43 to 128 characters.")
		}
		digest := sha256.Sum256([]byte(verifier))
		request.Grant = &delegationv1.ExchangeRequest_Code{Code: form.Get("code")}
		request.Terms.RedirectUri, request.Terms.CodeChallenge = form.Get("redirect_uri"), base64.RawURLEncoding.EncodeToString(digest[:])
	case "refresh_token":
		if form.Get("refresh_token") == "" {
			return nil, errInvalidRequest.New("refresh_token is missing.")
		}
		request.Grant = &delegationv1.ExchangeRequest_RefreshToken{RefreshToken: form.Get("refresh_token")}
	case "":
		return nil, errInvalidRequest.New("grant_type is missing.")
	default:
		return nil, errGrantType.New("grant_type must be authorization_code or refresh_token.")
	}
	tokens, err := s.sessions.Exchange(r.Context(), request)
	if err != nil {
		return nil, err
	}
	if tokens.GetError() != "" {
		return nil, fault.Code{Name: tokens.GetError(), HTTP: http.StatusBadRequest}.New("%s", tokens.GetErrorDescription())
	}
	if !isDocument(clientID) {
		if err := s.sessions.Store.KeepClient(r.Context(), clientID, keepUsed); err != nil {
			s.env.Log.WarnContext(r.Context(), "an OAuth client's registration was not renewed", "error", err)
		}
	}
	entries := make([]string, len(tokens.GetScope()))
	for i, entry := range tokens.GetScope() {
		entries[i] = scopeToken(entry)
	}
	return map[string]any{
		"access_token": tokens.GetAccessToken(), "token_type": "Bearer", "expires_in": tokens.GetExpiresInMs() / 1000,
		"refresh_token": tokens.GetRefreshToken(), "scope": strings.Join(entries, " "),
	}, nil
}

// scopeToken spells a scope entry for OAuth, which allows no space, quote or letter beyond ASCII in one.
func scopeToken(entry string) string { return strings.ReplaceAll(url.PathEscape(entry), "%2A", "*") }

// revoke is RFC 7009. Either token ends the whole grant.
func (s *Server) revoke(w http.ResponseWriter, r *http.Request) (any, error) {
	form, clientID, err := s.authenticate(w, r)
	if err != nil {
		return nil, err
	}
	if form.Get("token") == "" {
		return nil, errInvalidRequest.New("token is missing.")
	}
	wrongClient, err := s.sessions.Delegation.Surrender(r.Context(), form.Get("token"), clientID)
	if wrongClient {
		return nil, errInvalidGrant.New("The token belongs to another client.")
	}
	return struct{}{}, err
}
