package store

import "github.com/postern/postern/internal/database"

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
