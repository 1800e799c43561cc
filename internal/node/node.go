// Package node assembles one process: its listener, its bus, and the services that it runs.
package node

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"connectrpc.com/connect/v2"
	"github.com/gofrs/flock"
	"go.opentelemetry.io/otel/metric"
	metricnoop "go.opentelemetry.io/otel/metric/noop"
	"go.opentelemetry.io/otel/trace"
	tracenoop "go.opentelemetry.io/otel/trace/noop"

	"github.com/postern/postern/internal/batch"
	"github.com/postern/postern/internal/bus"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/directory"
	"github.com/postern/postern/internal/fair"
	"github.com/postern/postern/internal/fault"
	"github.com/postern/postern/internal/keys"
	"github.com/postern/postern/internal/platform"
	"github.com/postern/postern/internal/telemetry"
	"github.com/postern/postern/internal/token"
)

// Node is a running process.
type Node struct {
	// URL is the listener's own address.
	URL string
	// PrivateURL is the address that serves every route: URL, unless there is a private listener.
	PrivateURL string
	// OpsURL is the address of the listener for /metrics, if there is one.
	OpsURL string
	// Bus is the connection that the services share.
	Bus *bus.Bus
	// Routes is everything that is served.
	Routes *platform.Routes

	config   Config
	tenants  *directory.Directory
	settings *config.Live
	doors    []*door
	gate     *fair.Gate
	turns    turnMetrics
	pings    *batch.Batcher[struct{}, *fault.Error]
	envs     []platform.Env
	drainers []platform.Drainer
	draining chan struct{}
	undo     []func() // run backwards by Stop
	stop     sync.Once
	// admitting keeps an older list of consumers from replacing a newer one.
	admitting sync.Mutex

	started, leaving atomic.Bool
	keys             *keys.Ring
	serviceKeys      atomic.Pointer[serviceKeys]
	login            database.Login
	certificate      atomic.Pointer[tls.Certificate]

	flushLog           func()
	telemetry          *telemetry.Telemetry
	clientInterceptors []connect.ClientInterceptor
}

// Start returns once every service is ready. ctx bounds the start alone; Stop ends the node.
func Start(ctx context.Context, c Config) (*Node, error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	for pause := 250 * time.Millisecond; ; pause = min(2*pause, 8*time.Second) {
		n, err := tryStart(ctx, c)
		if !errors.Is(err, errInterrupted) {
			return n, err
		}
		// From the top, since a service that is half built holds subscriptions and instruments.
		c.Log.WarnContext(ctx, "starting again", "error", err)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, errors.Join(ctx.Err(), err)
		}
	}
}

var errInterrupted = errors.New("an outage of PostgreSQL interrupted the start")

func tryStart(ctx context.Context, c Config) (*Node, error) {
	n := &Node{config: c, gate: fair.NewGate(), draining: make(chan struct{})}
	n.pings = batch.New(math.MaxInt, probeTimeout, n.ping)
	n.config.Log, n.flushLog = telemetry.Bounded(c.Log)
	file := c.Settings
	if file == nil {
		file = config.Empty()
		file.Partial = true
	}
	n.tenants = directory.New(file, n.config.Log)
	n.settings, n.keys = &n.tenants.Settings, keys.NewRing(n.tenants)
	n.SetCertificate(c.Certificate)
	if err := cmp.Or(n.SetAdminTokens(c.AdminTokens), n.SetServiceKeys(c.ServiceKeys)); err != nil {
		return nil, err
	}
	if err := n.start(ctx); err != nil {
		n.Stop()
		return nil, err
	}
	return n, nil
}

func (n *Node) start(ctx context.Context) (err error) {
	if err := n.lockDataDir(); err != nil {
		return err
	}
	if err := n.startTelemetry(ctx); err != nil {
		return err
	}
	if err := n.listenOps(ctx); err != nil {
		return err
	}
	if err := n.openDoors(ctx); err != nil {
		return err
	}
	n.config.Bus.Dir, n.config.Bus.Consumers = n.config.DataDir, n.settings.Load().Consumers()
	n.config.Bus.Roots, n.config.Bus.ListenTLS = n.config.Roots, n.serverTLS()
	if len(n.config.Services) == 1 {
		n.config.Bus.Service = n.config.Services[0]
	}
	if n.Bus, err = bus.Open(n.config.Bus, n.config.Log); err != nil {
		return err
	}
	n.undo = append(n.undo, n.Bus.Close)
	if n.config.Bus.URL == "" && slices.ContainsFunc(serviceNames, func(name string) bool { return !n.config.runs(name) }) {
		n.config.Log.WarnContext(ctx, "POSTERN_NATS_URL is not set, so no event passes between this process and the services that run elsewhere; the audit log needs them")
	}
	shared := platform.Env{
		Replica: token.ID("rep"), Version: n.config.Version, Bus: n.Bus, Settings: n.settings,
		Tenants: n.tenants, Keys: n.keys, Draining: n.draining,
	}
	if err := n.startServices(ctx, shared); err != nil {
		return err
	}
	if err := n.turns.start(ctx, n.meter("node")); err != nil {
		return err
	}
	n.mount()
	n.started.Store(true)
	return nil
}

func (n *Node) meter(name string) metric.Meter {
	return cmp.Or[metric.MeterProvider](n.telemetry.Metrics, metricnoop.NewMeterProvider()).Meter("postern/" + name)
}

// startServices builds the delegation service first, since the others may need its tenants, and then runs all in their order.
func (n *Node) startServices(ctx context.Context, shared platform.Env) error {
	built := map[string]func(){}
	build := func(name string) (err error) {
		if n.config.runs(name) && built[name] == nil {
			built[name], err = n.buildService(ctx, shared, name)
		}
		if n.config.DatabaseURL != "" && database.MayPass(err) {
			return fmt.Errorf("%w: %w", errInterrupted, err)
		}
		return err
	}
	if err := build("delegation"); err != nil {
		return err
	}
	n.followTenants(ctx)
	for _, name := range serviceNames {
		if err := build(name); err != nil {
			return err
		}
		if run := built[name]; run != nil {
			run()
		}
	}
	return nil
}

func (n *Node) buildService(ctx context.Context, env platform.Env, name string) (start func(), err error) {
	env.Service, env.Log = name, n.config.Log.With("service", name)
	env.Tracer = cmp.Or[trace.TracerProvider](n.telemetry.Traces, tracenoop.NewTracerProvider()).Tracer("postern/" + name)
	env.Meter = n.meter(name)
	if env.DB, err = database.Open(ctx, database.Config{
		URL: n.config.DatabaseURL, Dir: n.config.DataDir, Roots: n.config.Roots, Login: &n.login,
		Connections: int(n.config.DatabaseConnections), StartEmpty: n.config.StartEmpty,
	}, name); err != nil {
		return nil, err
	}
	n.undo = append(n.undo, func() {
		if err := env.DB.Close(); err != nil {
			env.Log.Error("the database did not close cleanly", "error", err)
		}
	})
	service, err := n.newService(ctx, env)
	if err != nil {
		return nil, err
	}
	service.Mount(n.Routes)
	n.envs = append(n.envs, env)
	if drainer, ok := service.(platform.Drainer); ok {
		n.drainers = append(n.drainers, drainer)
	}
	memory, err := n.recallTenants(ctx, env)
	if err != nil {
		return nil, err
	}
	return func() {
		n.background(ctx, service.Run, func(ctx context.Context) { env.DB.Watch(ctx, env.Log) }, memory)
	}, observeDatabase(env)
}

// background runs each piece of work until Stop.
func (n *Node) background(ctx context.Context, work ...func(context.Context)) {
	running, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var run sync.WaitGroup
	for _, piece := range work {
		run.Go(func() { piece(running) })
	}
	n.undo = append(n.undo, run.Wait, cancel)
}

// lockDataDir keeps a second process out of the folder: each would take itself for the owner of every page.
func (n *Node) lockDataDir() error {
	dir := n.config.DataDir
	if n.config.DatabaseURL != "" && n.config.Bus.URL != "" {
		return nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("make the data folder (--data-dir): %w", err)
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return fmt.Errorf("lock the data folder (--data-dir): %w", err)
	}
	if !locked {
		return fmt.Errorf("the data folder %s is in use by another postern: stop that one, or choose another with --data-dir", dir)
	}
	n.undo = append(n.undo, func() { _ = lock.Unlock() })
	return nil
}

func (n *Node) openDoors(ctx context.Context) error {
	public, err := n.listen(ctx, n.config.Addr, n.config.PrivateAddr != "")
	if err != nil {
		return fmt.Errorf("%w; choose another address with --host and --port", err)
	}
	if n.URL, n.PrivateURL = public.url, public.url; n.config.PrivateAddr == "" {
		return nil
	}
	private, err := n.listen(ctx, n.config.PrivateAddr, false)
	if err != nil {
		return fmt.Errorf("%w; --private-addr takes a free host and port, such as 127.0.0.1:5220", err)
	}
	n.PrivateURL = private.url
	return nil
}

// Stop turns unready, takes no more work after the delay, lets running calls finish within the grace time, and releases everything.
func (n *Node) Stop() {
	n.stop.Do(func() {
		if n.leaving.Store(true); n.started.Load() {
			time.Sleep(n.config.Delay)
		}
		close(n.draining)
		ctx, cancel := context.WithTimeout(context.Background(), cmp.Or(n.config.Grace, DefaultGrace))
		defer cancel()
		var draining sync.WaitGroup
		for _, service := range n.drainers {
			draining.Go(func() { service.Drain(ctx) })
		}
		for _, d := range n.doors {
			draining.Go(func() { d.close(ctx) })
		}
		draining.Wait()
		for _, undo := range slices.Backward(n.undo) {
			undo()
		}
		n.flushLog()
	})
}
