package audit_test

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	auditv1 "github.com/postern/postern/gen/postern/audit/v1"
	"github.com/postern/postern/internal/auditlog"
	"github.com/postern/postern/internal/auditlog/audittest"
	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/database/databasetest"
	"github.com/postern/postern/internal/node"
	"github.com/postern/postern/internal/node/nodetest"
	"github.com/postern/postern/services/audit/internal/store"
)

// refusesAcmeAlone sends a batch for acme and for the tenants on either side of it, and returns acme's part.
func refusesAcmeAlone(t *testing.T, n *node.Node, damaged bool) []*auditv1.Event {
	t.Helper()
	globex := audittest.Client(n, nodetest.GlobexKey, "")
	before, own := len(audittest.List(t, globex, &query{})), audittest.Calls("acme", 2)
	reply := audittest.Offer(t, n, audittest.Encode(t, slices.Concat(audittest.Calls("a", 1), own, audittest.Calls("globex", 2))...))
	refusals := reply.GetRefusals()
	// A released outbox reads only "stored", and must keep the batch.
	if reply.GetStored() || reply.GetUnavailable() || len(refusals) != 1 || refusals[0].GetTenantId() != "acme" || refusals[0].GetDamaged() != damaged {
		t.Errorf("got %v", reply)
	}
	if added := len(audittest.List(t, globex, &query{})) - before; added != 2 {
		t.Errorf("the other tenant gained %d events", added)
	}
	return own
}

func hasVerified(t *testing.T, n *node.Node, size uint64) {
	t.Helper()
	state := must(audittest.Client(n, nodetest.AcmeAuditor, "").GetLogState(t.Context(), &auditv1.GetLogStateRequest{}))
	if state.GetSize() != size || !state.GetVerified() {
		t.Errorf("got %v, want %d entries", state, size)
	}
}

func TestADamagedLogRefusesItsOwnEventsAlone(t *testing.T) {
	t.Parallel()
	databasetest.Each(t, func(t *testing.T, db database.Config) {
		n, _ := start(t, db)
		audittest.Deliver(t, n, audittest.Calls("acme", 4)...)
		var held []*auditv1.Event
		// With 3 the tree does not fit. With 2 it does, and the next entry's place is taken.
		for _, size := range []int{3, 2} {
			audittest.Tamper(t, db, fmt.Sprintf(`UPDATE logs SET size = %d WHERE tenant = 'acme'`, size))
			held = append(held, refusesAcmeAlone(t, n, true)...)
		}
		audittest.Tamper(t, db, `UPDATE logs SET size = 4 WHERE tenant = 'acme'`)
		audittest.Deliver(t, n, held...)
		hasVerified(t, n, 8)
	})
}

func TestALockedLogHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	config := databasetest.Postgres(t)
	n, _ := start(t, config)
	audittest.Deliver(t, n, audittest.Calls("acme", 1)...)
	db := must(database.Open(t.Context(), config, "audit"))
	defer db.Close()
	var held []*auditv1.Event
	if err := db.Write(t.Context(), func(tx *database.Tx) error {
		_, err := tx.Exec(`SELECT 1 FROM logs WHERE tenant = 'acme' {lock}`)
		held = refusesAcmeAlone(t, n, false)
		return err
	}); err != nil {
		t.Fatal(err)
	}
	audittest.Deliver(t, n, held...)
	hasVerified(t, n, 3)
}

func TestAFullDiskIsBlamedOnNoTenant(t *testing.T) {
	t.Parallel()
	db := databasetest.Postgres(t)
	n, _ := start(t, db)
	audittest.Tamper(t, db, `CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END'`,
		`CREATE TRIGGER no_room BEFORE INSERT ON entries EXECUTE FUNCTION no_room()`)
	reply := audittest.Offer(t, n, audittest.Encode(t, audittest.Calls("acme", 1)...))
	if reply.GetStored() || !reply.GetUnavailable() || len(reply.GetRefusals()) > 0 {
		t.Errorf("got %v", reply)
	}
}

func TestTheManualsStatementSetsALogAside(t *testing.T) {
	t.Parallel()
	databasetest.Each(t, func(t *testing.T, db database.Config) {
		n, _ := start(t, db)
		audittest.Deliver(t, n, audittest.Calls("acme", 4)...)
		hasVerified(t, n, 4)
		audittest.Tamper(t, db, `UPDATE logs SET size = 3`)
		held := refusesAcmeAlone(t, n, true)
		audittest.Tamper(t, db, statement("Set the log aside"))
		n.Stop()

		n, client := start(t, db)
		audittest.Deliver(t, n, held...)
		hasVerified(t, n, 3)
		if first := audittest.List(t, client, &query{})[2]; first.GetType() != auditlog.TypeRestarted {
			t.Errorf("the new log begins with %v", first)
		}
		tables := must(database.Open(t.Context(), db, "audit"))
		defer tables.Close()
		logs := must(store.Open(t.Context(), tables, slog.New(slog.DiscardHandler)))
		for _, tended := range slices.Concat(must(logs.Unsigned(t.Context())), must(logs.Due(t.Context(), 0))) {
			if strings.Contains(tended.Tenant, "aside") {
				t.Errorf("%q would fail to be signed or pruned for ever", tended.Tenant)
			}
		}
	})
}
