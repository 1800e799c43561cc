package ratelimit

import (
	"context"
	"errors"
	"time"

	"github.com/postern/postern/internal/batch"
	"github.com/postern/postern/internal/database"
)

// shared counts in PostgreSQL. Concurrent uses share one statement.
type shared struct {
	db   *database.DB
	uses *batch.Batcher[use, time.Duration]
}

type use struct {
	name  string
	limit Limit
}

func newShared(db *database.DB) *shared {
	return &shared{db, batch.New(1000, database.Timeout/2, func(ctx context.Context, uses []use) ([]time.Duration, error) {
		waits, _, err := count(ctx, db, uses, func(Limit) int64 { return 0 })
		return waits, err
	})}
}

func (s *shared) Take(ctx context.Context, name string, limit Limit) (time.Duration, error) {
	return s.uses.Do(ctx, use{name, limit})
}

func (s *shared) Peek(ctx context.Context, name string, limit Limit) (time.Duration, error) {
	var used, left int64
	err := s.db.Peek(ctx, `SELECT used, ends_at - {now} FROM rate_windows WHERE name = $1`, name).Scan(&used, &left)
	if errors.Is(err, database.ErrNoRows) {
		return 0, nil
	}
	return wait(used+1, limit, time.Duration(left)*time.Millisecond), err
}

// The order keeps replicas from deadlocking. The commit does not wait for the disk:
// a crash of PostgreSQL may forget a moment's counts, and nothing else rests on them.
const countUses = `WITH clock AS (SELECT {now} AS now, set_config('synchronous_commit', 'off', true)),
	asked AS (
		SELECT name, now + MAX(length) AS ends_at, COUNT(*) AS uses, CASE WHEN MIN(block) = 0 THEN 0
			WHEN COUNT(*) + COALESCE((SELECT used FROM rate_windows WHERE name = u.name AND ends_at > now), 0) < MIN(most) / 2 THEN MIN(block) ELSE 0 END AS block
		FROM unnest((SELECT $1::text[]), (SELECT $2::bigint[]), (SELECT $3::bigint[]), (SELECT $4::bigint[])) AS u (name, length, most, block), clock
		GROUP BY name, now),
	counted AS (
		INSERT INTO rate_windows AS w (name, ends_at, used) SELECT name, ends_at, uses + block FROM asked ORDER BY name
		ON CONFLICT (name) DO UPDATE SET
			used = excluded.used + CASE WHEN w.ends_at > (SELECT now FROM clock) THEN w.used ELSE 0 END,
			ends_at = CASE WHEN w.ends_at > (SELECT now FROM clock) THEN w.ends_at ELSE excluded.ends_at END
		RETURNING name, used, ends_at)
	SELECT name, used - block, block, counted.ends_at, now FROM counted JOIN asked USING (name), clock`

// counted is a window after a count. A block of further uses was counted on top of used.
type counted struct {
	used, block, endsAt int64
	left                time.Duration
}

// count returns what each use must wait, and the windows by name. blockOf is how many more to count in a window that is less than half spent.
func count(ctx context.Context, db *database.DB, uses []use, blockOf func(Limit) int64) ([]time.Duration, map[string]*counted, error) {
	names, later := make([]string, len(uses)), make(map[string]int64, len(uses))
	lengths, most, blocks := make([]int64, len(uses)), make([]int64, len(uses)), make([]int64, len(uses))
	for i, u := range uses {
		names[i], lengths[i], most[i], blocks[i] = u.name, u.limit.Window.Milliseconds(), u.limit.Max, blockOf(u.limit)
		later[u.name]++
	}
	windows := make(map[string]*counted, len(uses))
	err := db.Peek(ctx, countUses, names, lengths, most, blocks).Each(func(row database.Row) error {
		var name string
		var w counted
		var now int64
		err := row.Scan(&name, &w.used, &w.block, &w.endsAt, &now)
		w.left, windows[name] = time.Duration(w.endsAt-now)*time.Millisecond, &w
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	waits := make([]time.Duration, len(uses))
	for i, u := range uses {
		later[u.name]--
		waits[i] = wait(windows[u.name].used-later[u.name], u.limit, windows[u.name].left)
	}
	return waits, windows, nil
}

// Purge deletes the windows that have ended.
func Purge(ctx context.Context, db *database.DB) error {
	return db.Purge(ctx, 0, `DELETE FROM rate_windows WHERE name IN (SELECT name FROM rate_windows WHERE ends_at <= $1 ORDER BY ends_at LIMIT $2 {skip})`)
}
