package surface_test

import (
	"strings"
	"testing"

	"github.com/postern/postern/internal/gatewaytest"
	"github.com/postern/postern/internal/node"
)

func background(call func() gatewaytest.Reply) func() gatewaytest.Reply {
	reply := make(chan gatewaytest.Reply, 1)
	go func() { reply <- call() }()
	return func() gatewaytest.Reply { return <-reply }
}

func TestAnInvokePastItsDeadlineGetsNoLeave(t *testing.T) {
	everywhere(t, func(t *testing.T, g *gateway) {
		page, agent := g.gated("ann")
		agent.Invoke("r1", "hold", nil).Is(504, "error.code", "GATEWAY_TIMEOUT", "error.executed", "no")
		refused(page, page.Frame("request.id", "r1"))

		// The person approves, and the back end is slow to witness it.
		agent.Invoke("r2", "ask", nil).Is(202)
		frame := page.Frame("request.id", "r2")
		page.Tell(frame, "approval_decided", object{"decision": "approved"})
		agent.Wait("r2").Is(200, "response.error.code", "GATEWAY_TIMEOUT", "response.error.executed", "no")
		page.Told(frame, "cancel").Has(t, "reason", "timeout")
		refused(page, frame)
		g.Audited(2, object{"outcome": "failed"})
	}, shortTimeout)
}

func TestAReleasedPageIsToldNotToRunWhatHasTimedOut(t *testing.T) {
	everywhere(t, func(t *testing.T, g *gateway) {
		page, agent := g.Paired("ann")
		agent.Invoke("r1", "ask", nil).Is(202)
		frame := page.Frame("request.id", "r1")
		page.Tell(frame, "approval_decided", object{"decision": "approved"})
		agent.Wait("r1").Is(200, "response.error.code", "GATEWAY_TIMEOUT", "response.error.executed", "unknown")
		page.Tell(frame, "session_check", nil)
		page.Told(frame, "session_state").Has(t, "live", "false")
	}, shortTimeout)
}

func TestAPageThatDoesNotRespondIsNoticed(t *testing.T) {
	everywhere(t, func(t *testing.T, g *gateway) {
		page, agent := g.gated("ann")
		page.Paused.Store(true)
		described := background(agent.Describe)
		sent := agent.Start("r1", "add")
		page.Frame("request.id", "r1")
		for _, reply := range []gatewaytest.Reply{agent.Invoke("r2", "add", nil), sent(), described(), agent.Invoke("r3", "add", nil)} {
			if reply.Is(409, "error.code", "PAGE_UNRESPONSIVE", "error.executed", "no"); !strings.Contains(reply.Text("error.message"), "bring the tab to the front") {
				t.Errorf("no advice in %s", reply.JSON)
			}
		}
		page.Paused.Store(false)
		refused(page, page.Frame("request.id", "r1"))
		agent.Invoke("r2", "add", nil).Is(200)
		page.Ran("r1", "r2")
	}, longTimeout)
}

func TestAFrozenPageKeepsWhatItRuns(t *testing.T) {
	everywhere(t, func(_ *testing.T, g *gateway) {
		page, agent := g.gated("ann")
		running := agent.Start("r1", "hold")
		frame, _ := begin(page, "r1", nil)
		page.Paused.Store(true)
		page.Send(object{"type": "frozen"})
		running().Is(202, "state", "waiting", "notice.code", "PAGE_UNRESPONSIVE")
		agent.Describe().Is(409, "error.code", "PAGE_UNRESPONSIVE")
		agent.Wait("r1").Is(200, "state", "waiting", "notice.code", "PAGE_UNRESPONSIVE")
		page.Paused.Store(false)
		page.Send(object{"type": "ping"})
		page.Frame("type", "pong")
		agent.Status("r1").Is(200, "state", "waiting").Lacks("notice")
		page.Answer(frame, `{"result":1}`)
		agent.Wait("r1").Is(200, "response.result.result", "1")
	}, longTimeout)
}

func TestALongActionOutlastsTheRequestTimeoutAndShowsItsProgress(t *testing.T) {
	everywhere(t, func(t *testing.T, g *gateway) {
		page, agent := g.gated("ann")
		running := agent.Start("r1", "hold")
		frame, leave := begin(page, "r1", object{"timeoutMs": 86_400_000})
		leave.Has(t, "timeoutMs", "100000")

		page.Tell(frame, "progress", object{"progress": object{"done": 1, "total": 4, "message": "one\u001b[2J" + strings.Repeat("é", 300), "private": 1}})
		agent.Await("r1", "progress.done", "1").Is(200, "progress", `{"done":1,"total":4,"message":"one`+"\ufffd[2J"+strings.Repeat("é", 193)+`"}`)
		for _, bad := range []any{nil, "2", object{"done": "2"}, object{"done": -1}, object{"total": 2}} {
			page.Tell(frame, "progress", object{"progress": bad})
		}
		// Each of these writes waits out the request timeout, so together they outlast a replica's wait for another.
		for _, id := range []string{"w1", "w2", "w3", "w4"} {
			agent.Invoke(id, "add", nil).Is(409, "error.code", "PAGE_BUSY", "error.executed", "no")
			agent.Invoke("beside "+id, "read", nil).Is(200)
		}
		agent.Status("r1").Is(200, "state", "waiting", "progress.done", "1")

		next := make(chan gatewaytest.Reply, 1)
		go func() { next <- agent.Call("GET", "/v1/surface/requests/r1?waitMs=45000&progress=true", nil) }()
		g.Eventually("a wait ends at a report", func() bool {
			page.Tell(frame, "progress", object{"progress": object{"done": 2.5}})
			return len(next) > 0
		})
		(<-next).Is(200, "state", "waiting", "progress", `{"done":2.5}`)
		page.Answer(frame, `{"result":"whole"}`)
		running().Is(200, "result.result", "whole")
		g.Audited(1, object{"requestId": "r1"})[0].Has(t, "outcome", "completed")
	}, shortTimeout, func(c *node.Config) { c.Settings.Tenant("acme").MaxAction = 100_000 })
}

func TestAnActionsOwnTimeoutEndsItAndAStatusWaitsForTheLateAnswer(t *testing.T) {
	everywhere(t, func(t *testing.T, g *gateway) {
		page, agent := g.gated("ann")
		running := agent.Start("r1", "hold")
		frame, _ := begin(page, "r1", object{"timeoutMs": 100})
		running().Is(504, "error.code", "GATEWAY_TIMEOUT", "error.executed", "unknown")
		page.Told(frame, "cancel").Has(t, "reason", "timeout")
		late := background(func() gatewaytest.Reply { return agent.Wait("r1") })
		agent.Call("GET", "/v1/surface/requests/r1?waitMs=300", nil).Is(200, "response.error.executed", "unknown")
		page.Answer(frame, `{"result":"late"}`)
		late().Is(200, "response.result.result", "late")
	}, longTimeout)
}

func TestNoRequestBlocksPastTheLongestWait(t *testing.T) {
	everywhere(t, func(_ *testing.T, g *gateway) {
		page, agent := g.gated("ann")
		running := agent.Start("r1", "hold")
		frame, _ := begin(page, "r1", nil)
		queued := queue(agent, "r2")
		overConnect := agent.Call("POST", "/postern.surface.v1.SurfaceService/Invoke", object{"protocol": gatewaytest.Protocol, "id": "r3", "method": "invoke", "capability": "add"})
		overConnect.Is(200, "state", "waiting").Lacks("ok")
		running().Is(202, "state", "waiting")
		queued().Is(202, "state", "waiting")
		// An answer of "waiting" is no hang-up.
		withdraw(agent, "r3")
		page.Answer(frame, `{}`)
		agent.Wait("r2").Is(200, "response.ok", "true")
		page.Ran("r1", "r2")
		g.Audited(3, object{"type": "surface.call"})
	}, longTimeout)
}

func TestReadsGoOnWhileAPersonIsAsked(t *testing.T) {
	everywhere(t, func(_ *testing.T, g *gateway) {
		page, agent := g.gated("ann")
		reading := agent.Start("r0", "hold_read")
		frame, _ := begin(page, "r0", object{"concurrent": true})
		agent.Invoke("r1", "ask", nil).Is(202)
		agent.Invoke("r2", "read", object{"record": "t_1"}).Is(200)
		page.Frame("type", "classify").Has(g.T, "capability", "read", "record", "t_1")
		agent.Invoke("r3", "add", nil).Is(409, "error.code", "PAGE_BUSY", "error.pendingRequestId", "r1")

		// What was a read when the gateway asked is a write by the time that it would begin.
		turned := agent.Start("r4", "hold_read")
		refused(page, page.Frame("request.id", "r4"))
		turned().Is(409, "error.code", "PAGE_BUSY", "error.executed", "no")
		page.Answer(frame, `{}`)
		reading().Is(200)
		page.Ran("r0", "r1", "r2", "r4")
	}, longTimeout)
}

func TestATokenThatDiesDuringAWaitGetsNothing(t *testing.T) {
	everywhere(t, func(t *testing.T, g *gateway) {
		page, agent := g.Paired("ann")
		agent.Invoke("r1", "ask", nil).Is(202)
		old := agent
		waits := []func() gatewaytest.Reply{
			background(func() gatewaytest.Reply { return old.Wait("r1") }),
			background(func() gatewaytest.Reply {
				return old.Call("POST", "/mcp", toolCall("approval_status", `{"requestId":"r1","waitMs":45000}`))
			}),
			background(func() gatewaytest.Reply {
				return old.Call("POST", "/postern.surface.v1.SurfaceService/GetRequest", object{"requestId": "r1", "waitMs": 45000})
			}),
		}
		agent.Call("GET", "/v1/surface/requests/r1?waitMs=500", nil).Is(200) // by its end the others are waiting
		agent.Token = agent.Call("POST", "/v1/agent-sessions/rotate", nil).Is(200).Text("token")
		page.Answer(page.Frame("request.id", "r1"), `{"result":"private"}`)
		for _, wait := range waits {
			if reply := wait().Is(401); strings.Contains(string(reply.JSON), "private") {
				t.Errorf("the dead token got %s", reply.JSON)
			}
		}
		agent.Wait("r1").Is(200, "response.result.result", "private")
	})
}
