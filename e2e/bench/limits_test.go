package bench_test

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/postern/postern/e2e/internal/rig"
	"github.com/postern/postern/internal/database/databasetest"
	"github.com/postern/postern/internal/gatewaytest"
)

// unrecorded keeps only the reservation: an invoke gets no ending, and so no audit entry.
func unrecorded(t testing.TB) rig.Sources {
	edited := rig.Sources{}
	edited.Replace(t, "services/surface/internal/journal/journal.go", "j.then = append(j.then, then...)", "j.then, changes.Endings = append(j.then, then...), nil")
	return edited
}

// unstored writes nothing at all for an invoke.
func unstored(t testing.TB) rig.Sources {
	edited := unrecorded(t)
	edited.Replace(t, "services/surface/internal/journal/journal.go", "j.commits.Do(ctx, ask{reservation: &reservation})", "true, error(nil)")
	return edited
}

// unsynced does all the work, but does not wait for the disk to have a reservation.
func unsynced(t testing.TB) rig.Sources {
	edited := rig.Sources{}
	edited.Replace(t, "internal/database/ahead.go", "os.O_CREATE|syncedWrites", "os.O_CREATE")
	return edited
}

func TestTheEditsOfBenchmarkLimitsStillApply(t *testing.T) {
	unstored(t)
	unsynced(t)
}

// BenchmarkLimits shows what any speeding up of a part could gain at most, with builds that leave the part out and so break the guarantees.
// They and the server that POSTERN_BENCH_OTHER names are loaded in short turns, so that the machine's drift falls on all alike.
func BenchmarkLimits(b *testing.B) {
	floor := os.Getenv("POSTERN_BENCH_OTHER")
	if floor == "" {
		b.Skip("set POSTERN_BENCH_OTHER to the server to compare with")
	}
	builds := [][2]string{{"whole", rig.Binary(b)}, {"unrecorded", unrecorded(b).Build(b)}, {"unstored", unstored(b).Build(b)}}
	single := func(b *testing.B, binary string, env ...string) gatewaytest.Gateway {
		g, _ := serve(b, binary, tenants, env)
		return g
	}
	b.Run("lone", func(b *testing.B) {
		servers := []gatewaytest.Gateway{single(b, floor), single(b, rig.Binary(b)), single(b, unsynced(b).Build(b))}
		ratios := inTurns(b, servers, 1, 1, func(times []time.Duration, _ time.Duration) float64 { return times[len(times)/2].Seconds() })
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(ratios[0], "whole")
		b.ReportMetric(ratios[1], "unsynced")
	})
	rate := func(times []time.Duration, took time.Duration) float64 { return float64(len(times)) / took.Seconds() }
	for _, layout := range []string{"single", "replica"} {
		b.Run(layout, func(b *testing.B) {
			servers := []gatewaytest.Gateway{single(b, floor)}
			for _, build := range builds {
				var env []string
				if layout == "replica" {
					env, _ = startShared(b, databasetest.Postgres(b).URL)
				}
				servers = append(servers, single(b, build[1], env...))
			}
			b.ReportMetric(0, "ns/op")
			for i, ratio := range inTurns(b, servers, pageCount, callerCount, rate) {
				b.ReportMetric(ratio, builds[i][0])
			}
		})
	}
}

// inTurns returns, for each server but the first, the median of its figure over the first's.
func inTurns(b *testing.B, servers []gatewaytest.Gateway, pages, callers int, figure func(times []time.Duration, took time.Duration) float64) (medians []float64) {
	const rounds, turn, rest = 15, time.Second, 400 * time.Millisecond
	fleets, ratios := make([]*fleet, len(servers)), make([][]float64, len(servers))
	for i, g := range servers {
		fleets[i] = newFleet(b, pages, g)
	}
	for range rounds {
		var figures []float64
		for i, f := range fleets {
			f.load(callers, turn, servers[i]) // a replica's tokens have gone with its lease
			began := time.Now()
			times := f.load(callers, turn, servers[i])
			figures = append(figures, figure(times, time.Since(began)))
			ratios[i] = append(ratios[i], figures[i]/figures[0])
			time.Sleep(rest) // for the audit log to catch up
		}
	}
	for _, each := range ratios[1:] {
		slices.Sort(each)
		medians = append(medians, each[rounds/2])
	}
	return medians
}
