package surface_test

import (
	"net/http"
	"testing"

	"github.com/coder/websocket"

	"github.com/postern/postern/internal/gatewaytest"
)

// unload has the page say that its document is going, and closes its socket.
func unload(page *gatewaytest.Page, ran ...string) {
	page.T.Helper()
	page.Send(object{"type": "leaving"})
	page.Ran(ran...)
	_ = page.Conn.CloseNow()
}

// reopen connects the page's session again, at a replica.
func reopen(page *gatewaytest.Page, at *gateway) *gatewaytest.Page {
	page.T.Helper()
	session := page.Session
	session.URL = at.URL
	return session.Connect("calls")
}

func TestCallsWaitForTheNextDocument(t *testing.T) {
	onOneAndTwo(t, func(t *testing.T, a, b *gateway) {
		a.AgentURL = b.URL
		step := subtestsOn(t, a, b)
		step("a reload keeps what has not begun", func(*testing.T) {
			page, agent := a.gated("ann")
			running := agent.Start("running", "hold")
			begin(page, "running", nil)
			queued := queue(agent, "queued")
			page.Paused.Store(true)
			described := background(agent.Describe)
			page.Frame("request.method", "describe")
			unload(page, "running")
			running().Is(502, "error.code", "PAGE_DISCONNECTED", "error.executed", "unknown")
			cancelled := queue(agent, "cancelled")
			withdraw(agent, "cancelled")
			cancelled().Is(409, "error.code", "CANCELLED")

			next := reopen(page, b)
			queued().Is(200)
			described().Is(200, "result.app", "test")
			next.Ran("queued")
		})

		step("a close with 1001, which is all that Firefox sends, is a reload too", func(*testing.T) {
			page := a.Session("fay").Connect("calls", "reloads")
			agent := page.Pair()
			page.Paused.Store(true)
			sent := agent.Start("r1", "add")
			page.Frame("request.id", "r1")
			_ = page.Conn.Close(websocket.StatusGoingAway, "")
			reopen(page, b)
			sent().Is(200)
		})

		step("an invoke that got no leave goes to the next document, and to it alone", func(*testing.T) {
			page, agent := a.gated("eve")
			sent := agent.Start("r1", "hold")
			stale := page.Frame("request.id", "r1")
			unload(page, "r1")
			next := reopen(page, b)
			frame := next.Frame("request.id", "r1")
			refused(next, stale)
			next.Answer(frame, `{"result":1}`)
			sent().Is(200)
			a.Audited(1, object{"requestId": "r1", "userId": "eve"})
		})

		for name, at := range map[string]*gateway{"bob": a, "cy": b} {
			step("the next document answers an action that navigates", func(t *testing.T) {
				page, agent := a.gated(name)
				going := agent.Start("go", "hold")
				frame, _ := begin(page, "go", object{"navigates": true})
				behind := queue(agent, "behind")
				_ = page.Conn.CloseNow()
				next := reopen(page, at)
				next.Ran()
				agent.Status("go").Is(200, "state", "waiting")
				next.Answer(frame, `{"result":"there"}`)
				going().Is(200, "result.result", "there")
				behind().Is(200)
				next.Ran("behind")
				agent.Status("go").Is(200, "response.result.result", "there")
				a.Audited(1, object{"requestId": "go", "userId": name})[0].Has(t, "outcome", "completed").Lacks(t, "late")
			})
		}

		step("a revocation ends the wait", func(*testing.T) {
			page, agent := a.gated("di")
			going := agent.Start("go", "hold")
			begin(page, "go", object{"navigates": true})
			behind := queue(agent, "behind")
			unload(page, "go")
			next := reopen(page, b)
			b.Keyed(http.MethodDelete, "/admin/agent-sessions/"+agent.SessionID, nil).Is(200)
			going().Is(401, "error.code", "SESSION_REVOKED", "error.executed", "unknown")
			behind().Is(401, "error.code", "SESSION_REVOKED", "error.executed", "no")
			next.Ran()
		})
	})
}

func TestAPageThatLeavesForGoodIsNotAwaitedForLong(t *testing.T) {
	g := onSQLite(t)
	page, agent := g.gated("ann")
	unload(page)
	agent.Invoke("r1", "add", nil).Is(409, "error.code", "PAGE_NOT_CONNECTED", "error.executed", "no")
	g.Audited(1, object{"type": "page.disconnected"})
	g.Keyed(http.MethodGet, "/admin/sessions", nil).Is(200, "pageSessions.0.connected", "false")
}
