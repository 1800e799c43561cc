package limits_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/database/databasetest"
	"github.com/postern/postern/internal/gatewaytest"
	"github.com/postern/postern/internal/node/backendtest"
)

var soakFor = flag.Duration("soak", 0, "run TestSoak for this long; under 6m it prints its figures and judges only the calls")

const (
	soakLimits = "sessionRetentionMs: 5000, replayWindowMs: 5000, resultTtlMs: 5000, approvalTimeoutMs: 10000, pairingTtlMs: 10000, " +
		"eventRetentionMs: 5000, auditRetentionMs: 5000"
	// A visit makes about 25 requests.
	visitEvery  = 250 * time.Millisecond
	sampleEvery = 5 * time.Second
	// The slowest purge runs once a minute, and each third of a run must see two.
	shortestSoak = 6 * time.Minute
)

// TestSoak churns users through a gateway that forgets quickly. After a third of the time to warm up,
// no figure may be much higher in the last third than in the second.
func TestSoak(t *testing.T) {
	if *soakFor == 0 {
		t.Skip("`make soak` runs this")
	}
	for name, open := range map[string]func(testing.TB) database.Config{"sqlite": databasetest.SQLite, "postgres": databasetest.Postgres} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			soak(t, open(t))
		})
	}
}

func soak(t *testing.T, db database.Config) {
	g := serve(t, db, 0, soakLimits)
	ctx, stop := context.WithTimeout(t.Context(), *soakFor)
	var visitors sync.WaitGroup
	defer visitors.Wait()
	defer stop()
	var visits atomic.Int64
	due := time.Tick(visitEvery)
	for range 4 {
		visitors.Go(func() {
			for ; ctx.Err() == nil && !t.Failed(); <-due {
				visit(t, *g, visits.Add(1))
			}
		})
	}

	tables, samples := tablesOf(t, db), map[string][]float64{}
	for tick := time.Tick(sampleEvery); ctx.Err() == nil && !t.Failed(); <-tick {
		files, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", g.pid))
		if err != nil {
			t.Fatal(err)
		}
		sample := map[string]float64{
			"resident MiB": g.memory("VmRSS"), "heap goal MiB": g.metric("go_memory_gc_goal_bytes") / (1 << 20),
			"goroutines": g.metric("go_goroutine_count"), "open files": float64(len(files)),
		}
		for name, count := range tables {
			sample["rows "+name] = float64(count())
		}
		for name, figure := range sample {
			samples[name] = append(samples[name], figure)
		}
	}

	report := fmt.Sprintf("%d visits in %v; the median of each third, and the peak:\n", visits.Load(), *soakFor)
	for _, name := range slices.Sorted(maps.Keys(samples)) {
		first, second, last := thirds(samples[name])
		report += fmt.Sprintf("%-36s %8.0f %8.0f %8.0f %8.0f\n", name, first, second, last, slices.Max(samples[name]))
		if *soakFor >= shortestSoak && !levelsOff(name, samples[name]) {
			t.Errorf("%s does not level off", name)
		}
	}
	t.Log(report)
	if wanted := int64(*soakFor / visitEvery); visits.Load() < wanted/2 {
		t.Errorf("%d visits of %d are too few to tell", visits.Load(), wanted)
	}
}

func thirds(samples []float64) (first, second, last float64) {
	median := func(third int) float64 {
		part := slices.Sorted(slices.Values(samples[third*len(samples)/3 : (third*len(samples)+len(samples)+2)/3]))
		return part[len(part)/2]
	}
	return median(0), median(1), median(2)
}

// levelsOff allows for noise. What grows steadily from nothing is two thirds higher in the last third than in the second.
func levelsOff(name string, samples []float64) bool {
	_, second, last := thirds(samples)
	if strings.HasSuffix(name, "MiB") {
		return last <= 1.1*second+2
	}
	return last <= 1.3*second+20
}

func TestTheSoakTellsALeakFromASawtooth(t *testing.T) {
	var leak, creep, sawtooth []float64
	for i := range 240 {
		leak, creep, sawtooth = append(leak, float64(40+i)), append(creep, 60+float64(i)/5), append(sawtooth, float64(100+i%12*40))
	}
	if levelsOff("rows", leak) || levelsOff("resident MiB", creep) || !levelsOff("rows", sawtooth) {
		t.Error("the verdicts are wrong")
	}
}

// tablesOf asks the database for its tables, so that a new one is watched too.
func tablesOf(t *testing.T, config database.Config) map[string]func() int {
	tables := map[string]func() int{}
	for _, service := range []string{"audit", "continuity", "delegation", "surface"} {
		db, query := backendtest.Database(t, config, service), `SELECT name FROM sqlite_master WHERE type = 'table'`
		if db.Shared() {
			query = `SELECT tablename FROM pg_tables WHERE schemaname = current_schema()`
		}
		found := len(tables)
		if err := db.Query(t.Context(), query).Each(func(row database.Row) error {
			var name string
			err := row.Scan(&name)
			tables[service+"."+name] = func() int { return backendtest.Rows(t, db, name) }
			return err
		}); err != nil || len(tables) == found {
			t.Fatalf("found no tables of %s: %v", service, err)
		}
	}
	return tables
}

// brief runs its cleanups when a visit ends, so that the test itself does not grow.
type brief struct {
	testing.TB
	cleanups []func()
}

func (b *brief) Cleanup(cleanup func()) { b.cleanups = append(b.cleanups, cleanup) }

// visit is a new user's whole stay. Users leave in different ways, some without tidying up.
func visit(t *testing.T, g gateway, number int64) {
	stay := &brief{TB: t}
	defer func() {
		for _, cleanup := range stay.cleanups {
			cleanup()
		}
	}()
	g.T = stay
	user := "user" + strconv.FormatInt(number, 10)
	for _, path := range []string{"/delegation/events", "/pling/continuity/events"} {
		backendtest.User{T: stay, URL: g.URL, Key: admin, Tenant: g.Tenant, ID: user}.Events(path)
	}
	created := g.Keyed(http.MethodPost, "/v1/page-sessions", object{"tenantId": g.Tenant, "userId": user, "scope": []string{"*"}, "ttlMs": 20000}).Is(http.StatusCreated)
	page := gatewaytest.Session{Gateway: g.Gateway, ID: created.Text("pageSessionId"), Token: created.Text("token")}.Connect()
	page.Code() // never claimed
	agent := page.Pair()
	agent.Describe().Is(http.StatusOK)
	for i := range 5 {
		agent.Invoke(strconv.Itoa(i), "add", object{"text": large[:1000]}).Is(http.StatusOK)
	}
	agent.Invoke("0", "add", nil).Is(http.StatusConflict)
	agent.Token = agent.Call(http.MethodPost, "/v1/agent-sessions/rotate", nil).Is(http.StatusOK).Text("token")
	agent.Call(http.MethodPost, "/mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`).Is(http.StatusOK)
	agent.Invoke("ask", "ask", object{}).Is(http.StatusAccepted)
	agent.Call(http.MethodPost, "/postern.surface.v1.SurfaceService/GetRequest", object{"requestId": "ask"}).Is(http.StatusOK)

	issued := g.as(user, http.MethodPost, "/delegation/issue", object{"agentId": "a", "scope": []string{"add"}, "ttlMs": 20000}).Is(http.StatusOK)
	g.as(user, http.MethodPost, "/delegation/refresh", nil, "Authorization", "Bearer "+issued.Text("credential.token")).Is(http.StatusOK)

	// A task that is left lasts two hours, whatever the settings, so each is removed.
	grant := g.as(user, http.MethodPost, "/pling/continuity/tasks", object{"envelope": task("job"), "ownerId": "tab", "ttlMs": 60000}).Is(http.StatusOK)
	lease := object{"ownerId": "tab", "leaseId": grant.Text("grant.leaseId"), "expectedRevision": json.RawMessage(grant.Get("grant.revision")), "next": task("job")}
	g.as(user, http.MethodPut, "/pling/continuity/tasks/job", lease).Is(http.StatusOK)
	g.as(user, http.MethodDelete, "/pling/continuity/tasks/job", lease).Is(http.StatusOK)

	switch number % 4 { // the fourth just closes the tab
	case 0:
		page.Answer(page.Frame("request.id", "ask"), `{"result":"approved"}`)
		agent.Await("ask", "state", "done")
	case 1:
		page.Disconnect(agent).Is(http.StatusOK)
	case 2:
		g.Keyed(http.MethodPost, "/v1/users/revoke", object{"tenantId": g.Tenant, "userId": user}).Is(http.StatusOK)
	}
}
