package delegation_test

import (
	"testing"
	"time"

	v1 "github.com/postern/postern/gen/postern/delegation/v1"
	"github.com/postern/postern/gen/postern/delegation/v1/delegationv1connect"
	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/database/databasetest"
	"github.com/postern/postern/internal/node"
	. "github.com/postern/postern/internal/node/backendtest" //nolint:revive // a test's vocabulary
	"github.com/postern/postern/internal/node/nodetest"
)

const (
	invalid  = "DELEGATION_INVALID_REQUEST"
	unknown  = "DELEGATION_INVALID_CREDENTIAL"
	mismatch = "DELEGATION_BINDING_MISMATCH"
	notFound = "DELEGATION_NOT_FOUND"
	revoked  = "DELEGATION_REVOKED"
	expired  = "DELEGATION_EXPIRED"
	internal = "DELEGATION_INTERNAL_ERROR"
)

// user adds the service's RPCs to a back end's user.
type user struct{ User }

type rig struct {
	user
	node *node.Node
	db   database.Config
}

func start(t *testing.T, c node.Config) rig {
	n := nodetest.Start(t, c)
	return rig{user{Acme(t, n.URL, "zoë.*")}, n, database.Config{URL: c.DatabaseURL, Dir: c.DataDir}}
}

func onEachDatabase(t *testing.T, test func(*testing.T, rig)) {
	t.Parallel()
	databasetest.Each(t, func(t *testing.T, db database.Config) { test(t, start(t, nodetest.Config(t, db, "delegation"))) })
}

func (u user) rpc() delegationv1connect.DelegationServiceClient {
	return delegationv1connect.NewDelegationServiceClient(u.RPC())
}

func (u user) authority() delegationv1connect.AuthorityServiceClient {
	return delegationv1connect.NewAuthorityServiceClient(u.RPC())
}

func (u user) with(token string) user {
	u.Bearer = token
	return u
}

func (u user) issue(agent string) *v1.IssueResponse {
	u.T.Helper()
	return Must(u.rpc().Issue(u.T.Context(), &v1.IssueRequest{AgentId: agent, Scope: []string{"orders"}}))(u.T)
}

func (u user) issueExpired() *v1.IssueResponse {
	u.T.Helper()
	issued := Must(u.rpc().Issue(u.T.Context(), &v1.IssueRequest{AgentId: "late", Scope: []string{"orders"}, TtlMs: new(int64(1))}))(u.T)
	nodetest.Eventually(u.T, "the token expires", func() bool { return u.standing(issued.GetToken()) == expired })
	return issued
}

func (u user) pair(page string) *v1.PairResponse {
	u.T.Helper()
	return Must(u.authority().Pair(u.T.Context(), &v1.PairRequest{
		TenantId: "acme", UserId: u.ID, AgentId: "paired", Scope: []string{"*"}, PageSessionId: page, ExpiresAt: time.Now().Add(time.Hour).UnixMilli(),
	}))(u.T)
}

func (u user) rotate(token string) (*v1.RotateResponse, error) {
	return u.rpc().Rotate(u.T.Context(), &v1.RotateRequest{Token: token})
}

func (u user) revoke(token string) (*v1.RevokeResponse, error) {
	return u.rpc().Revoke(u.T.Context(), &v1.RevokeRequest{Token: token})
}

func (u user) revokeByID(credential *v1.Credential) (*v1.RevokeByIdResponse, error) {
	return u.rpc().RevokeById(u.T.Context(), &v1.RevokeByIdRequest{DelegationId: credential.GetDelegationId()})
}

// standing is the code that introspection gives, or "" for a live token.
func (u user) standing(token string) string {
	return Code(u.rpc().Introspect(u.T.Context(), &v1.IntrospectRequest{Token: token}))
}
