package e2e_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/postern/postern/e2e/internal/rig"
	"github.com/postern/postern/internal/database/databasetest"
	"github.com/postern/postern/internal/gatewaytest"
	"github.com/postern/postern/internal/gatewaytest/worker"
)

// terminal is `postern agent`, with a token file of its own.
type terminal struct {
	t    *testing.T
	file string
}

func pairTerminal(t *testing.T, url, code string) terminal {
	t.Helper()
	term := terminal{t, filepath.Join(t.TempDir(), "agent.json")}
	term.ends(term.start("pair", code, "--url", url), 0)
	return term
}

func (term terminal) start(args ...string) *rig.Process {
	return rig.Postern(term.t, []string{"POSTERN_AGENT_FILE=" + term.file}, append([]string{"agent"}, args...)...)
}

func (term terminal) ends(p *rig.Process, code int, wants ...string) *rig.Process {
	term.t.Helper()
	mustContain(term.t, p.Exits(code).Output(), wants...)
	term.t.Log("\n" + p.Output())
	return p
}

// begins returns once the action's first report is shown.
func (term terminal) begins(capability string, args ...string) *rig.Process {
	term.t.Helper()
	p := term.start(append([]string{"invoke", capability}, args...)...)
	p.Expect("Progress: 1 of 3: begun")
	return p
}

func TestFollowingAndCancellingFromATerminal(t *testing.T) {
	t.Parallel()
	shop := serveShop(t, databasetest.SQLite(t), "https://shop.example")
	w := worker.Start(shop.Gateway)
	term := pairTerminal(t, shop.URL, w.Code())

	t.Log("progress is text on standard error, and goes on through a new token and a restart")
	call := term.begins("ignores", "--json")
	w.Report("\x1b[2J\r\u202e")
	call.Expect(`Progress: 2 of 3: .*\[2J.*\n`)
	startDesktopHost(t, "2025-11-25", "agent", "mcp", "--file", term.file, "--rotate=1ns").calls("pling_surface_describe", "{}", false, "Worker")
	w.Report("rotated")
	call.Expect("rotated")
	shop.process.Kill()
	call.Expect("The gateway does not answer")
	shop.start()
	w.Report("resumed")
	call.Expect("resumed")
	w.Finish()
	gatewaytest.JSON(term.ends(call, 0).Stdout()).Has(t, "result.result", "finished")
	if strings.ContainsAny(call.Output(), "\x1b\r\u202e") || strings.Contains(call.Stdout(), "Progress") {
		t.Errorf("printed %q", call.Output())
	}

	t.Log("Ctrl-C cancels, and the true end is told")
	call = term.begins("undoes")
	call.Signal(os.Interrupt)
	term.ends(call, 1, "changed nothing")
	call = term.begins("breaks")
	call.Signal(syscall.SIGTERM)
	term.ends(call, 1, "CANCELLED", "may have run", "agent describe")
	call = term.begins("ignores", "--id=a/b c")
	call.Signal(os.Interrupt)
	call.Expect("told to stop")
	call.Signal(os.Interrupt)
	term.ends(call, 1, "agent status --wait 'a/b c'")
	term.ends(term.start("cancel", "a/b c", "--no-wait"), 0, "told to stop", "status --wait")
	late := term.start("cancel", "a/b c")
	late.Expect("told to stop")
	w.Finish()
	term.ends(late, 1, "finished", "not cancelled: it completed")

	t.Log("another terminal cancels")
	call = term.begins("undoes", "--id=other")
	term.ends(term.start("cancel", "other"), 0, "Cancelled. Nothing was changed.")
	term.ends(call, 1, "changed nothing")
	term.ends(term.start("status", "other"), 1, "changed nothing")
	term.ends(term.start("cancel", "never"), 1, "NOT_FOUND")
	if runs := w.Runs.Load(); runs != 5 {
		t.Errorf("5 calls ran %d times", runs)
	}
	shop.process.Stop()
	term.ends(term.start("cancel", "other"), 1, "may not be cancelled")
}

func TestATerminalTellsEndingsApart(t *testing.T) {
	t.Parallel()
	shop := serveShop(t, databasetest.SQLite(t), "https://shop.example")
	term := pairTerminal(t, shop.URL, worker.Start(shop.Gateway).Code())
	term.ends(term.start("invoke", "asks", "person=denies"), 1, "said no")
	term.ends(term.start("invoke", "asks", "person=is away"), 1, "did not answer in time")
	term.ends(term.start("invoke", "asks", "person=is unwitnessed"), 1, "could not be confirmed")
	term.ends(term.start("invoke", "asks", "person=is misled"), 1, "has changed")
	term.ends(term.start("invoke", "crashes"), 1, "EXECUTION_FAILED", "may have run")
	shop.Audited(5, gatewaytest.Object{"type": "surface.call"})
	mustContain(t, rig.Postern(t, nil, "audit", "list", "--url", shop.URL, "--key", serveAdmin, "--tenant", "shop").Exits(0).Stdout(),
		"Refused by the person", "Approval not answered in time", "Approval could not be confirmed", "Approval void", "Failed, but may have run")

	t.Log("a page that goes quiet while it runs is named, and waited for")
	page := shop.Session("bob").Connect("calls")
	term = pairTerminal(t, shop.URL, page.Code().Text("code"))
	call := term.start("invoke", "hold", "--id=quiet")
	request := page.Frame("request.id", "quiet")
	page.Send(gatewaytest.Object{"type": "start", "requestId": request.Text("requestId"), "timeoutMs": 60_000})
	page.Frame("type", "proceed")
	page.Paused.Store(true) // a pong would show that it has woken
	page.Send(gatewaytest.Object{"type": "frozen"})
	call.Expect("PAGE_UNRESPONSIVE: .*front")
	page.Answer(request, `{"result":"woke"}`)
	term.ends(call, 0, "woke")
}
