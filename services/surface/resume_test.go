package surface_test

import (
	"testing"

	"github.com/postern/postern/internal/gatewaytest"
)

func TestAQuestionOutlivesARestart(t *testing.T) {
	onBoth(t, func(t *testing.T, g *gateway) {
		page, agent := g.gated("ann")
		agent.Invoke("r1", "ask", nil).Is(202)
		frame, session := page.Frame("request.id", "r1"), page.Session
		for range 2 {
			g.restart(&session.Gateway, &agent.Gateway)
			if listed := g.pending(); len(listed) != 1 {
				t.Fatalf("before the page is back, %s are listed", listed)
			}
			page = session.Connect("calls")
			page.Ask(frame, gatewaytest.Patience)
			agent.Await("r1", "state", "pending_approval")
			agent.Invoke("r2", "add", nil).Is(409, "error.pendingRequestId", "r1")
			g.pending()[0].Has(t, "requestId", "r1")
		}
		page.Tell(frame, "approval_decided", object{"decision": "approved"})
		page.Tell(frame, "start", nil)
		page.Told(frame, "proceed")
		g.Eventually("nobody is listed as waiting", func() bool { return len(g.pending()) == 0 })
		page.Answer(frame, `{"result":1}`)
		agent.Wait("r1").Is(200, "response.result.result", "1")
		g.Audited(1, object{"type": "approval.asked"})
		g.Audited(1, object{"requestId": "r1", "outcome": "unknown"})
		g.Audited(1, object{"requestId": "r1", "outcome": "completed"})[0].Has(t, "late", "true")
	})
}

func TestCallsFollowTheirPageThroughARollingRestart(t *testing.T) {
	t.Parallel()
	a, b := twoReplicas(t)
	a.AgentURL = b.URL
	page, agent := a.gated("ann")
	agent.Start("long", "hold_read")
	long, _ := begin(page, "long", object{"timeoutMs": 600_000, "concurrent": true})
	agent.Invoke("asked", "ask", nil).Is(202)
	asked, session := page.Frame("request.id", "asked"), page.Session

	a.node.Stop()
	b.pending()[0].Has(t, "requestId", "asked")
	ended := background(func() gatewaytest.Reply { return agent.Wait("long") })
	session.URL = b.URL
	page = session.Connect("calls")
	page.Ask(asked, gatewaytest.Patience)
	page.Tell(long, "running", object{"timeoutMs": 500_000, "concurrent": true})
	page.Tell(long, "progress", object{"progress": object{"done": 7}})
	a.start()
	agent.URL = a.URL
	agent.Await("long", "progress.done", "7")
	agent.Status("asked").Is(200, "state", "pending_approval")
	a.pending()[0].Has(t, "requestId", "asked")

	withdraw(agent, "asked")
	page.Answer(long, `{"result":"whole"}`)
	ended().Is(200, "response.result.result", "whole")
	a.Eventually("nobody is listed as waiting", func() bool { return len(a.pending()) == 0 })
}

func TestAFormerOwnerCannotSayNoOnceThePageHasMoved(t *testing.T) {
	t.Parallel()
	a, b := twoReplicas(t)
	page, agent := a.gated("ann")
	agent.Invoke("r1", "ask", nil).Is(202)
	// The row as another replica leaves it when it takes the invoke over, before the first has heard of that.
	a.sql(`UPDATE invokes SET outcome = 'unknown', code = 'PAGE_DISCONNECTED', holder = 'another'`)
	agent.Cancel("r1").Is(200, "response.error.executed", "unknown")

	// The cancel holds all the same.
	session := page.Session
	session.URL = b.URL
	refused(session.Connect("calls"), page.Frame("request.id", "r1"))
	agent.Await("r1", "response.error.code", "CANCELLED").Is(200, cancelledUnrun...)
}

func TestWhatHadNotBegunWhenTheConnectionEndedNeverDoes(t *testing.T) {
	everywhere(t, func(_ *testing.T, g *gateway) {
		page, agent := g.gated("ann")
		sent := agent.Start("r1", "hold")
		frame := page.Frame("request.id", "r1")
		_ = page.Conn.CloseNow()
		sent().Is(502, "error.code", "PAGE_DISCONNECTED", "error.executed", "no")
		refused(page.Connect("calls"), frame)
	})
}

func TestANewConnectionGivesAnInvokeNoMoreTimeToBegin(t *testing.T) {
	everywhere(t, func(_ *testing.T, g *gateway) {
		page, agent := g.gated("ann")
		sent := agent.Start("r1", "hold")
		frame, _ := begin(page, "r1", nil) // this leave never reaches the page
		_ = page.Conn.CloseNow()
		sent().Is(502, "error.executed", "unknown")
		g.sql(`UPDATE invokes SET started_at = started_at - 21000`)
		refused(page.Connect("calls"), frame)
		agent.Wait("r1").Is(200, "response.error.code", "GATEWAY_TIMEOUT", "response.error.executed", "no")
	})
}

func TestARevocationStopsARunningActionAndAnotherPageCannotTakeIt(t *testing.T) {
	everywhere(t, func(t *testing.T, g *gateway) {
		page, agent := g.gated("ann")
		running := agent.Start("r1", "hold")
		frame, _ := begin(page, "r1", object{"timeoutMs": 600_000})
		stranger, _ := g.gated("bob")
		refused(stranger, frame)
		page.Disconnect(agent).Is(200)
		running().Is(401, "error.code", "SESSION_REVOKED", "error.executed", "unknown")
		page.Told(frame, "cancel").Has(t, "reason", "ended")
	})
}

func TestWhetherAnInvokeRanIsRememberedAfterARestart(t *testing.T) {
	onBoth(t, func(t *testing.T, g *gateway) {
		page, agent := g.gated("ann")
		for id, problem := range map[string]string{
			"threw":  `{"code":"EXECUTION_FAILED","executed":"unknown"}`,
			"denied": `{"code":"PERMISSION_DENIED","executed":"no","reason":"denied"}`,
			"prose":  `{"code":"PERMISSION_DENIED","executed":"perhaps","reason":"Ann said no"}`,
		} {
			running := agent.Start(id, "hold")
			page.Answer(page.Frame("request.id", id), `{"error":`+problem+`}`)
			running().Is(200, "result.error", problem)
		}
		// The page's own "unknown" is final.
		page.Answer(page.Frame("request.id", "threw"), `{"result":"second thoughts"}`)
		agent.Invoke("cancelled", "ask", nil).Is(202)
		agent.Cancel("cancelled").Is(200)

		g.restart(&agent.Gateway)
		agent.Wait("threw").Is(200, "response.error.code", "RESULT_UNAVAILABLE", "response.error.executed", "unknown", "response.error.outcomeCode", "EXECUTION_FAILED")
		agent.Status("denied").Is(200, "response.error.executed", "no", "response.error.outcomeCode", "PERMISSION_DENIED")
		agent.Status("cancelled").Is(200, cancelledUnrun...)
		g.Audited(1, object{"requestId": "threw"})[0].Has(t, "outcome", "unknown", "code", "EXECUTION_FAILED")
		g.Audited(1, object{"requestId": "denied"})[0].Has(t, "outcome", "business_error", "reason", "denied")
		g.Audited(1, object{"requestId": "prose"})[0].Lacks(t, "reason")
	})
}
