// Package platformtest gives a test the surroundings of a service, without a listener.
package platformtest

import (
	"log/slog"
	"testing"

	"go.opentelemetry.io/otel/metric/noop"

	"github.com/postern/postern/internal/bus"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/platform"
	"github.com/postern/postern/internal/token"
)

// Env is a new replica with default limits and no database, connected to the NATS server at addr.
func Env(t testing.TB, addr string) platform.Env {
	t.Helper()
	settings, err := config.Parse([]byte(`tenants: [{id: acme, origin: "https://acme.example"}]`))
	if err != nil {
		t.Fatal(err)
	}
	env := platform.Env{Service: "delegation", Replica: token.ID("rep"), Settings: &config.Live{}, Log: slog.New(slog.DiscardHandler), Meter: noop.Meter{}}
	env.Settings.Store(settings)
	if env.Bus, err = bus.Open(bus.Config{URL: addr}, env.Log); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(env.Bus.Close)
	return env
}
