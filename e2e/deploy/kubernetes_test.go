package deploy_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/e2e/internal/rig"
	"github.com/postern/postern/internal/gatewaytest"
)

const kubeconfig = `{apiVersion: v1, kind: Config, current-context: test,
  clusters: [{name: test, cluster: {server: "https://127.0.0.1:%s", certificate-authority: %q}}],
  users: [{name: test, user: {token: %s}}],
  contexts: [{name: test, context: {cluster: test, user: test, namespace: agents}}]}`

// startAPIServer returns the variables with which helm and kubectl reach it. There is no node and no controller.
func startAPIServer(t *testing.T) []string {
	rig.Need(t, "kubectl")
	dir, ports, token := t.TempDir(), newStack(t), rand.Text()
	etcd, peer := "http://127.0.0.1:"+ports.port("etcd"), "http://127.0.0.1:"+ports.port("peer")
	tool(t, nil, "etcd", "--data-dir="+filepath.Join(dir, "etcd"), "--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	der, err := x509.MarshalECPrivateKey(key)
	check(t, err)
	keyFile := write(t, filepath.Join(dir, "accounts.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der})))
	server := tool(t, nil, "kube-apiserver", "--etcd-servers="+etcd, "--cert-dir="+dir,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port="+ports.port("api"), "--endpoint-reconciler-type=none",
		"--service-account-key-file="+keyFile, "--service-account-signing-key-file="+keyFile, "--service-account-issuer=test",
		"--service-cluster-ip-range=10.0.0.0/24", "--authorization-mode=RBAC",
		"--token-auth-file="+write(t, filepath.Join(dir, "tokens.csv"), token+",test,test,system:masters\n"))
	server.Expect("Serving securely")
	env := []string{
		"KUBECACHEDIR=" + filepath.Join(dir, "cache"),
		"KUBECONFIG=" + write(t, filepath.Join(dir, "config"), fmt.Sprintf(kubeconfig, ports.port("api"), filepath.Join(dir, "apiserver.crt"), token)),
	}
	check(t, os.Chmod(filepath.Join(dir, "config"), 0o600))
	rig.Eventually(t, "the API server is ready", func() bool {
		time.Sleep(250 * time.Millisecond) // each try starts a large program
		return tool(t, env, "kubectl", "get", "--raw=/readyz").Wait() == 0
	})
	return env
}

func TestTheChartInstallsUpgradesAndRollsBack(t *testing.T) {
	rig.Need(t, "helm")
	env := startAPIServer(t)
	kubectl := func(args ...string) *rig.Process { return tool(t, env, "kubectl", args...) }
	create := func(objects string, args ...string) *rig.Process {
		return kubectl(append([]string{"create", "--filename=" + write(t, filepath.Join(t.TempDir(), "objects.yaml"), objects)}, args...)...)
	}
	get := func(what ...string) gatewaytest.JSON {
		return gatewaytest.JSON(kubectl(append([]string{"get", "--output=json"}, what...)...).Exits(0).Stdout())
	}
	// With no controller, the test submits each Deployment's pod to admission itself.
	deploy := func(deployments int, args ...string) {
		t.Helper()
		if output := tool(t, env, "helm", args...).Exits(0).Output(); strings.Contains(strings.ToLower(output), "warn") {
			t.Errorf("helm %s warned:\n%s", args[0], output)
		}
		var pods string
		for _, deployment := range get("deployments").Get("items").List() {
			pods += fmt.Sprintf(`{"apiVersion":"v1","kind":"Pod","metadata":{"name":%q},"spec":%s}`,
				deployment.Text("metadata.name"), deployment.Get("spec.template.spec"))
		}
		pods += string(toJSON(t, strings.TrimPrefix(tool(t, env, "helm", "get", "hooks", "postern").Exits(0).Stdout(), "---")))
		if admitted := strings.Count(create(pods, "--dry-run=server").Exits(0).Stdout(), "created"); admitted != deployments+1 {
			t.Errorf("after helm %s, %d pods were admitted, want %d and that of helm test", args[0], admitted, deployments)
		}
	}
	create(`{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"agents","labels":{
		"pod-security.kubernetes.io/enforce":"restricted","pod-security.kubernetes.io/warn":"restricted"}}}`).Exits(0)

	deploy(5, "install", "postern", chart, required)
	first := get("deployment", "postern-surface").Has(t, "spec.replicas", "2")
	contains(t, create(`{"apiVersion":"v1","kind":"Pod","metadata":{"name":"careless"},
		"spec":{"serviceAccountName":"postern-pods","containers":[{"name":"c","image":"c"}]}}`).Exits(1).Output(), "violates PodSecurity")

	deploy(5, "upgrade", "postern", chart, required, "--set=config.limits.requestTimeoutMs=9000")
	get("deployment", "postern-surface").Has(t, "metadata.generation", "1") // new tenants restart no pod
	contains(t, get("configmap", "postern-config").Text("data"), "requestTimeoutMs: 9000")

	deploy(5, "upgrade", "postern", chart, required, options)
	contains(t, get("deployment", "postern-audit").Has(t, "spec.replicas", "3").Text("spec.template.spec.containers.0.image"), "@sha256:")
	if scalers := get("horizontalpodautoscalers").Get("items").List(); len(scalers) != 4 {
		t.Errorf("%d autoscalers, want one for each Deployment but audit", len(scalers))
	}

	deploy(5, "rollback", "postern", "1")
	get("deployment", "postern-surface").Has(t, "spec", first.Text("spec"))
	get("horizontalpodautoscalers").Has(t, "items", "[]")
	contains(t, tool(t, env, "helm", "upgrade", "postern", chart, required, "--set=defaults.affinity.misspelt=1").Exits(1).Output(), "misspelt")
	tool(t, env, "helm", "uninstall", "postern").Exits(0)

	deploy(1, "install", "postern", chart, required, single, options, "--set=defaults.runAs=null")
	get("deployment", "postern-all").Has(t, "spec.replicas", "1", "spec.strategy.type", "Recreate").Lacks(t, "spec.template.spec.securityContext.runAsUser")
	tool(t, env, "helm", "uninstall", "postern").Exits(0)
	get("persistentvolumeclaim", "postern-data").Lacks(t, "metadata.deletionTimestamp")
}
