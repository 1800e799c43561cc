package e2e_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/debugger"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/postern/postern/e2e/internal/rig"
	"github.com/postern/postern/internal/gatewaytest"
)

const newestCall = "[part~=calls] li:first-child"

// pairedDemo is the demo, a signed-in tab, and an agent that speaks plain HTTP.
type pairedDemo struct {
	*rig.Tab
	t     *testing.T
	demo  *rig.Demo
	agent gatewaytest.Agent
}

func startPairedDemo(t *testing.T, options ...chromedp.ExecAllocatorOption) pairedDemo {
	t.Helper()
	d := pairedDemo{t: t, demo: rig.StartDemo(t), Tab: rig.Browser(t, options...)}
	d.Emulate(1100, 900, "light")
	d.SignIn(d.demo.App, "ada")
	d.agent = d.claim(d.PairingCode())
	d.WaitText(panelStatus, "test-agent is connected")
	return d
}

func (d pairedDemo) claim(code string) gatewaytest.Agent {
	gateway := gatewaytest.Gateway{T: d.t, URL: d.demo.Gateway}
	return gatewaytest.Agent{Gateway: gateway, Token: gateway.Claim(code).Is(http.StatusCreated).Text("token")}
}

func (d pairedDemo) cancel(id string) {
	d.agent.Call(http.MethodPost, "/v1/surface/requests/"+id+"/cancel", nil).Is(http.StatusOK)
}

// hasOnlyItsFirstTasks asks through a write, which runs after any earlier one that the page still means to run.
func (d pairedDemo) hasOnlyItsFirstTasks(id string) {
	d.t.Helper()
	d.agent.Eventually("the page answers", func() bool { return d.agent.Describe().Text("ok") == "true" })
	d.agent.Invoke(id, "set_done", gatewaytest.Object{"record": "t1", "done": true}).Is(http.StatusOK)
	if stored := rig.Eval[string](d.Tab, `fetch("/api/tasks").then((answer) => answer.text())`); strings.Count(stored, `"id"`) != 3 {
		d.t.Errorf("the tasks are %s", stored)
	}
}

func (d pairedDemo) lifecycle(state page.SetWebLifecycleStateState) {
	devtools(d.Tab, page.SetWebLifecycleState, page.SetWebLifecycleStateParams{State: state})
}

func devtools[P, R any](tab *rig.Tab, command cdp.Command[P, R], params P) {
	tab.Do(chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, err := chromedp.Call(ctx, command, params)
		return err
	}))
}

func TestAnAgentWatchesALongActionAndCancelsIt(t *testing.T) {
	t.Parallel()
	d := startPairedDemo(t)
	d.Type("#title", "water the plants\r")
	d.WaitText("li[data-id=t4]", "water the plants")

	t.Log("the agent and the person see the two-minute action's progress")
	answer := d.agent.Start("review", "review_tasks")
	d.agent.Await("review", "progress.total", "100").Is(http.StatusOK, "state", "waiting")
	d.agent.Eventually("the progress grows", func() bool { return d.agent.Status("review").Text("progress.done") != "0" })
	d.WaitText("[part~=progress]", "of 100 · Reviewing “")

	t.Log("a read goes on meanwhile")
	d.agent.Invoke("read", "find_tasks", gatewaytest.Object{"text": "water"}).Is(http.StatusOK, "result.result.total", "2")
	d.agent.Status("review").Is(http.StatusOK, "state", "waiting")
	d.WaitText(newestCall+" [part~=stop]", "Stop")
	d.Screenshot("long-action")

	t.Log("the agent cancels, and all three say so")
	d.cancel("review")
	d.agent.Await("review", "state", "done").Is(http.StatusOK, "response.result.error.code", "CANCELLED", "response.result.error.executed", "no")
	answer()
	d.WaitText("[part~=calls] li:nth-child(2)", "Cancelled")
	if calls := d.Text("[part~=calls]"); strings.Contains(calls, "may have run") || strings.Contains(calls, "Stop") {
		t.Errorf("the panel says %q", calls)
	}
	console := d.NewTab()
	console.Open(d.demo.Gateway + "/console#key=" + d.demo.Key)
	console.WaitText("#title", "Overview")
	rig.Eval[string](console, `location.hash = "#/audit?requestId=review"`)
	mustContain(t, console.WaitText("#events", "Cancelled; nothing changed"), "review_tasks")
	console.WaitTrue(`document.querySelectorAll("#events tbody tr").length === 1`)
	d.Front()
	d.agent.Invoke("unchanged", "find_tasks", gatewaytest.Object{"done": true}).Is(http.StatusOK, "result.result.total", "0")

	t.Log("the person can stop it too, and left alone it does its work")
	answer = d.agent.Start("stopped", "review_tasks")
	d.WaitText("[part~=progress]", "Reviewing")
	d.Click("[part~=stop]")
	d.agent.Await("stopped", "response.result.error.code", "CANCELLED")
	answer()
	d.agent.Invoke("short", "review_tasks", gatewaytest.Object{"seconds": 1}).Is(http.StatusOK, "result.result.markedDone.0", "t4")
	d.WaitText("li[data-id=t4] :checked + .title", "")
	noPageErrors(t, d.Tab)
}

func TestACallMeetsATabThatIsAway(t *testing.T) {
	t.Parallel()
	d := startPairedDemo(t)
	late := gatewaytest.Object{"title": "Too late"}

	t.Log("a write that is sent to a paused script never runs")
	devtools(d.Tab, debugger.Enable, debugger.EnableParams{})
	devtools(d.Tab, debugger.Pause, cdp.Empty{})
	refusal := d.agent.Invoke("paused", "add_task", late).Is(http.StatusConflict, "error.code", "PAGE_UNRESPONSIVE", "error.executed", "no")
	mustContain(t, strings.ToLower(refusal.Text("error.message")), "bring the tab to the front")
	devtools(d.Tab, debugger.Disable, cdp.Empty{})
	d.WaitText(newestCall, "Not run")
	d.hasOnlyItsFirstTasks("after-pause")

	t.Log("a long action goes on through a lost network, and through a restart of the gateway")
	answer := d.agent.Start("review", "review_tasks")
	d.agent.Await("review", "progress.total", "100")
	offline := func(on bool) {
		devtools(d.Tab, network.OverrideNetworkState, network.OverrideNetworkStateParams{Offline: on, DownloadThroughput: -1, UploadThroughput: -1})
		devtools(d.Tab, network.EmulateNetworkConditionsByRule, network.EmulateNetworkConditionsByRuleParams{
			MatchedNetworkConditions: []*network.Conditions{{Offline: on, DownloadThroughput: -1, UploadThroughput: -1}},
		})
	}
	offline(true)
	d.WaitText(panelStatus, "Offline")
	offline(false)
	d.WaitText(panelStatus, "test-agent is connected")
	d.agent.Await("review", "state", "waiting")
	answer()
	d.demo.Restart()
	d.agent.Await("review", "progress.total", "100").Is(http.StatusOK, "state", "waiting")
	d.cancel("review")
	d.agent.Await("review", "response.result.error.code", "CANCELLED")

	t.Log("a dialog outlasts a restart")
	d.agent.Invoke("delete", "delete@t3", nil).Is(http.StatusAccepted, "approval.description", "“Return the library books” will be deleted for good. It is not done yet.")
	d.demo.Restart()
	d.agent.Await("delete", "state", "pending_approval")
	d.cancel("delete")
	d.agent.Await("delete", "response.error.code", "CANCELLED").Is(http.StatusOK, "response.error.executed", "no")
	d.WaitGone("[part~=dialog]")

	t.Log("a write that is sent to a frozen tab never runs")
	d.lifecycle(page.SetWebLifecycleStateStateFrozen)
	d.agent.Invoke("frozen", "add_task", late).Is(http.StatusConflict, "error.code", "PAGE_UNRESPONSIVE", "error.executed", "no")
	d.lifecycle(page.SetWebLifecycleStateStateActive)
	d.hasOnlyItsFirstTasks("after-freeze")
}

// Once a tab has been hidden for a minute, Chromium runs its chained timers once a minute. The flag covers a page that counts as still loading.
func TestAnExpectationIsMetInAThrottledTab(t *testing.T) {
	d := startPairedDemo(t, chromedp.Flag("disable-background-timer-throttling", false), chromedp.Flag("disable-renderer-backgrounding", false),
		chromedp.Flag("disable-backgrounding-occluded-windows", false), chromedp.Flag("enable-features", "IntensiveWakeUpThrottling:grace_period_seconds/1"))
	agent := d.claim(rig.Eval[string](d.Tab, `(async () => {
		const { Page } = await import("@postern/page");
		const page = new Page({ app: "Slow", userId: "ada", session: () => fetch("/api/agent/page-sessions", { method: "POST" }) });
		page.action({ id: "add_task", description: "Add", effect: "write", run: () => Date.now(), expect: (began) => Date.now() - began > 7000, expectMs: 15000 });
		while (page.view.connection !== "online") await new Promise((changed) => page.addEventListener("change", changed, { once: true }));
		await page.pair();
		(function tick() { globalThis.tickedAt = Date.now(); setTimeout(tick, 25); })();
		return page.view.pairing.code;
	})()`))
	// Freezing is the way to hide a headless tab.
	d.lifecycle(page.SetWebLifecycleStateStateFrozen)
	d.lifecycle(page.SetWebLifecycleStateStateActive)
	t.Parallel() // only now, so that the minute passes while the other tests run
	d.WaitTrue(`document.hidden && Date.now() - tickedAt > 2500`)
	agent.Invoke("expect", "add_task", nil).Is(http.StatusOK, "ok", "true").Lacks("result.error")
}
