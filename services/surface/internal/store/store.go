// Package store keeps the surface service's records. Expiry is judged by the database's clock.
package store

import (
	"context"
	"embed"
	"errors"
	"time"

	"github.com/postern/postern/internal/batch"
	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/events"
	"github.com/postern/postern/internal/outbox"
	"github.com/postern/postern/internal/platform"
	"github.com/postern/postern/internal/ratelimit"
	"github.com/postern/postern/internal/token"
)

//go:embed migrations
var migrations embed.FS

// Store is one replica's access to the records.
type Store struct {
	Outbox *outbox.Outbox
	// DigestKey keys the digests of calls, so that a digest alone lets nobody test guesses at the input.
	DigestKey []byte
	db        *database.DB
	replica   string
	pages     *batch.Batcher[string, Page]
	digests   digests
}

// Open migrates the database.
func Open(ctx context.Context, env platform.Env) (*Store, error) {
	if err := env.DB.Migrate(ctx, env.Log, "surface", migrations); err != nil {
		return nil, err
	}
	box, err := outbox.New(ctx, env, events.Surface)
	if err != nil {
		return nil, err
	}
	box.Admit = admitEvents
	s := &Store{Outbox: box, db: env.DB, replica: env.Replica}
	s.pages = batch.New(500, database.Timeout, s.Pages)
	if err := s.readDigests(ctx); err != nil {
		return nil, err
	}
	if _, err := s.db.Exec(ctx, `INSERT INTO secrets (name, value) VALUES ('digest', $1) ON CONFLICT DO NOTHING`, token.New("")); err != nil {
		return nil, err
	}
	return s, s.db.Query(ctx, `SELECT value FROM secrets WHERE name = 'digest'`).Scan(&s.DigestKey)
}

// keepConsents is how long the consent page can say how a request ended.
const keepConsents = 24 * time.Hour

// purgeRows bounds each delete, so that it never holds up calls for long.
const purgeRows = 2000

// Purge deletes what has ended: sessions some time after they expire, and invokes once older than keepInvokes.
// Each order is that of an index. Without it, PostgreSQL may read a whole table in the hope of reaching the limit early.
func (s *Store) Purge(ctx context.Context, keepSessions, keepInvokes time.Duration) error {
	var now int64
	if err := s.db.Query(ctx, `SELECT {now}`).Scan(&now); err != nil {
		return err
	}
	expired, old := now-keepSessions.Milliseconds(), now-keepInvokes.Milliseconds()
	return errors.Join(
		s.purge(ctx, `DELETE FROM pairings WHERE code_hash IN (SELECT code_hash FROM pairings WHERE expires_at <= $2 ORDER BY expires_at LIMIT $1 {skip})`, now),
		s.purge(ctx, `DELETE FROM oauth_clients WHERE expires_at <= $2 AND id IN (SELECT id FROM oauth_clients WHERE expires_at <= $2 ORDER BY expires_at LIMIT $1 {skip})`, now),
		s.purge(ctx, `DELETE FROM consents WHERE id IN (SELECT id FROM consents WHERE created_at <= $2 LIMIT $1 {skip})`, now-keepConsents.Milliseconds()),
		ratelimit.Purge(ctx, s.db),
		s.purge(ctx, `DELETE FROM reviews WHERE id IN (SELECT id FROM reviews WHERE expires_at <= $2 ORDER BY expires_at LIMIT $1 {skip})`, old),
		s.purge(ctx, `DELETE FROM agent_sessions WHERE id IN (SELECT id FROM agent_sessions WHERE expires_at <= $2 ORDER BY expires_at LIMIT $1 {skip})`, expired),
		s.purge(ctx, `DELETE FROM page_sessions WHERE id IN (SELECT id FROM page_sessions WHERE expires_at <= $2 AND revoking IS NULL AND NOT renewable ORDER BY expires_at LIMIT $1 {skip})`, expired),
		s.purgeUnanswered(ctx, now),
		s.purge(ctx, `DELETE FROM revoked_users WHERE revoked_at <= $2 AND (tenant_id, user_id) IN
			(SELECT tenant_id, user_id FROM revoked_users WHERE revoked_at <= $2 AND revoking IS NULL ORDER BY revoked_at LIMIT $1 {skip})`, now-keepRevokedUsers.Milliseconds()),
		s.purge(ctx, `DELETE FROM erased_sessions WHERE id IN (SELECT id FROM erased_sessions WHERE erased_at <= $2 ORDER BY erased_at LIMIT $1 {skip})`, now-keepRevokedUsers.Milliseconds()),
		s.purge(ctx, `DELETE FROM erasures WHERE finished_at > 0 AND digest IN (SELECT digest FROM erasures WHERE finished_at > 0 AND finished_at <= $2 AND tokens_up_to <= $2 LIMIT $1 {skip})`,
			now-keepRevokedUsers.Milliseconds()),
		// The id finds the rows. The time decides, since an id has the clock of the replica that made it.
		s.purge(ctx, `DELETE FROM invokes WHERE call_id IN (SELECT call_id FROM invokes WHERE call_id < $2 AND started_at < $3 AND outcome <> '' ORDER BY call_id LIMIT $1 {skip})`,
			token.FirstID(CallPrefix, time.UnixMilli(old)), old))
}

func (s *Store) purge(ctx context.Context, query string, args ...any) error {
	for ctx.Err() == nil {
		if deleted, err := s.db.Exec(ctx, query, append([]any{purgeRows}, args...)...); err != nil || deleted < purgeRows {
			return err
		}
	}
	return ctx.Err()
}

// first returns a query's only row, or the zero value.
func first[T any](q database.Query, scan func(database.Row) (T, error)) (T, error) {
	var none T
	rows, err := database.All(q, scan)
	if err != nil || len(rows) == 0 {
		return none, err
	}
	return rows[0], nil
}
