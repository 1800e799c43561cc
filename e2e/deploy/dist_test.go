package deploy_test

import (
	"crypto/sha256"
	"debug/buildinfo"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/internal/rig"
	"github.com/postern/postern/internal/gatewaytest"
)

// Each other target would take minutes to compile.
func TestTheArchiveRunsOutsideTheCheckout(t *testing.T) {
	rig.Need(t, "helm")
	rig.Need(t, "npm")
	out, home := t.TempDir(), t.TempDir()
	build := exec.Command("go", "run", "./dist", "-quick", "-out", out)
	build.Dir, build.Env = filepath.Join(rig.Root(), "tools"), rig.Env("GOWORK=off")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	version := gatewaytest.JSON(read(t, filepath.Join(rig.Root(), "web/page/package.json"))).Text("version")
	name := fmt.Sprintf("postern_%s_%s_%s", version, runtime.GOOS, runtime.GOARCH)
	chartFile, pageFile := "postern-"+version+".tgz", "postern-page-"+version+".tgz"

	digest := func(path string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(read(t, path)))) }
	var sums string
	for _, file := range []string{chartFile, pageFile, name + ".cdx.json", name + ".tar.gz"} {
		sums += digest(filepath.Join(out, file)) + "  " + file + "\n"
		if !strings.HasSuffix(file, ".json") {
			tool(t, nil, "tar", "-xzf", filepath.Join(out, file), "-C", home).Exits(0)
		}
	}
	if got := read(t, filepath.Join(out, "SHA256SUMS")); got != sums {
		t.Errorf("SHA256SUMS has\n%swant\n%s", got, sums)
	}

	binary := filepath.Join(home, name, "postern")
	demo := rig.StartDemoOf(t, binary)
	gatewaytest.Gateway{T: t, URL: demo.App}.Do(http.MethodGet, "/", nil).Is(http.StatusOK)
	gateway := gatewaytest.Gateway{T: t, URL: demo.Gateway}
	gateway.Do(http.MethodGet, "/sdk/page.js", nil).Is(http.StatusOK)
	gateway.Do(http.MethodGet, "/health", nil).Is(http.StatusOK, "version", version)
	conformance(t, binary, demo).Exits(0)
	demo.Stop()

	if got := tool(t, nil, binary, "--version").Exits(0).Stdout(); got != version+"\n" {
		t.Errorf("--version prints %q, want %s", got, version)
	}
	contains(t, rig.Postern(t, nil, "--version").Exits(0).Stdout(), version)
	gatewaytest.JSON(read(t, filepath.Join(home, "package/package.json"))).Has(t, "name", "@postern/page", "version", version)
	// The checkout's chart can be installed as it is, so it has a copy of the version.
	for _, folder := range []string{filepath.Join(home, "postern"), filepath.Join(rig.Root(), chart)} {
		toJSON(t, read(t, filepath.Join(folder, "Chart.yaml"))).Has(t, "version", version, "appVersion", "v"+version)
	}

	contains(t, read(t, filepath.Join(home, name, "LICENSE")), "Apache License")
	notices := read(t, filepath.Join(home, name, "THIRD_PARTY_NOTICES.txt"))
	bill := gatewaytest.JSON(read(t, filepath.Join(out, name+".cdx.json"))).
		Has(t, "bomFormat", "CycloneDX", "metadata.component.version", version, "metadata.component.hashes.0.content", digest(binary))
	info, err := buildinfo.ReadFile(binary)
	if check(t, err); len(info.Deps) == 0 {
		t.Fatal("the binary names no module")
	}
	for _, module := range info.Deps {
		contains(t, notices, "= "+module.Path+": ")
		contains(t, bill.Text("components"), "pkg:golang/"+module.Path+"@")
	}
	contains(t, notices, "= @cfworker/json-schema: ")
	contains(t, bill.Text("components"), "pkg:npm/%40cfworker/json-schema@")
}
