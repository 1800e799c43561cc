package node_test

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/database/databasetest"
	"github.com/postern/postern/internal/gatewaytest"
	"github.com/postern/postern/internal/issuertest"
	"github.com/postern/postern/internal/node"
	"github.com/postern/postern/internal/node/backendtest"
	"github.com/postern/postern/internal/node/nodetest"
)

func tenantsOf(t *testing.T, n *node.Node) (acme, globex gatewaytest.Gateway) {
	return gatewaytest.Gateway{T: t, URL: n.URL, Tenant: "acme", Key: nodetest.AdminToken, Origin: nodetest.AcmeOrigin},
		gatewaytest.Gateway{T: t, URL: n.URL, Tenant: "globex", Key: nodetest.GlobexKey, Origin: nodetest.GlobexOrigin}
}

func TestEveryRouteThatATokenCanCallHasALimit(t *testing.T) {
	t.Parallel()
	c, issuer := nodetest.Config(t, databasetest.SQLite(t)), issuertest.Start(t)
	limits, acme := &c.Settings.Limits, c.Settings.Tenant("acme")
	limits.MaxTokenRequests, limits.MaxTokenChanges, limits.MaxSignIns, acme.RateLimit.MaxRequests = 2, 2, 2, 2
	acme.MaxGrant, acme.OIDC = acme.MaxPageSession, issuer.Config("add")
	n := nodetest.Start(t, c)
	client := gatewaytest.Gateway{T: t, URL: n.URL}.Do(http.MethodPost, "/oauth/register", table["POST /oauth/register"].body).Is(http.StatusCreated).Text("client_id")
	limited := func(r reply) bool {
		return r.status == http.StatusTooManyRequests || strings.Contains(r.body, "RATE_LIMITED") || strings.Contains(r.body, "resource_exhausted")
	}
	var w *world
	for _, route := range routesOf(n) {
		row := table[route.name]
		kinds := slices.DeleteFunc(strings.Fields(row.admits), func(kind string) bool {
			return !slices.Contains([]string{"page", "agent", "delegation", "access", "refresh", "oidc"}, kind)
		})
		// A back end calls these for a user, or with a token. Streams are bounded in number, and a revocation can be done but once.
		forUser := strings.Contains(route.name, "continuity") && !route.streams && !strings.HasSuffix(route.name, "/events")
		if row.admits == backends && (forUser || row.bearer != "" && !strings.HasSuffix(strings.ToLower(route.name), "revoke")) {
			kinds = []string{"backend"}
		}
		if len(kinds) > 0 {
			w = newWorld(t, n, client, issuer)
		}
		for _, kind := range kinds {
			sent := 0
			for got := (reply{}); !limited(got) && sent < 10; sent++ {
				got = w.send(t, n.URL, route, row, w.secrets[kind], "acme")
				if next := cmp.Or(gatewaytest.JSON(got.body).Text("token"), gatewaytest.JSON(got.body).Text("credential.token")); next != "" && kind != "oidc" {
					w.secrets["agent"], w.parts["delegationToken"] = next, next
				}
			}
			if sent == 1 || sent == 10 {
				t.Errorf("%s with the credential %q: the limit came at request %d, where 10 means never", route.name, kind, sent)
			}
		}
	}

	w = newWorld(t, n, client, issuer)
	for range 4 {
		w.agent.Status("first")
	}
	if refused := w.agent.Status("first").Is(http.StatusTooManyRequests); refused.Header.Get("Retry-After") == "" {
		t.Error("a refusal has no Retry-After")
	}
	w.agent.Cancel("first").Is(http.StatusOK)

	surrender := func() gatewaytest.Reply {
		return w.acme.Do(http.MethodPost, "/oauth/revoke", "client_id="+client+"&token="+w.secrets["refresh"], "Content-Type", "application/x-www-form-urlencoded")
	}
	for range 5 { // the revocation, and four repeats
		surrender().Is(http.StatusOK)
	}
	surrender().Is(http.StatusTooManyRequests, "error", "temporarily_unavailable")
}

func TestCodesConnectionsAndRotationsAreCountedOverAllReplicas(t *testing.T) {
	t.Parallel()
	db := databasetest.Postgres(t)
	replica := func() gatewaytest.Gateway {
		c := nodetest.Config(t, db, "surface", "delegation")
		c.DataDir, c.Settings.Limits.MaxTokenChanges = t.TempDir(), 1
		acme, _ := tenantsOf(t, nodetest.Start(t, c))
		return acme
	}
	one, other := replica(), replica()
	page, agent := one.Paired("ann")
	next := agent.Call(http.MethodPost, "/v1/agent-sessions/rotate", nil).Is(http.StatusOK).Text("token")
	other.Do(http.MethodPost, "/v1/agent-sessions/rotate", nil, "Authorization", "Bearer "+next).Is(http.StatusTooManyRequests)
	other.Do(http.MethodPost, "/delegation/introspect", nil, "Authorization", "Bearer "+next).Is(http.StatusOK)
	gatewaytest.Session{Gateway: other, Token: page.Token}.Code().Is(http.StatusTooManyRequests)
	other.Do(http.MethodGet, "/surface?token="+page.Token, nil, "Origin", other.Origin).Is(http.StatusTooManyRequests)
}

func TestWorkThatWaitsForOneTenantsQuotaLockHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	config := databasetest.Postgres(t)
	c := nodetest.Config(t, config, "surface", "delegation")
	quotas := &c.Settings.Tenant("acme").Quotas
	quotas.MaxPageSessions, quotas.MaxSockets = 100, 100
	acme, globex := tenantsOf(t, nodetest.Start(t, c))
	db, tab := backendtest.Database(t, config, "surface"), acme.Session("tab").Connect()
	waiting := func(least int) {
		acme.Eventually("the tenant's work waits for its lock", func() bool {
			return backendtest.Rows(t, db, `pg_locks WHERE locktype = 'advisory' AND NOT granted
				AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`) >= least
		})
	}
	var work sync.WaitGroup
	defer work.Wait()
	if err := db.Write(t.Context(), func(tx *database.Tx) error {
		if err := tx.Lock("quota/acme"); err != nil {
			return err
		}
		// A tab reloads. Its new socket must not hold the row that the end of the old one, in a shared commit, needs.
		work.Go(func() { tab.Connect() })
		waiting(1)
		_ = tab.Conn.CloseNow()
		acme.Eventually("the old socket's end is written", func() bool { return backendtest.Rows(t, db, `page_sessions WHERE owner <> ''`) == 0 })
		for i := range 12 {
			work.Go(func() { acme.Session(fmt.Sprint("user", i)) })
		}
		waiting(6)
		_, agent := globex.Paired("bob")
		agent.Invoke("1", "add", nil).Is(http.StatusOK)
		return nil
	}); err != nil {
		t.Fatal(err)
	}
}

func TestMetricsNameOnlyTheFirstTenants(t *testing.T) {
	t.Parallel()
	for most, labels := range map[int64][]string{
		0: {`postern_surface_pages 2`, `outcome="completed"} 2`},
		1: {`postern_surface_pages{tenant="acme"} 1`, `outcome="completed",tenant="acme"} 1`, `outcome="completed",tenant="` + config.OtherTenants + `"} 1`},
	} {
		c := nodetest.Config(t, databasetest.SQLite(t), "surface", "delegation")
		c.OpsAddr, c.Settings.Limits.MaxMetricTenants = "127.0.0.1:0", most
		n := nodetest.Start(t, c)
		acme, globex := tenantsOf(t, n)
		for _, tenant := range []gatewaytest.Gateway{globex, acme} {
			_, agent := tenant.Paired("ann")
			agent.Invoke("1", "add", nil).Is(http.StatusOK)
		}
		served := string(gatewaytest.Gateway{T: t, URL: n.OpsURL}.Do(http.MethodGet, "/metrics", nil).Is(http.StatusOK).JSON)
		if strings.Contains(served, "globex") || slices.ContainsFunc(labels, func(line string) bool { return !strings.Contains(served, line) }) {
			t.Errorf("with %d tenants named, want %q and no globex in\n%s", most, labels, served)
		}
	}
}
