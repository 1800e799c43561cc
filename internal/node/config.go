package node

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/postern/postern/internal/bus"
	"github.com/postern/postern/internal/config"
)

// DefaultGrace is how long shutdown lets running calls finish. It is a little over the default request timeout.
const DefaultGrace = 25 * time.Second

// minSecret is the least length of the admin token and the service key.
const minSecret = 16

// Config is everything that a process is told.
type Config struct {
	// Services names the services to run. None means all.
	Services []string
	// Addr is the host and port to listen on.
	Addr string
	// OpsAddr is the host and port for /metrics. Empty means none.
	OpsAddr string
	// PublicURL is the address that pages and agents are given. Empty means the listener's.
	PublicURL string
	Settings  *config.Settings
	// AdminTokens are all accepted.
	AdminTokens []string
	// DataDir holds the SQLite files and the embedded NATS server's streams.
	DataDir string
	// DatabaseURL selects PostgreSQL.
	DatabaseURL string
	// Bus needs no Dir and no Consumers.
	Bus bus.Config
	// DelegationURL is where the delegation service runs, if not in this process.
	DelegationURL string
	// ServiceKeys open the internal RPCs. The first is also sent.
	ServiceKeys []string
	// AuditKey signs the audit checkpoints. Nil means a key that is kept in the database.
	AuditKey ed25519.PrivateKey
	// DemoTenant is the tenant of POST /v1/demo/page-sessions.
	DemoTenant string
	// TrustProxy says whose X-Forwarded-For to believe: "true", or networks separated by commas.
	TrustProxy string
	Grace      time.Duration
	Version    string
	Log        *slog.Logger
	// Traces and Metrics, unless nil, replace the providers that the OTEL_* variables ask for.
	Traces  trace.TracerProvider
	Metrics metric.MeterProvider
}

func (c Config) runs(service string) bool {
	return len(c.Services) == 0 || slices.Contains(c.Services, service)
}

func (c Config) check() error {
	for _, name := range c.Services {
		if !slices.Contains(serviceNames, name) {
			return fmt.Errorf("%q is not a service; choose from %s", name, strings.Join(serviceNames, ", "))
		}
	}
	short := func(secret string) bool { return len(secret) < minSecret }
	switch {
	case slices.ContainsFunc(c.AdminTokens, short):
		return fmt.Errorf("the admin token must have at least %d characters; make one with `postern keygen --admin`", minSecret)
	case slices.ContainsFunc(c.ServiceKeys, short):
		return fmt.Errorf("the service key must have at least %d characters; make one with `postern keygen --admin`", minSecret)
	case c.runs("surface") && !c.runs("delegation") && c.DelegationURL == "":
		return errors.New("the surface service needs the delegation service: run it too, or set POSTERN_DELEGATION_URL")
	case c.DelegationURL != "" && len(c.ServiceKeys) == 0:
		return errors.New("POSTERN_DELEGATION_URL needs POSTERN_SERVICE_KEY, the same on both sides")
	}
	return nil
}
