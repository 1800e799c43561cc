package main

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/postern/postern/internal/bus"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/node"
	"github.com/postern/postern/internal/telemetry"
)

type serveCommand struct {
	Services []string `arg:"" optional:"" help:"Any of surface, delegation, continuity and audit."`

	Config        string        `env:"POSTERN_CONFIG,SURFACE_CONFIG" placeholder:"FILE" help:"The tenants and limits, in JSON or YAML."`
	AdminToken    string        `env:"POSTERN_ADMIN_TOKEN,SURFACE_ADMIN_TOKEN" placeholder:"TOKEN" help:"Opens every tenant. Make one with 'postern keygen --admin'."`
	Host          string        `env:"POSTERN_HOST,SURFACE_HOST" default:"127.0.0.1" help:"The address to listen on."`
	Port          uint16        `env:"POSTERN_PORT,SURFACE_PORT" default:"5219" help:"The port to listen on."`
	PublicBaseURL string        `env:"POSTERN_PUBLIC_BASE_URL,SURFACE_PUBLIC_BASE_URL" placeholder:"URL" help:"The address that pages and agents are given, if not the listener's."`
	TrustProxy    string        `env:"POSTERN_TRUST_PROXY,SURFACE_TRUST_PROXY" placeholder:"NETWORKS" help:"Believe X-Forwarded-For: 'true', or the proxies' networks, such as 10.0.0.0/8."`
	DemoTenantID  string        `env:"POSTERN_DEMO_TENANT_ID,SURFACE_DEMO_TENANT_ID" default:"demo" help:"The tenant whose publicDemo is served."`
	DataDir       string        `env:"POSTERN_DATA_DIR" default:"postern-data" help:"The folder for SQLite and the embedded NATS server."`
	DatabaseURL   string        `env:"POSTERN_DATABASE_URL" placeholder:"URL" help:"Use this PostgreSQL database instead of SQLite."`
	NatsURL       string        `env:"POSTERN_NATS_URL" placeholder:"URL" help:"Use these NATS servers instead of the embedded one."`
	NatsListen    string        `env:"POSTERN_NATS_LISTEN" placeholder:"HOST:PORT" help:"Open the embedded NATS server to the tenants' event consumers."`
	DelegationURL string        `env:"POSTERN_DELEGATION_URL" placeholder:"URL" help:"Where the delegation service runs, if not in this process."`
	ServiceKey    string        `env:"POSTERN_SERVICE_KEY" placeholder:"KEY" help:"The secret with which services call each other."`
	OpsAddr       string        `env:"POSTERN_OPS_ADDR" placeholder:"HOST:PORT" help:"Serve /metrics here. It takes no key."`
	AuditKeyFile  string        `env:"POSTERN_AUDIT_KEY_FILE" placeholder:"FILE" help:"The Ed25519 key, in PEM, that signs audit checkpoints. Without it, one is kept in the database."`
	ShutdownGrace time.Duration `env:"POSTERN_SHUTDOWN_GRACE" default:"25s" help:"How long running calls get to finish after SIGTERM."`
	LogLevel      slog.Level    `env:"POSTERN_LOG_LEVEL" default:"info" help:"debug, info, warn or error."`
}

func (c *serveCommand) Run(ctx context.Context) error {
	if strings.TrimSpace(c.AdminToken) == "" {
		return errors.New("no admin token is set. Make one, keep it safe, and start again:\n\n" +
			"  export POSTERN_ADMIN_TOKEN=$(postern keygen --admin)\n\nTo try Postern with no setup, run `postern demo`")
	}
	if c.Config == "" {
		return errors.New("no configuration file is set. Name one with --config or POSTERN_CONFIG. The smallest is:\n\n" +
			"  tenants:\n    - id: my-app\n      origins: [https://app.example.com]")
	}
	settings, err := config.Load(c.Config)
	if err != nil {
		return err
	}
	auditKey, err := readAuditKey(c.AuditKeyFile)
	if err != nil {
		return err
	}
	log := telemetry.NewLogger(os.Stderr, c.LogLevel)
	running, err := node.Start(ctx, node.Config{
		Services: c.Services, Addr: net.JoinHostPort(c.Host, strconv.Itoa(int(c.Port))), PublicURL: c.PublicBaseURL,
		Settings: settings, AdminTokens: []string{strings.TrimSpace(c.AdminToken)}, ServiceKeys: strings.Fields(c.ServiceKey),
		DataDir: c.DataDir, DatabaseURL: c.DatabaseURL, Bus: bus.Config{URL: c.NatsURL, Listen: c.NatsListen}, DelegationURL: c.DelegationURL,
		DemoTenant: c.DemoTenantID, TrustProxy: c.TrustProxy, Grace: c.ShutdownGrace, Version: version(), Log: log,
		OpsAddr: c.OpsAddr, AuditKey: auditKey,
	})
	if err != nil {
		return err
	}
	log.Info("serving", "url", running.URL, "version", version(), "tenants", len(settings.Tenants))
	<-ctx.Done()
	log.Info("draining")
	running.Stop()
	log.Info("stopped")
	return nil
}
