package released_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/postern/postern/e2e/internal/cluster"
	"github.com/postern/postern/e2e/internal/rig"
	"github.com/postern/postern/internal/bus/bustest"
	"github.com/postern/postern/internal/database/databasetest"
	"github.com/postern/postern/internal/gatewaytest"
	. "github.com/postern/postern/internal/node/backendtest" //nolint:revive // a test's vocabulary
)

const clusterTenants = `
limits: {maxPairingClaimsPerWindow: 100000}
tenants:
  - {id: shop, origin: "` + cluster.Origin + `", rateLimit: {maxRequests: 1000000}}
`

func TestARollingUpgradeUnderTraffic(t *testing.T) {
	t.Parallel()
	programs := map[string]version{"released": released(t).program(t), "today": today.program(t)}
	t.Run("together", func(t *testing.T) {
		t.Parallel()
		upgrade(t, cluster.Config{AllInOne: 2}, programs, []string{"postern-1"}, []string{"postern-2"})
	})
	// The manual asks for no order, so each version of surface is left alone with the other version of the rest.
	t.Run("apart", func(t *testing.T) {
		t.Parallel()
		upgrade(t, cluster.Config{Replicas: map[string]int{"surface": 2, "delegation": 2, "continuity": 2, "audit": 2}}, programs,
			[]string{"surface-1"}, []string{"delegation-1", "continuity-1", "audit-1"}, []string{"delegation-2", "continuity-2", "audit-2"}, []string{"surface-2"})
	})
}

// program builds testdata/program with this version's Go client and Go host.
func (v version) program(t *testing.T) version {
	binary := filepath.Join(t.TempDir(), "program")
	run(t, v.source, "go", "build", "-o", binary, filepath.Join(today.source, "e2e/released/testdata/program/main.go"))
	return version{binary: func(testing.TB) string { return binary }}
}

// upgrade starts the release, and replaces the processes of each step together. The first and the last step each have one replica of surface.
func upgrade(t *testing.T, config cluster.Config, programs map[string]version, steps ...[]string) {
	old := released(t)
	config.Tenants, config.DatabaseURL, config.NATSURL = clusterTenants, databasetest.Postgres(t).URL, startNATS(t, old, config.AllInOne == 0)
	config.Env = func(id string, env map[string]string) {
		user, _, _ := strings.Cut(id, "-")
		if config.AllInOne == 0 {
			user = "postern." + user
		}
		env["POSTERN_NATS_URL"], env["POSTERN_SHUTDOWN_DELAY"] = "nats://"+user+":secret@"+config.NATSURL, cluster.ShutdownDelay
	}
	c := cluster.New(t, config)
	for _, id := range c.IDs("") {
		c.Args(id)[0] = old.binary(t)
	}
	c.Up(c.IDs("")...)
	traffic := startTraffic(t, c, programs)
	traffic.goesOn()
	auditor, checkpoint := []string{"POSTERN_URL=" + c.URL, "POSTERN_KEY=" + c.AdminToken, "POSTERN_TENANT=shop"}, filepath.Join(t.TempDir(), "checkpoint")
	c.For(t).Audited("shop", 1, object{"requestId": "visitor-0", "outcome": "completed"})
	Must(0, os.WriteFile(checkpoint, []byte(old.start(t, auditor, "audit", "checkpoint").Exits(0).Stdout()), 0o600))(t)
	if config.AllInOne == 0 { // the step is optional
		psql(t, config.DatabaseURL, manual(t, "-- Build the indexes"))
	}

	first, last := steps[0][0], steps[len(steps)-1][0]
	for _, ids := range steps {
		for _, id := range ids {
			c.Process(id).Signal(syscall.SIGTERM)
		}
		for _, id := range ids {
			if c.Process(id).Exits(0); id == last {
				t.Log("The release does not start again on the migrated schema.")
				c.Launch(id)
				c.Process(id).Exits(1).Expect("newer than this binary")
			}
			c.Args(id)[0] = today.binary(t)
		}
		c.Up(ids...)
		if ids[0] == first {
			checkSeveralAgents(t, asShop(c.At(last)), asShop(c.At(first)))
			if config.AllInOne > 0 { // apart, no delegation service lends yet
				checkLentToken(t, config.DatabaseURL, asShop(c.At(last)), asShop(c.At(first)))
			}
			t.Log("The release takes no tenants file with a policy, which it would not enforce.")
			c.Write("tenants.yaml", clusterTenants+`  - {id: strict, origin: "https://strict.example", policy: [{name: all, when: "true", then: deny}]}`)
			c.Process(last).Signal(syscall.SIGHUP)
			c.Process(last).Expect(`not reloaded.*policy`)
			c.Write("tenants.yaml", clusterTenants)
		}
		traffic.goesOn()
	}
	traffic.end()
	for _, v := range []version{old, today} {
		v.start(t, auditor, "audit", "verify", "--checkpoint", checkpoint).Exits(0)
	}
}

// startNATS returns the address of a server that has this version's accounts file, with the password "secret" for every user.
func startNATS(t *testing.T, v version, perService bool) string {
	tenants := filepath.Join(t.TempDir(), "tenants.yaml")
	Must(0, os.WriteFile(tenants, []byte(clusterTenants), 0o600))(t)
	accounts := v.start(t, nil, "nats", "accounts", "--config", tenants, fmt.Sprint("--per-service=", perService)).Exits(0).Stdout()
	return bustest.Start(t, regexp.MustCompile(`\$POSTERN_NATS_PASSWORD\w*`).ReplaceAllString(accounts, "secret")).Addr
}

// checkSeveralAgents calls each version for a page that the other has.
func checkSeveralAgents(t *testing.T, old, newer gatewaytest.Gateway) {
	hello := object{"features": []string{"agents"}, "maxAgents": 3}
	session := newer.Session("ann")
	session.AgentURL = old.URL
	page := session.ConnectWith(hello)
	first, second := page.Pair("add"), page.Pair("delete")
	first.Invoke("r1", "add", nil).Is(200)
	second.Invoke("r2", "delete", nil).Is(200)
	old.Claim(page.Code().Text("code")).Is(409, "error.code", "AGENT_SESSION_ACTIVE")

	t.Log("At the released replica the page has its first agent alone, whatever it asks for.")
	session.URL = old.URL
	page = session.ConnectWith(hello)
	second.URL = newer.URL
	second.Invoke("r3", "delete", nil).Is(409, "error.executed", "no")
	first.Invoke("r4", "add", nil).Is(200)
	newer.Claim(page.Code().Text("code")).Is(409, "error.code", "AGENT_SESSION_ACTIVE")
	page.Ran("r4")

	session.URL = newer.URL
	session.ConnectWith(hello).Frame("type", "hello_ack").Has(t, "sessionIds.#", "2")
	second.Invoke("r3", "delete", nil).Is(200)
	old.Keyed(http.MethodDelete, "/admin/page-sessions/"+session.ID, nil).Is(200)
	second.Describe().Is(401, "error.code", "SESSION_REVOKED")
}

// checkLentToken has the release, which recalls nothing, replace a token that the new replica has borrowed.
func checkLentToken(t *testing.T, database string, old, newer gatewaytest.Gateway) {
	_, agent := newer.Paired("lena")
	ping := func() gatewaytest.Reply {
		return agent.Call(http.MethodPost, "/mcp", object{"jsonrpc": "2.0", "id": 1, "method": "ping"})
	}
	burst := func() {
		var pings sync.WaitGroup
		for range 20 {
			pings.Go(func() { ping() })
		}
		pings.Wait()
	}
	rig.Eventually(t, "the new replica has a lease", func() bool {
		burst()
		leases := psql(t, database, `SELECT FROM postern_delegation.borrowers WHERE ends_at > extract(epoch FROM now()) * 1000`)
		return strings.Contains(leases.Stdout(), "(1 row)")
	})
	burst()
	ping().Is(200)
	atOld := agent
	atOld.URL = old.URL
	atOld.Call(http.MethodPost, "/v1/agent-sessions/rotate", nil).Is(200)
	ping().Is(401)
}
