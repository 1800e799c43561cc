// Command dist builds all that a release consists of. `make dist` runs it.
package main

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

const everyTarget = "linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64"

type release struct {
	root, out, targets, version string
	quick                       bool
}

func main() {
	log.SetFlags(0)
	var r release
	flag.StringVar(&r.root, "root", "..", "the checkout")
	flag.StringVar(&r.out, "out", "../dist", "the folder to fill, which must be new or empty")
	flag.StringVar(&r.targets, "targets", everyTarget, "the systems to build for")
	flag.BoolVar(&r.quick, "quick", false, "for tests: build only for this machine, and with go's own settings, so that its build cache serves")
	flag.Parse()
	if err := r.build(); err != nil {
		log.Fatal("dist: ", err)
	}
}

func (r *release) build() error {
	for _, program := range []string{"npm", "helm"} {
		if _, err := exec.LookPath(program); err != nil {
			return err
		}
	}
	if err := r.prepare(); err != nil {
		return err
	}
	if _, err := r.run(nil, "npm", "pack", "--silent", "--pack-destination", r.out, "./web/page"); err != nil {
		return err
	}
	if _, err := r.run(nil, "helm", "package", "deploy/helm/postern", "--version", r.version, "--app-version", "v"+r.version, "--destination", r.out); err != nil {
		return err
	}
	if r.quick {
		r.targets = runtime.GOOS + "/" + runtime.GOARCH
	}
	for target := range strings.FieldsSeq(r.targets) {
		log.Printf("Building Postern %s for %s", r.version, target)
		system, arch, _ := strings.Cut(target, "/")
		if err := r.archive(system, arch); err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
	}
	return r.writeChecksums()
}

// prepare reads the version, and makes the folder.
func (r *release) prepare() error {
	manifest, err := os.ReadFile(filepath.Join(r.root, "web/page/package.json"))
	if err != nil {
		return err
	}
	var page struct{ Version string }
	if err := json.Unmarshal(manifest, &page); err != nil || page.Version == "" {
		return fmt.Errorf("web/page/package.json: %w", cmp.Or(err, errors.New("it has no version")))
	}
	r.version = page.Version
	if r.out, err = filepath.Abs(r.out); err != nil {
		return err
	}
	if earlier, _ := os.ReadDir(r.out); len(earlier) > 0 {
		return fmt.Errorf("%s is not empty", r.out)
	}
	return os.MkdirAll(r.out, 0o755)
}

// run returns the output of a program that it runs in the checkout.
func (r *release) run(env []string, program string, args ...string) (string, error) {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = r.root, append(os.Environ(), env...), os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w", program, args[0], err)
	}
	return strings.TrimSpace(string(out)), nil
}

// writeChecksums comes last, so a folder without them is unfinished.
func (r *release) writeChecksums() error {
	entries, err := os.ReadDir(r.out)
	if err != nil {
		return err
	}
	var sums []byte
	for _, entry := range entries {
		data, err := os.ReadFile(filepath.Join(r.out, entry.Name()))
		if err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(data), entry.Name())
	}
	log.Printf("%s has these, and their SHA256SUMS:\n%s", r.out, sums)
	return os.WriteFile(filepath.Join(r.out, "SHA256SUMS"), sums, 0o644)
}
