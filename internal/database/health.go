package database

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// probeAfter is how long a database may go without a commit before Watch makes one.
	probeAfter = 2 * time.Second
	probeTick  = 250 * time.Millisecond
	// stalledAfter is how long a commit may wait, with no other getting through, before new writes fail at once.
	stalledAfter = 5 * time.Second
	// fullFor is how long a disk counts as full after a write has said so. The probe is small, and may still find room.
	fullFor = 5 * time.Second
)

// health is what recent writes have shown.
type health struct {
	watched atomic.Bool

	mu sync.Mutex
	// failing is the last probe's trouble, until a commit succeeds.
	failing Trouble
	// suspected is a call's trouble that no probe has looked into yet.
	suspected Trouble
	// waiting is when the first commit since the last good one began.
	waiting, committed, full time.Time
}

// Trouble says why writes fail, or is "". It asks nothing of the database, and needs Watch to be running.
func (db *DB) Trouble() Trouble {
	h := &db.health
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case !h.watched.Load():
		return ""
	case !h.waiting.IsZero() && time.Since(h.waiting) > stalledAfter:
		return Stalled
	case h.failing == "" && time.Since(h.full) < fullFor:
		return Full
	}
	return h.failing
}

func (h *health) saw(trouble Trouble) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.suspected != ReadOnly {
		h.suspected = trouble
	}
	if trouble == Full {
		h.full = time.Now()
	}
}

func (h *health) committing() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.waiting.IsZero() {
		h.waiting = time.Now()
	}
}

// ended follows committing. Any answer but a timeout ends the wait.
func (h *health) ended(err error) {
	trouble := troubleOf(err)
	h.mu.Lock()
	defer h.mu.Unlock()
	if trouble != Stalled {
		h.waiting = time.Time{}
	}
	if err == nil {
		h.failing, h.committed = "", time.Now()
	}
}

// watchedWrite runs a write, and learns from it. While commits stall it refuses, or each caller would wait out those before it.
func (db *DB) watchedWrite(ctx context.Context, tx *Tx, change func(*Tx) error) error {
	if db.Trouble() == Stalled {
		return Stalled.Outage(nil)
	}
	commits := false
	err := db.write(ctx, tx, func(tx *Tx) error {
		err := change(tx)
		if commits = err == nil && tx.wrote; commits {
			db.health.committing()
		}
		return err
	})
	if commits {
		db.health.ended(err)
	}
	return db.classify(err)
}

func (db *DB) write(ctx context.Context, tx *Tx, change func(*Tx) error) error {
	if db.sqlite != nil {
		return db.sqlite.write(ctx, tx, change)
	}
	return db.postgres.write(ctx, tx, change)
}

// Watch keeps Trouble true until ctx ends, by a write of its own whenever no other has succeeded lately. Migrate comes first.
func (db *DB) Watch(ctx context.Context, log *slog.Logger) {
	db.health.watched.Store(true)
	defer db.health.watched.Store(false)
	ticker := time.NewTicker(probeTick)
	defer ticker.Stop()
	for told := Trouble(""); ctx.Err() == nil; {
		err := db.probe(ctx)
		if err != nil && troubleOf(err) == "" {
			log.ErrorContext(ctx, "the database refuses the write that tests it, so readiness cannot tell whether it takes others", "error", err)
		}
		switch now := db.Trouble(); {
		case now == told, ctx.Err() != nil:
		case now == "":
			log.InfoContext(ctx, "the database takes writes again")
			told = now
		default:
			log.ErrorContext(ctx, "the database takes no writes", "reason", now, "error", err)
			told = now
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
}

// probe writes, if that is due.
func (db *DB) probe(ctx context.Context) error {
	h := &db.health
	h.mu.Lock()
	suspected := h.suspected
	due := suspected != "" || h.failing != "" || time.Since(h.committed) > probeAfter
	h.suspected = ""
	h.mu.Unlock()
	if !due {
		return nil
	}
	if suspected == ReadOnly && db.Shared() {
		// A session stays read-only when its server or its settings no longer are.
		db.pool.SetMaxIdleConns(0)
		db.pool.SetMaxIdleConns(db.pool.Stats().MaxOpenConnections)
	}
	// On PostgreSQL it locks no row, so one replica's frozen probe cannot hold up another's.
	statement := fmt.Sprintf(`UPDATE %s_migrations SET tstamp = datetime('now', 'subsec') WHERE version_id = 0`, db.name)
	if db.Shared() {
		statement = fmt.Sprintf(`WITH refused AS (DELETE FROM %s_migrations WHERE FALSE) SELECT %s`, db.name, emptyMessage)
	}
	h.committing()
	err := db.write(ctx, &Tx{db: db}, func(tx *Tx) error {
		_, err := tx.Exec(statement)
		return err
	})
	h.ended(err)
	trouble := troubleOf(err)
	if trouble != "" {
		h.saw(trouble)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	// One that only waited behind other work, which got through, has found nothing.
	if trouble != Stalled || time.Since(h.committed) > stalledAfter {
		h.failing = trouble
	}
	return err
}
