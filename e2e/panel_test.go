package e2e_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/internal/rig"
	"github.com/postern/postern/internal/gatewaytest"
)

func TestThePanelIsTrueOfEveryAgentAcrossReloadsAndTabs(t *testing.T) {
	t.Parallel()
	const older, newer = "[part~=agents] > :first-child", "[part~=agents] > :nth-child(2)"
	d := startPairedDemo(t)
	first := d.agent

	t.Log("a code outlives a reload, and is dead once it is cancelled")
	code := d.PairingCode()
	d.Reload()
	d.WaitText("[part~=code]", code)
	d.WaitText(panelStatus, "test-agent is connected")
	d.Click("[part~=cancel-pairing]")
	d.WaitGone("[part~=pairing]")
	if got := first.Claim(code).Text("error.code"); got != "PAIRING_INVALID" {
		t.Errorf("a cancelled code gives %q", got)
	}

	t.Log("two agents of one name are told apart, and each keeps its own calls over a reload")
	second := d.claim(d.PairingCode())
	d.WaitText(panelStatus, "2 agents are connected")
	first.Invoke("add", "add_task", gatewaytest.Object{"title": "Buy milk"}).Is(http.StatusOK)
	second.Invoke("done", "set_done", gatewaytest.Object{"record": "t1", "done": true}).Is(http.StatusOK)
	d.Reload()
	d.WaitText(older+" [part~=calls]", "add_task")
	d.WaitText(newer+" [part~=calls]", "set_done")
	firstName, secondName := d.WaitText(older+" [part~=agent-name]", "test-agent #"), d.WaitText(newer+" [part~=agent-name]", "test-agent #")
	if firstName == secondName || strings.Contains(d.Text(older), "set_done") {
		t.Errorf("the agents are mixed up:\n%s", d.Text("[part~=agents]"))
	}
	d.Screenshot("panel-two-agents")

	t.Log("another tab lists both, before and after theirs is closed")
	next := d.NewTab()
	next.Open(d.demo.App)
	next.WaitText("[part~=elsewhere]", "In another tab")
	d.Open("about:blank")
	next.Front()
	next.WaitText("[part~=elsewhere]", "In a closed or offline tab")
	next.Screenshot("panel-closed-tab")

	t.Log("one is brought there, and goes on working when the other is ended")
	next.Click("[part~=use-this-tab]")
	next.WaitText(panelStatus, "test-agent is connected")
	next.WaitText(older, secondName)
	next.Disconnect("[part~=disconnect-elsewhere]")
	next.WaitGone("[part~=elsewhere]")
	rig.Eventually(t, "the ended agent is refused", func() bool { return first.Describe().Text("error.code") == "SESSION_REVOKED" })
	second.Describe().Is(http.StatusOK, "ok", "true")
}
