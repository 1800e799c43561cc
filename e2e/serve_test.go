package e2e_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/postern/postern/e2e/internal/rig"
	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/database/databasetest"
	"github.com/postern/postern/internal/gatewaytest"
)

const serveAdmin = "serve-test-admin-token-0123456789"

// served is `postern serve` with one tenant, set up through Pling's variables.
type served struct {
	gatewaytest.Gateway
	process *rig.Process
	env     []string
}

func serveEnv(t *testing.T, db database.Config, origin, port string) []string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "tenants.json")
	if err := os.WriteFile(file, fmt.Appendf(nil, `{"tenants":[{"id":"shop","origin":%q,"rateLimit":{"maxRequests":1000000}}]}`, origin), 0o600); err != nil {
		t.Fatal(err)
	}
	return []string{"SURFACE_CONFIG=" + file, "SURFACE_ADMIN_TOKEN=" + serveAdmin, "SURFACE_PORT=" + port, "POSTERN_DATA_DIR=" + db.Dir, "POSTERN_DATABASE_URL=" + db.URL}
}

func serveShop(t *testing.T, db database.Config, origin string, env ...string) *served {
	t.Helper()
	port := rig.FreePort(t)
	s := &served{
		Gateway: gatewaytest.Gateway{T: t, URL: "http://127.0.0.1:" + port, Tenant: "shop", Key: serveAdmin, Origin: origin},
		env:     append(serveEnv(t, db, origin, port), env...),
	}
	s.start()
	return s
}

func (s *served) start(services ...string) {
	s.T.Helper()
	s.process = rig.Postern(s.T, s.env, append([]string{"serve"}, services...)...)
	s.process.Expect(`"serving"`)
}

func TestServeSaysWhyItCannotStart(t *testing.T) {
	t.Parallel()
	db := databasetest.SQLite(t)
	running := serveShop(t, db, "https://shop.example")
	session := running.Session("ann")
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	bad := filepath.Join(t.TempDir(), "bad.yaml")
	damaged := t.TempDir()
	for file, content := range map[string]string{bad: "tenants: [{id: a, origins: [shop.example]}]", filepath.Join(damaged, "surface.db"): strings.Repeat("no database ", 500)} {
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for setting, want := range map[string]string{
		"SURFACE_ADMIN_TOKEN=":                                      "postern keygen --admin",
		"SURFACE_ADMIN_TOKEN=short":                                 "at least 16 characters",
		"SURFACE_CONFIG=" + bad:                                     "tenants[0].origins[0] must be an http or https origin",
		"SURFACE_CONFIG=" + bad + ".gone":                           "no such file",
		"SURFACE_PUBLIC_BASE_URL=shop.example":                      "--public-base-url must be",
		"POSTERN_DATA_DIR=" + db.Dir:                                "is in use by another postern",
		"POSTERN_DATA_DIR=" + damaged:                               "surface.db",
		"POSTERN_DATABASE_URL=mysql://u:hush@h/":                    "the database URL is not valid",
		"SURFACE_PORT=" + rig.Port("http://"+taken.Addr().String()): "address already in use",
	} {
		env := append(serveEnv(t, databasetest.SQLite(t), "https://shop.example", "0"), setting)
		output := rig.Postern(t, env, "serve").Exits(1).Output()
		if !strings.Contains(output, want) || strings.Contains(output, "hush") || strings.Contains(output, "goroutine") {
			t.Errorf("%s printed %q, want %q", setting, output, want)
		}
	}
	session.Connect().Pair().Describe().Is(200)
}

func TestBlankVariablesAreUnsetAndStraySpacesDoNotMatter(t *testing.T) {
	t.Parallel()
	env := serveEnv(t, databasetest.SQLite(t), "https://shop.example", "0")
	for i := range env {
		env[i] += " \r"
	}
	env = append(env, "POSTERN_CONFIG=", "POSTERN_PORT=", "POSTERN_TLS_CERT_FILE=", "POSTERN_LOG_LEVEL=", "POSTERN_HOST=", "SURFACE_HOST=localhost")
	url := rig.Postern(t, env, "serve").Expect(`"url":"(http://localhost:\d+)"`)
	gatewaytest.Gateway{T: t, URL: url, Tenant: "shop", Key: serveAdmin}.Session("ann")
	mustContain(t, rig.Postern(t, env, "serve", "--host=").Exits(1).Output(), "--host is blank")
}

func TestAKeyFromKeygenOpensItsTenant(t *testing.T) {
	t.Parallel()
	keygen := rig.Postern(t, nil, "keygen", "--name", "web", "--roles", "backend,auditor").Exits(0)
	file := filepath.Join(t.TempDir(), "tenants.yaml")
	if err := os.WriteFile(file, []byte("tenants:\n  - id: shop\n    origin: https://shop.example\n"+keygen.Expect(`(?s)    keys:.*`)), 0o600); err != nil {
		t.Fatal(err)
	}
	s := serveShop(t, databasetest.SQLite(t), "https://shop.example", "POSTERN_CONFIG="+file)
	s.Key = strings.TrimSpace(keygen.Stdout())
	s.Session("ann")
	s.Audited(1, gatewaytest.Object{})[0].Has(t, "actor", "key:web")
}

func TestNoSecretOrBusinessDataIsStoredOrLogged(t *testing.T) {
	t.Parallel()
	databasetest.Each(t, func(t *testing.T, db database.Config) {
		s := serveShop(t, db, "https://shop.example", "POSTERN_LOG_LEVEL=debug")
		page := s.Session("visible-user").Connect()
		code, unused := page.Code().Text("code"), page.Code().Text("code")
		first := gatewaytest.Agent{Gateway: s.Gateway, Token: s.Claim(code).Is(201).Text("token")}
		agent := first
		agent.Token = first.Call("POST", "/v1/agent-sessions/rotate", nil).Is(200).Text("token")
		issued := s.Keyed("POST", "/delegation/issue", gatewaytest.Object{"agentId": "a", "scope": []string{"x"}}, "Postern-User", "bob").Is(200).Text("credential.token")

		input := gatewaytest.Object{"text": "private-input"}
		agent.Invoke("echo", "add", input).Is(200)
		agent.Call("POST", "/mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"_meta":{},"name":"pling_surface_invoke","arguments":{"capability":"add","input":{"text":"private-input"}}}}`).Is(200)
		agent.Call("POST", "/v1/surface", `{"input":"private-input`).Is(400)
		first.Invoke("refused", "add", input).Is(401)
		agent.Invoke("asked", "ask", input).Is(202)
		request := page.Frame("request.id", "asked")
		again := page.Connect()
		again.Answer(request, `{"error":{"code":"EXECUTION_FAILED","message":"private-result"}}`)
		agent.Await("asked", "response.result.error.message", "private-result")
		s.Do("GET", "/surface?token="+page.Token, nil, "Origin", s.Origin).Is(426)
		s.Audited(1, gatewaytest.Object{"outcome": "business_error"})
		// A crash leaves the write-ahead logs to be searched too.
		s.process.Kill()

		stored := storedBytes(t, db)
		if !bytes.Contains(stored, []byte("visible-user")) {
			t.Fatal("the search does not find what is stored")
		}
		for _, secret := range []string{serveAdmin, page.Token, code, unused, first.Token, agent.Token, issued, "private-input", "private-result", "Sure?"} {
			// pg_dump writes binary columns in hex.
			if bytes.Contains(stored, []byte(secret)) || bytes.Contains(stored, fmt.Appendf(nil, "%x", secret)) || strings.Contains(s.process.Output(), secret) {
				t.Errorf("%q is stored or logged", secret)
			}
		}
	})
}

func storedBytes(t *testing.T, db database.Config) (stored []byte) {
	t.Helper()
	err := filepath.WalkDir(db.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		stored = append(stored, data...)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	if db.URL != "" {
		stored = append(stored, rig.Start(t, exec.Command(rig.Need(t, "pg_dump"), db.URL)).Exits(0).Stdout()...)
	}
	return stored
}

func TestEveryInvokeThatReachedAPageHasOneEventAfterACrash(t *testing.T) {
	t.Parallel()
	databasetest.Each(t, func(t *testing.T, db database.Config) {
		t.Parallel()
		s := serveShop(t, db, "https://shop.example")
		held, holder := s.Paired("holder")
		holder.Start("open", "hold")
		held.Frame("request.id", "open")
		var pages []*gatewaytest.Page
		var agents []gatewaytest.Agent
		for range 4 {
			page, agent := s.Paired("ann")
			pages, agents = append(pages, page), append(agents, agent)
		}
		// All are paired before any calls, since the first caller kills the process.
		var callers sync.WaitGroup
		for p, agent := range agents {
			callers.Go(func() {
				for i := 0; i < 200 && agent.Invoke(fmt.Sprint(p, "-", i), "add", nil).Status == 200; i++ {
					if p == 0 && i == 40 {
						s.process.Signal(syscall.SIGKILL)
					}
				}
			})
		}
		callers.Wait()
		s.process.Kill()
		s.start()

		s.Audited(1, gatewaytest.Object{"requestId": "open"})[0].Has(t, "outcome", "unknown")
		holder.Status("open").Is(200, "response.error.executed", "unknown")
		holder.Invoke("open", "hold", nil).Is(409, "error.code", "REPLAY_DETECTED")
		s.Eventually("each invoke that a page got has an event", func() bool {
			counts := map[string]int{}
			for _, event := range s.AuditedAtLeast(41, gatewaytest.Object{"capability": "add"}) {
				if counts[event.Text("requestId")]++; counts[event.Text("requestId")] > 1 {
					t.Fatalf("a second event: %s", event)
				}
			}
			for _, page := range pages {
				for _, frame := range page.Frames("request.method", "invoke") {
					if counts[frame.Text("request.id")] == 0 {
						return false
					}
				}
			}
			return true
		})
	})
}

func TestSIGTERMDrains(t *testing.T) {
	t.Parallel()
	s := serveShop(t, databasetest.SQLite(t), "https://shop.example")
	page, agent := s.Paired("ann")
	running := agent.Start("r1", "hold")
	request := page.Frame("request.id", "r1")
	s.process.Signal(syscall.SIGTERM)
	s.Eventually("the listener is closed", func() bool { return s.Do("GET", "/health", nil).Status == 0 })
	page.Answer(request, `{"result":"finished"}`)
	running().Is(200, "result.result", "finished")
	page.Closed(1001)
	s.process.Exits(0)
	s.start()
	s.Audited(1, gatewaytest.Object{"requestId": "r1"})[0].Has(t, "outcome", "completed")
}
