package store

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	auditv1 "github.com/postern/postern/gen/postern/audit/v1"
	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/events"
)

// Reservation asks for an invoke's row, on condition that the page still has this epoch and this agent, which has described it.
type Reservation struct {
	Intent *auditv1.Event
	Epoch  int64
}

// Approval notes until when an invoke waits for a person. 0 means that it no longer does.
type Approval struct {
	CallID string
	Until  int64
	// AsHolder means that it does not count once the invoke has another holder.
	AsHolder bool
}

// Ending is how an invoke that has a row ended.
type Ending struct {
	Event    *auditv1.Event
	Executed string
	// Withdrawn means that it is the holder's word and not the page's. It does not count once the invoke has another holder.
	Withdrawn bool
}

// Disconnect notes that a connection has ended.
type Disconnect struct {
	PageSessionID string
	Epoch         int64
}

// Changes are what has happened since the last commit. Applying them twice does no harm.
type Changes struct {
	Endings     []Ending
	Events      []*auditv1.Event
	Published   []events.Message
	Approvals   []Approval
	Judgements  []Judgement
	Disconnects []Disconnect
	Deliveries  []Delivery
	// Released are calls that were reserved and not sent.
	Released []string
	// Used are agent sessions that have made a call.
	Used []string
}

// Len counts the changes.
func (c *Changes) Len() int {
	return len(c.Endings) + len(c.Events) + len(c.Published) + len(c.Approvals) + len(c.Disconnects) + len(c.Released) + len(c.Deliveries) + len(c.Used) + len(c.Judgements)
}

// Append adds later changes.
func (c *Changes) Append(later Changes) {
	c.Endings, c.Events = append(c.Endings, later.Endings...), append(c.Events, later.Events...)
	c.Published, c.Approvals = append(c.Published, later.Published...), append(c.Approvals, later.Approvals...)
	c.Disconnects, c.Released = append(c.Disconnects, later.Disconnects...), append(c.Released, later.Released...)
	c.Deliveries, c.Used = append(c.Deliveries, later.Deliveries...), append(c.Used, later.Used...)
	c.Judgements = append(c.Judgements, later.Judgements...)
}

// reservable is the page's id if a Reservation's condition holds, and else NULL.
func reservable(page, agent, epoch string) string {
	return `(SELECT id FROM page_sessions p WHERE id = ` + page + ` AND epoch = ` + epoch + ` AND CASE WHEN agent_session_id = ` + agent + ` THEN NOT undescribed
		ELSE EXISTS (SELECT 1 FROM agent_sessions a WHERE a.id = ` + agent + ` AND a.seated_in = p.id AND a.page_session_id = p.id AND NOT a.undescribed) END)`
}

const intoInvokes = ` INTO invokes (call_id, request_id, session_id, page_session_id, started_at, holder, intent) `

var reserve = database.Set{
	// A row without a page is ignored, like a repeat. For INSERT … SELECT, SQLite would first copy each page that it changes.
	Each: `INSERT OR IGNORE` + intoInvokes + `VALUES ($1, $2, $3, ` + reservable("$4", "$3", "$7") + `, {now}, $5, $6)`,
	// A join could change the order of the rows.
	All: `INSERT` + intoInvokes + `SELECT call, request, agent, page, (SELECT {now}), holder, intent
		FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::text[], $6::bytea[], $7::bigint[]) AS r (call, request, agent, page, holder, intent, epoch)
		WHERE ` + reservable("r.page", "r.agent", "r.epoch") + ` IS NOT NULL ON CONFLICT DO NOTHING RETURNING call_id`,
	Order: []int{1, 2},
}

// Reserve begins writes and makes reservations in one transaction. It reports which were begun, and which were made.
func (s *Store) Reserve(ctx context.Context, writes []Write, reservations []Reservation) (begun, made []bool, err error) {
	reserving := database.Rows{Set: reserve, Values: make([][]any, len(reservations))}
	for i, r := range reservations {
		intent, err := proto.Marshal(r.Intent)
		if err != nil {
			return nil, nil, err
		}
		reserving.Values[i] = []any{r.Intent.GetId(), r.Intent.GetRequestId(), r.Intent.GetSessionId(), r.Intent.GetPageSessionId(), s.replica, intent, r.Epoch}
	}
	err = s.withQueued(nil, func(queued []Write) error {
		changed, err := s.db.WriteSets(ctx, s.beginning(slices.Concat(queued, writes)), reserving)
		if err == nil {
			begun, made = changed[0][len(queued):], changed[1]
		}
		return err
	})
	return begun, made, err
}

// Apply writes changes in one transaction.
func (s *Store) Apply(ctx context.Context, changes Changes) error {
	return s.withQueued(changes.Deliveries, func(queued []Write) error {
		return s.db.WriteByKey(ctx, func(tx *database.Tx) error {
			if _, err := tx.ExecSet(s.beginning(queued)); err != nil {
				return err
			}
			return s.apply(ctx, tx, changes)
		})
	})
}

func (s *Store) apply(ctx context.Context, tx *database.Tx, c Changes) error {
	if err := s.lockInvokes(tx, c); err != nil {
		return err
	}
	if _, err := tx.ExecEach(releaseInvoke, arguments(c.Released, func(id string) []any { return []any{id} })); err != nil {
		return err
	}
	if _, err := tx.ExecEach(`UPDATE invokes SET approval_until = $2 WHERE call_id = $1 AND (holder = $3 OR NOT $4)`,
		arguments(c.Approvals, func(a Approval) []any { return []any{a.CallID, cmp.Or(a.Until, -1), s.replica, a.AsHolder} })); err != nil {
		return err
	}
	// In the order of their ids, as a revocation does.
	disconnects := slices.SortedFunc(slices.Values(c.Disconnects), func(a, b Disconnect) int { return cmp.Compare(a.PageSessionID, b.PageSessionID) })
	if _, err := tx.ExecEach(`UPDATE page_sessions SET owner = '' WHERE id = $1 AND epoch = $2`,
		arguments(disconnects, func(p Disconnect) []any { return []any{p.PageSessionID, p.Epoch} })); err != nil {
		return err
	}
	if _, err := tx.ExecEach(`UPDATE agent_sessions SET used_at = {now} WHERE id = $1`,
		arguments(slices.Sorted(slices.Values(c.Used)), func(id string) []any { return []any{id} })); err != nil {
		return err
	}
	if err := s.noteDeliveries(tx, c.Deliveries); err != nil {
		return err
	}
	if err := noteJudgements(tx, c.Judgements); err != nil {
		return err
	}
	published, err := withoutErased(tx, c.Published, sessionsOfMessage)
	if err != nil {
		return err
	}
	for _, message := range published {
		if err := s.Outbox.Publish(tx, message); err != nil {
			return err
		}
	}
	ended, err := s.end(tx, c.Endings)
	if err != nil {
		return err
	}
	return s.Outbox.Audit(ctx, tx, append(slices.Clip(c.Events), ended...)...)
}

func arguments[T any](items []T, of func(T) []any) [][]any {
	lists := make([][]any, len(items))
	for i, item := range items {
		lists[i] = of(item)
	}
	return lists
}
