package database

import (
	"context"
	"time"
)

const rowsPerPurge = 500

// Now reads the database's clock, in Unix milliseconds.
func (tx *Tx) Now() (now int64, err error) {
	err = tx.Query(`SELECT {now}`).Scan(&now)
	return now, err
}

// Purge repeats a DELETE until it finds no more, in transactions short enough to hold up no call.
// The statement gets the time that lies age back as $1, the most rows to delete as $2, and then args.
// PostgreSQL would use no index to compare with {now} itself.
func (db *DB) Purge(ctx context.Context, age time.Duration, statement string, args ...any) error {
	var now int64
	if err := db.Peek(ctx, `SELECT {now}`).Scan(&now); err != nil {
		return err
	}
	args = append([]any{now - age.Milliseconds(), rowsPerPurge}, args...)
	for ctx.Err() == nil {
		if deleted, err := db.Exec(ctx, statement, args...); err != nil || deleted < rowsPerPurge {
			return err
		}
	}
	return ctx.Err()
}
