package hosts_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/internal/rig"
	"github.com/postern/postern/internal/database/databasetest"
)

// mcpHost is how one host is run. $MODEL stands for the scripted model's address.
type mcpHost struct {
	name string
	api  dialect
	// installed is its folder in node_modules.
	installed string
	program   string
	// args come before the task. login, if set, are those that sign in with OAuth; otherwise the host gets a token.
	args, login, env []string
	// settings is the file in its home that gets the example under this heading of the manual.
	settings, heading string
	// more are other files in its home.
	more map[string]string
	// structuredOnly means that it shows nothing else of an answer that has structuredContent.
	structuredOnly bool
}

var (
	here     = filepath.Join(rig.Root(), "e2e", "hosts")
	opencode = map[string]string{"amd64": "opencode-linux-x64-baseline", "arm64": "opencode-linux-arm64"}[runtime.GOARCH]
	openAI   = []string{"OPENAI_BASE_URL=$MODEL/v1", "OPENAI_API_KEY=none"}
)

func codex(name string, api dialect, args ...string) mcpHost {
	return mcpHost{
		name: name, api: api, installed: "@openai/codex", program: "node_modules/.bin/codex",
		args:  append([]string{"exec", "--skip-git-repo-check", "-c", "mcp_servers.postern.required=true", "-c", "model_provider=scripted", "-c", `model_providers.scripted={name="scripted",base_url="$MODEL/v1"}`}, args...),
		login: []string{"mcp", "login", "postern", "--oauth-client-registration", "dcr"}, settings: ".codex/config.toml", heading: "Codex", structuredOnly: api == responses{},
	}
}

var hosts = []mcpHost{
	{
		name: "opencode", api: responses{}, installed: opencode, program: "node_modules/" + opencode + "/bin/opencode",
		args:  []string{"run", "--model", "openai/gpt-5"},
		env:   []string{"OPENAI_API_KEY=none", `OPENCODE_CONFIG_CONTENT={"provider":{"openai":{"options":{"baseURL":"$MODEL/v1"}}}}`},
		login: []string{"mcp", "auth", "postern"}, settings: ".config/opencode/opencode.json", heading: "opencode",
	},
	{
		name: "Gemini CLI", api: gemini{}, installed: "@google/gemini-cli", program: "node_modules/.bin/gemini",
		args:     []string{"--model", "gemini-3-flash-preview", "--prompt"},
		env:      []string{"GOOGLE_GEMINI_BASE_URL=$MODEL", "GEMINI_API_KEY=none", "GEMINI_CLI_TRUST_WORKSPACE=true"},
		settings: ".gemini/settings.json", heading: "Gemini CLI",
		more: map[string]string{"work/.gemini/settings.json": `{"security":{"auth":{"selectedType":"gemini-api-key"}}}`},
	},
	// Codex gives its default model a script runner, and a model that it does not know each tool as a function.
	codex("Codex", codeMode{}),
	codex("Codex with functions", responses{}, "--model", "scripted"),
	{name: "OpenAI Agents SDK", api: responses{}, installed: "@openai/agents", program: "openai-agents.js", env: append(openAI, "OPENAI_AGENTS_DISABLE_TRACING=1")},
	{name: "AI SDK", api: responses{}, installed: "@ai-sdk/mcp", program: "ai-sdk.js", env: openAI},
}

func TestWhatEachHostShowsItsModel(t *testing.T) {
	for _, h := range hosts {
		t.Run(h.name, func(t *testing.T) {
			t.Parallel()
			if _, err := os.Stat(filepath.Join(here, "node_modules", h.installed, "package.json")); err != nil {
				databasetest.Missing(t, h.name+" (run make hosts)")
			}
			isolated(t, func() {
				shop, model := openShop(t), serveModel(t, h.api)
				model.begin(h.start(t, shop, model.url))
				scenario(t, h, shop, model)
			})
		})
	}
}

// start sets the host up in an empty home as the manual says, and gives it a task.
func (h mcpHost) start(t *testing.T, shop *shop, model string) *rig.Process {
	home := t.TempDir()
	write := func(name, content string) {
		must(t, os.MkdirAll(filepath.Join(home, filepath.Dir(name)), 0o700))
		must(t, os.WriteFile(filepath.Join(home, name), []byte(content), 0o600))
	}
	must(t, os.Mkdir(filepath.Join(home, "work"), 0o700))
	for name, content := range h.more {
		write(name, content)
	}
	if h.settings != "" {
		write(h.settings, strings.ReplaceAll(example(t, h.heading), "https://agents.example.com/mcp/v2", shop.address))
	}
	env := slices.Concat(h.env, []string{"HOME=" + home, "TMPDIR=" + t.TempDir(), "PATH=" + os.Getenv("PATH"), "POSTERN_MCP_URL=" + shop.address})
	run := func(args ...string) *rig.Process {
		cmd := exec.Command(filepath.Join(here, h.program), args...)
		cmd.Dir, cmd.Env = filepath.Join(home, "work"), slices.Clone(env)
		for _, list := range [][]string{cmd.Args, cmd.Env} {
			for i := range list {
				list[i] = strings.ReplaceAll(list[i], "$MODEL", model)
			}
		}
		return rig.Start(t, cmd)
	}
	if h.login == nil {
		env = append(env, "POSTERN_TOKEN="+shop.session.Pair().Token)
	} else {
		login := run(h.login...)
		shop.consent(t, login.Expect(`(http\S+/oauth/authorize[^\s\x1b]+)[\s\x1b]`))
		login.Exits(0)
	}
	return run(append(h.args, "Look after the shop.")...)
}

// example is the first block of code under a heading of the manual.
func example(t *testing.T, heading string) string {
	manual, err := os.ReadFile(filepath.Join(rig.Root(), "docs", "hosts.md"))
	must(t, err)
	block := regexp.MustCompile("(?s)\n### " + heading + "\n.*?```\\w+\n(.*?)```").FindSubmatch(manual)
	if block == nil {
		t.Fatalf("docs/hosts.md has no example for %s", heading)
	}
	return string(block[1])
}
