package store

import (
	"context"
	"strings"
	"time"

	"github.com/postern/postern/internal/database"
)

// Client is an OAuth client. The zero value is one that does not exist.
type Client struct {
	ID, Name     string
	RedirectURIs []string
	// SecretHash is empty for a public client.
	SecretHash string
}

// Client reads a client that has not expired.
func (s *Store) Client(ctx context.Context, id string) (Client, error) {
	return first(s.db.Query(ctx, `SELECT id, name, redirect_uris, secret_hash FROM oauth_clients WHERE id = $1 AND expires_at > {now}`, id),
		func(row database.Row) (c Client, err error) {
			var uris string
			err = row.Scan(&c.ID, &c.Name, &uris, &c.SecretHash)
			c.RedirectURIs = strings.Split(uris, "\n")
			return c, err
		})
}

// PutClient stores a client for a time. Of those that were never given a token, only the maxUnused that expire last are kept:
// refusing instead would let one flood shut everybody out for days.
func (s *Store) PutClient(ctx context.Context, c Client, ttl time.Duration, maxUnused int64) error {
	return s.db.Write(ctx, func(tx *database.Tx) error {
		if err := tx.Lock("oauth_clients"); err != nil {
			return err
		}
		if _, err := tx.Exec(`DELETE FROM oauth_clients WHERE NOT used AND id IN
			(SELECT id FROM oauth_clients WHERE NOT used ORDER BY expires_at DESC LIMIT 1000 OFFSET $1)`, maxUnused-1); err != nil {
			return err
		}
		_, err := tx.Exec(`INSERT INTO oauth_clients (id, name, redirect_uris, secret_hash, expires_at) VALUES ($1, $2, $3, $4, {now} + $5)
			ON CONFLICT (id) DO UPDATE SET name = excluded.name, redirect_uris = excluded.redirect_uris, expires_at = excluded.expires_at`,
			c.ID, c.Name, strings.Join(c.RedirectURIs, "\n"), c.SecretHash, ttl.Milliseconds())
		return err
	})
}

// KeepClient notes that a registered client was given a token, and keeps it for ttl from now.
func (s *Store) KeepClient(ctx context.Context, id string, ttl time.Duration) error {
	_, err := s.db.Exec(ctx, `UPDATE oauth_clients SET used = TRUE, expires_at = {now} + $2 WHERE id = $1`, id, ttl.Milliseconds())
	return err
}
