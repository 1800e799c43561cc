package store

import (
	"context"
	"slices"

	auditv1 "github.com/postern/postern/gen/postern/audit/v1"
	"github.com/postern/postern/internal/auditlog"
	"github.com/postern/postern/internal/database"
)

// The widths, in seconds, at which calls are counted.
const (
	Minute = 60
	hour   = 3600
)

// outcomes are those that a call can have.
var outcomes = []string{"completed", "business_error", "denied", "failed", "unknown"}

func addCounts(tx *database.Tx, l Log, events []*auditv1.Event) error {
	type cell struct {
		width, start int64
		outcome      string
	}
	calls := map[cell]int64{}
	for _, event := range events {
		if event.GetType() == auditlog.TypeCall && !event.GetLate() && slices.Contains(outcomes, event.GetOutcome()) {
			for _, width := range []int64{Minute, hour} {
				calls[cell{width, event.GetAt().GetSeconds() / width * width, event.GetOutcome()}] += int64(max(event.GetCount(), 1))
			}
		}
	}
	var rows [][]any
	for c, n := range calls {
		rows = append(rows, []any{l.id, c.width, c.start, c.outcome, n})
	}
	_, err := tx.ExecEach(`INSERT INTO counts (log, width, start, outcome, calls) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (log, width, start, outcome) DO UPDATE SET calls = counts.calls + excluded.calls`, rows)
	return err
}

// Count is the calls of one outcome in the bucket of that number.
type Count struct {
	Bucket, Calls int64
	Outcome       string
}

// Counts sums the calls in [from, to) in buckets of a whole number of minutes. All three are in seconds, and multiples of bucket.
func (s *Store) Counts(ctx context.Context, l Log, from, to, bucket int64) ([]Count, error) {
	width := int64(Minute)
	if bucket%hour == 0 {
		width = hour
	}
	return database.All(s.db.Query(ctx, `SELECT (start - $3) / $5, outcome, CAST(SUM(calls) AS BIGINT) FROM counts
		WHERE log = $1 AND width = $2 AND start >= $3 AND start < $4 GROUP BY 1, 2`, l.id, width, from, to, bucket),
		func(row database.Row) (c Count, err error) {
			err = row.Scan(&c.Bucket, &c.Outcome, &c.Calls)
			return c, err
		})
}
