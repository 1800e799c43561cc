package store

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/database/databasetest"
)

func TestARevocationIsKeptUntilNothingRestsOnIt(t *testing.T) {
	databasetest.Each(t, func(t *testing.T, config database.Config) {
		ctx, db := t.Context(), withRows(t, config)
		var err error
		for user, age := range map[string]time.Duration{"recent": MaxProofAge, "old": keepRevokedUsers, "unconfirmed": keepRevokedUsers} {
			_, failed := db.Exec(ctx, `INSERT INTO revoked_users (tenant_id, user_id, revoked_at, revoking) VALUES ('t', $1, {now} - $2, 'admin')`, user, age.Milliseconds())
			err = errors.Join(err, failed)
		}
		s := &Store{db: db}
		err = errors.Join(err,
			s.ConfirmUserRevoked(ctx, UserRevocation{Tenant: "t", UserID: "recent"}),
			s.ConfirmUserRevoked(ctx, UserRevocation{Tenant: "t", UserID: "old"}),
			s.ConfirmUserRevoked(ctx, UserRevocation{Tenant: "t", UserID: "unconfirmed", at: -1}), // an earlier revocation's
			s.Purge(ctx, time.Hour, time.Hour))
		kept, failed := database.All(db.Query(ctx, `SELECT user_id FROM revoked_users ORDER BY user_id`), func(row database.Row) (id string, err error) {
			err = row.Scan(&id)
			return id, err
		})
		due, unread := s.UnconfirmedUsers(ctx)
		if err = errors.Join(err, failed, unread); err != nil || !slices.Equal(kept, []string{"recent", "unconfirmed"}) || len(due) != 1 {
			t.Errorf("kept %v, of which %v are unconfirmed: %v", kept, due, err)
		}
	})
}
