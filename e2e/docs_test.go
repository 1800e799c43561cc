package e2e_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/internal/rig"
)

var shellBlock = regexp.MustCompile("(?ms)^ *```sh *\n(.*?)^ *```")

// approveAll plays a person who approves whatever is asked.
const approveAll = `setInterval(() => document.querySelector("postern-dialog")?.shadowRoot.querySelector("[part~=approve]")?.click(), 200)`

// printed is what a page's examples must show, where a command could succeed without it.
var printed = map[string][]string{
	"agents.md":        {"Book the dentist", `"title": "Buy milk"`, `"title": "Post the letter"`, `"kind": "danger"`, "Todo, open now"},
	"configuration.md": {"postern_key_", `"name": "shop-web"`},
	"gateway.md":       {`"userId":"bob"`, `"revoked":true`, "InvokeRequest"},
	"sign-in.md":       {"plg_page_", `"scope":["add_task","delete@"]`},
}

// Each page gets a new demo, with "ada" signed in, and one shell that stops at the first command that fails.
func TestTheManualsShellExamplesRun(t *testing.T) {
	t.Parallel()
	pages, err := filepath.Glob(filepath.Join(rig.Root(), "docs", "*.md"))
	if err != nil || len(pages) == 0 {
		t.Fatalf("no pages in docs/: %v", err)
	}
	for _, page := range pages {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		var script strings.Builder
		for _, block := range shellBlock.FindAllSubmatch(text, -1) {
			script.Write(block[1])
		}
		if script.Len() > 0 {
			t.Run(filepath.Base(page), func(t *testing.T) { runExamples(t, filepath.Base(page), script.String()) })
		}
	}
}

func runExamples(t *testing.T, page, script string) {
	for _, tool := range []string{"curl", "jq", "grpcurl"} {
		if strings.Contains(script, tool+" ") {
			rig.Need(t, tool)
		}
	}
	demo, tab, home := rig.StartDemo(t), rig.Browser(t), t.TempDir()
	tab.SignIn(demo.App, "ada")
	rig.Eval[int](tab, approveAll)
	if err := os.Symlink(rig.Binary(t), filepath.Join(home, "postern")); err != nil {
		t.Fatal(err)
	}
	shell := exec.Command(rig.Need(t, "bash"), "-euo", "pipefail", "-c", `trap 'echo "failed: $BASH_COMMAND" >&2' ERR`+"\n"+script)
	shell.Dir, shell.Env = t.TempDir(), rig.Env(
		"HOME="+home, "XDG_CONFIG_HOME="+t.TempDir(), "PATH="+home+string(os.PathListSeparator)+os.Getenv("PATH"),
		"POSTERN_URL="+demo.Gateway, "POSTERN_ADDR="+strings.TrimPrefix(demo.Gateway, "http://"), "POSTERN_KEY="+demo.Key, "CODE="+tab.PairingCode())
	output := rig.Start(t, shell).Exits(0).Output()
	mustContain(t, output, printed[page]...)
	if slices.Contains(strings.Split(output, "\n"), "null") {
		t.Errorf("jq was asked for a field that is not there:\n%s", output)
	}
	if page == "agents.md" {
		tab.WaitText("li[data-id=t1]:has(:checked)", "Book the dentist")
		tab.WaitGone("li[data-id=t2], li[data-id=t3]")
	}
}

var namedBlock = regexp.MustCompile("(?s)```\\w+\n(?://|#) (\\S+)\n(.*?)```")

// The files and the commands are the page's own, with free ports in place of its fixed ones.
func TestTheDevelopersFirstPageEndsWithAWorkingApplication(t *testing.T) {
	t.Parallel()
	node, folder, gatewayPort, appPort := rig.Need(t, "node"), t.TempDir(), rig.FreePort(t), rig.FreePort(t)
	manual, err := os.ReadFile(filepath.Join(rig.Root(), "docs", "pages.md"))
	if err != nil {
		t.Fatal(err)
	}
	keygen := rig.Postern(t, nil, "keygen", "--name", "todo").Exits(0)
	text := strings.NewReplacer("5219", gatewayPort, "3000", appPort, "HASH", keygen.Expect(`"sha256": "(\w+)"`)).Replace(string(manual))
	for _, block := range namedBlock.FindAllStringSubmatch(text, -1) {
		if err := os.WriteFile(filepath.Join(folder, block[1]), []byte(block[2]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	rig.Postern(t, []string{"POSTERN_ADMIN_TOKEN=an-admin-token-for-this-test"},
		"serve", "--config", filepath.Join(folder, "tenants.yaml"), "--port", gatewayPort, "--data-dir", t.TempDir()).Expect(`"(serving)"`)
	server := exec.Command(node, "server.mjs")
	server.Dir, server.Env = folder, rig.Env("POSTERN_KEY="+strings.TrimSpace(keygen.Stdout()))
	tab := rig.Browser(t)
	tab.Open(rig.Start(t, server).Expect(`Open (\S+)\n`))
	tab.WaitText(panelStatus, "No agent is connected")

	env := []string{"POSTERN_AGENT_FILE=" + filepath.Join(folder, "agent.json")}
	agent := func(args ...string) *rig.Process { return rig.Postern(t, env, append([]string{"agent"}, args...)...) }
	agent("pair", tab.PairingCode(), "--url", "http://127.0.0.1:"+gatewayPort).Exits(0)
	agent("invoke", "add_task", "text=Buy milk").Exits(0)
	tab.WaitText("main > ul", "Buy milk")
	mustContain(t, agent("describe").Exits(0).Stdout(), "Buy milk")
	rig.Eval[int](tab, approveAll)
	agent("invoke", "delete", "record=1").Exits(0)
	tab.WaitGone("main > ul > li")
}

func TestGrpcurlCallsEachServiceThroughReflection(t *testing.T) {
	t.Parallel()
	grpcurl := rig.Need(t, "grpcurl")
	demo, tab := rig.StartDemo(t), rig.Browser(t)
	tab.SignIn(demo.App, "ada")
	tab.Click("#plan-button")
	tab.WaitText("#plan-status", "Held by this tab")
	agent := connectAgent(t, demo, tab, tab.PairingCode())
	for _, call := range []struct{ method, request, want string }{
		{"postern.surface.v1.SurfaceService/Describe", `{"protocol":"pling.surface/0.1","id":"1","method":"describe"}`, "Book the dentist"},
		{"postern.delegation.v1.DelegationService/List", "{}", agent.AgentSessionID},
		{"postern.continuity.v1.ContinuityService/List", "{}", `"plan"`},
		{"postern.audit.v1.AuditService/ListEvents", "{}", "page_session.created"},
	} {
		rig.Eventually(t, call.method+" answers with "+call.want, func() bool {
			run := rig.Start(t, exec.Command(grpcurl, "-plaintext", "-d", call.request,
				"-H", "Authorization: Bearer "+agent.Token, "-H", "Postern-Key: "+demo.Key, "-H", "Postern-User: ada",
				strings.TrimPrefix(demo.Gateway, "http://"), call.method))
			return strings.Contains(run.Exits(0).Stdout(), call.want)
		})
	}
}
