package bench_test

import (
	"os"
	"testing"
	"time"

	"github.com/postern/postern/e2e/internal/rig"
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

// unasked sends the note of a write at /mcp/v2 with its reservation, as on SQLite, and so misses a twin at another replica.
func unasked(t testing.TB) rig.Sources {
	edited := rig.Sources{}
	edited.Replace(t, "services/surface/internal/store/digests.go", "if s.db.Shared() {", "if false {")
	return edited
}

func TestTheEditsOfBenchmarkLimitsStillApply(t *testing.T) {
	unstored(t)
	unsynced(t)
	unasked(t)
}

// BenchmarkLimits shows what any speeding up of a part could gain at most, with builds that leave the part out and so break the guarantees.
// They and the server that POSTERN_BENCH_OTHER names are loaded in short turns, so that the machine's drift falls on all alike.
func BenchmarkLimits(b *testing.B) {
	floor := os.Getenv("POSTERN_BENCH_OTHER")
	if floor == "" {
		b.Skip("set POSTERN_BENCH_OTHER to the server to compare with")
	}
	builds := [][2]string{{"whole", rig.Binary(b)}, {"unrecorded", unrecorded(b).Build(b)}, {"unstored", unstored(b).Build(b)}}
	b.Run("lone", func(b *testing.B) {
		fleets := []*fleet{entrant(b, floor, "single", 1), entrant(b, rig.Binary(b), "single", 1), entrant(b, unsynced(b).Build(b), "single", 1)}
		ratios := inTurns(fleets, 1, func(times []time.Duration, _ time.Duration) float64 { return times[len(times)/2].Seconds() })
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(ratios[0], "whole")
		b.ReportMetric(ratios[1], "unsynced")
	})
	b.Run("v2", func(b *testing.B) {
		fleets := []*fleet{entrant(b, rig.Binary(b), "replica", pageCount)}
		for _, binary := range []string{rig.Binary(b), unasked(b).Build(b)} {
			fleets = append(fleets, entrant(b, binary, "replica", pageCount).using(v2))
		}
		ratios := inTurns(fleets, callerCount, rate)
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(ratios[0], "whole")
		b.ReportMetric(ratios[1], "unasked")
	})
	for _, layout := range layouts {
		b.Run(layout, func(b *testing.B) {
			fleets := []*fleet{entrant(b, floor, "single", pageCount)}
			for _, build := range builds {
				fleets = append(fleets, entrant(b, build[1], layout, pageCount))
			}
			b.ReportMetric(0, "ns/op")
			for i, ratio := range inTurns(fleets, callerCount, rate) {
				b.ReportMetric(ratio, builds[i][0])
			}
		})
	}
}
