package deploy_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/internal/rig"
)

// helmTest runs the pod of `helm test` beside the running release. Its admin token is in the middle of a rotation.
func (m manifest) helmTest(t *testing.T, s *stack) {
	pod := m["Pod"]["postern-test"]
	if hook := decode[labels](t, pod.Get("metadata.annotations"))["helm.sh/hook"]; hook != "test" {
		t.Errorf("the pod is the hook %q", hook)
	}
	s.start("postern-test", m.container(t, pod.Get("spec"), map[string]string{"admin-token": adminToken + "\nanother-admin-token-0123456789\n"}))
	contains(t, s.processes["postern-test"].Exits(0).Stdout(), "Every check passed")
	delete(s.processes, "postern-test")
}

func TestHelmTestTakesItsTenantFromTheValues(t *testing.T) {
	const tenants = `config.tenants=[{"id":"a","origin":"https://a.example"},{"id":"b","origins":["https://b.example"]}]`
	for values, want := range map[string]string{
		tenants:                      "--tenant=a --origin=https://a.example postern admin-token",
		tenants + `,test.tenant="b"`: "--tenant=b --origin=https://b.example postern admin-token",
		`config.tenants=[]`:          "--tenant= --origin= postern admin-token",
		`config.tenants=[],test={"tenant":"c","origin":"https://c.example","keySecret":"mine"}`: "--tenant=c --origin=https://c.example mine key",
	} {
		pod := render(t, "--set-json="+values)["Pod"]["postern-test"]
		args, secret := decode[[]string](t, pod.Get("spec.containers.0.args")), pod.Get("spec.volumes.0.projected.sources.0.secret")
		if got := strings.Join(append(args[3:], secret.Text("name"), secret.Text("items.0.key")), " "); got != want {
			t.Errorf("with %s: got %q, want %q", values, got, want)
		}
	}
}

func TestConformanceFailsWhereGuardsAreTakenOut(t *testing.T) {
	unguarded := rig.Sources{}
	unguarded.Replace(t, "services/surface/internal/store/migrations/0001_surface.sql", "CREATE UNIQUE INDEX invokes_once", "CREATE INDEX invokes_once")
	unguarded.Replace(t, "services/continuity/internal/tasks/rules.go", ` || !matches(task, h):`, `:`)
	demo := rig.StartDemoOf(t, unguarded.Build(t))
	output := conformance(t, rig.Binary(t), demo).Exits(1).Stdout()
	causes := regexp.MustCompile(`(?m)^ +\S.*`).FindAllString(output, -1)
	if want := []string{"      a save by the former holder was accepted", "      the repeat ran"}; !slices.Equal(causes, want) {
		t.Errorf("got %q, want %q", causes, want)
	}
	contains(t, output, "ok    Cleanup")
}

func conformance(t *testing.T, binary string, demo *rig.Demo) *rig.Process {
	return tool(t, []string{"POSTERN_KEY=" + demo.Key, "POSTERN_TENANT=demo"}, binary, "conformance", "--url", demo.Gateway, "--origin", demo.App)
}
