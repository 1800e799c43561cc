package bench_test

import (
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/postern/postern/e2e/internal/rig"
	"github.com/postern/postern/internal/auditlog/audittest"
	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/database/databasetest"
	"github.com/postern/postern/internal/gatewaytest"
)

const (
	quietPages = 20
	quietEvery = 5 * time.Millisecond
)

// BenchmarkNeighbour times a quiet tenant's calls on an idle gateway, and on one where another tenant is in trouble. Any error of the quiet one fails it.
// The other is BenchmarkNoise, in a process that runs only on an idle processor, so that it holds up the gateway and the stopwatch as little as another machine would.
func BenchmarkNeighbour(b *testing.B) {
	for _, engine := range []struct {
		name string
		make func(testing.TB) database.Config
	}{{"sqlite", databasetest.SQLite}, {"postgres", databasetest.Postgres}} {
		for _, trouble := range []string{flood, damagedLog, reconnect} {
			b.Run(engine.name+"/"+trouble, func(b *testing.B) { besideNoise(b, engine.make, trouble) })
		}
	}
}

// twoTenants starts a gateway, and speaks as the quiet tenant.
func twoTenants(b *testing.B, db database.Config, limits string) (gatewaytest.Gateway, *rig.Process) {
	config := tenants + strings.Replace(strings.TrimPrefix(tenants, "tenants:\n"), "id: bench", "id: quiet", 1) + "limits: {" + limits + "}\n"
	g, process := serve(b, rig.Binary(b), config, []string{"POSTERN_DATABASE_URL=" + db.URL, "POSTERN_DATA_DIR=" + db.Dir})
	g.Tenant = "quiet"
	return g, process
}

func within(length time.Duration) func() bool {
	until := time.Now().Add(length)
	return func() bool { return time.Now().Before(until) }
}

// warmFleet returns the quiet tenant's pages, after calls that are not timed.
func warmFleet(b *testing.B, g gatewaytest.Gateway) *fleet {
	quiet := newFleet(b, quietPages, g)
	quiet.trickle(g.URL, within(2*time.Second))
	return quiet
}

func besideNoise(b *testing.B, newDatabase func(testing.TB) database.Config, trouble string) {
	db, limits := newDatabase(b), ""
	if trouble == damagedLog {
		limits = "maxAuditBacklog: 5000"
	}
	g, process := twoTenants(b, db, limits)
	cmd := exec.Command(rig.Need(b, "chrt"), "--idle", "0", os.Args[0], "-test.run=^$", "-test.bench=^BenchmarkNoise$", "-test.benchtime=1x")
	cmd.Env = rig.Env(noiseVariable + "=" + trouble + " " + g.URL)
	noise := rig.Start(b, cmd)
	for !noise.Exited() && !strings.Contains(noise.Stdout(), "noise ready") { // which can take minutes
		time.Sleep(100 * time.Millisecond)
	}
	noise.Expect(`noise ready`)
	quiet := warmFleet(b, g)
	if trouble == damagedLog {
		audittest.Tamper(b, db, `UPDATE logs SET size = -size WHERE tenant = 'bench'`)
	}
	noise.Signal(os.Interrupt)
	beside := quiet.trickle(g.URL, func() bool { return !noise.Exited() && !strings.Contains(noise.Stdout(), "noise done") })

	for figure := range strings.FieldsSeq(noise.Expect(`noise done (.*)\n`)) {
		name, text, _ := strings.Cut(figure, "=")
		value, _ := strconv.ParseFloat(text, 64)
		b.ReportMetric(value, "noisy-"+name)
	}
	noise.Exits(0)
	process.Kill()

	// As many calls, since a longer series catches more of the machine's own stalls.
	g, _ = twoTenants(b, newDatabase(b), "")
	idle := warmFleet(b, g).trickle(g.URL, within(time.Duration(len(beside))*quietEvery))
	reportTimes(b, beside)
	p99 := func(sorted []time.Duration) float64 { return sorted[len(sorted)*99/100].Seconds() * 1000 }
	b.ReportMetric(p99(idle), "idle-p99-ms")
	b.ReportMetric(p99(beside)/p99(idle), "p99-ratio")
	b.ReportMetric(float64(len(beside)), "quiet-calls")
}

// trickle starts calls at a steady rate, however long they take, and returns their times in rising order.
func (f *fleet) trickle(url string, goOn func() bool) (times []time.Duration) {
	var calls sync.WaitGroup
	var mu sync.Mutex
	for i, start := 0, time.Now(); goOn(); i++ {
		time.Sleep(time.Until(start.Add(time.Duration(i) * quietEvery)))
		calls.Go(func() {
			began := time.Now()
			f.call(url, f.members[i%len(f.members)])
			took := time.Since(began)
			mu.Lock()
			defer mu.Unlock()
			times = append(times, took)
		})
	}
	calls.Wait()
	slices.Sort(times)
	return times
}
