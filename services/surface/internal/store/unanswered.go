package store

import (
	"context"
	"time"

	"github.com/postern/postern/internal/database"
)

// keepUnanswered is well over the time in which a call counts as a repeat.
const keepUnanswered = 3 * time.Minute

// Write is a call that its sender gave no id. Digest stands for its session, tool and arguments.
type Write struct {
	Digest, SessionID, RequestID string
}

// Delivery is whether the answer to a Write reached whoever asked.
type Delivery struct {
	Write
	Lost bool
}

const intoUnanswered = ` INTO unanswered (request_id, digest, session_id, holder, lost, noted_at) `

var beginWrite = database.Set{
	Each: `INSERT OR IGNORE` + intoUnanswered + `VALUES ($1, $2, $3, $4, FALSE, {now})`,
	All: `INSERT` + intoUnanswered + `SELECT *, FALSE, (SELECT {now}) FROM unnest($1::text[], $2::text[], $3::text[], $4::text[])
		ON CONFLICT DO NOTHING RETURNING request_id`,
	Order: []int{1},
}

// beginning takes effect for the writes that have no unanswered twin, and makes them this replica's to answer.
func (s *Store) beginning(writes []Write) database.Rows {
	return database.Rows{Set: beginWrite, Values: arguments(writes, func(w Write) []any { return []any{w.RequestID, w.Digest, w.SessionID, s.replica} })}
}

// With IS TRUE, PostgreSQL hashes the ids. It would otherwise search their list for each row.
const forgetDelivered = `DELETE FROM unanswered WHERE digest {in $1} AND (request_id IN (SELECT value FROM {list $2})) IS TRUE AND holder = $3`

// noteDeliveries touches only this replica's rows, so it waits for no other's commit.
func (s *Store) noteDeliveries(tx *database.Tx, deliveries []Delivery) error {
	var digests, ids []string
	var lost [][]any
	for _, d := range deliveries {
		if d.Lost {
			lost = append(lost, []any{d.Digest, d.RequestID, s.replica})
		} else {
			digests, ids = append(digests, d.Digest), append(ids, d.RequestID)
		}
	}
	_, err := tx.ExecEach(`UPDATE unanswered SET lost = TRUE, noted_at = {now} WHERE digest = $1 AND request_id = $2 AND holder = $3`, lost)
	if err == nil && ids != nil {
		_, err = tx.Exec(forgetDelivered, digests, ids, s.replica)
	}
	return err
}

// Unanswered is a Write whose answer has not been delivered, as far as is known. The zero value is none.
type Unanswered struct {
	RequestID string
	// Lost means that its holder has said so, and Orphaned that its holder is gone.
	Lost, Orphaned bool
	// Age is the time since it was lost, or else since it began.
	Age time.Duration

	holder  string
	notedAt int64
}

// Unanswered reads the write with this digest.
func (s *Store) Unanswered(ctx context.Context, digest string) (Unanswered, error) {
	return first(s.db.Query(ctx, `SELECT request_id, lost, holder <> $2 AND NOT EXISTS (SELECT 1 FROM replicas r WHERE r.id = holder AND r.alive_until > {now} AND $3),
		{now} - noted_at, holder, noted_at FROM unanswered WHERE digest = $1`, digest, s.replica, s.db.Shared()),
		func(row database.Row) (u Unanswered, err error) {
			var age int64
			err = row.Scan(&u.RequestID, &u.Lost, &u.Orphaned, &age, &u.holder, &u.notedAt)
			u.Age = time.Duration(age) * time.Millisecond
			return u, err
		})
}

// ReplaceWrite puts a write in the place of one that was read, unless that has changed since.
func (s *Store) ReplaceWrite(ctx context.Context, w Write, read Unanswered) (bool, error) {
	taken, err := s.db.Exec(ctx, `UPDATE unanswered SET request_id = $2, holder = $3, lost = FALSE, noted_at = {now}
		WHERE digest = $1 AND request_id = $4 AND holder = $5 AND lost = $6 AND noted_at = $7`, w.Digest, w.RequestID, s.replica, read.RequestID, read.holder, read.Lost, read.notedAt)
	return taken == 1, err
}

// RenameWrite gives a write of this replica's another request id.
func (s *Store) RenameWrite(ctx context.Context, w Write, requestID string) (bool, error) {
	renamed, err := s.db.Exec(ctx, `UPDATE unanswered SET request_id = $4 WHERE digest = $1 AND request_id = $2 AND holder = $3`, w.Digest, w.RequestID, s.replica, requestID)
	return renamed == 1, err
}

func (s *Store) readDigests(ctx context.Context) error {
	left, err := database.Strings(s.db.Query(ctx, `SELECT digest FROM unanswered WHERE NOT $1`, s.db.Shared()))
	s.digests.known = make(map[string]digestUse, len(left))
	for _, digest := range left {
		s.digests.known[digest] = digestUse{time.Now(), true}
	}
	return err
}

func (s *Store) purgeUnanswered(ctx context.Context, now int64) error {
	err := s.db.Purge(ctx, keepUnanswered, `DELETE FROM unanswered WHERE digest IN (SELECT digest FROM unanswered WHERE noted_at <= $1 LIMIT $2 {skip})`)
	if err == nil {
		s.digests.forget(time.UnixMilli(now))
	}
	return err
}
