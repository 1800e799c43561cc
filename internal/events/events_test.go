package events_test

import (
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/postern/postern/client"
	"github.com/postern/postern/internal/events"
	"github.com/postern/postern/internal/wire"
)

// No id makes a wildcard or another token, and a consumer reads back the same ids. So no two users share a subject.
func FuzzSubject(f *testing.F) {
	for _, id := range []string{"ann", "a.b", "*", ">", "a b\r\nPUB x 0", "%2E", "a+b", "é\xff\x00"} {
		f.Add(id, "bob")
		f.Add("acme", id)
	}
	f.Fuzz(func(t *testing.T, tenant, user string) {
		if tenant == "" || user == "" {
			t.Skip("no id is blank")
		}
		message := events.Delegation.New(tenant, user, "issued", wire.Raw("{}"))
		if !server.IsValidLiteralSubject(message.Subject) || strings.ContainsAny(message.Subject, " \t\r\n*>") {
			t.Fatalf("%q is not a literal subject", message.Subject)
		}
		event, err := client.ParseEvent(message.Subject, message.Body)
		if err != nil || event.ID != message.ID || event.Kind != "issued" || event.TenantID != tenant || event.UserID != user {
			t.Fatalf("%q reads back as %+v, %v", message.Subject, event, err)
		}
	})
}
