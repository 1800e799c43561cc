package bench_test

import (
	"slices"
	"testing"
	"time"

	"github.com/postern/postern/internal/database/databasetest"
)

// layouts are the single binary, and one replica on PostgreSQL and a NATS server.
var layouts = []string{"single", "replica"}

// entrant starts a server, and returns its pages.
func entrant(b *testing.B, binary, layout string, pages int) *fleet {
	var env []string
	if layout == "replica" {
		env, _ = startShared(b, databasetest.Postgres(b).URL)
	}
	g, _ := serve(b, binary, tenants, env)
	return newFleet(b, pages, g)
}

func rate(times []time.Duration, took time.Duration) float64 {
	return float64(len(times)) / took.Seconds()
}

// inTurns returns, for each entrant but the first, the median of its figure over the first's. Short turns cancel out the machine's drift.
func inTurns(entrants []*fleet, callers int, figure func(times []time.Duration, took time.Duration) float64) (medians []float64) {
	const rounds, turn, rest = 15, time.Second, 400 * time.Millisecond
	ratios := make([][]float64, len(entrants))
	for range rounds {
		var figures []float64
		for i, f := range entrants {
			g := f.members[0].session.Gateway
			f.load(callers, turn, g) // a replica's tokens have gone with its lease
			began := time.Now()
			times := f.load(callers, turn, g)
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
