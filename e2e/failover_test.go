package e2e_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postern/postern/e2e/internal/cluster"
	"github.com/postern/postern/e2e/internal/rig"
)

// repeated is something that a client asks for until an answer says that it is done.
type repeated struct {
	name string
	// done asks once. holds reports whether it is so, without asking for it.
	done, holds func() bool
	tries       atomic.Int64
}

// repeatables prepares one of each kind, for users whose names start with prefix.
func repeatables(g cluster.Client, prefix string) (list []*repeated) {
	add := func(name string, done, holds func() bool) {
		list = append(list, &repeated{name: prefix + ": " + name, done: done, holds: holds})
	}
	post := func(user, path string, body any, headers ...string) cluster.Reply {
		return g.Do(http.MethodPost, path, body, append(g.As("demo", prefix+user), headers...)...)
	}
	// settled waits out the failures of a gateway that is still finding its database.
	settled := func(ask func() cluster.Reply) (reply cluster.Reply) {
		rig.Eventually(g.T, "the gateway answers", func() bool { reply = ask(); return reply.Status > 0 && reply.Status < 500 })
		return reply
	}
	agent := func(user string) (page *cluster.Page, token, id string, dead func() bool) {
		page = g.NewPage("demo", prefix+user)
		page.Stay(g)
		token, id = page.Pair(g)
		return page, token, id, func() bool {
			return settled(func() cluster.Reply { return g.Invoke(token, "after", cluster.Echo, nil) }).Status == http.StatusUnauthorized
		}
	}
	{
		_, _, id, dead := agent("a")
		add("revoke an agent", func() bool {
			return g.Admin(http.MethodDelete, "/admin/agent-sessions/"+id, nil).Status == http.StatusOK
		}, dead)
	}
	{
		page, _, _, dead := agent("b")
		add("revoke a page", func() bool {
			return g.Admin(http.MethodDelete, "/admin/page-sessions/"+page.ID, nil).Status == http.StatusOK
		}, dead)
	}
	{
		_, _, _, dead := agent("c")
		add("revoke a user", func() bool {
			return g.Admin(http.MethodPost, "/v1/users/revoke", cluster.M{"tenantId": "demo", "userId": prefix + "c"}).Status == http.StatusOK
		}, dead)
	}
	{
		_, token, _, dead := agent("d")
		add("rotate", func() bool {
			status := g.Do(http.MethodPost, "/v1/agent-sessions/rotate", nil, cluster.Bearer(token)...).Status
			return status == http.StatusOK || status == http.StatusUnauthorized
		}, dead)
	}
	{
		page, token, _, _ := agent("e")
		invoke := func() cluster.Reply { return g.Invoke(token, "once", cluster.Echo, nil) }
		add("invoke", func() bool {
			r := invoke()
			return r.Status == http.StatusOK || r.Text("error.code") == "REPLAY_DETECTED"
		},
			func() bool {
				return settled(invoke).Text("error.code") == "REPLAY_DETECTED" && page.Runs()["once"] <= 1
			})
	}
	for _, verb := range []string{"revoke", "refresh"} {
		bearer := cluster.Bearer(post("f", "/delegation/issue", cluster.M{"agentId": verb, "scope": []string{"a"}}).Is(http.StatusOK).Text("credential.token"))
		read := func() cluster.Reply { return post("f", "/delegation/introspect", nil, bearer...) }
		dead := func() bool { return settled(read).Status == http.StatusConflict }
		add(verb+" a delegation", func() bool {
			status := post("f", "/delegation/"+verb, nil, bearer...).Status
			return status == http.StatusOK || status == http.StatusConflict
		}, dead)
		add("see the "+verb, func() bool { return read().Status == http.StatusConflict }, dead)
	}
	const tasks = "/pling/continuity/tasks"
	task := cluster.M{"version": 2, "sessionId": "job", "revision": 0, "status": "active", "summary": "", "messages": []any{}, "events": []any{}}
	lease := post("g", tasks, cluster.M{"envelope": task, "ownerId": "tab", "ttlMs": 600000}).Is(http.StatusOK).Text("grant.leaseId")
	holder := cluster.M{"ownerId": "tab", "leaseId": lease, "ttlMs": 600000}
	add("release a lease", func() bool { return post("g", tasks+"/job/release", holder).Status == http.StatusOK }, func() bool {
		return settled(func() cluster.Reply { return post("g", tasks+"/job/renew", holder) }).Text("error.code") == "OWNER_MISMATCH"
	})
	evidence := func(hash string) cluster.Reply {
		return post("h", "/postern.audit.v1.AuditService/AppendApproval", cluster.M{"approvalId": prefix, "sessionId": "s", "requestId": "r", "argsHash": hash})
	}
	add("append evidence", func() bool { return evidence("first").Status == http.StatusOK }, func() bool {
		return strings.Contains(settled(func() cluster.Reply { return evidence("second") }).Raw, "already recorded")
	})
	return list
}

func TestNothingThatWasAnsweredIsUndoneByAFailover(t *testing.T) {
	t.Parallel()
	pair := cluster.StartPair(t)
	g := serveAlone(t, strings.Replace(oneTenant, "}]", ", rateLimit: {maxRequests: 1000000}}]", 1), "POSTERN_DATABASE_URL="+pair.URL).Client
	var clients sync.WaitGroup
	t.Cleanup(clients.Wait)
	var open atomic.Int64
	repeat := func(list []*repeated) {
		for _, r := range list {
			open.Add(1)
			clients.Go(func() {
				for ; t.Context().Err() == nil && !r.done(); time.Sleep(50 * time.Millisecond) {
					r.tries.Add(1)
				}
				r.tries.Add(1000)
				open.Add(-1)
			})
		}
	}
	tried := func(list []*repeated, times int64) {
		for _, r := range list {
			rig.Eventually(t, fmt.Sprintf("%s has been tried %d times", r.name, times), func() bool { return r.tries.Load() >= times })
		}
	}
	finish := func() { rig.Eventually(t, "every client has its answer", func() bool { return open.Load() == 0 }) }
	racing, away, lost := repeatables(g, "racing"), repeatables(g, "away"), repeatables(g, "lost")

	t.Log("The standby goes in the midst of some requests, and comes back.")
	repeat(racing)
	pair.Standby.Kill()
	stop := cluster.CutWaitsShort(t, pair.Primary.URL)
	repeat(away)
	tried(away, 2)
	stop()
	pair.Standby.Start()
	finish()

	t.Log("It goes again. One revocation runs into Postern's own timeout, and the server cuts the other waits short.")
	pair.Standby.Kill()
	repeat(lost[:1])
	tried(lost[:1], 1)
	rig.Eventually(t, "readiness says that commits stall", func() bool {
		return strings.Contains(g.Do(http.MethodGet, "/readyz", nil).Raw, "does not confirm commits")
	})
	stop = cluster.CutWaitsShort(t, pair.Primary.URL)
	repeat(lost[1:])
	tried(lost, 4)
	stop()

	t.Log("The primary is lost, and the standby takes over without any of that.")
	pair.Primary.Kill()
	pair.Standby.Start()
	pair.Standby.Promote()
	finish()
	for _, list := range [][]*repeated{racing, away, lost} {
		for _, r := range list {
			if !r.holds() {
				t.Errorf("%s was answered as done, and is undone", r.name)
			}
		}
	}
}
