package store

import (
	"context"
	"strings"
	"time"

	delegationv1 "github.com/postern/postern/gen/postern/delegation/v1"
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

// lend is Standings on PostgreSQL. It tells a borrower how long it may keep each token.
func (t *Tokens) lend(ctx context.Context, request *delegationv1.VerifyRequest, grace time.Duration) (*delegationv1.VerifyResponse, error) {
	hashes := request.GetTokenHashes()
	if !request.GetBorrow() || len(hashes) == 0 {
		return t.standings(ctx, request, grace, func(Record) {})
	}
	// This must come before the read of what is lent. A database that can only be read lends nothing, and is no reason to refuse a call.
	free, err := database.Strings(t.db.Peek(ctx, `SELECT unnest(lendable($1))`, hashes))
	if err != nil && fault.AsOutage(err) == nil {
		return nil, err
	}
	goodFor, lent := make(map[string]time.Duration, len(hashes)), make(map[string]int64, len(free))
	response, err := t.standings(ctx, request, grace, func(r Record) { goodFor[r.key] = r.goodFor() })
	if err != nil {
		return nil, err
	}
	for _, hash := range free {
		lent[hash] = goodFor[hash].Milliseconds()
	}
	for _, hash := range hashes {
		response.LentMs = append(response.LentMs, lent[hash])
	}
	return response, nil
}

func purgeBorrowers(ctx context.Context, db *database.DB) error {
	if !db.Shared() {
		return nil
	}
	return db.Purge(ctx, time.Minute, `DELETE FROM borrowers WHERE address IN (SELECT address FROM borrowers WHERE ends_at < $1 LIMIT $2 {skip})`)
}
