// Package deploy_test checks the image, the compose file and the chart without a container engine.
package deploy_test

import (
	"cmp"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/postern/postern/e2e/internal/rig"
	"github.com/postern/postern/internal/bus/bustest"
	"github.com/postern/postern/internal/database/databasetest"
	"github.com/postern/postern/internal/gatewaytest"
)

func TestMain(m *testing.M) { rig.Main(m) }

// container is what a compose service or a pod would run.
type container struct {
	program string
	args    []string
	env     map[string]string
	// mounts has each mounted folder's files.
	mounts map[string]map[string]string
}

// stack runs containers as processes on loopback, changing only their addresses and folders.
type stack struct {
	t *testing.T
	// names maps each "host:port" that can be dialled to its "container:port".
	names     map[string]string
	ports     map[string]string
	processes map[string]*rig.Process
}

func newStack(t *testing.T) *stack {
	return &stack{t, map[string]string{}, map[string]string{}, map[string]*rig.Process{}}
}

// port is the loopback port that stands for a "container:port".
func (s *stack) port(listener string) string {
	if s.ports[listener] == "" {
		s.ports[listener] = rig.FreePort(s.t)
	}
	return s.ports[listener]
}

func (s *stack) addr(name string) string {
	s.t.Helper()
	if s.names[name] == "" {
		s.t.Fatalf("nothing in the deployment answers at %s", name)
	}
	return "127.0.0.1:" + s.port(s.names[name])
}

func (s *stack) url(name string) string { return "http://" + s.addr(name) }

var deployedAddress = regexp.MustCompile(`[a-z0-9.-]*:(5219|5220|5221|9464)\b`)

func (s *stack) start(name string, c container) {
	s.t.Helper()
	root := s.t.TempDir()
	local := func(text string) string {
		for folder := range c.mounts {
			text = strings.ReplaceAll(text, "="+folder, "="+root+folder)
		}
		return deployedAddress.ReplaceAllStringFunc(text, func(address string) string {
			if host, port, _ := strings.Cut(address, ":"); host == "" || host == "0.0.0.0" {
				return "127.0.0.1:" + s.port(name+":"+port)
			}
			return s.addr(address)
		})
	}
	for folder, files := range c.mounts {
		check(s.t, os.MkdirAll(root+folder, 0o700))
		for file, text := range files {
			write(s.t, filepath.Join(root, folder, file), local(text))
		}
	}
	if port := c.env["POSTERN_PORT"]; port != "" {
		if host := c.env["POSTERN_HOST"]; host != "0.0.0.0" && host != "::" {
			s.t.Errorf("%s listens on %q, which no other container can reach", name, host)
		}
		c.env["POSTERN_HOST"], c.env["POSTERN_PORT"] = "127.0.0.1", s.port(name+":"+port)
	}
	cmd := exec.Command(c.program)
	cmd.Dir, cmd.Env = s.t.TempDir(), rig.Env()
	for _, arg := range c.args {
		cmd.Args = append(cmd.Args, local(arg))
	}
	for key, value := range c.env {
		cmd.Env = append(cmd.Env, local(key+"="+value))
	}
	s.processes[name] = rig.Start(s.t, cmd)
}

// await waits until a URL answers 200, and fails at once if a process has ended.
func (s *stack) await(url string) {
	s.t.Helper()
	rig.Eventually(s.t, url+" answers 200", func() bool {
		for name, process := range s.processes {
			if process.Exited() {
				s.t.Fatalf("%s has exited", name)
			}
		}
		return gatewaytest.Gateway{T: s.t, URL: url}.Do(http.MethodGet, "", nil).Status == http.StatusOK
	})
}

// servers returns the URLs of a new PostgreSQL database and a new NATS server.
func servers(t *testing.T) (postgres, nats string) {
	return databasetest.Postgres(t).URL, "nats://" + bustest.Start(t, "").Addr
}

// tool starts a program from PATH in the repository's root. Unless told otherwise, it knows of no cluster.
func tool(t *testing.T, env []string, name string, args ...string) *rig.Process {
	t.Helper()
	cmd := exec.Command(rig.Need(t, name), args...)
	cmd.Dir, cmd.Env = rig.Root(), rig.Env(append([]string{"KUBECONFIG=" + os.DevNull}, env...)...)
	return rig.Start(t, cmd)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return string(data)
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

// decode reads YAML or JSON.
func decode[T any, Text ~string | ~[]byte](t *testing.T, text Text) (value T) {
	t.Helper()
	check(t, yaml.Unmarshal([]byte(cmp.Or(string(text), "null")), &value))
	return value
}

func contains(t *testing.T, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Errorf("want %q in:\n%.2000s", want, text)
	}
}

func toJSON(t *testing.T, document string) gatewaytest.JSON {
	t.Helper()
	data, err := yaml.YAMLToJSONStrict([]byte(document))
	check(t, err)
	return data
}

// goBuild is not held to rig.Patience, since a cold build can take longer.
func goBuild(t *testing.T, args ...string) {
	t.Helper()
	cmd := exec.Command("go", append([]string{"build"}, args...)...)
	cmd.Dir = rig.Root()
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
}
