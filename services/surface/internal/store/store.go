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

// Purge deletes what has ended: sessions some time after they expire, and invokes once older than keepInvokes.
// Each order is that of an index. Without it, PostgreSQL may read a whole table in the hope of reaching the limit early.
func (s *Store) Purge(ctx context.Context, keepSessions, keepInvokes time.Duration) error {
	var now int64
	if err := s.db.Query(ctx, `SELECT {now}`).Scan(&now); err != nil {
		return err
	}
	purge := s.db.Purge
	return errors.Join(
		purge(ctx, 0, `DELETE FROM pairings WHERE code_hash IN (SELECT code_hash FROM pairings WHERE expires_at <= $1 ORDER BY expires_at LIMIT $2 {skip})`),
		purge(ctx, 0, `DELETE FROM oauth_clients WHERE expires_at <= $1 AND id IN (SELECT id FROM oauth_clients WHERE expires_at <= $1 ORDER BY expires_at LIMIT $2 {skip})`),
		purge(ctx, keepConsents, `DELETE FROM consents WHERE id IN (SELECT id FROM consents WHERE created_at <= $1 LIMIT $2 {skip})`),
		ratelimit.Purge(ctx, s.db),
		purge(ctx, keepInvokes, `DELETE FROM reviews WHERE id IN (SELECT id FROM reviews WHERE expires_at <= $1 ORDER BY expires_at LIMIT $2 {skip})`),
		purge(ctx, keepSessions, `DELETE FROM agent_sessions WHERE id IN (SELECT id FROM agent_sessions WHERE expires_at <= $1 ORDER BY expires_at LIMIT $2 {skip})`),
		purge(ctx, keepSessions, `DELETE FROM page_sessions WHERE id IN (SELECT id FROM page_sessions WHERE expires_at <= $1 AND revoking IS NULL AND NOT renewable ORDER BY expires_at LIMIT $2 {skip})`),
		s.purgeUnanswered(ctx, now),
		purge(ctx, keepRevokedUsers, `DELETE FROM revoked_users WHERE revoked_at <= $1 AND (tenant_id, user_id) IN
			(SELECT tenant_id, user_id FROM revoked_users WHERE revoked_at <= $1 AND revoking IS NULL ORDER BY revoked_at LIMIT $2 {skip})`),
		purge(ctx, keepRevokedUsers, `DELETE FROM erased_sessions WHERE id IN (SELECT id FROM erased_sessions WHERE erased_at <= $1 ORDER BY erased_at LIMIT $2 {skip})`),
		purge(ctx, keepRevokedUsers, `DELETE FROM erasures WHERE finished_at > 0 AND digest IN (SELECT digest FROM erasures WHERE finished_at > 0 AND finished_at <= $1 AND tokens_up_to <= $1 ORDER BY finished_at LIMIT $2 {skip})`),
		// The id finds the rows. The time decides, since an id has the clock of the replica that made it.
		purge(ctx, keepInvokes, `DELETE FROM invokes WHERE call_id IN (SELECT call_id FROM invokes WHERE call_id < $3 AND started_at < $1 AND outcome <> '' ORDER BY call_id LIMIT $2 {skip})`,
			token.FirstID(CallPrefix, time.UnixMilli(now).Add(-keepInvokes))))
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
