package database

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/postern/postern/internal/fair"
	"github.com/postern/postern/internal/fault"
)

// One transaction of a scrub ends with whichever of these comes first.
const (
	scrubPages = 128
	scrubTime  = 3 * time.Millisecond
)

// mostPages is the size below which no page number starts with a byte that marks a tree's page: 128 GiB.
const mostPages = 1 << 25

// Scrub overwrites what deleted rows have left in a SQLite file, from one page on for about so long, and at last empties the journal.
// Start with page 1, and call it again with next until that is 0. On PostgreSQL it does nothing.
//
// secure_delete is not enough: it was off in earlier versions, and misses the copy that a row leaves behind when it moves to another page.
// VACUUM would do, but stops every write until it has copied the whole file.
func (db *DB) Scrub(ctx context.Context, from int64, work time.Duration) (next int64, err error) {
	if db.Shared() {
		return 0, nil
	}
	for began, more := time.Now(), true; more; {
		if err := db.Write(ctx, func(tx *Tx) (err error) {
			from, more, err = sweep(tx, from)
			return err
		}); err != nil {
			return 0, err
		}
		if more && (time.Since(began) >= work || ctx.Err() != nil) {
			return from, ctx.Err()
		}
	}
	return 0, db.sqlite.withoutAhead(ctx, func() error { return db.emptyJournal(ctx) })
}

// sweep clears the unused bytes of some pages.
func sweep(tx *Tx, from int64) (next int64, more bool, err error) {
	f := &file{
		read: func(number int64) (page []byte, err error) {
			err = tx.Query(`SELECT data FROM sqlite_dbpage WHERE pgno = $1`, number).Scan(&page)
			return page, err
		},
		write: func(number int64, page []byte) error {
			_, err := tx.Exec(`UPDATE sqlite_dbpage SET data = $2 WHERE pgno = $1`, number, page)
			return err
		},
	}
	if err := tx.Query(`SELECT page_count FROM pragma_page_count`).Scan(&f.last); err != nil {
		return 0, false, err
	}
	if f.last >= mostPages {
		return 0, false, errors.New("the SQLite file is too large to be scrubbed")
	}
	first, err := f.read(1)
	if err != nil {
		return 0, false, err
	}
	f.usable = len(first) - int(first[20])
	free, err := f.freePages(int64(binary.BigEndian.Uint32(first[32:])), from, from+scrubPages)
	if err != nil {
		return 0, false, err
	}
	began := time.Now()
	for next = from; next <= f.last && next < from+scrubPages && (next == from || time.Since(began) < scrubTime); next++ {
		if err := f.clean(next, free); err != nil {
			return 0, false, fmt.Errorf("scrub page %d: %w", next, err)
		}
	}
	return next, next <= f.last, nil
}

// emptyJournal waits for the readers that still need it. It stops the writer only for a moment at a time.
func (db *DB) emptyJournal(ctx context.Context) (err error) {
	tenant := fair.Tenant(ctx)
	if err := db.places.Take(ctx, tenant); err != nil {
		return err
	}
	defer db.places.Leave(tenant)
	conn, err := db.pool.Conn(ctx)
	if err != nil {
		return err
	}
	defer func() {
		_, reset := conn.ExecContext(context.WithoutCancel(ctx), "PRAGMA busy_timeout = "+busyMillis)
		err = errors.Join(err, reset, conn.Close())
	}()
	if _, err := conn.ExecContext(ctx, "PRAGMA busy_timeout = 25"); err != nil {
		return err
	}
	for began := time.Now(); time.Since(began) < Timeout; time.Sleep(50 * time.Millisecond) {
		var busy, frames, moved int
		// The first does the copying, and holds up nobody.
		for _, mode := range []string{"PASSIVE", "TRUNCATE"} {
			if err := conn.QueryRowContext(ctx, "PRAGMA wal_checkpoint("+mode+")").Scan(&busy, &frames, &moved); err != nil {
				return db.classify(err)
			}
		}
		if busy == 0 {
			return nil
		}
	}
	return &fault.Outage{What: "Something keeps reading the SQLite file, such as a backup, so its journal cannot be emptied."}
}
