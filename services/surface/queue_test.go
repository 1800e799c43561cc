package surface_test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/gatewaytest"
	"github.com/postern/postern/internal/node"
)

// shortTimeout also bounds the calls that must succeed, so it leaves room for a machine that stalls.
func shortTimeout(c *node.Config) { c.Settings.Limits.RequestTimeout = 4000 }

// queue starts an invoke and returns once it is in the page's queue.
func queue(agent gatewaytest.Agent, id string) func() gatewaytest.Reply {
	agent.T.Helper()
	reply := agent.Start(id, "add")
	agent.Await(id, "state", "waiting")
	return reply
}

func TestAHandlerThatNeverReturnsHoldsUpNobody(t *testing.T) {
	everywhere(t, func(t *testing.T, g *gateway) {
		page, agent := g.Paired("ann")
		hung := agent.Start("r1", "hold")
		frame := page.Frame("request.id", "r1")
		agent.Describe().Is(200, "result.app", "test")
		hung().Is(504, "error.code", "GATEWAY_TIMEOUT", "error.executed", "unknown")
		agent.Invoke("r2", "add", nil).Is(200)
		agent.Invoke("r1", "hold", nil).Is(409, "error.code", "REPLAY_DETECTED")

		g.Audited(1, object{"requestId": "r1", "outcome": "unknown"})
		page.Answer(frame, `{"result":"late"}`)
		page.Answer(frame, `{"result":"later still"}`)
		agent.Await("r1", "response.result.result", "late")
		page.Ran("r1", "r2")
		agent.Status("r1").Is(200, "response.result.result", "late")
		g.Audited(1, object{"requestId": "r1", "outcome": "completed"})[0].Has(t, "late", "true", "capability", "hold")
	}, shortTimeout)
}

func TestInvokesReachThePageOneAtATimeAndInOrder(t *testing.T) {
	everywhere(t, func(_ *testing.T, g *gateway) {
		page, agent := g.Paired("ann")
		agent.Invoke("before", "add", nil).Is(200)
		first := agent.Start("first", "hold")
		frame := page.Frame("request.id", "first")
		ids, replies := []string{"before", "first"}, []func() gatewaytest.Reply{first}
		for i := range 32 {
			ids = append(ids, fmt.Sprint("r", i))
			replies = append(replies, queue(agent, ids[i+2]))
			if i == 0 {
				agent.Invoke("before", "add", nil).Is(409, "error.code", "REPLAY_DETECTED")
				agent.Invoke("r0", "add", nil).Is(409, "error.code", "REPLAY_DETECTED")
			}
		}
		agent.Invoke("extra", "add", nil).Is(409, "error.code", "PAGE_BUSY", "error.executed", "no")
		agent.Invoke("before", "add", nil).Is(409, "error.code", "REPLAY_DETECTED")
		page.Ran("before", "first")

		page.Answer(frame, `{}`)
		for _, reply := range replies {
			reply().Is(200)
		}
		agent.Invoke("extra", "add", nil).Is(200)
		page.Ran(append(ids, "extra")...)
	}, func(c *node.Config) { c.Settings.Limits.RequestTimeout = 120_000 })
}

func TestAnInvokeThatWaitsPastTheTimeoutIsNeverSent(t *testing.T) {
	everywhere(t, func(_ *testing.T, g *gateway) {
		page, agent := g.Paired("ann")
		agent.Start("r1", "hold")
		frame := page.Frame("request.id", "r1")
		hurried := *g.config.Settings
		hurried.Limits.RequestTimeout = 100
		g.node.Reload(&hurried)
		agent.Invoke("r2", "add", nil).Is(409, "error.code", "PAGE_BUSY", "error.executed", "no")
		agent.Status("r2").Is(404, "state", "not_found")
		page.Answer(frame, `{}`)
		agent.Await("r1", "state", "done")
		page.Ran("r1")
	})
}

func TestRevokingEndsTheCallAndEmptiesTheQueue(t *testing.T) {
	everywhere(t, func(t *testing.T, g *gateway) {
		page, agent := g.Paired("ann")
		running := agent.Start("r1", "hold")
		page.Frame("request.id", "r1")
		waiting := queue(agent, "r2")
		page.Disconnect(agent).Is(200)
		running().Is(401, "error.code", "SESSION_REVOKED", "error.executed", "unknown")
		waiting().Is(401, "error.code", "SESSION_REVOKED", "error.executed", "no")
		page.Ran("r1")
		if closed := page.Frame("action", "closed"); closed.Text("session.revokedAt") == "" {
			t.Errorf("no revokedAt in %s", closed)
		}
	})
}

func TestTheQueueFollowsAReplacedSocket(t *testing.T) {
	everywhere(t, func(_ *testing.T, g *gateway) {
		page, agent := g.Paired("ann")
		running := agent.Start("r1", "hold")
		frame := page.Frame("request.id", "r1")
		waiting := queue(agent, "r2")
		newer := page.Connect()
		page.Closed(4001)
		running().Is(502, "error.code", "PAGE_DISCONNECTED", "error.executed", "unknown")
		waiting().Is(200)
		newer.Answer(frame, `{"result":"late"}`)
		agent.Await("r1", "response.result.result", "late")
		page.Ran("r1")
		newer.Ran("r2")
	})
}

func TestAnInvokeForAnAbsentPageLeavesItsIDFree(t *testing.T) {
	everywhere(t, func(_ *testing.T, g *gateway) {
		page, agent := g.Paired("ann")
		agent.Invoke("ran", "add", nil).Is(200)
		_ = page.Conn.CloseNow()
		g.Eventually("the page is away", func() bool { return page.Code().Status == 409 })
		agent.Invoke("r1", "add", nil).Is(409, "error.code", "PAGE_NOT_CONNECTED", "error.executed", "no")
		agent.Invoke("ran", "add", nil).Is(409, "error.code", "REPLAY_DETECTED")
		page = page.Connect()
		agent.Invoke("r1", "add", nil).Is(200)
		page.Ran("r1")
	})
}

func TestReplayProtectionOutlastsRotationAndRestart(t *testing.T) {
	onBoth(t, func(_ *testing.T, g *gateway) {
		page, agent := g.Paired("ann")
		agent.Invoke("r1", "refuse", nil).Is(200)
		old := agent
		agent.Token = agent.Call("POST", "/v1/agent-sessions/rotate", nil).Is(200, "agentSessionId", agent.SessionID, "pageSessionId", page.ID).Text("token")
		old.Describe().Is(401, "error.code", "SESSION_REVOKED")
		old.Call("POST", "/v1/agent-sessions/rotate", nil).Is(401, "error.code", "AGENT_SESSION_INVALID")
		agent.Invoke("r1", "add", nil).Is(409, "error.code", "REPLAY_DETECTED")
		page.Ran("r1")
		if closed := page.Frames("action", "closed"); len(closed) > 0 {
			g.T.Errorf("a rotation closed the agent: %s", closed)
		}

		session := page.Session
		g.restart(&session.Gateway, &agent.Gateway)
		page = session.Connect()
		agent.Invoke("r1", "add", nil).Is(409, "error.code", "REPLAY_DETECTED")
		agent.Status("r1").Is(200, "state", "done", "capability", "refuse", "response.error.code", "RESULT_UNAVAILABLE",
			"response.error.executed", "yes", "response.error.outcome", "business_error", "response.error.outcomeCode", "ACTION_UNAVAILABLE")
		agent.Invoke("r2", "add", nil).Is(200)
		page.Ran("r2")
	})
}

func TestAnIDIsFreeAgainAfterTheReplayWindow(t *testing.T) {
	everywhere(t, func(_ *testing.T, g *gateway) {
		page, agent := g.Paired("ann")
		agent.Invoke("r1", "add", object{"n": 1}).Is(200)
		g.Eventually("the window passes", func() bool { return agent.Invoke("r1", "add", object{"n": 2}).Status == 200 })
		page.Ran("r1", "r1")
		agent.Await("r1", "response.error.code", "RESULT_UNAVAILABLE")
	}, func(c *node.Config) { c.Settings.Limits.ReplayWindow, c.Settings.Limits.ResultTTL = 200, 200 })
}

func TestAPendingApprovalSendsTheQueueAway(t *testing.T) {
	everywhere(t, func(t *testing.T, g *gateway) {
		page, agent := g.Paired("ann")
		asking := agent.Start("r1", "hold")
		frame := page.Frame("request.id", "r1")
		waiting := queue(agent, "r2")
		page.Send(object{"type": "approval_pending", "requestId": frame.Text("requestId"), "approval": object{"description": "Sure?", "token": "private"}})
		pending := asking().Is(202, "state", "pending_approval", "approval.args", "{}", "approval.kind", "write").Lacks("approval.token")
		waiting().Is(409, "error.code", "PAGE_BUSY", "error.pendingRequestId", "r1")
		agent.Invoke("r3", "add", nil).Is(409, "error.code", "PAGE_BUSY", "error.executed", "no", "error.pendingRequestId", "r1")
		g.Eventually("operators see it", func() bool {
			return g.Keyed("POST", "/postern.surface.v1.SessionService/ListPendingApprovals", object{}).Text("approvals.0.expiresAt") == pending.Text("approval.expiresAt")
		})
		g.as("globex", g.Key).Keyed("POST", "/postern.surface.v1.SessionService/ListPendingApprovals", object{}).Is(200).Lacks("approvals")

		page.Send(object{"type": "approval_decided", "requestId": frame.Text("requestId"), "decision": "approved"})
		page.Send(object{"type": "session_check", "requestId": frame.Text("requestId")})
		page.Frame("type", "session_state").Has(t, "live", "true")
		page.Send(object{"type": "response", "requestId": frame.Text("requestId"), "approvalId": "ap_1",
			"response": object{"protocol": gatewaytest.Protocol, "id": "r1", "ok": true, "result": object{"result": 1}}})
		if done := agent.Call("GET", "/v1/surface/requests/r1?waitMs=45000", nil).Is(200, "state", "done"); strings.Contains(string(done.JSON), "ap_1") {
			t.Errorf("the agent saw the approval's id: %s", done.JSON)
		}
		events := g.Audited(3, object{"requestId": "r1"})
		events[0].Has(t, "type", "surface.call", "outcome", "completed", "approvalId", "ap_1")
		events[1].Has(t, "type", "approval.decided", "reason", "approved", "actor", "page")
		events[2].Has(t, "type", "approval.asked", "capability", "hold")
	})
}

func TestAPendingApprovalIsAnnouncedWithoutItsInput(t *testing.T) {
	g := onSQLite(t)
	_, agent := g.Paired("zoë.*")
	news, err := g.node.Bus.SubscribeSync("postern.surface.v1.acme.zo%C3%AB%2E%2A.approval_pending")
	if err != nil {
		t.Fatal(err)
	}
	agent.Invoke("r1", "ask", object{"text": "private"}).Is(202, "approval.args.text", "private")
	message, err := news.NextMsg(gatewaytest.Patience)
	if err != nil || strings.Contains(string(message.Data), "private") || strings.Contains(string(message.Data), "Sure?") {
		t.Fatalf("event %v, error %v", message, err)
	}
	gatewaytest.JSON(message.Data).Has(t, "type", "postern.surface.v1.approval_pending", "data.requestId", "r1", "data.capability", "ask", "data.userId", "zoë.*")
}

func TestTheQueueMovesOnWhenAnApprovalRunsOut(t *testing.T) {
	everywhere(t, func(_ *testing.T, g *gateway) {
		page, agent := g.Paired("ann")
		asking := agent.Start("r1", "hold")
		page.Ask(page.Frame("request.id", "r1"), 0)
		asking()
		agent.Wait("r1").Is(200, "response.error.code", "GATEWAY_APPROVAL_TIMEOUT", "response.error.executed", "unknown")
		agent.Invoke("r2", "add", nil).Is(200)
	}, shortTimeout)
}

// Pling's page does not say when the person decides.
func TestWhatIsApprovedJustInTimeGetsItsTimeToRun(t *testing.T) {
	everywhere(t, func(_ *testing.T, g *gateway) {
		page, agent := g.Paired("ann")
		asking := agent.Start("r1", "hold")
		frame := page.Frame("request.id", "r1")
		page.Ask(frame, 0)
		asking()
		agent.Await("r1", "state", "waiting")
		agent.Invoke("r2", "add", nil).Is(200)
		page.Answer(frame, `{"result":"in time"}`)
		agent.Wait("r1").Is(200, "response.result.result", "in time")
		g.Audited(1, object{"requestId": "r1", "type": "surface.call"})[0].Has(g.T, "outcome", "completed")
	})
}

func TestDeadlinesDoNotDependOnThePagesClock(t *testing.T) {
	g := onSQLite(t)
	for _, off := range []time.Duration{-time.Hour, time.Hour} {
		page, agent := g.Paired("ann")
		asking := agent.Start("r1", "hold")
		request, before := page.Frame("request.id", "r1"), time.Now()
		page.Send(object{"type": "approval_pending", "requestId": request.Text("requestId"), "now": before.Add(off).UnixMilli(),
			"approval": object{"expiresAt": before.Add(off + time.Minute).UnixMilli()}})
		expiresAt, _ := strconv.ParseInt(asking().Is(202).Text("approval.expiresAt"), 10, 64)
		if asked := expiresAt - time.Minute.Milliseconds(); asked < before.UnixMilli() || asked > time.Now().UnixMilli() {
			t.Errorf("with a clock %v off, a minute from %v ends at %v", off, before, time.UnixMilli(expiresAt))
		}
	}
	code := g.Session("bob").Connect().Code()
	expiresAt, _ := strconv.ParseInt(code.Text("expiresAt"), 10, 64)
	if now, _ := strconv.ParseInt(code.Text("now"), 10, 64); time.UnixMilli(expiresAt).Sub(time.UnixMilli(now)).Round(time.Minute) != 2*time.Minute {
		t.Errorf("a page cannot count down to the end of %s", code.JSON)
	}
}

func TestAPageMayNotRunWhatIsApprovedAfterARevocation(t *testing.T) {
	everywhere(t, func(t *testing.T, g *gateway) {
		page, agent := g.Paired("ann")
		agent.Invoke("r1", "ask", nil).Is(202)
		id := page.Frame("request.id", "r1").Text("requestId")
		page = page.Connect()
		page.Send(object{"type": "session_check", "requestId": id})
		page.Frame("type", "session_state").Has(t, "live", "true")

		stranger, _ := g.Paired("bob")
		stranger.Send(object{"type": "session_check", "requestId": id})
		stranger.Frame("type", "session_state").Has(t, "live", "false")

		page.Disconnect(agent).Is(200)
		page.Pair()
		page.Send(object{"type": "session_check", "requestId": id})
		page.Frame("live", "false").Has(t, "requestId", id)
	})
}

func TestStoppingLetsARunningCallFinish(t *testing.T) {
	everywhere(t, func(_ *testing.T, g *gateway) {
		page, agent := g.Paired("ann")
		running := agent.Start("r1", "hold")
		frame := page.Frame("request.id", "r1")
		waiting := queue(agent, "r2")
		go g.node.Stop()
		waiting().Is(409, "error.code", "PAGE_NOT_CONNECTED", "error.executed", "no")
		g.Eventually("new work is refused", func() bool { return g.Do("GET", "/health", nil).Status != http.StatusOK })
		page.Answer(frame, `{"result":"finished"}`)
		running().Is(200, "result.result", "finished")
		page.Closed(1001)
	}, func(c *node.Config) { c.Grace = time.Minute })
}

func TestStoppingCutsACallShortAtTheGraceTime(t *testing.T) {
	g := onSQLite(t, func(c *node.Config) { c.Grace = 100 * time.Millisecond })
	page, agent := g.Paired("ann")
	running := agent.Start("r1", "hold")
	page.Frame("request.id", "r1")
	g.restart(&agent.Gateway)
	running().Is(502, "error.code", "GATEWAY_SHUTDOWN", "error.executed", "unknown")
	agent.Status("r1").Is(200, "response.error.code", "GATEWAY_SHUTDOWN", "response.error.executed", "unknown")
}
