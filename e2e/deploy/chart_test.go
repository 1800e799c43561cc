package deploy_test

import (
	"cmp"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/internal/rig"
	"github.com/postern/postern/internal/gatewaytest"
)

const (
	chart           = "deploy/helm/postern"
	single          = "--values=" + chart + "/values-single.yaml"
	required        = "--values=e2e/deploy/testdata/values.yaml"
	options         = "--values=e2e/deploy/testdata/options.yaml"
	customResources = "--values=e2e/deploy/testdata/custom-resources.yaml"
	adminToken      = "admin-token-of-the-chart-test"
)

type labels = map[string]string

// manifest has a release's objects by kind and name.
type manifest map[string]map[string]gatewaytest.JSON

func render(t *testing.T, args ...string) manifest {
	t.Helper()
	text := tool(t, nil, "helm", append([]string{"template", "--name-template=postern", chart, "--namespace=agents", required}, args...)...).Exits(0).Stdout()
	objects := manifest{}
	for document := range strings.SplitSeq(text, "\n---\n") {
		object := toJSON(t, document)
		if objects[object.Text("kind")] == nil {
			objects[object.Text("kind")] = map[string]gatewaytest.JSON{}
		}
		objects[object.Text("kind")][object.Text("metadata.name")] = object
	}
	return objects
}

func selects(t *testing.T, selector, of gatewaytest.JSON) bool {
	has := decode[labels](t, of)
	both := maps.Clone(has)
	maps.Copy(both, decode[labels](t, selector))
	return maps.Equal(has, both)
}

// pods returns the names of the Deployments whose pods a selector matches, and then that of helm test's pod.
func (m manifest) pods(t *testing.T, selector gatewaytest.JSON) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(m["Deployment"])) {
		if selects(t, selector, m["Deployment"][name].Get("spec.template.metadata.labels")) {
			names = append(names, name)
		}
	}
	if selects(t, selector, m["Pod"]["postern-test"].Get("metadata.labels")) {
		names = append(names, "postern-test")
	}
	return names
}

// listener turns the name of a Deployment's port into "deployment:number".
func (m manifest) listener(t *testing.T, deployment, name string) string {
	for _, port := range m["Deployment"][deployment].Get("spec.template.spec.containers.0.ports").List() {
		if port.Text("name") == name {
			return deployment + ":" + port.Text("containerPort")
		}
	}
	t.Fatalf("%s has no port %q", deployment, name)
	return ""
}

// container does the kubelet's part: variables, and the files of ConfigMaps and Secrets.
func (m manifest) container(t *testing.T, pod gatewaytest.JSON, secrets map[string]string) container {
	spec := pod.Get("containers.0")
	c := container{rig.Binary(t), decode[[]string](t, spec.Get("args")), map[string]string{}, map[string]map[string]string{}}
	if strings.Contains(spec.Text("image"), "traefik") {
		c.program = rig.Need(t, "traefik")
	}
	for _, variable := range spec.Get("env").List() {
		c.env[variable.Text("name")] = variable.Text("value")
	}
	volumes := map[string]map[string]string{}
	for _, volume := range pod.Get("volumes").List() {
		files := decode[map[string]string](t, cmp.Or(m["ConfigMap"][volume.Text("configMap.name")].Text("data"), "{}"))
		for _, source := range volume.Get("projected.sources").List() {
			for _, item := range source.Get("secret.items").List() {
				files[item.Text("path")] = secrets[item.Text("key")]
			}
		}
		volumes[volume.Text("name")] = files
	}
	for _, mount := range spec.Get("volumeMounts").List() {
		c.mounts[mount.Text("mountPath")] = volumes[mount.Text("name")]
	}
	return c
}

// secretKeys has every key that the manual says a Secret can have.
func secretKeys(t *testing.T) map[string]string {
	_, key, _ := ed25519.GenerateKey(nil)
	der, err := x509.MarshalPKCS8PrivateKey(key)
	check(t, err)
	withCertificate := httptest.NewTLSServer(nil)
	defer withCertificate.Close()
	postgres, nats := servers(t)
	return map[string]string{
		"admin-token": adminToken + "\n", "service-key": "service-key-of-the-chart-test\n", "database-url": postgres, "nats-url": nats,
		"audit-key.pem": string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})),
		"ca.crt":        string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: withCertificate.Certificate().Raw})),
	}
}

// run starts one process for each Deployment, and waits for its probes.
func (m manifest) run(t *testing.T) (*stack, sides) {
	s, secrets := newStack(t), secretKeys(t)
	for name, service := range m["Service"] {
		pods := m.pods(t, service.Get("spec.selector"))
		if len(pods) != 1 {
			t.Fatalf("the Service %s selects %v", name, pods)
		}
		for _, port := range service.Get("spec.ports").List() {
			s.names[name+":"+port.Text("port")] = m.listener(t, pods[0], port.Text("targetPort"))
		}
	}
	for name, deployment := range m["Deployment"] {
		s.start(name, m.container(t, deployment.Get("spec.template.spec").Has(t, "enableServiceLinks", "false"), secrets))
	}
	for name, deployment := range m["Deployment"] {
		for _, kind := range []string{"livenessProbe", "readinessProbe"} {
			if probe := deployment.Get("spec.template.spec.containers.0." + kind + ".httpGet"); len(probe) > 0 {
				s.await("http://127.0.0.1:" + s.port(m.listener(t, name, probe.Text("port"))) + probe.Text("path"))
			}
		}
	}
	private := s.url("postern-private:5221")
	s.await(private + "/health")
	backends := m.backends(t)
	public := func(path string) string {
		for backends[path] == "" && path != "/" {
			path = cmp.Or(path[:strings.LastIndex(path, "/")], "/")
		}
		return s.url(backends[path])
	}
	return s, sides{public, gatewaytest.Gateway{T: t, URL: private, Tenant: "demo", Key: adminToken, Origin: "https://app.example.com"}}
}

// backends has the "service:port" of each path prefix, on which the Ingress and the HTTPRoute must agree.
func (m manifest) backends(t *testing.T) map[string]string {
	ingress, route := map[string]string{}, map[string]string{}
	for _, path := range m["Ingress"]["postern-public"].Get("spec.rules.0").Has(t, "host", "agents.example.com").Get("http.paths").List() {
		ingress[path.Has(t, "pathType", "Prefix").Text("path")] = path.Text("backend.service.name") + ":" + path.Text("backend.service.port.number")
	}
	for _, rule := range m["HTTPRoute"]["postern-public"].Has(t, "spec.hostnames.0", "agents.example.com").Get("spec.rules").List() {
		route[rule.Has(t, "matches.0.path.type", "PathPrefix").Text("matches.0.path.value")] = rule.Text("backendRefs.0.name") + ":" + rule.Text("backendRefs.0.port")
	}
	if !maps.Equal(ingress, route) {
		t.Errorf("the Ingress has %v, and the HTTPRoute %v", ingress, route)
	}
	return ingress
}

func TestTheSplitLayoutRuns(t *testing.T) {
	// The series of shipping exist only where there is a receiver.
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(receiver.Close)
	m := render(t, options, customResources, `--set-json=services.audit.env=[{"name":"POSTERN_AUDIT_OTLP_URL","value":"`+receiver.URL+`"}]`)
	s, running := m.run(t)
	running.checkRoutes(t)
	running.checkTraffic(t)
	m.helmTest(t, s)
	t.Run("the alerts and the dashboard find their series", func(t *testing.T) { checkMonitoring(t, m, s, running) })
}

func TestTheSingleLayoutRuns(t *testing.T) {
	m := render(t, single, customResources, "--set=shutdown.delaySeconds=0")
	s, running := m.run(t)
	m.helmTest(t, s)
	running.checkRoutes(t)
	running.checkTraffic(t)
	running.private.Do(http.MethodGet, "/v1/discovery/demo", nil).Is(http.StatusOK)
	s.processes["postern-all"].Stop()
}

func TestNetworkPoliciesOpenThePrivatePortsToFew(t *testing.T) {
	everyPod := "postern-audit postern-continuity postern-delegation postern-router postern-surface postern-test"
	for privateFrom, router := range map[string]string{`[{"podSelector":{}}]`: everyPod + " postern-test", "[]": "postern-test"} {
		m := render(t, "--set-json=networkPolicy.privateFrom="+privateFrom)
		got := map[string]string{}
		for _, policy := range m["NetworkPolicy"] {
			var admitted []string
			for _, rule := range policy.Get("spec.ingress").List() {
				if len(rule.Get("from").List()) == 0 || len(rule.Get("ports").List()) != 1 {
					t.Errorf("this rule admits too much: %s", rule)
				}
				for _, peer := range rule.Get("from").List() {
					if rule.Text("ports.0.port") == "5221" {
						admitted = append(admitted, m.pods(t, peer.Get("podSelector.matchLabels"))...)
					}
				}
			}
			got[strings.Join(m.pods(t, policy.Get("spec.podSelector.matchLabels")), " ")] = strings.Join(admitted, " ")
		}
		if want := (map[string]string{
			"postern-router": router, "postern-surface": "postern-router", "postern-continuity": "postern-router",
			"postern-audit": "postern-router", "postern-delegation": "postern-router postern-surface", "postern-test": "",
		}); !maps.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestTheChartSaysWhatIsWrongWithItsValues(t *testing.T) {
	tool(t, nil, "helm", "lint", "--strict", chart, required, options, customResources).Exits(0)
	for value, want := range map[string]string{
		`image.repository=""`:            "Set image.repository",
		`publicURL=""`:                   "Set publicURL",
		`publicURL="agents.example.com"`: "publicURL",
		`trustProxy=""`:                  "Set trustProxy",
		`config.tenants=[{"id":"a","origins":["a.example"]}]`:                              "a.example",
		`config.tenants=[{"id":"a","origin":"https://a"},{"id":"a","origin":"https://b"}]`: `repeats the id "a"`,
		`existingConfigMap="mine"`:            "set only one",
		`httpRoute.enabled=true`:              "Set httpRoute.parentRefs",
		`services.surface.replicaCount=3`:     "replicaCount",
		`services.delegations={"replicas":1}`: "delegations",
		`defaults.runAs=0`:                    "runAs",
		`ingress.controller="nginx"`:          "f5-nginx",
		`httpRoute.requestTimeout="never"`:    "requestTimeout",
	} {
		contains(t, tool(t, nil, "helm", "template", chart, required, "--set-json="+value).Exits(1).Output(), want)
	}
}

func TestTheChartNeedsNoTenantButMustBeToldSo(t *testing.T) {
	rest := []string{"template", chart, "--set=image.repository=postern,publicURL=https://agents.example.com,trustProxy=10.0.0.0/8"}
	contains(t, tool(t, nil, "helm", rest...).Exits(1).Output(), "Set config.tenants")
	contains(t, tool(t, nil, "helm", append(rest, "--set-json=config.tenants=[]")...).Exits(0).Output(), "tenants: []")
}

func TestGoIsToldOfThePodsMemoryLimit(t *testing.T) {
	for want, m := range map[string]manifest{
		"surface 1638MiB, delegation 409MiB, continuity 1144MiB, audit 762MiB": render(t,
			"--set=services.continuity.resources.limits.memory=1.5G", "--set-json=services.audit.resources.limits.memory=1000000000"),
		"surface 1638MiB, audit off": render(t,
			"--set=defaults.resources.limits=null", `--set-json=services.audit.env=[{"name":"GOMEMLIMIT","value":"off"}]`),
	} {
		var got []string
		for _, service := range []string{"surface", "delegation", "continuity", "audit"} {
			for _, variable := range m["Deployment"]["postern-"+service].Get("spec.template.spec.containers.0.env").List() {
				if variable.Text("name") == "GOMEMLIMIT" {
					got = append(got, service+" "+variable.Text("value"))
				}
			}
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("got %q, want %s", got, want)
		}
	}
}

func TestNamesFitWithTheLongestReleaseName(t *testing.T) {
	for name := range render(t, "--name-template="+strings.Repeat("r", 53))["Service"] {
		if len(name) > 63 || !strings.HasPrefix(name, "rrr") {
			t.Errorf("a Service is named %s", name)
		}
	}
}
