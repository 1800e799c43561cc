package released_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/postern/postern/client"
	"github.com/postern/postern/internal/gatewaytest"
	. "github.com/postern/postern/internal/node/backendtest" //nolint:revive // a test's vocabulary
)

func (g *gateway) issue(agent string) gatewaytest.Reply {
	g.T.Helper()
	return g.asAnn("/delegation/issue", object{"agentId": agent, "scope": []string{"orders:read"}, "ttlMs": 3_600_000}).Is(200)
}

func fillDelegations(t *testing.T, g *gateway) func() {
	with := func(action string, held gatewaytest.Reply) gatewaytest.Reply {
		return g.asAnn("/delegation/"+action, object{}, "Authorization", "Bearer "+held.Text("credential.token"))
	}
	replaced, revoked := g.issue("planner"), g.issue("intruder")
	live := with("refresh", replaced).Is(200)
	with("revoke", revoked).Is(200)
	credential := with("introspect", live).Is(200).Text("credential")

	return func() {
		t.Log("A live delegation is as it was, and can be rotated. Tokens that had ended stay so.")
		sameJSON(t, "the credential", with("introspect", live).Is(200).Get("credential"), gatewaytest.JSON(credential))
		with("introspect", replaced).Is(409, "error.code", "DELEGATION_REVOKED")
		with("introspect", revoked).Is(409, "error.code", "DELEGATION_REVOKED")
		with("introspect", with("refresh", live).Is(200)).Is(200, "credential.delegationId", replaced.Text("credential.delegationId"))
	}
}

func fillTasks(t *testing.T, g *gateway) func() {
	const tasks = "/pling/continuity/tasks"
	envelope := func(id string) string {
		return `{"version":2,"sessionId":"` + id + `","revision":0,"status":"active","goal":"Réserver 🚆","summary":"\u0000","messages":[1.50,1e3],"events":[]}`
	}
	create := func(id string) string {
		return g.asAnn(tasks, `{"ownerId":"laptop","ttlMs":600000,"envelope":`+envelope(id)+`}`).Is(200).Text("grant.leaseId")
	}
	get := func(id string) gatewaytest.Reply {
		return g.Keyed("GET", tasks+"/"+id, nil, "Postern-User", "ann").Is(200)
	}
	lease := create("held")
	g.asAnn(tasks+"/released/release", object{"ownerId": "laptop", "leaseId": create("released")}).Is(200, "released", "true")
	held, suspended := get("held").Text("task"), get("released").Text("task")

	return func() {
		t.Log("Tasks come back byte for byte, and a lease still holds.")
		get("held").Is(200, "task", held, "task.messages", "[1.50,1e3]")
		get("released").Is(200, "task", suspended, "task.status", "suspended")
		g.asAnn(tasks+"/held/claim", object{"ownerId": "phone", "expectedRevision": 1, "ttlMs": 60_000}).Is(409, "error.code", "LEASE_HELD")
		save := fmt.Sprintf(`{"ownerId":"laptop","leaseId":%q,"expectedRevision":1,"next":%s}`, lease, envelope("held"))
		g.Keyed("PUT", tasks+"/held", save, "Postern-User", "ann").Is(200, "envelope.revision", "2")
		g.asAnn(tasks+"/released/claim", object{"ownerId": "phone", "expectedRevision": 2, "ttlMs": 60_000}).Is(200)
	}
}

// next takes one event from the consumer's place in a stream.
func (g *gateway) next(stream client.Stream) (event client.Event) {
	g.T.Helper()
	conn := Must(nats.Connect(g.natsURL, nats.UserInfo("mailer", g.natsPassword), nats.Timeout(gatewaytest.Patience)))(g.T)
	defer conn.Close()
	ctx, stop := context.WithTimeout(g.T.Context(), gatewaytest.Patience)
	defer stop()
	Must(0, client.Consume(ctx, conn, stream, "mailer", func(_ context.Context, got client.Event) error {
		event = got
		stop()
		return nil
	}))(g.T)
	return event
}

// fillEvents must come first, so that its events are the streams' first.
func fillEvents(t *testing.T, g *gateway) func() {
	expect := func(stream client.Stream, kind, agent string) {
		t.Helper()
		event := g.next(stream)
		Equal(t, event.Kind, kind)
		gatewaytest.JSON(event.Data).Has(t, "agentId", agent)
	}
	g.issue("read")
	g.issue("unread")
	expect(client.DelegationStream, "issued", "read")

	return func() {
		t.Log("The embedded NATS server has its events, and a consumer goes on where it stopped.")
		expect(client.DelegationStream, "issued", "unread")
		expect(client.SurfaceStream, "approval_pending", "test-agent")
	}
}
