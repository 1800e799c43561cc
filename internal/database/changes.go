package database

import (
	"context"
	"fmt"
	"hash/maphash"
	"math"
	"sync/atomic"
)

// Changes tells whether rows are still as they were read, so that they can be kept in memory.
// Triggers report each update and delete, so no statement can forget to.
type Changes struct {
	seed  maphash.Seed
	clock atomic.Uint64
	// last is when a row was last changed, for each hash of its key. During its commit, that is the end of time.
	last [4096]atomic.Uint64
}

// Follow starts to note changes to the rows of some tables, by a column of text that all of them have. Call it once, after Migrate.
// It returns nil on PostgreSQL, where other processes write too.
func (db *DB) Follow(ctx context.Context, key string, tables ...string) (*Changes, error) {
	if db.Shared() {
		return nil, nil
	}
	changes := &Changes{seed: maphash.MakeSeed()}
	statements := `CREATE TEMP TABLE changed (key TEXT);`
	for _, table := range tables {
		for _, verb := range []string{"UPDATE", "DELETE"} {
			statements += fmt.Sprintf(`CREATE TEMP TRIGGER %[1]s_%[2]s AFTER %[2]s ON %[1]s BEGIN INSERT INTO changed VALUES (OLD.%[3]s); END;`, table, verb, key)
		}
	}
	err := db.Write(ctx, func(*Tx) error {
		_, err := db.sqlite.writer.ExecContext(ctx, statements)
		return err
	})
	if err != nil {
		return nil, err
	}
	db.sqlite.changes.Store(changes)
	return changes, nil
}

// Now is the moment to give to Since. Take it before the read.
func (c *Changes) Now() uint64 { return c.clock.Load() }

// Since reports whether a row with this key may have changed since a moment.
func (c *Changes) Since(moment uint64, key string) bool { return c.of(key).Load() > moment }

func (c *Changes) of(key string) *atomic.Uint64 {
	return &c.last[maphash.String(c.seed, key)%uint64(len(c.last))]
}

// announce runs commit. From before anybody can read what that changes, Since is true of it.
func (e *sqliteEngine) announce(commit func() error) error {
	c := e.changes.Load()
	if c == nil {
		return commit()
	}
	keys, err := Strings((&Tx{ctx: context.Background(), db: e.db}).Query(`DELETE FROM changed RETURNING key`))
	if err != nil {
		return err
	}
	for _, key := range keys {
		c.of(key).Store(math.MaxUint64)
	}
	err = commit()
	now := c.clock.Add(1)
	for _, key := range keys {
		c.of(key).Store(now)
	}
	return err
}
