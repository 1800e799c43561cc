package store

import (
	"context"
	"maps"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	auditv1 "github.com/postern/postern/gen/postern/audit/v1"
	"github.com/postern/postern/internal/auditlog"
	"github.com/postern/postern/internal/database"
)

// Append stores, in one transaction, the events whose ids are new to their tenant's log, and returns how many those were.
// Each event must have an id, a time and a tenant. It sets their indexes.
func (s *Store) Append(ctx context.Context, events []*auditv1.Event) (stored int, err error) {
	byTenant := map[string][]*auditv1.Event{}
	for _, event := range events {
		byTenant[event.GetTenantId()] = append(byTenant[event.GetTenantId()], event)
	}
	err = s.db.Write(ctx, func(tx *database.Tx) error {
		// Replicas lock in the same order, and so cannot deadlock.
		for _, tenant := range slices.Sorted(maps.Keys(byTenant)) {
			l, err := lock(tx, tenant)
			if err != nil {
				return err
			}
			fresh, err := dropRepeats(tx, l, byTenant[tenant])
			if err == nil && len(fresh) > 0 {
				err = extend(tx, l, fresh)
			}
			if err != nil {
				return err
			}
			stored += len(fresh)
		}
		return nil
	})
	return stored, err
}

func dropRepeats(tx *database.Tx, l Log, events []*auditv1.Event) ([]*auditv1.Event, error) {
	ids := make([]string, len(events))
	for i, event := range events {
		ids[i] = event.GetId()
	}
	seen := make(map[string]bool, len(events))
	err := tx.Query(`SELECT id FROM entries WHERE log = $1 AND id {in $2}`, l.id, ids).Each(func(row database.Row) error {
		var id string
		err := row.Scan(&id)
		seen[id] = true
		return err
	})
	return slices.DeleteFunc(events, func(event *auditv1.Event) bool {
		repeat := seen[event.GetId()]
		seen[event.GetId()] = true
		return repeat
	}), err
}

// extend adds events to a locked log.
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
	if _, err := tx.ExecEach(`INSERT INTO entries (pos, log, id, since, hash, leaf) VALUES ($1, $2, $3, $4, $5, $6)`, rows); err != nil {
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
