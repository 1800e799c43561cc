package node_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/postern/postern/internal/bus/bustest"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/database/databasetest"
	"github.com/postern/postern/internal/gatewaytest"
	"github.com/postern/postern/internal/node"
	"github.com/postern/postern/internal/node/backendtest"
	"github.com/postern/postern/internal/node/nodetest"
	"github.com/postern/postern/internal/token"
)

func fileOf(t testing.TB, ids ...string) *config.Settings {
	var entries []string
	for _, id := range ids {
		entries = append(entries, fmt.Sprintf("{id: %s, origin: %q}", id, shopOrigin))
	}
	settings, err := config.Parse([]byte("tenants: [" + strings.Join(entries, ", ") + "]"))
	if err != nil {
		t.Fatal(err)
	}
	return settings
}

// holdings are one of each thing that a tenant's users are given.
type holdings struct {
	page                      *gatewaytest.Page
	agent                     gatewaytest.Agent
	code, delegation, refresh string
}

var oauthTerms = object{"clientId": "host", "redirectUri": "https://host.example/back", "codeChallenge": challenge, "resources": []string{"https://gateway.example/mcp"}}

func internal(g gatewaytest.Gateway, method string, body object) gatewaytest.Reply {
	return g.Do(http.MethodPost, authorityRPC+method, body, "Postern-Service-Key", nodetest.ServiceKey)
}

func hold(g gatewaytest.Gateway) (h holdings) {
	g.T.Helper()
	h.page, h.agent = g.Paired("ann")
	h.code = g.Session("bo").Connect().Code().Is(http.StatusCreated).Text("code")
	h.delegation = g.Keyed(http.MethodPost, "/delegation/issue", issue, "Postern-User", "cy").Is(http.StatusOK).Text("credential.token")
	code := internal(g, "Pair", object{
		"tenantId": g.Tenant, "userId": "di", "agentId": "host", "scope": []string{"add"}, "expiresAt": 9999999999999, "follows": true, "oauth": oauthTerms,
	}).Is(http.StatusOK).Text("token")
	h.refresh = internal(g, "Exchange", object{"code": code, "terms": oauthTerms}).Is(http.StatusOK).Lacks("error").Text("refreshToken")
	return h
}

// areDead tries each at a gateway, which may be another than the one that gave them.
func (h holdings) areDead(g gatewaytest.Gateway) {
	g.T.Helper()
	gatewaytest.Session{Gateway: g, Token: h.page.Token}.Code().Is(http.StatusUnauthorized)
	gatewaytest.Agent{Gateway: g, Token: h.agent.Token}.Describe().Is(http.StatusUnauthorized)
	g.Claim(h.code).Is(http.StatusNotFound, "error.code", "PAIRING_INVALID")
	if reply := introspect(g, h.delegation); reply.Status != http.StatusUnauthorized && reply.Status != http.StatusConflict {
		g.T.Errorf("the delegation is not dead: %d %s", reply.Status, reply.JSON)
	}
	internal(g, "Exchange", object{"refreshToken": h.refresh, "terms": oauthTerms}).Is(http.StatusOK, "error", "invalid_grant")
}

func introspect(g gatewaytest.Gateway, secret string) gatewaytest.Reply {
	return g.Do(http.MethodPost, "/delegation/introspect", object{}, "Authorization", "Bearer "+secret)
}

func TestARemovedTenantNeverGetsItsTokensBack(t *testing.T) {
	databasetest.Each(t, func(t *testing.T, db database.Config) {
		c := nodetest.Config(t, db)
		c.Settings = fileOf(t, "stays", "reloaded", "restarted")
		n := nodetest.Start(t, c)
		stays, reloaded, restarted := hold(tenantAt(t, n, "stays")), hold(tenantAt(t, n, "reloaded")), hold(tenantAt(t, n, "restarted"))

		admin := tenantAt(t, n, "stored")
		shop := store(admin)
		stored := hold(shop)
		manage(admin, http.MethodDelete, "", nil).Is(http.StatusOK)
		manage(admin, http.MethodDelete, "", nil).Is(http.StatusNotFound)
		stored.areDead(admin)
		stored.page.Closed(4002)
		again := store(admin)
		stored.areDead(admin)
		signIn(admin, shop.Key).Is(http.StatusUnauthorized)
		stored = hold(again)
		admin.AuditedAtLeast(1, object{"type": "tenant.removed"})
		// A replica that has missed all this asks with the generation of its page session.
		internal(admin, "Pair", object{
			"tenantId": "stored", "userId": "di", "agentId": "a", "scope": []string{"add"}, "expiresAt": 9999999999999, "follows": true, "generation": 0,
		}).Is(http.StatusUnauthorized)

		n.Reload(fileOf(t, "stays", "restarted"))
		n.Reload(c.Settings)
		reloaded.areDead(tenantAt(t, n, "reloaded"))
		reloaded.page.Closed(4002)
		hold(tenantAt(t, n, "reloaded"))

		// The surface service does not run meanwhile, and so never sees the tenant missing.
		n.Stop()
		without := nodetest.Config(t, db, "delegation")
		without.Settings = fileOf(t, "stays")
		nodetest.Start(t, without).Stop()
		n = nodetest.Start(t, c)
		admin = tenantAt(t, n, "stored")
		restarted.areDead(tenantAt(t, n, "restarted"))
		introspect(admin, stays.delegation).Is(http.StatusOK)
		signIn(admin, again.Key).Is(http.StatusCreated)

		// The file takes a stored tenant over, with its sessions and without its keys.
		n.Reload(fileOf(t, "stays", "stored"))
		introspect(admin, stored.delegation).Is(http.StatusOK)
		signIn(admin, again.Key).Is(http.StatusUnauthorized)
		manage(admin, http.MethodDelete, "", nil).Is(http.StatusConflict)
		n.Reload(fileOf(t, "stays"))
		manage(admin, http.MethodGet, "", nil).Is(http.StatusNotFound)
		stored.areDead(store(admin))
	})
}

func TestAStartWithoutTheFileRemovesNoTenant(t *testing.T) {
	t.Parallel()
	databasetest.Each(t, func(t *testing.T, db database.Config) {
		with := nodetest.Config(t, db, "delegation")
		without, demo := with, with
		with.Settings, without.Settings, demo.Settings = fileOf(t, "shop"), nil, fileOf(t, "demo")
		demo.Settings.Partial = true
		n := nodetest.Start(t, with)
		secret := tenantAt(t, n, "shop").Keyed(http.MethodPost, "/delegation/issue", issue, "Postern-User", "ann").Is(http.StatusOK).Text("credential.token")
		n.Stop()
		for _, c := range []node.Config{without, demo} {
			if n, err := node.Start(t.Context(), c); err == nil {
				n.Stop()
				t.Fatal("it has started")
			} else if !strings.Contains(err.Error(), `from a file, such as "shop"`) {
				t.Fatal(err)
			}
		}
		n = nodetest.Start(t, with)
		introspect(tenantAt(t, n, "shop"), secret).Is(http.StatusOK)
		n.Reload(fileOf(t))
		n.Stop()
		store(tenantAt(t, nodetest.Start(t, without), "shop"))
	})
}

func TestATenantThatLeftTheFileBeforeTheUpgradeIsRemoved(t *testing.T) {
	t.Parallel()
	const first = "migrations/0001_delegations.sql"
	released := fstest.MapFS{first: {Data: backendtest.Must(os.ReadFile("../../services/delegation/internal/store/" + first))(t)}}
	databasetest.Each(t, func(t *testing.T, db database.Config) {
		c, secrets := nodetest.Config(t, db, "delegation"), map[string]string{"stays": token.New(token.Delegation), "left": token.New(token.Delegation)}
		old := backendtest.Must(database.Open(t.Context(), db, "delegation"))(t)
		backendtest.Must(0, old.Migrate(t.Context(), c.Log, "delegation", released))(t)
		for id, secret := range secrets {
			backendtest.Must(old.Exec(t.Context(), `INSERT INTO delegations (session_id, delegation_id, tenant_id, user_id, agent_id, page_session_id,
				credential_id, issued_at, expires_at, ends_at, scope) VALUES ($1, $1, $1, 'ann', 'a', '', $1, 1, $2, $2, 'add')`, id, 9999999999999))(t)
			backendtest.Must(old.Exec(t.Context(), `INSERT INTO credentials (token_hash, credential_id, session_id, kind, issued_at, expires_at, ends_at)
				VALUES ($1, $2, $2, 'access', 1, $3, $3)`, token.Hash(secret), id, 9999999999999))(t)
		}
		_ = old.Close()
		c.Settings = fileOf(t, "stays")
		admin := tenantAt(t, nodetest.Start(t, c), "left")
		store(admin)
		introspect(admin, secrets["stays"]).Is(http.StatusOK)
		introspect(admin, secrets["left"]).Is(http.StatusConflict)
	})
}

func TestReplicasWhoseFilesDiffer(t *testing.T) {
	db, nats := databasetest.Postgres(t), bustest.Start(t, "")
	start := func(ids ...string) *node.Node {
		c := nodetest.Config(t, db, "delegation")
		c.Settings, c.Bus.URL = fileOf(t, ids...), nats.Addr
		return nodetest.Start(t, c)
	}
	delegate := func(n *node.Node) string {
		return tenantAt(t, n, "new").Keyed(http.MethodPost, "/delegation/issue", issue, "Postern-User", "ann").Is(http.StatusOK).Text("credential.token")
	}
	status := func(n *node.Node, secret string) int { return introspect(tenantAt(t, n, "new"), secret).Status }
	expect := func(when string, n *node.Node, secret string, want int) {
		t.Helper()
		if got := status(n, secret); got != want {
			t.Fatalf("%s, the token gets %d, want %d", when, got, want)
		}
	}

	ahead, behind := start("old"), start("old")
	ahead.Reload(fileOf(t, "old", "new"))
	first := delegate(ahead)
	behind.Reload(fileOf(t, "old", "another"))
	behind.Stop()
	behind = start("old")
	expect("after a replica with an older file has reloaded and restarted", ahead, first, http.StatusOK)

	behind.Reload(fileOf(t, "old", "new"))
	ahead.Reload(fileOf(t, "old"))
	nodetest.Eventually(t, "a replica whose file still names the tenant stops serving it", func() bool {
		return manage(tenantAt(t, behind, "new"), http.MethodGet, "", nil).Status == http.StatusNotFound
	})
	ahead.Reload(fileOf(t, "old", "new"))
	second := delegate(ahead)
	behind.Reload(fileOf(t, "old"))
	expect("after a removal", ahead, first, http.StatusConflict)
	expect("after a late replica has repeated that removal", ahead, second, http.StatusOK)

	// A rolling restart with a file that lacks it.
	behind.Stop()
	next := start("old")
	ahead.Stop()
	next.Reload(fileOf(t, "old", "new"))
	expect("after the last replica that named the tenant has left", next, second, http.StatusConflict)
}

func TestServicesApartFollowTheStoredTenants(t *testing.T) {
	db, nats := databasetest.Postgres(t), bustest.Start(t, "")
	configure := func(service string) node.Config {
		c := nodetest.Config(t, db, service)
		c.Bus.URL = nats.Addr
		return c
	}
	owning := configure("delegation")
	owner := nodetest.Start(t, owning)
	owning.Addr = strings.TrimPrefix(owner.URL, "http://")
	surfacing := configure("surface")
	surfacing.DelegationURL = owner.URL
	surface, continuity := nodetest.Start(t, surfacing), nodetest.Start(t, configure("continuity"))
	admin, atSurface := tenantAt(t, owner, "shop"), tenantAt(t, surface, "shop")
	tasks := func(n *node.Node, key string) gatewaytest.Reply {
		return tenantAt(t, n, "shop").Keyed(http.MethodGet, "/pling/continuity/tasks", nil, "Postern-Key", key, "Postern-User", "ann")
	}
	discovered := func(id string) func() bool {
		return func() bool { return atSurface.Do(http.MethodGet, "/v1/discovery/"+id, nil).Status == http.StatusOK }
	}

	key := store(admin).Key
	admin.Eventually("the surface service has the tenant", discovered("shop"))
	admin.Eventually("the continuity service has its key", func() bool { return tasks(continuity, key).Status == http.StatusOK })

	// With NATS away no change is announced.
	nats.Stop()
	admin.Eventually("the continuity service has lost NATS", func() bool { return continuity.Bus.Down() != nil })
	tasks(continuity, key).Is(http.StatusServiceUnavailable, "error.code", "UNAVAILABLE")
	store(tenantAt(t, owner, "unannounced"))
	admin.Eventually("the surface service has asked by itself", discovered("unannounced"))
	for i := range 5 {
		name := fmt.Sprint("brief", i)
		brief := manage(admin, http.MethodPost, "/keys", object{"name": name}).Is(http.StatusCreated).Text("key")
		signIn(atSurface, brief).Is(http.StatusCreated)
		manage(admin, http.MethodDelete, "/keys/"+name, nil).Is(http.StatusOK)
		signIn(atSurface, brief).Is(http.StatusUnauthorized)
	}
	page, agent := atSurface.Paired("ann")
	manage(admin, http.MethodDelete, "", nil).Is(http.StatusOK)
	page.Code().Is(http.StatusUnauthorized)
	agent.Describe().Is(http.StatusUnauthorized)
	page.Closed(4002)
	nats.Resume()

	key = store(admin).Key
	page = atSurface.Session("ann").Connect()
	code, acme := page.Code().Is(http.StatusCreated).Text("code"), tenantAt(t, surface, "acme")
	acme.Origin = nodetest.AcmeOrigin
	ofFile := acme.Session("ann").Connect()
	owner.Stop()
	signIn(atSurface, key).Is(http.StatusServiceUnavailable)
	// For all that this replica knows, the tenant has been removed.
	page.Code().Is(http.StatusServiceUnavailable)
	atSurface.Claim(code).Is(http.StatusServiceUnavailable)
	ofFile.Code().Is(http.StatusCreated)
	signIn(tenantAt(t, surface, "acme"), nodetest.AcmeKey).Is(http.StatusCreated)
	late := nodetest.Start(t, configure("continuity"))
	tenantAt(t, late, "").Do(http.MethodGet, "/readyz", nil).Is(http.StatusServiceUnavailable)
	tasks(late, nodetest.AdminToken).Is(http.StatusServiceUnavailable)
	nodetest.Start(t, owning)
	admin.Eventually("the late replica has loaded", func() bool { return tasks(late, key).Status == http.StatusOK })
}

func TestBesideADelegationServiceThatStoresNoTenants(t *testing.T) {
	released := httptest.NewServer(http.NotFoundHandler())
	defer released.Close()
	c := nodetest.Config(t, databasetest.SQLite(t), "surface")
	c.DelegationURL = released.URL
	n := nodetest.Start(t, c)
	acme := tenantAt(t, n, "acme")
	acme.Do(http.MethodGet, "/readyz", nil).Is(http.StatusOK)
	signIn(acme, nodetest.AcmeKey).Is(http.StatusCreated)
	signIn(acme, "no key at all").Is(http.StatusUnauthorized)
	n.Stop()

	c.Settings = nil
	acme = tenantAt(t, nodetest.Start(t, c), "acme")
	acme.Do(http.MethodGet, "/readyz", nil).Is(http.StatusServiceUnavailable)
	signIn(acme, nodetest.AdminToken).Is(http.StatusServiceUnavailable)
}
