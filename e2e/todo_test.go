package e2e_test

import (
	"database/sql"
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	_ "modernc.org/sqlite" // the driver

	"github.com/postern/postern/e2e/internal/rig"
	"github.com/postern/postern/internal/gatewaytest"
)

// holdRequest keeps the page's next such request from leaving. Wait for "held", and call "held()" to let it go.
func holdRequest(tab *rig.Tab, method, path string) {
	rig.Eval[bool](tab, fmt.Sprintf(`{
		const real = fetch;
		globalThis.held = undefined;
		globalThis.fetch = async (path, options) => {
			if (options?.method !== %q || !String(path).endsWith(%q)) return real(path, options);
			globalThis.fetch = real;
			await new Promise((go) => (globalThis.held = () => (go(), true)));
			return real(path, options);
		};
		true
	}`, method, path))
}

// whileHeld runs do between the making of the held request and its leaving.
func whileHeld(tab *rig.Tab, do func()) {
	tab.WaitTrue("Boolean(held)")
	do()
	rig.Eval[bool](tab, "held()")
}

// changeTodoDatabase stands in for the passing of time.
func (d pairedDemo) changeTodoDatabase(statement string) {
	d.t.Helper()
	db, err := sql.Open("sqlite", "file:"+url.PathEscape(filepath.Join(d.demo.DataDir, "todo.db"))+"?_pragma=busy_timeout(30000)")
	if err != nil {
		d.t.Fatal(err)
	}
	defer db.Close()
	if _, err := db.ExecContext(d.t.Context(), statement); err != nil {
		d.t.Fatal(err)
	}
}

func TestTheTodoListLosesNothing(t *testing.T) {
	t.Parallel()
	d := startPairedDemo(t)

	t.Log("the second half of a double click lands on the next row's button, and deletes nothing")
	at := rig.Eval[[]float64](d.Tab, `{ const box = document.querySelector(".delete").getBoundingClientRect(); [box.x + 9, box.y + 9] }`)
	d.Do(chromedp.MouseClickXY(at[0], at[1]))
	d.WaitGone("li[data-id=t1]")
	d.Do(chromedp.MouseClickXY(at[0], at[1], chromedp.ClickCount(2)))

	t.Log("what is typed while Add is slow stays whole")
	holdRequest(d.Tab, "POST", "/api/tasks")
	d.Type("#title", "Call the bank\r\r")
	whileHeld(d.Tab, func() { d.Type("#title", "Buy mi") })
	d.WaitText("li[data-id=t4]", "Call the bank")
	d.Type("#title", "lk\r")
	d.WaitText("li[data-id=t5]", "Buy milk")
	if titles := d.Text("li .title"); titles != "Water the plants\nReturn the library books\nCall the bank\nBuy milk" {
		t.Errorf("the list is %q", titles)
	}

	t.Log("a task that could not be added comes back to the field")
	d.demo.WhileStopped(func() {
		d.Type("#title", "Pay rent\r")
		d.WaitText("#problem", "could not be reached")
		d.WaitTrue(`title.value === "Pay rent"`)
	})

	t.Log("the page and its agent follow another device")
	phone := d.NewTab()
	phone.SignIn("http://localhost:"+rig.Port(d.demo.App), "ada") // another origin shares neither cookies nor channels
	phone.Type("#title", "From the phone\r")
	phone.WaitText("li[data-id=t6]", "From the phone")
	phone.Click("li[data-id=t2] .delete")
	phone.WaitGone("li[data-id=t2]") // the rows below it move
	phone.Click("li[data-id=t3] input")
	d.WaitText("li[data-id=t6]", "From the phone")
	d.WaitGone("li[data-id=t2]")
	d.WaitText("li[data-id=t3] :checked + .title", "")
	d.agent.Eventually("the page answers", func() bool { return d.agent.Describe().Text("ok") == "true" })
	d.agent.Invoke("find", "find_tasks", gatewaytest.Object{"done": false}).Is(http.StatusOK, "result.result.total", "3", "result.result.tasks.2.id", "t6")
	noPageErrors(t, d.Tab)
}

func TestAgentsEndWithTheTodoSignIn(t *testing.T) {
	t.Parallel()
	d := startPairedDemo(t)
	isRevoked := func() bool { return d.agent.Describe().Text("error.code") == "SESSION_REVOKED" }

	t.Log("Sign out says that the server is down, and the panel recovers")
	d.demo.WhileStopped(func() {
		d.Click("#sign-out")
		d.WaitText("#problem", "signing out did not finish")
		d.WaitText(panelStatus, "Offline")
		d.Screenshot("todo-sign-out-down")
	})
	d.WaitText(panelStatus, "test-agent is connected")
	d.agent.Describe().Is(http.StatusOK, "ok", "true")

	t.Log("no page session outlasts the sign-in")
	d.changeTodoDatabase(`UPDATE sign_ins SET expires = unixepoch() + 300`)
	ends := rig.Eval[int64](d.Tab, `fetch("/api/agent/page-sessions", {method: "POST"}).then((answer) => answer.json()).then(({expiresAt}) => expiresAt)`)
	if left := time.Until(time.UnixMilli(ends)); left > 300*time.Second {
		t.Errorf("the page session has %v left", left)
	}

	t.Log("a page that finds its sign-in gone shuts the agent out, and keeps what was typed")
	d.Type("#title", "Half a thou")
	d.demo.WhileStopped(func() { d.changeTodoDatabase(`UPDATE sign_ins SET expires = 0`) })
	d.WaitText("#sign-in", "Your name")
	d.agent.Eventually("the agent is revoked", isRevoked)
	d.SignIn(d.demo.App, "ada")
	d.WaitTrue(`title.value === "Half a thou"`)

	t.Log("signing out ends an agent that stays connected, as the page says")
	d.WaitText("#agent-help", "even those that stay connected")
	stay := gatewaytest.Object{"code": d.PairingCode(), "agentId": "stays", "stayConnected": true, "waitMs": 1}
	d.agent.Do(http.MethodPost, "/v1/agent-sessions", stay).Is(http.StatusConflict, "error.code", "CONFIRMATION_PENDING")
	d.Click(approveButton)
	d.agent.Eventually("the claim is confirmed", func() bool {
		d.agent.Token = d.agent.Do(http.MethodPost, "/v1/agent-sessions", stay).Text("token")
		return strings.HasPrefix(d.agent.Token, "plg_")
	})
	d.agent.Describe().Is(http.StatusOK, "ok", "true")
	d.Click("#sign-out")
	d.WaitText("#sign-in", "Your name")
	d.SignIn(d.demo.App, "ada")
	if !isRevoked() {
		t.Error("the agent outlived the sign-out")
	}

	t.Log("a sign-out that the gateway never confirmed is finished at the next load")
	d.agent = d.claim(d.PairingCode())
	d.Open("about:blank")
	d.changeTodoDatabase(`UPDATE sign_ins SET ended = 1`)
	d.Open(d.demo.App)
	d.WaitText("#sign-in", "Your name")
	if !isRevoked() {
		t.Error("the sign-out was left unfinished")
	}
	noPageErrors(t, d.Tab)
}

// As after `go run`, the demo's program is not on PATH.
func TestThePanelsCommandWorksWhenPasted(t *testing.T) {
	t.Parallel()
	demo, tab := rig.StartDemo(t), rig.Browser(t)
	tab.SignIn(demo.App, "ada")
	tab.PairingCode()
	shell, home := exec.Command("sh", "-c", rig.Eval[string](tab, pastedCommand)), t.TempDir()
	shell.Dir, shell.Env = home, []string{"HOME=" + home, "PATH=" + home}
	rig.Start(t, shell).Exits(0)
	tab.WaitText(panelStatus, "terminal is connected")
}

const pastedCommand = `document.querySelector("postern-panel").shadowRoot.querySelector("[part~=command]").textContent`
