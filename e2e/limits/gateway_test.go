// Package limits_test holds the built binary to its bounds: under overload, and over time.
package limits_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"testing"

	"github.com/postern/postern/e2e/internal/rig"
	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/gatewaytest"
)

func TestMain(m *testing.M) { rig.Main(m) }

const admin = "limits-test-admin-token-0123456789"

// untouchedMiB is writable memory that Go maps and never uses. The kernel's cap counts it.
const untouchedMiB = 48

type object = gatewaytest.Object

// gateway is `postern serve` with two tenants. It speaks as "rude".
type gateway struct {
	gatewaytest.Gateway
	polite, ops gatewaytest.Gateway
	pid         int
}

func needProc(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("a process's memory and files are read from Linux's /proc")
	}
}

// tenants is the tenants file. limits is the inside of a YAML mapping.
func tenants(limits string) string {
	return fmt.Sprintf(`
tenants:
  - {id: rude, origin: "https://rude.example", maxActionMs: 1000, rateLimit: {maxRequests: 100000}}
  - {id: polite, origin: "https://polite.example", maxActionMs: 1000, rateLimit: {maxRequests: 100000}}
limits: {%s}
`, limits)
}

// serve starts the binary. Unless capMiB is 0, the kernel refuses
// the process any more writable memory, which kills it, and Go's collector is told of the cap as the chart tells it.
func serve(t *testing.T, db database.Config, capMiB int, limits string, flags ...string) *gateway {
	t.Helper()
	needProc(t)
	file := filepath.Join(t.TempDir(), "tenants.yaml")
	if err := os.WriteFile(file, []byte(tenants(limits)), 0o600); err != nil {
		t.Fatal(err)
	}
	port, ops := rig.FreePort(t), "127.0.0.1:"+rig.FreePort(t)
	args := append([]string{rig.Binary(t), "serve", "--config", file, "--port", port, "--ops-addr", ops, "--data-dir", db.Dir}, flags...)
	env := []string{"POSTERN_ADMIN_TOKEN=" + admin, "POSTERN_DATABASE_URL=" + db.URL}
	if capMiB > 0 {
		// With cgo each thread's whole stack counts, and there are more threads on more cores.
		args = append([]string{rig.Need(t, "prlimit"), fmt.Sprint("--data=", (capMiB+untouchedMiB)<<20), "--stack=524288"}, args...)
		env = append(env, fmt.Sprintf("GOMEMLIMIT=%dMiB", capMiB*4/5), "GOMAXPROCS=2")
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = rig.Env(env...)
	rig.Start(t, cmd).Expect(`"serving"`)
	return reach(t, "http://127.0.0.1:"+port, "http://"+ops, cmd.Process.Pid)
}

func reach(t *testing.T, url, ops string, pid int) *gateway {
	tenant := func(id string) gatewaytest.Gateway {
		return gatewaytest.Gateway{T: t, URL: url, Tenant: id, Key: admin, Origin: "https://" + id + ".example"}
	}
	return &gateway{Gateway: tenant("rude"), polite: tenant("polite"), ops: gatewaytest.Gateway{T: t, URL: ops}, pid: pid}
}

// sum adds up the numbers that follow a pattern at the start of a line.
func sum(t testing.TB, text []byte, pattern string) (total float64) {
	t.Helper()
	matches := regexp.MustCompile(`(?m)^`+pattern+`\s+(\S+)`).FindAllSubmatch(text, -1)
	if matches == nil {
		t.Fatalf("there is no figure for %s in %.300s", pattern, text)
	}
	for _, match := range matches {
		number, err := strconv.ParseFloat(string(match[1]), 64)
		if err != nil {
			t.Fatal(err)
		}
		total += number
	}
	return total
}

// memory returns a figure of /proc/<pid>/status in MiB.
func (g *gateway) memory(name string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", g.pid))
	if err != nil {
		g.T.Fatal(err)
	}
	return sum(g.T, status, name+":") / 1024
}

func (g *gateway) metric(name string) float64 {
	return sum(g.T, g.ops.Do(http.MethodGet, "/metrics", nil).Is(http.StatusOK).JSON, name+`(?:\{.*\})?`)
}

// as calls a route of the delegation or continuity service for a user.
func (g *gateway) as(user, method, path string, body any, headers ...string) gatewaytest.Reply {
	return g.Keyed(method, path, body, append([]string{"Postern-User", user}, headers...)...)
}

func task(id string) object {
	return object{"version": 2, "sessionId": id, "revision": 0, "status": "active", "summary": "", "messages": []any{}, "events": []any{}}
}
