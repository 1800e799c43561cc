package audit_test

import (
	"crypto/ed25519"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect/v2"
	"golang.org/x/mod/sumdb/tlog"
	"google.golang.org/protobuf/types/known/timestamppb"

	auditv1 "github.com/postern/postern/gen/postern/audit/v1"
	"github.com/postern/postern/gen/postern/audit/v1/auditv1connect"
	"github.com/postern/postern/internal/auditlog"
	"github.com/postern/postern/internal/auditlog/audittest"
	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/database/databasetest"
	"github.com/postern/postern/internal/node/backendtest"
	"github.com/postern/postern/internal/node/nodetest"
)

func checkpointOf(t *testing.T, client auditv1connect.AuditServiceClient) *auditv1.Checkpoint {
	return must(client.GetCheckpoint(t.Context(), &auditv1.GetCheckpointRequest{})).GetCheckpoint()
}

func hashes(list [][]byte) (proof []tlog.Hash) {
	for _, hash := range list {
		proof = append(proof, tlog.Hash(hash))
	}
	return proof
}

func checkConsistency(t *testing.T, client auditv1connect.AuditServiceClient, earlier, later *auditv1.Checkpoint) {
	t.Helper()
	old, now := must(auditlog.OpenCheckpoint(earlier.GetNote(), later.GetVerifierKey())), must(auditlog.OpenCheckpoint(later.GetNote(), later.GetVerifierKey()))
	proof := must(client.GetConsistencyProof(t.Context(), &auditv1.GetConsistencyProofRequest{OldSize: earlier.GetSize(), Size: later.GetSize()}))
	if err := tlog.CheckTree(hashes(proof.GetHashes()), now.N, now.Hash, old.N, old.Hash); err != nil {
		t.Errorf("from %d to %d: %v", old.N, now.N, err)
	}
}

func TestProofsHoldBeforeAndAfterPruning(t *testing.T) {
	databasetest.Each(t, func(t *testing.T, db database.Config) {
		n, client := start(t, db)
		events := audittest.Calls("acme", 1400)
		for _, event := range events[:1100] {
			event.At = timestamppb.New(time.Now().Add(-time.Hour))
		}
		var saved []*auditv1.Checkpoint
		for _, size := range []int{1, 2, 255, 256, 257, 1024, 1099, 1100, 1101, 1280, 1400} {
			audittest.Deliver(t, n, events[:size]...)
			saved = append(saved, checkpointOf(t, client))
		}
		check := func(pruned uint64) {
			for _, earlier := range saved {
				if earlier.GetSize() >= pruned {
					checkConsistency(t, client, earlier, checkpointOf(t, client))
				} else if _, err := client.GetConsistencyProof(t.Context(), &auditv1.GetConsistencyProofRequest{OldSize: earlier.GetSize()}); connect.CodeOf(err) != connect.CodeInvalidArgument {
					t.Errorf("a proof from the size %d: %v", earlier.GetSize(), err)
				}
				index := earlier.GetSize() - 1
				proof, err := client.GetInclusionProof(t.Context(), &auditv1.GetInclusionProofRequest{Index: index})
				if index < pruned && connect.CodeOf(err) == connect.CodeInvalidArgument {
					continue
				} else if err != nil {
					t.Fatalf("entry %d: %v", index, err)
				}
				tree, entry := must(auditlog.OpenCheckpoint(proof.GetCheckpoint().GetNote(), earlier.GetVerifierKey())), proof.GetEntry()
				if err := tlog.CheckRecord(hashes(proof.GetHashes()), tree.N, tree.Hash, int64(index), tlog.Hash(entry.GetHash())); err != nil {
					t.Errorf("entry %d: %v", index, err)
				}
				if tlog.RecordHash([]byte(entry.GetLeaf())) != tlog.Hash(entry.GetHash()) {
					t.Errorf("entry %d has the leaf %q", index, entry.GetLeaf())
				}
			}
		}
		check(0)

		settings := nodetest.Settings(t)
		settings.Limits.AuditRetention = 30 * 60_000
		n.Reload(settings)
		nodetest.Eventually(t, "old entries are pruned", func() bool { return len(audittest.List(t, client, &query{Type: auditlog.TypePruned})) == 1 })
		check(1100)
		if left := audittest.List(t, client, &query{UserId: "alice"}); len(left) != 300 {
			t.Errorf("%d events are left", len(left))
		}
		if state := must(client.GetLogState(t.Context(), &auditv1.GetLogStateRequest{})); !state.GetVerified() || state.GetPruned() != 1100 || state.GetChecked() != 301 {
			t.Errorf("got %v", state)
		}
		if nodes := backendtest.Rows(t, backendtest.Database(t, db, "audit"), "nodes"); nodes != 1 {
			t.Errorf("%d of the tree's nodes are left, and only that of entries 1024 to 1279 is needed", nodes)
		}
	})
}

func TestAReadThatRetentionOvertakesStartsOver(t *testing.T) {
	overtaken := func() auditv1connect.AuditServiceClient {
		db := databasetest.SQLite(t)
		n, client := start(t, db)
		// A read signs the log, and then fetches entries. This prunes one in between.
		audittest.Tamper(t, db, `CREATE TRIGGER prune AFTER UPDATE OF checkpoint ON logs WHEN new.pruned = 0 BEGIN
			UPDATE logs SET pruned = 1, pruned_edge = (SELECT hash FROM entries WHERE pos % 1024 = 0); DELETE FROM entries WHERE pos % 1024 = 0; END`)
		audittest.Deliver(t, n, audittest.Calls("acme", 3)...)
		return client
	}
	if state, err := overtaken().GetLogState(t.Context(), &auditv1.GetLogStateRequest{}); !state.GetVerified() || state.GetChecked() != 2 {
		t.Errorf("got %v, %v", state, err)
	}
	export := must(overtaken().ExportLog(t.Context(), &auditv1.ExportLogRequest{}))
	defer export.Close()
	if header, run := must(export.Receive()), must(export.Receive()); header.GetPruned() != 1 || len(run.GetEntries()) != 2 {
		t.Errorf("got %v and %v", header, run)
	}
}

func TestTheServiceOwnsUpToDamageAndSignsNoRollback(t *testing.T) {
	databasetest.Each(t, func(t *testing.T, db database.Config) {
		n, client := start(t, db)
		audittest.Deliver(t, n, audittest.Calls("acme", 8)...)
		checkpointOf(t, client)

		audittest.Tamper(t, db, `UPDATE entries SET leaf = replace(leaf, 'alice', 'bob') WHERE pos = 1099511627776 + 3`)
		if state := must(client.GetLogState(t.Context(), &auditv1.GetLogStateRequest{})); state.GetVerified() || state.GetProblem() != "entry 3 was changed" {
			t.Errorf("got %v", state)
		}
		if _, err := client.ListEvents(t.Context(), &query{}); connect.CodeOf(err) != connect.CodeDataLoss {
			t.Errorf("a changed event was listed: %v", err)
		}

		audittest.Tamper(t, db, `DELETE FROM entries`, `UPDATE logs SET size = 0, frontier = NULL, checkpoint = '', signed_size = 0`)
		audittest.Deliver(t, n, audittest.Calls("acme", 9)...)
		if _, err := client.GetCheckpoint(t.Context(), &auditv1.GetCheckpointRequest{}); err == nil || !strings.Contains(err.Error(), "does not extend the 8 entries") {
			t.Errorf("a rewritten log was signed: %v", err)
		}
	})
}

func TestAKeyFromAFileSignsAndCanReplaceTheStoredOne(t *testing.T) {
	db := databasetest.SQLite(t)
	n, client := start(t, db)
	audittest.Deliver(t, n, audittest.Calls("acme", 3)...)
	before := must(client.GetLogState(t.Context(), &auditv1.GetLogStateRequest{}))
	n.Stop()

	config := nodetest.Config(t, db, "audit")
	_, config.AuditKey, _ = ed25519.GenerateKey(nil)
	after := must(audittest.Client(nodetest.Start(t, config), nodetest.AcmeAuditor, "").GetLogState(t.Context(), &auditv1.GetLogStateRequest{}))
	signed, err := auditlog.OpenCheckpoint(after.GetCheckpoint().GetNote(), must(auditlog.NewSigner(config.AuditKey, "acme")).VerifierKey)
	if err != nil || signed.N != 3 || !before.GetKeyInDatabase() || after.GetKeyInDatabase() {
		t.Fatalf("%v\nbefore: %v\nafter: %v", err, before, after)
	}
}
