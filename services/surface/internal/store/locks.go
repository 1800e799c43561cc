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

// lockInvokes locks every row that changes will touch. A reservation may wait for one, and holds nothing for which they could wait.
func (s *Store) lockInvokes(tx *database.Tx, c Changes) error {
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
	if !s.db.Shared() || len(ids) == 0 {
		return nil
	}
	_, err := tx.Exec(`SELECT 1 FROM invokes WHERE call_id {in $1} ORDER BY call_id {lock}`, ids)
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
