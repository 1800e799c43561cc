package bus_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern/postern/internal/bus"
	"github.com/postern/postern/internal/bus/bustest"
	"github.com/postern/postern/internal/node/nodetest"
)

func TestWrongPasswordIsLoggedAsSuch(t *testing.T) {
	server, log := bustest.Start(t, "authorization {user: postern, password: right}"), must(os.Create(filepath.Join(t.TempDir(), "log")))
	defer log.Close()
	b := must(bus.Open(bus.Config{URL: "nats://postern:mistyped@" + server.Addr}, slog.New(slog.NewTextHandler(log, nil))))
	defer b.Close()
	logged := func() string { return strings.ToLower(string(must(os.ReadFile(log.Name())))) }
	nodetest.Eventually(t, "the cause is logged", func() bool { return strings.Contains(logged(), "authorization violation") })
	if b.Down() == nil || strings.Contains(logged(), "mistyped") {
		t.Errorf("Down gave %v, and the log is %s", b.Down(), logged())
	}
}
