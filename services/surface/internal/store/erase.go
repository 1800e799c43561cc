package store

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/userdata"
)

const (
	// erasedPerCommit keeps an erasure's transactions as short as a call's.
	erasedPerCommit = 200
	// scannedPerStep bounds a look through a table that has no index by user. One would slow every call.
	scannedPerStep = 2000
)

// RevokeAllPages is the revocation with which an erasure starts. It returns a time at which the user had no live page session.
func (s *Store) RevokeAllPages(ctx context.Context, user userdata.User, actor string) (at int64, err error) {
	for after, more := "", true; more && err == nil; {
		err = s.db.Write(ctx, func(tx *database.Tx) error {
			ids, err := database.Strings(tx.Query(`SELECT id FROM page_sessions WHERE tenant_id = $1 AND user_id = $2 AND id > $3 ORDER BY id LIMIT $4`,
				user.Tenant, user.ID, after, erasedPerCommit))
			if more = len(ids) > 0; err != nil || !more {
				return err
			}
			after = ids[len(ids)-1]
			_, _, err = s.revoke(ctx, tx, actor, `p.id {in $1} AND p.expires_at + 0 > {now}`, ids)
			return err
		})
	}
	if err == nil {
		err = s.db.Peek(ctx, `SELECT {now}`).Scan(&at)
	}
	return at, err
}

// EraseSessions deletes and bars some of the user's page sessions with their codes or, once those are gone, agent sessions. It returns how many.
func (s *Store) EraseSessions(ctx context.Context, user userdata.User) (erased int, err error) {
	err = s.db.Write(ctx, func(tx *database.Tx) error {
		for _, table := range []string{"page_sessions", "agent_sessions"} {
			ids, err := database.Strings(tx.Query(`DELETE FROM `+table+` WHERE id IN
				(SELECT id FROM `+table+` WHERE tenant_id = $1 AND user_id = $2 ORDER BY id LIMIT $3 {lock}) RETURNING id`, user.Tenant, user.ID, erasedPerCommit))
			if err != nil {
				return err
			}
			if erased = len(ids); erased > 0 {
				if _, err := tx.Exec(`DELETE FROM pairings WHERE page_session_id {in $1}`, ids); err != nil {
					return err
				}
				return barSessions(tx, ids)
			}
		}
		return nil
	})
	return erased, err
}

// Erase deletes what is left once the user's sessions are gone, and nothing can be added. The cursor names a table and a key.
func (s *Store) Erase(ctx context.Context, erasure userdata.Erasure, cursor string) (userdata.Progress, error) {
	switch table, after, _ := strings.Cut(cursor, " "); table {
	case "":
		// An earlier version had the id itself in this name.
		_, err := s.db.Exec(ctx, `DELETE FROM rate_windows WHERE name = $1`, "sign-in/user/"+erasure.Tenant+"\n"+erasure.User.ID)
		return userdata.Progress{Next: "consents"}, err
	case "consents":
		return s.eraseConsents(ctx, erasure.User, after)
	default:
		return s.eraseInvokes(ctx, erasure.User, after)
	}
}

func (s *Store) eraseConsents(ctx context.Context, user userdata.User, after string) (userdata.Progress, error) {
	var rows [][]any
	progress, scanned := userdata.Progress{Next: "invokes"}, 0
	err := s.db.Query(ctx, `SELECT id, details FROM consents WHERE id > $1 ORDER BY id LIMIT $2`, after, scannedPerStep).Each(func(row database.Row) error {
		var id string
		var details []byte
		err := row.Scan(&id, &details)
		if _, theirs := consentOf(user, details); theirs {
			rows = append(rows, []any{id})
		}
		if scanned++; scanned == scannedPerStep {
			progress.Next = "consents " + id
		}
		return err
	})
	if progress.Removed = len(rows); err == nil && len(rows) > 0 {
		err = s.db.Write(ctx, func(tx *database.Tx) error {
			_, err := tx.ExecEach(`DELETE FROM consents WHERE id = $1`, rows)
			return err
		})
	}
	return progress, err
}

func (s *Store) eraseInvokes(ctx context.Context, user userdata.User, after string) (progress userdata.Progress, _ error) {
	var ids []string
	scanned := 0
	err := s.db.Query(ctx, `SELECT call_id, intent FROM invokes WHERE call_id > $1 ORDER BY call_id LIMIT $2`, after, scannedPerStep).Each(func(row database.Row) error {
		var id string
		var intent []byte
		err := row.Scan(&id, &intent)
		if intentOf(user, intent) != nil {
			ids = append(ids, id)
		}
		if scanned++; scanned == scannedPerStep {
			progress.Next = "invokes " + id
		}
		return err
	})
	for some := range slices.Chunk(ids, erasedPerCommit) {
		if err = errors.Join(err, ctx.Err()); err == nil {
			err = s.db.Write(ctx, func(tx *database.Tx) error { return deleteInvokes(tx, some) })
		}
	}
	progress.Removed = len(ids)
	return progress, err
}

// deleteInvokes takes their reviews and unanswered writes with them.
func deleteInvokes(tx *database.Tx, ids []string) error {
	for _, statement := range []string{
		`SELECT 1 FROM invokes WHERE call_id {in $1} ORDER BY call_id {lock}`,
		`DELETE FROM reviews WHERE call_id {in $1}`,
		`DELETE FROM unanswered WHERE digest IN (SELECT digest FROM unanswered WHERE session_id IN (SELECT session_id FROM invokes WHERE call_id {in $1}) {skip})`,
		`DELETE FROM invokes WHERE call_id {in $1}`,
	} {
		if _, err := tx.Exec(statement, ids); err != nil {
			return err
		}
	}
	return nil
}

// LiveReplicas lists those whose lease is running. On SQLite that is this one alone.
func (s *Store) LiveReplicas(ctx context.Context) ([]string, error) {
	others, err := database.Strings(s.db.Query(ctx, `SELECT id FROM replicas WHERE id <> $1 AND alive_until > {now} AND $2`, s.replica, s.db.Shared()))
	return append(others, s.replica), err
}
