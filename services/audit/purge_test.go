package audit_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"connectrpc.com/connect/v2"

	auditv1 "github.com/postern/postern/gen/postern/audit/v1"
	"github.com/postern/postern/internal/auditlog"
	"github.com/postern/postern/internal/auditlog/audittest"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/database/databasetest"
	"github.com/postern/postern/internal/fault"
	"github.com/postern/postern/internal/gatewaytest"
	"github.com/postern/postern/internal/node"
	"github.com/postern/postern/internal/node/backendtest"
	"github.com/postern/postern/internal/node/nodetest"
)

// removeAcme returns once the log has the event of that.
func removeAcme(t *testing.T, n *node.Node) {
	t.Helper()
	n.Reload(must(config.Parse([]byte(`tenants: [{id: globex, origin: "https://globex.example"}]`))))
	gatewaytest.Gateway{T: t, URL: n.URL, Tenant: "acme", Key: nodetest.AdminToken}.AuditedAtLeast(1, gatewaytest.Object{"type": "tenant.removed"})
}

func purge(t *testing.T, n *node.Node, tenant, key string) gatewaytest.Reply {
	return gatewaytest.Gateway{T: t, URL: n.URL}.Do(http.MethodDelete, "/admin/audit-logs/"+tenant, nil, "Authorization", "Bearer "+key)
}

func TestARemovedTenantsLogCanBeReadUntilItIsPurged(t *testing.T) {
	t.Parallel()
	databasetest.Each(t, func(t *testing.T, db database.Config) {
		// The delegation service is the one that knows for sure which tenants there are.
		n := nodetest.Start(t, nodetest.Config(t, db, "audit", "delegation"))
		tables := backendtest.Database(t, db, "audit")
		audittest.Deliver(t, n, audittest.Calls("acme", 2)...)
		audittest.Tamper(t, db, statement("Set the log aside"))
		n.Stop()
		n = nodetest.Start(t, nodetest.Config(t, db, "audit", "delegation"))
		admin := audittest.Client(n, nodetest.AdminToken, "acme")
		audittest.Deliver(t, n, audittest.Of(zoe, audittest.Calls("acme", 1100), 3)...)
		audittest.Deliver(t, n, audittest.Calls("globex", 1)...)
		audittest.Erase(t, n, zoe)
		saved := checkpointOf(t, admin)
		purge(t, n, "acme", nodetest.AdminToken).Is(409, "error.code", "TENANT_EXISTS")
		purge(t, n, "acme", nodetest.AcmeOperator).Is(403, "error.code", "FORBIDDEN")

		removeAcme(t, n)
		audittest.Deliver(t, n, audittest.Calls("acme", 1)...)
		report := verify(t, admin, saved)
		if last := audittest.List(t, admin, &query{RequestId: "req-0"}); report.N != int64(saved.GetSize())+2 || len(last) != 2 {
			t.Errorf("got %+v and %v", report, last)
		}
		removed := must(admin.ListRemovedLogs(t.Context(), &auditv1.ListRemovedLogsRequest{})).GetLogs()
		if len(removed) != 1 || removed[0].GetTenantId() != "acme" || removed[0].GetEntries() != uint64(report.N) {
			t.Errorf("listed %v", removed)
		}
		if _, err := admin.AppendApproval(t.Context(), &auditv1.AppendApprovalRequest{ApprovalId: "a", SessionId: "s", RequestId: "r", ArgsHash: "00"}); fault.CodeOfRPC(err) != "UNKNOWN_TENANT" {
			t.Errorf("evidence for a removed tenant: %v", err)
		}
		purge(t, n, "acme", nodetest.AcmeOperator).Is(401)
		purge(t, n, "%00", nodetest.AdminToken).Is(400, "error.code", "INVALID_REQUEST")
		purge(t, n, "acme%20(set%20aside%201)", nodetest.AdminToken).Is(404, "error.code", "UNKNOWN_TENANT")

		purge(t, n, "acme", nodetest.AdminToken).Is(200, "tenantId", "acme", "entries", fmt.Sprint(report.N+2))
		purge(t, n, "acme", nodetest.AdminToken).Is(404, "error.code", "UNKNOWN_TENANT")
		if _, err := admin.ListEvents(t.Context(), &query{}); connect.CodeOf(err) != connect.CodeNotFound {
			t.Errorf("a purged log is listed: %v", err)
		}
		if removed := must(admin.ListRemovedLogs(t.Context(), &auditv1.ListRemovedLogsRequest{})).GetLogs(); len(removed) > 0 {
			t.Errorf("listed %v", removed)
		}
		// What is left is the other tenant's call, and the event of the purge.
		for table, want := range map[string]int{"logs": 2, "entries": 2, "counts": 2, "nodes": 0, "blocks": 0, "erasures": 0, "tombstones": 0} {
			if got := backendtest.Rows(t, tables, table); got != want {
				t.Errorf("%s has %d rows, want %d", table, got, want)
			}
		}

		t.Log("A tenant of that id that is added later has none of the old entries, and a log that is signed.")
		n.Reload(nodetest.Settings(t))
		audittest.Deliver(t, n, audittest.Calls("acme", 1)...)
		listed := audittest.List(t, admin, &query{})
		if first := listed[len(listed)-1]; verify(t, admin, nil).Pruned != report.N || first.GetType() != auditlog.TypePruned || first.GetActor() != "admin" || first.GetReason() != "purged" {
			t.Errorf("got %v", listed)
		}
	})
}

func TestNoLogIsPurgedWhileNobodyCanTellWhetherItsTenantExists(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t, nodetest.Config(t, databasetest.SQLite(t), "audit"))
	audittest.Deliver(t, n, audittest.Calls("unheard-of", 2)...)
	purge(t, n, "unheard-of", nodetest.AdminToken).Is(503)
	admin := audittest.Client(n, nodetest.AdminToken, "unheard-of")
	if removed, err := admin.ListRemovedLogs(t.Context(), &auditv1.ListRemovedLogsRequest{}); connect.CodeOf(err) != connect.CodeUnavailable {
		t.Errorf("got %v and %v", removed, err)
	}
	backendtest.Equal(t, len(audittest.List(t, admin, &query{})), 2)
}

func TestAPurgeWaitsForTheReceiver(t *testing.T) {
	eachSIEM(t, func(t *testing.T, s siem) {
		s.Stop()
		c := s.config()
		c.Services = append(c.Services, "delegation")
		n := nodetest.Start(t, c)
		audittest.Deliver(t, n, audittest.Calls("acme", 2)...)
		removeAcme(t, n)
		purge(t, n, "acme", nodetest.AdminToken).Is(409, "error.code", "AUDIT_NOT_SHIPPED")
		s.Resume()
		s.settle()
		purge(t, n, "acme", nodetest.AdminToken).Is(200, "entries", "3")
		s.gets("acme", upTo(4)...)
	})
}

func TestRemovedLogsAreListedByThePage(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t, nodetest.Config(t, databasetest.SQLite(t), "audit", "delegation"))
	events := audittest.Calls("acme", 102)
	for i, event := range events[1:] {
		event.TenantId = fmt.Sprintf("gone-%03d", i)
	}
	audittest.Deliver(t, n, events...)
	admin := audittest.Client(n, nodetest.AdminToken, "")
	first := must(admin.ListRemovedLogs(t.Context(), &auditv1.ListRemovedLogsRequest{}))
	last := must(admin.ListRemovedLogs(t.Context(), &auditv1.ListRemovedLogsRequest{PageToken: first.GetNextPageToken()}))
	if len(first.GetLogs()) != 100 || len(last.GetLogs()) != 1 || last.GetLogs()[0].GetTenantId() != "gone-100" || last.GetNextPageToken() != "" {
		t.Errorf("got %d logs, and then %v", len(first.GetLogs()), last)
	}
}

func TestRetentionPassesOverIdleLogs(t *testing.T) {
	t.Parallel()
	databasetest.Each(t, func(t *testing.T, db database.Config) {
		logs := openStore(t, db)
		must(logs.Append(t.Context(), append(old(audittest.Calls("old", 2)), audittest.Calls("young", 2)...)))
		if due := must(logs.Due(t.Context(), 30*time.Minute)); len(due) != 1 || due[0].Tenant != "old" {
			t.Fatalf("got %v", due)
		}
		must(logs.Prune(t.Context(), "old", 30*time.Minute))
		audittest.Tamper(t, db, `UPDATE entries SET since = 0 WHERE leaf LIKE '%audit.pruned%'`)
		if due := must(logs.Due(t.Context(), 30*time.Minute)); len(due) > 0 {
			t.Errorf("got %v", due)
		}
	})
}
