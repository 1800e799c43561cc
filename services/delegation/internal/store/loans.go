package store

import (
	"context"
	"strings"
	"time"

	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/fault"
)

// Lease lets a borrower answer from memory for this long from now. It reports false while a commit is waiting for its last lease to end.
func Lease(ctx context.Context, db *database.DB, address string, length time.Duration) (bool, error) {
	granted, err := db.Exec(ctx, `UPDATE borrowers SET ends_at = {now} + $2 WHERE address = (SELECT address FROM borrowers WHERE address = $1 {skip})`,
		address, length.Milliseconds())
	if err == nil && granted == 0 {
		granted, err = db.Exec(ctx, `INSERT INTO borrowers (address, ends_at) VALUES ($1, {now} + $2) ON CONFLICT DO NOTHING`, address, length.Milliseconds())
	}
	return err == nil && granted == 1, err
}

// Borrowers returns the addresses whose leases run.
func Borrowers(tx *database.Tx) ([]string, error) {
	return database.Strings(tx.Query(`SELECT address FROM borrowers WHERE ends_at >= {now}`))
}

// Confirm spares the commit its wait for the borrowers that have let go of all that it changes.
func Confirm(tx *database.Tx, addresses []string) error {
	_, err := tx.Exec(`SELECT set_config('postern.confirmed', $1, true)`, strings.Join(addresses, " "))
	return err
}

// lendable must come before the read of what is lent. A database that can only be read lends nothing, and is no reason to refuse a call.
func lendable(ctx context.Context, db *database.DB, hashes []string) (map[string]bool, error) {
	free := map[string]bool{}
	found, err := database.Strings(db.Peek(ctx, `SELECT unnest(lendable($1))`, hashes))
	for _, hash := range found {
		free[hash] = true
	}
	if fault.AsOutage(err) != nil {
		err = nil
	}
	return free, err
}

func purgeBorrowers(ctx context.Context, db *database.DB) error {
	if !db.Shared() {
		return nil
	}
	return db.Purge(ctx, time.Minute, `DELETE FROM borrowers WHERE address IN (SELECT address FROM borrowers WHERE ends_at < $1 LIMIT $2 {skip})`)
}
