package gatewaytest

import (
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	auditv1 "github.com/postern/postern/gen/postern/audit/v1"
)

// Twice inMemory is longer than a replica keeps an event before it writes it to its outbox, unless it folds refusals. No route shows that stage.
const inMemory = 100 * time.Millisecond

// Audited stops the test unless exactly count audit events match a ListEvents filter once the log has settled.
// It returns them, newest first.
func (g Gateway) Audited(count int, filter Object) []JSON {
	g.T.Helper()
	g.AuditedAtLeast(count, filter)
	// An outbox that is empty the second time has also delivered what reached it during the first wait.
	for range 2 {
		time.Sleep(inMemory)
		g.Eventually("every outbox is empty", g.outboxesAreEmpty)
	}
	events := g.AuditedAtLeast(count, filter)
	if len(events) != count {
		g.T.Fatalf("the audit log has %d of %s, want %d: %.2000s", len(events), encode(filter), count, events)
	}
	return events
}

// AuditedAtLeast waits for count or more audit events that match a ListEvents filter, and returns up to 1,000, newest first.
func (g Gateway) AuditedAtLeast(count int, filter Object) (events []JSON) {
	g.T.Helper()
	// The service ignores a field that it does not know, so a misspelt filter would match everything.
	if err := protojson.Unmarshal(encode(filter), &auditv1.ListEventsRequest{}); err != nil {
		g.T.Fatalf("the filter is no ListEventsRequest: %v", err)
	}
	request := Object{"pageSize": 1000}
	maps.Copy(request, filter)
	g.Eventually("the audit log has "+strconv.Itoa(count)+" of "+string(encode(filter)), func() bool {
		reply := g.Keyed(http.MethodPost, "/postern.audit.v1.AuditService/ListEvents", request)
		events = reply.Get("events").List()
		return reply.Status == http.StatusOK && len(events) >= count
	})
	return events
}

func (g Gateway) outboxesAreEmpty() bool {
	backlogs := g.Keyed(http.MethodPost, "/postern.surface.v1.SessionService/GetOverview", Object{}).Get("backlogs").List()
	return len(backlogs) > 0 && !slices.ContainsFunc(backlogs, func(backlog JSON) bool { return len(backlog.Get("events")) > 0 })
}
