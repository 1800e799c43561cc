package e2e_test

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/e2e/internal/cluster"
	"github.com/postern/postern/e2e/internal/rig"
)

// works waits until an invoke through this replica succeeds. Each try has a new id.
func (r twoReplicas) works(at cluster.Client) {
	r.Helper()
	rig.Eventually(r, "an invoke succeeds", func() bool { return at.Invoke(r.token, rand.Text(), cluster.Echo, nil).Status == http.StatusOK })
}

func (r twoReplicas) ready(id string, want int) {
	r.Helper()
	rig.Eventually(r, fmt.Sprint("/readyz is ", want), func() bool { return r.c.OpsAt(id).Do(http.MethodGet, "/readyz", nil).Status == want })
	r.c.OpsAt(id).For(r).Do(http.MethodGet, "/livez", nil).Is(200)
}

// The steps share a cluster, whose processes belong to the whole test, so they are no subtests.
func TestClusterRidesOutOutages(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, cluster.Config{Tenants: clusterTenants, Env: func(_ string, env map[string]string) { env["POSTERN_SHUTDOWN_GRACE"] = "1s" }})
	startInTheWorstOrder(t, c)
	for i, step := range []func(twoReplicas){killAReplica, freezeAReplica, outlastTheGrace, loseAReply, loseNATS, losePostgres, loseDelegationAndAudit} {
		began := time.Now()
		step(onTwoReplicas(t, c, "demo"))
		t.Logf("step %d took %v", i+1, time.Since(began).Round(time.Second))
	}

	c.SQL(`INSERT INTO postern_surface.surface_migrations (version_id, is_applied) VALUES (9999, true)`)
	c.Kill("surface-1")
	c.Launch("surface-1")
	c.Process("surface-1").Exits(1).Expect("newer than this binary's")
}

// Both surface replicas wait for an empty database, and so migrate it together.
func startInTheWorstOrder(t *testing.T, c *cluster.Cluster) {
	c.Launch("surface-1", "surface-2")
	c.Process("surface-1").Expect("waiting for PostgreSQL")
	c.Process("surface-2").Expect("waiting for PostgreSQL")
	c.At("surface-1").Do(http.MethodGet, "/livez", nil).Is(200)
	c.At("surface-1").Do(http.MethodGet, "/readyz", nil).Is(503)
	c.At("surface-1").CreatePage("demo", "ada").Is(503, "error.code", "UNAVAILABLE")
	c.Up("postgres")
	c.Process("surface-1").Expect(`"serving"`)
	mustContain(t, c.At("surface-1").Do(http.MethodGet, "/readyz", nil).Is(503).Raw, "NATS")
	c.Up("audit-1", "continuity-1", "delegation-1", "nats-1", "nats-2", "nats-3")
	c.Await("surface-1", "surface-2")
	awaitStreams(t, c)
}

func killAReplica(r twoReplicas) {
	open := r.begin(r.b, "open")
	r.c.Kill(r.idA)
	open().Is(502, "error.code", "GATEWAY_SHUTDOWN", "error.executed", "unknown")
	// The call ended because the lease ran out, and that same lease made the page count as connected.
	r.page.Code(r.b).Is(409, "error.code", "PAGE_NOT_CONNECTED")
	r.b.Status(r.token, "open", 0).Is(200, "response.error.executed", "unknown")
	r.b.Invoke(r.token, "away", cluster.Echo, nil).Is(409, "error.code", "PAGE_NOT_CONNECTED", "error.executed", "no")
	r.b.Invoke(r.token, "open", cluster.Echo, nil).Is(409, "error.code", "REPLAY_DETECTED")
	r.audited("open", "unknown")

	r.page.Connect(r.b)
	r.page.Answer("open", "late")
	r.c.Up(r.idA)
	r.audited("open", "completed")
	r.a.Status(r.token, "open", 0).Is(200, "response.result.result", "late")
	r.ran("open")
}

// A replica that wakes after the others gave it up must not send what it was handed, nor keep its pages.
func freezeAReplica(r twoReplicas) {
	idle := onTwoReplicas(r.T, r.c, "demo")
	r.c.Pause(r.idA)
	r.b.Invoke(r.token, "frozen", cluster.Echo, nil).Is(502, "error.executed", "unknown")
	rig.Eventually(r, "the frozen replica is buried", func() bool { return r.c.SQL(`SELECT COUNT(*) FROM postern_surface.replicas`) == "1" })
	r.c.Continue(r.idA)
	r.closedWith(r.socket, 1001)
	r.closedSoon(idle.socket, 1001)
	r.ran()
	r.c.Await(r.idA)
	r.page.Connect(r.a)
	r.works(r.b)
}

func outlastTheGrace(r twoReplicas) {
	open := r.begin(r.b, "open")
	r.c.Restart(r.idB)
	open().Is(502, "error.code", "GATEWAY_SHUTDOWN", "error.executed", "unknown")
	r.ran("open")
}

func loseAReply(r twoReplicas) {
	open, link := r.begin(r.b, "open"), r.c.Link(r.idA, "nats")
	link.Stall()
	r.page.Answer("open", "kept")
	r.a.Status(r.token, "open", 45000).Is(200, "state", "done")
	link.Cut()
	link.Mend()
	open().Is(200, "result.result", "kept")
	r.ran("open")
}

func loseNATS(r twoReplicas) {
	r.b.Invoke(r.token, "ask", cluster.Ask, nil).Is(202)
	r.c.Kill("nats-1")
	rig.Eventually(r, "two servers are enough", func() bool { return r.b.Status(r.token, "ask", 0).Text("state") == "pending_approval" })
	r.c.Kill("nats-2")
	r.c.Kill("nats-3")
	r.b.Status(r.token, "ask", 0).Is(200, "state", "waiting") // not "unknown": the page is still asking
	r.page.Answer("ask", "approved")
	r.a.Status(r.token, "ask", 45000).Is(200, "response.result.result", "approved")
	r.a.Invoke(r.token, "near", cluster.Echo, nil).Is(200)
	r.b.Invoke(r.token, "far", cluster.Echo, nil).Is(503, "error.code", "INTERNAL_ERROR", "error.executed", "no")
	r.ready(r.idB, 200)
	other := onTwoReplicas(r.T, r.c, "demo")
	r.b.Admin(http.MethodDelete, "/admin/agent-sessions/"+other.session, nil).Is(200)
	r.a.Invoke(other.token, "revoked", cluster.Echo, nil).Is(401)
	r.ran("ask", "near")

	r.c.Up(r.c.IDs("nats")...)
	r.works(r.b)
	r.audited("near", "completed")
}

func losePostgres(r twoReplicas) {
	r.c.Link(r.idA, "postgres").Delay(20 * time.Millisecond)
	r.b.Invoke(r.token, "before", cluster.Echo, nil).Is(200)
	r.c.Pause("postgres")
	r.ready(r.idA, 503)
	r.c.Kill("postgres")
	r.c.Continue("postgres")
	r.a.Invoke(r.token, "during", cluster.Echo, nil).Is(503, "error.code", "INTERNAL_ERROR", "error.executed", "no")
	r.ran("before")
	r.c.Up("postgres")
	r.c.Await(r.c.IDs("")...)
	r.works(r.b)
	r.b.Invoke(r.token, "before", cluster.Echo, nil).Is(409, "error.code", "REPLAY_DETECTED")
	r.audited("before", "completed")
	if code := r.socket.CloseCode(); code != 0 {
		r.Fatalf("the outage closed the socket with %d", code)
	}
}

func loseDelegationAndAudit(r twoReplicas) {
	r.c.Kill("audit-1")
	r.b.Invoke(r.token, "unrecorded", cluster.Echo, nil).Is(200)
	r.c.Kill("delegation-1")
	time.Sleep(time.Second) // a lease, in case the token was lent
	r.b.Invoke(r.token, "unchecked", cluster.Echo, nil).Is(503, "error.code", "INTERNAL_ERROR", "error.executed", "no")
	r.ran("unrecorded")
	r.c.Up("audit-1", "delegation-1")
	r.b.Invoke(r.token, "unchecked", cluster.Echo, nil).Is(200)
	r.audited("unrecorded", "completed")
}

// A proxy cuts what has been silent for twice the ping interval, as 60 s is to the default.
func TestSilentProxyLeavesASocketForThreePeriods(t *testing.T) {
	t.Parallel()
	const ping = 5 * time.Second
	at := behindSilentProxy(t, fmt.Sprintf("pingIntervalMs: %d", ping.Milliseconds()), 2*ping)
	page := at.NewPage("demo", "ada")
	socket := page.Connect(at)
	// This stream's pings are not scaled, so it shows that the proxy does cut.
	stream := at.Events("/delegation/events", at.As("demo", "ada")...)
	rig.Eventually(t, "three periods pass", func() bool { return socket.Count("ping") > 6 || socket.CloseCode() != 0 })
	if socket.CloseCode() != 0 || stream.Count(cluster.Ended) != 1 {
		t.Fatalf("the socket's close code is %d, and the silent stream ended %d times", socket.CloseCode(), stream.Count(cluster.Ended))
	}
}

// With the defaults, everything that waits says something before a proxy's 60 s are over.
func TestSilentProxyHearsFromEverythingByDefault(t *testing.T) {
	t.Parallel()
	at := behindSilentProxy(t, "", time.Minute)
	idle := at.NewPage("demo", "bob").Connect(at)
	user := at.As("demo", "bob")
	delegations, tasks := at.Events("/delegation/events", user...), at.Events("/pling/continuity/events", user...)
	page := at.NewPage("demo", "ada")
	page.Connect(at)
	token, _ := page.Pair(at)
	at.Invoke(token, "ask", cluster.Ask, nil).Is(202)
	at.Status(token, "ask", 600_000).Is(200, "state", "pending_approval")
	if idle.Count("ping") < 1 || delegations.Count("ping") < 2 || tasks.Count("ping") < 2 {
		t.Fatalf("pings during the longest poll: socket %d, streams %d and %d", idle.Count("ping"), delegations.Count("ping"), tasks.Count("ping"))
	}
	page.Answer("ask", "approved")
	at.Status(token, "ask", 600_000).Is(200, "response.result.result", "approved")
}

func behindSilentProxy(t *testing.T, limits string, cutAfter time.Duration) cluster.Client {
	g := serveAlone(t, fmt.Sprintf("{limits: {%s}, tenants: [{id: demo, origin: %q}]}", limits, cluster.Origin))
	link := cluster.NewLink(t, func() []string { return []string{strings.TrimPrefix(g.URL, "http://")} })
	link.CutSilent(cutAfter)
	at := g.Via("http://" + link.Addr(0))
	at.HTTP = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	return at
}
