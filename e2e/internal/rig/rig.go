// Package rig runs the built binary and a real browser for black-box tests.
package rig

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/postern/postern/internal/database/databasetest"
)

// Patience is a wait that only a real fault exceeds, even on a loaded machine.
const Patience = 90 * time.Second

var binDir string

// Main is the TestMain of every package that uses Binary.
func Main(m *testing.M) {
	var err error
	if binDir, err = os.MkdirTemp("", "postern-e2e-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binDir)
	m.Run()
}

// Root is the repository's root.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}

var build = sync.OnceValues(func() (string, error) {
	if given := os.Getenv("POSTERN_TEST_BINARY"); given != "" {
		return filepath.Abs(given)
	}
	if binDir == "" {
		return "", fmt.Errorf("this package's TestMain must call rig.Main")
	}
	path := filepath.Join(binDir, "postern")
	cmd := exec.Command("go", "build", "-o", path, "./cmd/postern")
	cmd.Dir = Root()
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build postern: %w\n%s", err, out)
	}
	return path, nil
})

// Binary is the path of postern: POSTERN_TEST_BINARY, or else one built on first use.
// The test cache does not see the binary's sources, so run these tests with -count=1.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// Need finds a program on PATH under one of its names. Without it the test skips, or with CI set fails.
func Need(t testing.TB, names ...string) string {
	t.Helper()
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	databasetest.Missing(t, names[0]+" on PATH")
	return ""
}

// FreePort returns a loopback port that is the test's until it ends. It lies under the ephemeral ports, where an outgoing
// connection could take it. Holding its UDP twin keeps it from other tests, in any process, while nothing listens on it.
func FreePort(t testing.TB) string {
	t.Helper()
	for range 1000 {
		port := strconv.Itoa(11000 + rand.IntN(20000))
		twin, err := net.ListenPacket("udp", "127.0.0.1:"+port)
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = twin.Close() })
		if listener, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			_ = listener.Close()
			return port
		}
	}
	t.Fatal("found no free port")
	return ""
}

// Eventually waits for a condition.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	if !await(holds) {
		t.Fatalf("timed out waiting until %s", what)
	}
}

func await(holds func() bool) bool {
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}
