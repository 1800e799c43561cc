package client

import (
	"context"
	"maps"
	"net/http"
	"time"
)

// Credential is one token's turn in a delegation.
type Credential struct {
	CredentialID string `json:"credentialId"`
	DelegationID string `json:"delegationId"`
	// SessionID stays the same over rotations.
	SessionID string   `json:"sessionId"`
	UserID    string   `json:"userId"`
	AgentID   string   `json:"agentId"`
	Scope     []string `json:"scope"`
	IssuedAt  Time     `json:"issuedAt"`
	ExpiresAt Time     `json:"expiresAt"`
	RevokedAt Time     `json:"revokedAt,omitzero"`
	// Token is given once, by [User.Issue] and [User.Rotate].
	Token string `json:"token,omitzero"`
}

// IssueRequest lets an agent act for a user.
type IssueRequest struct {
	AgentID string
	Scope   []string
	// TTL defaults to 10 minutes.
	TTL time.Duration
}

// Issue starts a delegation.
func (u *User) Issue(ctx context.Context, issue IssueRequest) (*Credential, error) {
	return credential(ctx, u.gateway, request{path: "/delegation/issue", header: u.header, body: struct {
		AgentID string   `json:"agentId"`
		Scope   []string `json:"scope"`
		TTL     int64    `json:"ttlMs,omitzero"`
	}{issue.AgentID, issue.Scope, millis(issue.TTL)}})
}

// Introspect returns the credential of the agent's token, if that is live.
func (a *Agent) Introspect(ctx context.Context) (*Credential, error) {
	return credential(ctx, a.gateway, request{path: "/delegation/introspect", header: a.header, harmless: true})
}

// Rotate replaces a token of this user's. The delegation's expiry stays as it is.
func (u *User) Rotate(ctx context.Context, token string) (*Credential, error) {
	return credential(ctx, u.gateway, request{path: "/delegation/refresh", header: withToken(u.header, token)})
}

// Revoke ends the delegation of a token of this user's.
func (u *User) Revoke(ctx context.Context, token string) (*Credential, error) {
	return credential(ctx, u.gateway, request{path: "/delegation/revoke", header: withToken(u.header, token)})
}

func withToken(header http.Header, token string) http.Header {
	both := bearer(token)
	maps.Copy(both, header)
	return both
}

func credential(ctx context.Context, g *gateway, r request) (*Credential, error) {
	r.method = http.MethodPost
	answer, err := call[struct{ Credential *Credential }](ctx, g, r)
	if err == nil && answer.Credential == nil {
		return nil, foreignAnswer(r, http.StatusOK)
	}
	return answer.Credential, err
}
