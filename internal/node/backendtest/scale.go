package backendtest

import (
	"testing"

	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/database/databasetest"
	"github.com/postern/postern/internal/node/nodetest"
)

// Scale is a benchmark of how one call's cost grows with the rows that a service has stored.
type Scale struct {
	Service string
	// Fill has the statements that store row i, each with the arguments that Row gives.
	Fill []string
	Row  func(i int) []any
	// Call makes the call for row i, on the node at url.
	Call func(b testing.TB, url string, i int)
}

// Run makes the same calls on 10,000 rows and on 1,000,000, turn by turn so that other load weighs on both alike.
func (s Scale) Run(b *testing.B) {
	sizes := [2]int{10_000, 1_000_000}
	for _, engine := range []string{"sqlite", "postgres"} {
		b.Run(engine, func(b *testing.B) {
			var urls [2]string
			for side, size := range sizes {
				if engine == "sqlite" {
					urls[side] = s.start(b, databasetest.SQLite(b), size)
				} else {
					urls[side] = s.start(b, databasetest.Postgres(b), size)
				}
			}
			var spent [2]float64
			for turn := 0; b.Loop(); turn++ {
				for side, size := range sizes {
					before := b.Elapsed()
					s.Call(b, urls[side], turn*7919%size) // a prime stride spreads the calls over all rows
					spent[side] += (b.Elapsed() - before).Seconds() * 1e6
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(spent[0]/float64(b.N), "µs/call@10k")
			b.ReportMetric(spent[1]/float64(b.N), "µs/call@1M")
			b.ReportMetric(spent[1]/spent[0], "ratio")
		})
	}
}

// Try makes the call once on each database, so that a migration cannot break the benchmark unseen.
func (s Scale) Try(t *testing.T) {
	databasetest.Each(t, func(t *testing.T, config database.Config) { s.Call(t, s.start(t, config, 1), 0) })
}

func (s Scale) start(b testing.TB, config database.Config, size int) string {
	const rowsPerCommit = 2000
	nodetest.Start(b, nodetest.Config(b, config, s.Service)).Stop() // makes the tables
	db := Must(database.Open(b.Context(), config, s.Service))(b)
	for first := 0; first < size; first += rowsPerCommit {
		rows := make([][]any, min(rowsPerCommit, size-first))
		for i := range rows {
			rows[i] = s.Row(first + i)
		}
		Must(0, db.Write(b.Context(), func(tx *database.Tx) error {
			for _, statement := range s.Fill {
				if _, err := tx.ExecEach(statement, rows); err != nil {
					return err
				}
			}
			return nil
		}))(b)
	}
	_ = db.Close()
	return nodetest.Start(b, nodetest.Config(b, config, s.Service)).URL
}
