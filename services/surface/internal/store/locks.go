package store

import (
	"slices"

	"github.com/postern/postern/internal/database"
)

// No two transactions deadlock, since each takes its locks in this order, and the rows of one table in the order of their keys:
//
//	new rows of unanswered, a user's name, a tenant's quota, invokes, page_sessions, agent_sessions, its replica's rows of unanswered
//
// A purge passes over the rows that are locked.

// lockInvokes locks every row that changes will touch, and those whose request ids the reservations repeat:
// an insert waits for a transaction that has changed the row with which it conflicts.
func (s *Store) lockInvokes(tx *database.Tx, c Changes, reservations []Reservation) error {
	// Inserts alone are in order, and lock no row that is there.
	if !s.db.Shared() || c.Len() == 0 {
		return nil
	}
	ids := append([]string{}, c.Released...)
	for _, approval := range c.Approvals {
		ids = append(ids, approval.CallID)
	}
	for _, judgement := range c.Judgements {
		ids = append(ids, judgement.Intent.GetId())
	}
	for _, ending := range c.Endings {
		ids = append(ids, ending.Event.GetId())
	}
	requests, sessions := make([]string, len(reservations)), make([]string, len(reservations))
	for i, r := range reservations {
		requests[i], sessions[i] = r.Intent.GetRequestId(), r.Intent.GetSessionId()
	}
	if len(ids)+len(requests) == 0 {
		return nil
	}
	_, err := tx.Exec(`SELECT 1 FROM invokes WHERE call_id = ANY($1::text[] || ARRAY(
		SELECT (SELECT call_id FROM invokes WHERE request_id = r.request AND session_id = r.session) FROM unnest($2::text[], $3::text[]) AS r (request, session)))
		ORDER BY call_id {lock}`, ids, requests, sessions)
	return err
}

// execInOrder runs a Set on items in the given order, and reports in their own which took effect.
// Rows are locked in one order everywhere, so two replicas cannot deadlock on repeats of the same keys.
func execInOrder[T any](tx *database.Tx, set database.Set, items []T, compare func(a, b T) int, values func(T) ([]any, error)) (_ []bool, err error) {
	order, rows, took := make([]int, len(items)), make([][]any, len(items)), make([]bool, len(items))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return compare(items[a], items[b]) })
	for i, at := range order {
		if rows[i], err = values(items[at]); err != nil {
			return nil, err
		}
	}
	changed, err := tx.ExecSet(set, rows)
	for i := range changed {
		took[order[i]] = changed[i]
	}
	return took, err
}
