package store

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"golang.org/x/mod/sumdb/tlog"
	"google.golang.org/protobuf/types/known/timestamppb"

	auditv1 "github.com/postern/postern/gen/postern/audit/v1"
	"github.com/postern/postern/internal/auditlog"
	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/fault"
	"github.com/postern/postern/internal/token"
)

// lockPatience is how long a batch waits for one log. Whoever keeps it locked for longer holds up that tenant alone.
const lockPatience = `SELECT set_config('lock_timeout', '2s', true)`

func lockTimedOut(err error) bool {
	var refusal interface{ SQLState() string }
	return errors.As(err, &refusal) && refusal.SQLState() == "55P03"
}

// Appended is what became of a batch.
type Appended struct {
	// Stored events were new to their tenant's log, and Repeats were not.
	Stored, Repeats int
	// Refused says why a tenant's log took none of its events.
	Refused map[string]error
}

// Append stores the events whose ids are new to their tenant's log, in one transaction for all logs that take them.
// Each event must have an id, a time and a tenant. It sets their indexes.
func (s *Store) Append(ctx context.Context, events []*auditv1.Event) (Appended, error) {
	byTenant := map[string][]*auditv1.Event{}
	for _, event := range events {
		byTenant[event.GetTenantId()] = append(byTenant[event.GetTenantId()], event)
	}
	refused := map[string]error{}
	for len(byTenant) > 0 {
		done, culprit := Appended{Refused: refused}, ""
		err := s.db.WriteByKey(ctx, func(tx *database.Tx) error {
			if s.db.Shared() {
				if _, err := tx.Exec(lockPatience); err != nil {
					return err
				}
			}
			// Replicas lock in the same order, and so cannot deadlock.
			for _, tenant := range slices.Sorted(maps.Keys(byTenant)) {
				stored, err := appendTo(tx, tenant, byTenant[tenant])
				if _, unwritten := errors.AsType[*auditlog.TamperError](err); unwritten {
					refused[tenant] = err
					delete(byTenant, tenant)
					continue
				}
				if err != nil {
					culprit = tenant
					return err
				}
				done.Stored, done.Repeats = done.Stored+stored, done.Repeats+len(byTenant[tenant])-stored
			}
			return nil
		})
		if err == nil {
			return done, nil
		}
		if culprit == "" || fault.AsOutage(err) != nil && !lockTimedOut(err) {
			return Appended{}, err
		}
		// The failed statement has taken the transaction with it.
		refused[culprit] = s.diagnose(ctx, culprit, err)
		delete(byTenant, culprit)
	}
	return Appended{Refused: refused}, nil
}

// diagnose tells a log whose size was set back, where every append collides with an entry, from a fault that may pass.
func (s *Store) diagnose(ctx context.Context, tenant string, failure error) error {
	var size int64
	if s.db.Peek(ctx, `SELECT size FROM logs WHERE tenant = $1 AND EXISTS
		(SELECT 1 FROM entries WHERE pos >= logs.id * $2 + logs.size AND pos < (logs.id + 1) * $2)`, tenant, int64(1)<<indexBits).Scan(&size) != nil {
		return failure
	}
	return auditlog.Tampered("the log has more than the %d entries that it records", size)
}

func appendTo(tx *database.Tx, tenant string, events []*auditv1.Event) (stored int, err error) {
	l, err := lock(tx, tenant)
	if err != nil {
		return 0, err
	}
	fresh, err := dropRepeats(tx, l, events)
	if err != nil || len(fresh) == 0 {
		return 0, err
	}
	if err := hideBuried(tx, l, fresh); err != nil {
		return 0, err
	}
	opening, err := openingOf(tx, l)
	if err != nil {
		return 0, err
	}
	return len(fresh), extend(tx, l, slices.Insert(fresh, 0, opening...))
}

// openingOf returns the event with which a new log must begin if it replaces one that was set aside, or it would verify as the whole history.
func openingOf(tx *database.Tx, l Log) ([]*auditv1.Event, error) {
	if l.Size > 0 {
		return nil, nil
	}
	var replaces bool
	if err := tx.Query(`SELECT EXISTS (SELECT 1 FROM logs WHERE aside_from = $1)`, l.Tenant).Scan(&replaces); err != nil || !replaces {
		return nil, err
	}
	return []*auditv1.Event{l.ownEvent(auditlog.TypeRestarted)}, nil
}

// ownEvent is one that the service itself adds to a log.
func (l Log) ownEvent(kind string) *auditv1.Event {
	return &auditv1.Event{Id: token.ID("ev"), Type: kind, At: timestamppb.New(time.UnixMilli(l.Now)), TenantId: l.Tenant, Actor: "gateway"}
}

func dropRepeats(tx *database.Tx, l Log, events []*auditv1.Event) ([]*auditv1.Event, error) {
	ids := make([]string, len(events))
	for i, event := range events {
		ids[i] = event.GetId()
	}
	seen := make(map[string]bool, len(events))
	// Given {in}, PostgreSQL may use the index for the log alone, and read all of that.
	err := tx.Query(`SELECT value FROM {list $2} WHERE (SELECT TRUE FROM entries e WHERE e.log = $1 AND e.id = list.value)`, l.id, ids).Each(func(row database.Row) error {
		var id string
		err := row.Scan(&id)
		seen[id] = true
		return err
	})
	return slices.DeleteFunc(slices.Clone(events), func(event *auditv1.Event) bool {
		repeat := seen[event.GetId()]
		seen[event.GetId()] = true
		return repeat
	}), err
}

var insertEntries = database.Set{
	Each: `INSERT INTO entries (pos, log, id, since, hash, leaf) VALUES ($1, $2, $3, $4, $5, $6)`,
	All:  `INSERT INTO entries (pos, log, id, since, hash, leaf) SELECT * FROM unnest($1::bigint[], $2::bigint[], $3::text[], $4::bigint[], $5::bytea[], $6::text[])`,
}

// extend adds events to a locked log. If it finds tampering, it has written nothing.
func extend(tx *database.Tx, l Log, events []*auditv1.Event) error {
	tree, err := l.Frontier()
	if err != nil {
		return err
	}
	var nodes [][]any
	keep := func(node auditlog.Node) {
		if node.Level >= storedLevel {
			nodes = append(nodes, []any{l.id, node.Level, node.N, node.Hash[:]})
		}
	}
	var leaf []byte
	rows := make([][]any, len(events))
	for i, event := range events {
		event.Index = new(uint64(tree.Size))
		leaf = auditlog.AppendLeaf(leaf[:0], event)
		hash := tlog.RecordHash(leaf)
		// An event dated in the future must not hold up the pruning of all after it.
		rows[i] = []any{l.pos(tree.Size), l.id, event.GetId(), min(event.GetAt().AsTime().UnixMilli(), l.Now), hash[:], string(leaf)}
		tree.Append(hash, keep)
	}
	if _, err := tx.ExecSet(database.Rows{Set: insertEntries, Values: rows}); err != nil {
		return err
	}
	if _, err := tx.ExecEach(`INSERT INTO nodes (log, level, n, hash) VALUES ($1, $2, $3, $4)`, nodes); err != nil {
		return err
	}
	for block := l.Size / blockSize; block < tree.Size/blockSize; block++ {
		if err := indexBlock(tx, l, block); err != nil {
			return err
		}
	}
	if err := addCounts(tx, l, events); err != nil {
		return err
	}
	_, err = tx.Exec(`UPDATE logs SET size = $1, frontier = $2 WHERE id = $3`, tree.Size, tree.Bytes(), l.id)
	return err
}
