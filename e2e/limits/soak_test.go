package limits_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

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
	// These are kept for 31 days, whatever the settings.
	revokedUsers = "rows surface.revoked_users"
)

// TestSoak churns users through each shape of Postern, set to forget quickly. After a third of the time to warm up,
// no figure may be much higher in the last third than before.
func TestSoak(t *testing.T) {
	if *soakFor == 0 {
		t.Skip("`make soak` runs this")
	}
	for name, start := range map[string]func(*testing.T) (*gateway, gauges){"single": watchSingle, "cluster": watchCluster} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g, watched := start(t)
			soak(t, g, watched)
		})
	}
}

func soak(t *testing.T, g *gateway, watched gauges) {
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

	samples := map[string][]float64{}
	for tick := time.Tick(sampleEvery); ctx.Err() == nil && !t.Failed(); <-tick {
		for name, read := range watched {
			samples[name] = append(samples[name], read())
		}
	}

	report := fmt.Sprintf("%d visits in %v; the median of each third, then the peak of each:\n", visits.Load(), *soakFor)
	for _, name := range slices.Sorted(maps.Keys(samples)) {
		medians, peaks := thirds(samples[name])
		report += fmt.Sprintf("%-44s %7.0f %7.0f\n", name, medians, peaks)
		if name == revokedUsers && peaks[2] > float64(visits.Load()/4+1) {
			t.Errorf("%s has more than one for each user who was revoked", name)
		} else if name != revokedUsers && *soakFor >= shortestSoak && !levelsOff(name, samples[name]) {
			t.Errorf("%s does not level off", name)
		}
	}
	t.Log(report)
	if wanted := int64(*soakFor / visitEvery); *soakFor >= shortestSoak && visits.Load() < wanted/2 {
		t.Errorf("%d visits of %d are too few to tell", visits.Load(), wanted)
	}
}

func thirds(samples []float64) (medians, peaks [3]float64) {
	for third := range 3 {
		part := slices.Sorted(slices.Values(samples[third*len(samples)/3 : (third*len(samples)+len(samples)+2)/3]))
		medians[third], peaks[third] = part[len(part)/2], part[len(part)-1]
	}
	return medians, peaks
}

// levelsOff allows for noise. What grows steadily from nothing is two thirds higher in the last third than in the second.
// Files are cut back seldom and by much, so their peaks are compared: the last is then higher by half.
func levelsOff(name string, samples []float64) bool {
	medians, peaks := thirds(samples)
	switch {
	case strings.HasSuffix(name, allFiles):
		return true // it is judged in the two parts below
	case strings.HasSuffix(name, openBlock):
		return peaks[2] <= 9<<10 // NATS starts the next at about 8 MiB
	case strings.HasSuffix(name, otherFiles):
		return medians[2] <= 1.3*medians[1]+512 // a full block stays until its last message has expired
	case strings.HasSuffix(name, postgresWAL):
		return peaks[2] <= max(peaks[0], peaks[1])+16<<10 // one segment
	case strings.HasPrefix(name, "disk KiB"):
		return peaks[2] <= 1.2*max(peaks[0], peaks[1])+512
	case strings.HasPrefix(name, "resident MiB"), strings.HasPrefix(name, "heap goal MiB"):
		return medians[2] <= 1.1*medians[1]+2
	}
	return medians[2] <= 1.3*medians[1]+20
}

func TestTheSoakTellsALeakFromASawtooth(t *testing.T) {
	var leak, creep, sawtooth, growing, rolling []float64
	for i := range 240 {
		leak, creep, sawtooth = append(leak, float64(40+i)), append(creep, 60+float64(i)/5), append(sawtooth, float64(100+i%12*40))
		growing, rolling = append(growing, float64(1000+i*20)), append(rolling, float64(i%120*70))
	}
	if levelsOff("rows", leak) || levelsOff("resident MiB", creep) || !levelsOff("rows", sawtooth) || levelsOff("disk KiB", growing) || !levelsOff("disk KiB", rolling) {
		t.Error("the verdicts are wrong")
	}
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
