package node_test

import (
	"database/sql"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/coder/websocket"
	"github.com/jackc/pgx/v5"

	"github.com/postern/postern/internal/database/databasetest"
	"github.com/postern/postern/internal/gatewaytest"
	"github.com/postern/postern/internal/node"
	"github.com/postern/postern/internal/node/nodetest"
)

var (
	// storeless are the routes that answer with no database. Borrow does for an inbox that nobody reads.
	storeless = regexp.MustCompile(`health$|/sdk/|/openapi\.json|/v1/schemas|/v1/discovery|/console|/\.well-known/|^/(delegation|pling/continuity)/$|/session$|/events$|/Watch$|GetOverview|^GET /admin/tenants/|GetTenant$|/Borrow$`)
	// ending are the routes after which a world is of no more use.
	ending    = regexp.MustCompile(`(?i)revoke|erase|^DELETE`)
	internals = regexp.MustCompile(`127\.0\.0\.1|SQLSTATE|postgres|dial |EOF`)
)

// try sends a route's request with a credential that it admits.
func (w *world) try(t *testing.T, n *node.Node, route route) reply {
	row := table[route.name]
	return w.send(t, n.PrivateURL, route, row, w.secrets[strings.Fields(row.admits)[0]], "acme")
}

// isOutage reports whether a reply says, in its binding's way, that the gateway has an outage with this cause.
func (r reply) isOutage(route route, cause string) bool {
	has := func(text string) bool { return strings.Contains(r.body, text) }
	refused := r.status == http.StatusServiceUnavailable && r.header.Get("Retry-After") != ""
	switch {
	case strings.HasSuffix(route.name, "/oauth/authorize"):
		return refused // a page for a person, in their language
	case !has(cause), internals.MatchString(r.body):
		return false
	case route.name == surfaceRPC+"Describe", route.name == surfaceRPC+"Invoke":
		return has(`"executed":"no"`) && has(`"retryAfterMs"`)
	case route.streams:
		return has(`"code":"unavailable"`)
	case route.name == "POST /v1/surface", strings.HasPrefix(route.name, "/mcp"):
		return refused && has(`"executed":"no"`)
	case strings.Contains(route.name, "/oauth/"):
		return refused && has(`"temporarily_unavailable"`)
	case strings.Contains(route.name, "/v1/surface/requests/"):
		return refused && !has(`"executed"`) // it says nothing of the invoke
	}
	return refused
}

func TestWithoutItsDatabaseEveryRouteSaysSo(t *testing.T) {
	t.Parallel()
	proxy := databasetest.NewProxy(t, databasetest.Postgres(t))
	n, anew := startWithEveryRoute(t, nodetest.Config(t, proxy.Config))
	w := anew()
	proxy.Cut()
	for _, route := range routesOf(n) {
		got := w.try(t, n, route)
		if spared := storeless.MatchString(route.name); spared && !got.passed(table[route.name]) || !spared && !got.isOutage(route, "The database cannot be reached.") {
			t.Errorf("%s gave %d %.300s", route.name, got.status, got.body)
		}
	}
	w.acme.Do(http.MethodGet, "/readyz", nil).Is(http.StatusServiceUnavailable)
	proxy.Mend()
	w.acme.Eventually("it is ready again", func() bool { return w.acme.Do(http.MethodGet, "/readyz", nil).Status == http.StatusOK })
	w.agent.Invoke("after", "add", nil).Is(http.StatusOK)
}

func TestWithoutTheDelegationServiceEveryRouteSaysSoOrWorks(t *testing.T) {
	t.Parallel()
	var service atomic.Pointer[url.URL]
	link := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if service.Load() == nil {
			panic(http.ErrAbortHandler)
		}
		httputil.NewSingleHostReverseProxy(service.Load()).ServeHTTP(w, r)
	}))
	t.Cleanup(link.Close)
	c := nodetest.Config(t, databasetest.SQLite(t))
	c.DelegationURL = link.URL
	var own *url.URL
	n, anew := startWithEveryRoute(t, c, func(n *node.Node) {
		own, _ = url.Parse(n.PrivateURL)
		service.Store(own)
	})
	w := anew()
	for _, route := range routesOf(n) {
		if strings.Contains(route.name, "delegation") || strings.Contains(route.name, "continuity") {
			continue // they do not go through the link
		}
		service.Store(nil)
		got, row := w.try(t, n, route), table[route.name]
		mustAsk := slices.Contains(strings.Fields(row.admits), "agent")
		if !got.isOutage(route, "The delegation service cannot be reached.") && (mustAsk || !got.passed(row)) {
			t.Errorf("%s gave %d %.300s", route.name, got.status, got.body)
		}
		if service.Store(own); ending.MatchString(route.name) || row.admits == "code" {
			w = anew()
		}
	}
}

func TestAReadOnlyDatabaseIsNamedAndNoPageIsCalledAway(t *testing.T) {
	t.Parallel()
	db := databasetest.Postgres(t)
	proxy := databasetest.NewProxy(t, db)
	c := nodetest.Config(t, proxy.Config)
	c.OpsAddr = "127.0.0.1:0"
	n := nodetest.Start(t, c)
	acme := gatewaytest.Gateway{T: t, URL: n.URL, Tenant: "acme", Key: nodetest.AcmeKey, Origin: nodetest.AcmeOrigin}
	shows := func(address, text string) func() bool {
		return func() bool {
			return strings.Contains(string(gatewaytest.Gateway{T: t, URL: n.OpsURL}.Do(http.MethodGet, address, nil).JSON), text)
		}
	}
	page, agent := acme.Paired("ann")
	operator, err := pgx.Connect(t.Context(), db.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer operator.Close(t.Context())
	run := func(statement string) {
		t.Helper()
		if _, err := operator.Exec(t.Context(), statement); err != nil {
			t.Fatal(err)
		}
	}

	socket := acme.Session("bob").Dial()
	run("ALTER DATABASE " + operator.Config().Database + " SET default_transaction_read_only = on")
	proxy.Cut()
	proxy.Mend()
	_ = socket.Write(t.Context(), websocket.MessageText, []byte(`{"type":"hello","protocol":"pling.bridge/0.1"}`))
	if _, _, err := socket.Read(t.Context()); websocket.CloseStatus(err) != websocket.StatusTryAgainLater {
		t.Errorf("a new socket ended with %v", err)
	}
	acme.Eventually("readiness names the cause", shows("/readyz", "cannot write. The database is read-only."))
	acme.Eventually("the metric does", shows("/metrics", `postern_database_failing{reason="read_only",source="surface"} 1`))
	run("UPDATE postern_surface.replicas SET alive_until = 0") // as it would be ten seconds on
	for what, ask := range map[string]func() gatewaytest.Reply{
		"an invoke":         func() gatewaytest.Reply { return agent.Invoke("r1", "add", nil) },
		"a new code":        func() gatewaytest.Reply { return page.Code() },
		"the list of pages": func() gatewaytest.Reply { return acme.Keyed(http.MethodPost, sessionRPC+"ListPageSessions", object{}) },
	} {
		var got gatewaytest.Reply
		acme.Eventually("the connections that were cut are used up", func() bool {
			got = ask()
			return !strings.Contains(string(got.JSON), "cannot be reached")
		})
		if got.Status != http.StatusServiceUnavailable || !strings.Contains(string(got.JSON), "The database is read-only.") {
			t.Errorf("%s gave %d %s", what, got.Status, got.JSON)
		}
	}

	// The sessions that began as read-only stay so, and nobody cuts them.
	run("ALTER DATABASE " + operator.Config().Database + " RESET default_transaction_read_only")
	acme.Eventually("it is ready again", shows("/readyz", `"ok":true`))
	acme.Eventually("the same id runs", func() bool { return agent.Invoke("r1", "add", nil).Status == http.StatusOK })
	page.Ran("r1")
}

// If each waited out the database's timeout in turn, most would leave the page's queue as PAGE_BUSY, after half a minute.
func TestInvokesDoNotQueueBehindAStalledCommit(t *testing.T) {
	t.Parallel()
	db := databasetest.SQLite(t)
	n := nodetest.Start(t, nodetest.Config(t, db))
	page, agent := gatewaytest.Gateway{T: t, URL: n.URL, Tenant: "acme", Key: nodetest.AcmeKey, Origin: nodetest.AcmeOrigin}.Paired("ann")
	other, err := sql.Open("sqlite", filepath.Join(db.Dir, "surface.db")+"?_pragma=busy_timeout(30000)&_txlock=immediate")
	if err != nil {
		t.Fatal(err)
	}
	defer other.Close()
	lock, err := other.BeginTx(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = lock.Rollback() }()
	var answers []func() gatewaytest.Reply
	for _, id := range strings.Fields("a b c d e f g h") {
		answers = append(answers, agent.Start(id, "add"))
	}
	for _, answer := range answers {
		answer().Is(http.StatusServiceUnavailable, "error.code", "REPLAY_GUARD_UNAVAILABLE", "error.executed", "no")
	}
	page.Ran()
}

func TestABugIsNoOutage(t *testing.T) {
	t.Parallel()
	db := databasetest.Postgres(t)
	n := nodetest.Start(t, nodetest.Config(t, db))
	acme := gatewaytest.Gateway{T: t, URL: n.URL, Tenant: "acme", Key: nodetest.AcmeKey, Origin: nodetest.AcmeOrigin}
	_, agent := acme.Paired("ann")
	conn, err := pgx.Connect(t.Context(), db.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	if _, err := conn.Exec(t.Context(), "ALTER TABLE postern_delegation.delegations RENAME TO away"); err != nil {
		t.Fatal(err)
	}
	agent.Describe().Is(http.StatusInternalServerError, "error.code", "INTERNAL_ERROR").Lacks("error.retryAfterMs")
	acme.Keyed(http.MethodPost, "/delegation/issue", issue, "Postern-User", "ann").Is(http.StatusInternalServerError).Lacks("error.retryAfterMs")
}

func TestAFullListenerSaysNothingOfAnEarlierInvoke(t *testing.T) {
	t.Parallel()
	c := nodetest.Config(t, databasetest.SQLite(t), "surface", "delegation")
	c.MaxConnections = 1
	n := nodetest.Start(t, c)
	held, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(n.URL, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	defer held.Close()
	g := gatewaytest.Gateway{T: t, URL: n.URL}
	for route, executed := range map[string]string{
		"POST /v1/surface": "no", "GET /v1/surface/requests/r1": "", "POST /v1/surface/requests/r1/cancel": "", "GET /v1/surface/requests/r1/files/0": "",
	} {
		method, path, _ := strings.Cut(route, " ")
		if got := g.Do(method, path, nil).Is(http.StatusServiceUnavailable).Text("error.executed"); got != executed {
			t.Errorf("%s says executed %q, want %q", route, got, executed)
		}
	}
}
