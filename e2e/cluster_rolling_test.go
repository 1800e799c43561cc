package e2e_test

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/postern/postern/e2e/internal/cluster"
	"github.com/postern/postern/e2e/internal/rig"
)

// busyAgent invokes without pause, and remembers what it was told of each id.
type busyAgent struct {
	page           *cluster.Page
	token, session string
	told           map[string]cluster.Reply
	rotations      int
	successes      atomic.Int64
}

// run rotates its token now and then if rotate is set. Where answers get lost it sends the same id again instead, as an agent would.
func (a *busyAgent) run(t *testing.T, at cluster.Client, rotate bool, stop *atomic.Bool) {
	for n := 0; !stop.Load(); n++ {
		id := fmt.Sprint("call-", n, "-", rotate)
		reply := at.Invoke(a.token, id, cluster.Echo, cluster.M{"ms": 30})
		for !rotate && reply.Status == 0 && !stop.Load() {
			reply = at.Invoke(a.token, id, cluster.Echo, cluster.M{"ms": 30})
		}
		if a.told[id] = reply; reply.Status == http.StatusOK {
			a.successes.Add(1)
		}
		if rotate && n%5 == 0 {
			rotated := at.Do(http.MethodPost, "/v1/agent-sessions/rotate", nil, cluster.Bearer(a.token)...)
			if rotated.Status != http.StatusOK {
				t.Errorf("a rotation failed: %s", rotated)
				continue
			}
			a.token = rotated.Text("token")
			a.rotations++
		}
	}
}

// underLoad runs each step once every agent has had successes since the one before.
func underLoad(t *testing.T, at cluster.Client, agents []*busyAgent, rotate bool, steps ...func()) {
	var stop atomic.Bool
	var load sync.WaitGroup
	defer load.Wait()
	defer stop.Store(true)
	for _, agent := range agents {
		load.Go(func() { agent.run(t, at, rotate, &stop) })
	}
	for _, step := range append(steps, func() {}) {
		for _, agent := range agents {
			before := agent.successes.Load()
			rig.Eventually(t, "an agent's calls succeed", func() bool { return agent.successes.Load() >= before+2 })
		}
		step()
	}
}

func TestClusterRestartsUnderLoad(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Config{
		Tenants: clusterTenants, Replicas: map[string]int{"delegation": 2},
		Env: func(_ string, env map[string]string) { env["POSTERN_SHUTDOWN_DELAY"] = cluster.ShutdownDelay },
	})
	awaitStreams(t, c)
	var agents []*busyAgent
	for i := range 6 {
		agent := &busyAgent{page: c.NewPage("demo", fmt.Sprint("user-", i)), told: map[string]cluster.Reply{}}
		agent.page.Stay(c.Client)
		agent.token, agent.session = agent.page.Pair(c.Client)
		agents = append(agents, agent)
	}

	var restarts []func()
	for _, id := range slices.Concat(c.IDs("audit"), c.IDs("delegation"), c.IDs("continuity"), c.IDs("surface")) {
		restarts = append(restarts, func() { c.Restart(id) })
	}
	underLoad(t, c.Client, agents, true, restarts...)
	for _, agent := range agents {
		if closes := agent.page.Closes(); len(closes) == 0 || slices.ContainsFunc(closes, func(code int) bool { return code != 1001 }) {
			t.Errorf("a page's sockets closed with %v, want 1001 each time", closes)
		}
		for id, reply := range agent.told {
			if reply.Status != http.StatusOK && reply.Text("error.executed") != "no" {
				t.Errorf("%s was left in doubt by an orderly restart: %s", id, reply)
			}
		}
	}

	// An ingress reloads three times, cutting every socket and every call at once.
	underLoad(t, c.Client, agents, false, c.Front.Drop, c.Front.Drop, c.Front.Drop)
	for _, agent := range agents {
		agent.check(t, c)
	}
	rig.Postern(t, []string{"POSTERN_URL=" + c.URL, "POSTERN_KEY=" + c.AdminToken, "POSTERN_TENANT=demo"}, "audit", "verify").Exits(0)
}

// check holds what the agent was told against what the page ran, and both against the audit log.
func (a *busyAgent) check(t *testing.T, c *cluster.Cluster) {
	c.Invoke(a.token, "last", cluster.Echo, nil).Is(200)
	runs, answers := a.page.Runs(), map[string]int{}
	for id, reply := range a.told {
		answers[fmt.Sprint(reply.Status, " ", reply.Text("error.code"))]++
		ran := reply.Status == http.StatusOK
		if runs[id] > 1 || ran && runs[id] == 0 || reply.Text("error.executed") == "no" && runs[id] > 0 {
			t.Errorf("%s ran %d times, and its agent was told %s", id, runs[id], reply)
		}
	}
	t.Log(answers)
	c.Audited("demo", a.rotations, cluster.M{"sessionId": a.session, "type": "delegation.rotated"})
	rig.Eventually(t, "the audit log has every invoke that ran, and every one that was refused", func() bool {
		events, _ := c.Audit("demo", cluster.M{"sessionId": a.session, "type": "surface.call"})
		sent, recorded := map[string]bool{}, map[string]bool{}
		for _, event := range events {
			id, outcome := event.Text("requestId"), event.Text("outcome")
			recorded[id], sent[id] = true, sent[id] || outcome == "completed" || outcome == "unknown"
		}
		for id, reply := range a.told {
			if runs[id] > 0 && !sent[id] || reply.Text("error.executed") == "no" && !recorded[id] {
				return false
			}
		}
		return true
	})
}
