package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/nats-io/nats.go"

	"github.com/postern/postern/internal/bus"
	"github.com/postern/postern/internal/bus/bustest"
	"github.com/postern/postern/internal/events"
)

func runNats(t *testing.T, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, notes strings.Builder
	parsed, err := kong.Must(&natsCommand{}, kong.Writers(&out, &notes)).Parse(args)
	if err == nil {
		err = parsed.Run()
	}
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(out.String()), notes.String()
}

func TestPrintedConsumerLogsInToThePrintedAccounts(t *testing.T) {
	const user = `zoë "x": #1`
	password, notes := runNats(t, "consumer", "mailer", "--user", user)
	_, entry, _ := strings.Cut(notes, "configuration:\n")
	file := filepath.Join(t.TempDir(), "postern.yaml")
	if err := os.WriteFile(file, []byte("tenants:\n  - id: acme\n    origin: https://acme.example\n"+entry), 0o600); err != nil {
		t.Fatal(err)
	}
	accounts, _ := runNats(t, "accounts", "--config", file)
	t.Setenv(bus.PasswordVariable, "postern_key_own")
	conn, err := nats.Connect(bustest.Start(t, accounts).Addr, nats.UserInfo("mailer", password), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	for _, id := range []string{user, "another"} {
		_, _ = conn.SubscribeSync(events.Surface.Subject("acme", id, "approval_pending"))
		_ = conn.Flush()
		if refused := errors.Is(conn.LastError(), nats.ErrPermissionViolation); refused != (id != user) {
			t.Errorf("subscribing for %q gave %v", id, conn.LastError())
		}
	}
}
