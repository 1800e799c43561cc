package surface_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/gatewaytest"
	"github.com/postern/postern/internal/node"
)

func longTimeout(c *node.Config) { c.Settings.Limits.RequestTimeout = 120_000 }

// gated returns a page that asks leave before it runs an invoke, and its agent.
func (g *gateway) gated(user string) (*gatewaytest.Page, gatewaytest.Agent) {
	g.T.Helper()
	page := g.Session(user).Connect("calls")
	return page, page.Pair()
}

// begin has the page ask leave for an invoke that it has been sent, and returns the request's frame and the leave.
func begin(page *gatewaytest.Page, id string, fields object) (request, leave gatewaytest.JSON) {
	page.T.Helper()
	request = page.Frame("request.id", id)
	page.Tell(request, "start", fields)
	return request, page.Told(request, "proceed")
}

// refused has the page ask leave, and checks that it gets none.
func refused(page *gatewaytest.Page, request gatewaytest.JSON) {
	page.T.Helper()
	stops := len(page.Frames("type", "cancel"))
	page.Tell(request, "start", nil)
	page.Eventually("the page is refused", func() bool { return len(page.Frames("type", "cancel")) > stops })
	for _, leave := range page.Frames("type", "proceed") {
		if leave.Text("requestId") == request.Text("requestId") {
			page.T.Errorf("the page got leave: %s", leave)
		}
	}
}

var cancelledUnrun = []string{"state", "done", "response.error.code", "CANCELLED", "response.error.executed", "no"}

// withdraw cancels an invoke that has not begun. The answer says so, unless the machine stalled for all of the cancel's wait.
func withdraw(agent gatewaytest.Agent, id string) {
	agent.T.Helper()
	began, reply := time.Now(), agent.Cancel(id)
	if time.Since(began) > 2*time.Second {
		reply = agent.Await(id, "state", "done")
	}
	reply.Is(200, cancelledUnrun...)
}

func TestCancellingAQueuedInvokeWithdrawsIt(t *testing.T) {
	everywhere(t, func(t *testing.T, g *gateway) {
		page, agent := g.Paired("ann")
		running := agent.Start("r1", "hold")
		frame := page.Frame("request.id", "r1")
		waiting := queue(agent, "r2")
		_, stranger := g.Paired("bob")
		stranger.Cancel("r2").Is(404, "state", "not_found")

		withdraw(agent, "r2")
		waiting().Is(409, "error.code", "CANCELLED", "error.executed", "no")
		withdraw(agent, "r2")
		g.Audited(1, object{"requestId": "r2"})[0].Has(t, "outcome", "failed", "code", "CANCELLED")

		again := queue(agent, "r2") // it was never sent, so its id is free
		page.Answer(frame, `{}`)
		running().Is(200)
		again().Is(200)
		agent.Cancel("r2").Is(200, "state", "done", "response.ok", "true")
		page.Ran("r1", "r2")
	}, longTimeout)
}

func TestHangingUpWithdrawsOnlyWhatIsQueued(t *testing.T) {
	everywhere(t, func(t *testing.T, g *gateway) {
		page, agent := g.gated("ann")
		ctx, hangUp := context.WithCancel(t.Context())
		for _, id := range []string{"r1", "r2"} {
			go agent.Until(ctx).Invoke(id, "hold", nil)
			agent.Await(id, "state", "waiting")
		}
		frame, _ := begin(page, "r1", nil)
		hangUp()
		agent.Await("r2", "state", "done").Is(200, cancelledUnrun...)
		agent.Status("r1").Is(200, "state", "waiting").Lacks("cancelRequested")
		page.Answer(frame, `{"result":1}`)
		agent.Wait("r1").Is(200, "response.result.result", "1")
		page.Ran("r1")
		g.Audited(1, object{"requestId": "r2"})[0].Has(t, "code", "CANCELLED")
	}, longTimeout)
}

func TestCancellingAtTheDialogClosesItForGood(t *testing.T) {
	everywhere(t, func(t *testing.T, g *gateway) {
		page, agent := g.gated("ann")
		agent.Invoke("r1", "ask", nil).Is(202)
		frame := page.Frame("request.id", "r1")
		withdraw(agent, "r1")
		page.Told(frame, "cancel").Has(t, "reason", "cancelled")
		g.Eventually("nobody is listed as waiting", func() bool { return len(g.pending()) == 0 })
		refused(page, frame)

		// The page may have missed that, and bring the question back.
		page = page.Connect("calls")
		page.Ask(frame, gatewaytest.Patience)
		page.Told(frame, "cancel").Has(t, "reason", "cancelled")
		refused(page, frame)
		agent.Status("r1").Is(200, cancelledUnrun...)
		agent.Invoke("r1", "add", nil).Is(409, "error.code", "REPLAY_DETECTED")
		agent.Invoke("r2", "add", nil).Is(200)
		g.Audited(1, object{"requestId": "r1", "type": "surface.call", "capability": "ask"})[0].Has(t, "outcome", "failed", "code", "CANCELLED")
	})
}

func TestCancellingARunningInvokeReportsItsTrueEnd(t *testing.T) {
	everywhere(t, func(t *testing.T, g *gateway) {
		page, agent := g.gated("ann")
		for id, c := range map[string]struct{ answer, outcome string }{
			"finishes": {`{"result":"all of it"}`, "completed"},
			"undoes":   {`{"error":{"code":"CANCELLED","message":"","executed":"no"}}`, "business_error"},
			"throws":   {`{"error":{"code":"CANCELLED","message":"","executed":"unknown"}}`, "unknown"},
		} {
			running := agent.Start(id, "hold")
			frame, _ := begin(page, id, nil)
			agent.Cancel(id).Is(200, "state", "waiting", "cancelRequested", "true")
			page.Told(frame, "cancel").Has(t, "reason", "cancelled")
			page.Answer(frame, c.answer)
			running().Is(200, "result", c.answer)
			agent.Wait(id).Is(200, "state", "done", "response.result", c.answer)
			g.Audited(1, object{"requestId": id})[0].Has(t, "outcome", c.outcome)
		}
	}, longTimeout)
}

func TestAPageThatTakesNoCancelIsNeverSaidToHaveStopped(t *testing.T) {
	everywhere(t, func(t *testing.T, g *gateway) {
		page, agent := g.Paired("ann")
		agent.Invoke("r1", "ask", nil).Is(202)
		frame := page.Frame("request.id", "r1")
		agent.Cancel("r1").Is(200, "state", "pending_approval", "cancelRequested", "true")
		page.Tell(frame, "session_check", nil)
		page.Told(frame, "session_state").Has(t, "live", "false")
		page.Answer(frame, `{"result":"ran all the same"}`)
		agent.Wait("r1").Is(200, "response.result.result", "ran all the same")
		if frames := page.Frames("type", "cancel"); len(frames) > 0 {
			t.Errorf("the page got %s", frames)
		}
	})
}

func TestACancelReachesAPageThatWasAway(t *testing.T) {
	everywhere(t, func(t *testing.T, g *gateway) {
		for _, running := range []bool{false, true} {
			page, agent := g.gated("ann")
			agent.Invoke("r1", "ask", nil).Is(202)
			frame := page.Frame("request.id", "r1")
			if running {
				begin(page, "r1", nil)
			}
			_ = page.Conn.CloseNow()
			agent.Await("r1", "response.error.executed", "unknown")
			agent.Cancel("r1").Is(200, "response.error.executed", "unknown")

			if page = page.Connect("calls"); running {
				page.Tell(frame, "running", object{"timeoutMs": 60_000})
				page.Told(frame, "cancel").Has(t, "reason", "cancelled")
				agent.Await("r1", "cancelRequested", "true")
			} else {
				refused(page, frame)
				agent.Await("r1", "response.error.code", "CANCELLED").Is(200, cancelledUnrun...)
			}
		}
	})
}

func TestCancellingOverConnect(t *testing.T) {
	everywhere(t, func(_ *testing.T, g *gateway) {
		_, agent := g.gated("ann")
		const route = "/postern.surface.v1.SurfaceService/CancelRequest"
		agent.Invoke("r1", "ask", nil).Is(202)
		g.Do(http.MethodPost, route, object{"requestId": "r1"}).Is(401)
		g.Do(http.MethodPost, "/v1/surface/requests/r1/cancel", nil).Is(401, "error.code", "SESSION_REQUIRED")
		agent.Cancel(strings.Repeat("x", 257)).Is(400, "error.code", "INVALID_REQUEST")
		agent.Call(http.MethodPost, route, object{"requestId": "r2"}).Is(200, "state", "not_found")
		agent.Call(http.MethodPost, route, object{"requestId": "r1"}).Is(200)
		agent.Await("r1", "state", "done")
		agent.Call(http.MethodPost, route, object{"requestId": "r1"}).Is(200, cancelledUnrun...)
	})
}

func (g *gateway) pending() []gatewaytest.JSON {
	return g.Keyed("POST", "/postern.surface.v1.SessionService/ListPendingApprovals", object{}).Is(200).Get("approvals").List()
}
