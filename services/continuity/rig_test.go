package continuity_test

import (
	"fmt"
	"testing"

	v1 "github.com/postern/postern/gen/postern/continuity/v1"
	"github.com/postern/postern/gen/postern/continuity/v1/continuityv1connect"
	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/database/databasetest"
	"github.com/postern/postern/internal/node"
	. "github.com/postern/postern/internal/node/backendtest" //nolint:revive // a test's vocabulary
	"github.com/postern/postern/internal/node/nodetest"
)

const (
	base   = "/pling/continuity/tasks"
	minute = int64(60_000)
	hour   = 60 * minute
)

// user adds the service's RPCs to a back end's user.
type user struct{ User }

type rig struct {
	user
	node   *node.Node
	config node.Config
	db     *database.DB
}

func start(t *testing.T, c node.Config) rig {
	n := nodetest.Start(t, c)
	return rig{user{Acme(t, n.URL, "zoë.*")}, n, c, Database(t, database.Config{URL: c.DatabaseURL, Dir: c.DataDir}, "continuity")}
}

func onEachDatabase(t *testing.T, test func(*testing.T, rig)) {
	t.Parallel()
	databasetest.Each(t, func(t *testing.T, db database.Config) { test(t, start(t, nodetest.Config(t, db, "continuity"))) })
}

// pass makes every task older, as if that many milliseconds had gone by.
func (r rig) pass(ms int64) {
	Must(r.db.Exec(r.T.Context(), `UPDATE tasks SET updated_at = updated_at - $1, gone_at = gone_at - $1, lease_expires_at = lease_expires_at - $1`, ms))(r.T)
}

func envelope(id, status string) string {
	return fmt.Sprintf(`{"version":2,"sessionId":%q,"revision":7,"status":%q,"summary":"private","messages":[],"events":[]}`, id, status)
}

func (u user) rpc() continuityv1connect.ContinuityServiceClient {
	return continuityv1connect.NewContinuityServiceClient(u.RPC())
}

func (u user) tryCreate(id string) (*v1.CreateResponse, error) {
	return u.rpc().Create(u.T.Context(), &v1.CreateRequest{EnvelopeJson: envelope(id, "done"), OwnerId: "laptop", TtlMs: 10 * minute})
}

func (u user) create(id string) *v1.Grant {
	u.T.Helper()
	return Must(u.tryCreate(id))(u.T).GetGrant()
}

func (u user) get(id string) string {
	u.T.Helper()
	return Must(u.rpc().Get(u.T.Context(), &v1.GetRequest{SessionId: id}))(u.T).GetEnvelopeJson()
}

func (u user) claim(id, owner string, revision int64, preempt bool) (*v1.ClaimResponse, error) {
	return u.rpc().Claim(u.T.Context(), &v1.ClaimRequest{SessionId: id, OwnerId: owner, ExpectedRevision: revision, Preempt: preempt, TtlMs: 10 * minute})
}

func (u user) renew(g *v1.Grant, ttl int64) (*v1.RenewResponse, error) {
	return u.rpc().Renew(u.T.Context(), &v1.RenewRequest{SessionId: g.GetSessionId(), OwnerId: g.GetOwnerId(), LeaseId: g.GetLeaseId(), TtlMs: ttl})
}

func (u user) save(g *v1.Grant, revision int64, status string) (*v1.SaveResponse, error) {
	return u.rpc().Save(u.T.Context(), &v1.SaveRequest{
		SessionId: g.GetSessionId(), OwnerId: g.GetOwnerId(), LeaseId: g.GetLeaseId(), ExpectedRevision: revision, EnvelopeJson: envelope("renamed", status),
	})
}

func (u user) release(g *v1.Grant) bool {
	u.T.Helper()
	return Must(u.rpc().Release(u.T.Context(), &v1.ReleaseRequest{SessionId: g.GetSessionId(), OwnerId: g.GetOwnerId(), LeaseId: g.GetLeaseId()}))(u.T).GetReleased()
}

func (u user) remove(g *v1.Grant) (*v1.RemoveResponse, error) {
	return u.rpc().Remove(u.T.Context(), &v1.RemoveRequest{SessionId: g.GetSessionId(), OwnerId: g.GetOwnerId(), LeaseId: g.GetLeaseId()})
}
