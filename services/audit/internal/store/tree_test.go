package store

import (
	"errors"
	"log/slog"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/tlog"
	"google.golang.org/protobuf/types/known/timestamppb"

	auditv1 "github.com/postern/postern/gen/postern/audit/v1"
	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/database/databasetest"
	"github.com/postern/postern/internal/token"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// The proofs are read through a Log from before the pruning, as a call that races with it would read them.
func TestWhereverPruningEndsTheRestCanBeProved(t *testing.T) {
	databasetest.Each(t, func(t *testing.T, config database.Config) {
		ctx := t.Context()
		db := must(database.Open(ctx, config, "audit"))
		defer db.Close()
		s := must(Open(ctx, db, slog.New(slog.DiscardHandler)))
		events := make([]*auditv1.Event, 1100)
		for i := range events {
			events[i] = &auditv1.Event{Id: token.ID("ev"), TenantId: "acme", At: timestamppb.Now()}
		}
		must(s.Append(ctx, events))
		stale := must(s.Log(ctx, "acme"))
		whole := must(stale.Frontier())
		root := whole.Tree().Hash
		for _, end := range []int64{1, 2, 7, 255, 256, 257, 511, 768, 1023, 1024, 1099} {
			earlier := must(tlog.TreeHash(end, s.Tree(ctx, stale)))
			must(db.Exec(ctx, `UPDATE entries SET since = 0 WHERE pos < $1`, stale.pos(end)))
			must(s.Prune(ctx, "acme", time.Hour))
			entries, _, err := s.Entries(ctx, stale, 0, end+1)
			if err != nil || len(entries) != 1 {
				t.Fatalf("%d of the entries up to %d are left: %v", len(entries), end, err)
			}
			included := tlog.CheckRecord(must(tlog.ProveRecord(stale.Size, end, s.Tree(ctx, stale))), stale.Size, root, end, tlog.Hash(entries[0].Hash))
			extends := tlog.CheckTree(must(tlog.ProveTree(stale.Size, end, s.Tree(ctx, stale))), stale.Size, root, end, earlier)
			if err := errors.Join(included, extends); err != nil {
				t.Errorf("pruned to %d: %v", end, err)
			}
		}
		if _, err := tlog.ProveRecord(stale.Size, 3, s.Tree(ctx, stale)); !errors.Is(err, ErrPruned) {
			t.Errorf("the proof of a pruned entry gave %v", err)
		}
	})
}
