package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

var buildNATS = sync.OnceValues(func() (string, error) {
	if given := os.Getenv("POSTERN_TEST_NATS_SERVER"); given != "" {
		return filepath.Abs(given)
	}
	path := filepath.Join(binDir, "nats-server")
	cmd := exec.Command("go", "build", "-o", path, "github.com/nats-io/nats-server/v2")
	cmd.Dir = Root()
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build nats-server: %w\n%s", err, out)
	}
	return path, nil
})

// NATSServer is the path of nats-server: POSTERN_TEST_NATS_SERVER, or else one built from the module that Postern embeds.
func NATSServer(t testing.TB) string {
	t.Helper()
	path, err := buildNATS()
	if err != nil {
		t.Fatal(err)
	}
	return path
}
