package store

import (
	"context"
	"errors"
	"time"

	"golang.org/x/mod/sumdb/tlog"
	"google.golang.org/protobuf/types/known/timestamppb"

	auditv1 "github.com/postern/postern/gen/postern/audit/v1"
	"github.com/postern/postern/internal/auditlog"
	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/token"
)

// pruneRun bounds one transaction, which holds up the tenant's appends.
const pruneRun = 4096

var typeKey = auditlog.KeyOf("type")

// Prune reduces a run of the oldest entries to their hashes, if they are older than keep, and says so in the log.
// It reports whether more may be due.
func (s *Store) Prune(ctx context.Context, tenant string, keep time.Duration) (more bool, err error) {
	err = s.db.Write(ctx, func(tx *database.Tx) error {
		l, err := lock(tx, tenant)
		if err != nil {
			return err
		}
		cutoff := l.Now - keep.Milliseconds()
		hashes, err := expired(tx, l, cutoff)
		if err != nil || len(hashes) == 0 {
			return err
		}
		end := l.Pruned + int64(len(hashes)/tlog.HashSize)
		more = end == l.Pruned+pruneRun
		for _, step := range []struct {
			query string
			args  []any
		}{
			{`INSERT INTO pruned (pos, hashes) VALUES ($1, $2)`, []any{l.pos(l.Pruned), hashes}},
			{`DELETE FROM entries WHERE pos >= $1 AND pos < $2`, []any{l.pos(l.Pruned), l.pos(end)}},
			{`DELETE FROM blocks WHERE log = $1 AND field {in $2} AND block < $3`, []any{l.id, columnNames, end / blockSize}},
			{`DELETE FROM counts WHERE log = $1 AND width IN (60, 3600) AND start < $2 AND start + width <= $2`, []any{l.id, cutoff / 1000}},
			{`UPDATE logs SET pruned = $1 WHERE id = $2`, []any{end, l.id}},
		} {
			if _, err := tx.Exec(step.query, step.args...); err != nil {
				return err
			}
		}
		// Without this event, nobody could tell retention from a cover-up.
		return extend(tx, l, []*auditv1.Event{{
			Id: token.ID("ev"), Type: auditlog.TypePruned, At: timestamppb.New(time.UnixMilli(l.Now)),
			TenantId: tenant, Actor: "gateway", PrunedBefore: uint64(end),
		}})
	})
	return more, err
}

// expired returns the hashes of the run of oldest entries that are due.
func expired(tx *database.Tx, l Log, cutoff int64) (hashes []byte, err error) {
	next, worthwhile := l.Pruned, false
	err = tx.Query(`SELECT pos, since, hash, leaf FROM entries WHERE pos >= $1 AND pos < $2 ORDER BY pos`,
		l.pos(l.Pruned), l.pos(l.Pruned+pruneRun)).Each(func(row database.Row) error {
		var pos, since int64
		var recorded, leaf []byte
		if err := row.Scan(&pos, &since, &recorded, &leaf); err != nil {
			return err
		}
		if since > cutoff {
			return errEnough
		}
		// Pruning must not tidy away the traces of tampering.
		if hash := tlog.RecordHash(leaf); pos != l.pos(next) || string(hash[:]) != string(recorded) {
			return auditlog.Tampered("entry %d was changed or removed, so retention stops there", next)
		}
		// An idle log would otherwise prune its last "audit.pruned" event, and add another, for ever.
		worthwhile = worthwhile || string(typeKey.In(leaf)) != `"`+auditlog.TypePruned+`"`
		hashes = append(hashes, recorded...)
		next++
		return nil
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	if !worthwhile && next < l.Pruned+pruneRun {
		hashes = nil
	}
	return hashes, err
}

// eachPruned visits the pruned entries in [from, to).
func (s *Store) eachPruned(ctx context.Context, l Log, from, to int64, visit func(auditlog.Entry)) error {
	return s.db.Query(ctx, `SELECT pos, hashes FROM pruned WHERE pos >= $1 AND pos < $2 ORDER BY pos`,
		l.pos(max(from-pruneRun, 0)), l.pos(to)).Each(func(row database.Row) error {
		var pos int64
		var hashes []byte
		if err := row.Scan(&pos, &hashes); err != nil {
			return err
		}
		for index := pos - l.pos(0); len(hashes) >= tlog.HashSize; index, hashes = index+1, hashes[tlog.HashSize:] {
			if from <= index && index < to {
				visit(auditlog.Entry{Index: index, Hash: hashes[:tlog.HashSize]})
			}
		}
		return nil
	})
}
