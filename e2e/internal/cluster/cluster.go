// Package cluster runs Postern as docker-compose.yml describes it, as real processes on loopback: PostgreSQL,
// three NATS servers, the services, and a round-robin proxy. A test can break any process, and any link between two.
//
// The ids are "postgres", "nats-1" to "nats-3", and "surface-1", "delegation-1" and so on, or with AllInOne "postern-1" and so on.
// Config.Standby adds "standby" and "pooler".
// Call the methods that start and end processes from the test's own goroutine.
package cluster

import (
	"cmp"
	"crypto/tls"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/postern/postern/e2e/internal/rig"
)

// Config says how a cluster differs from the compose file. The zero value is the compose file.
type Config struct {
	// Tenants is the content of the tenants file.
	Tenants    string
	AdminToken string
	// Replicas is the number of processes, by service.
	Replicas map[string]int
	// AllInOne runs this many processes with all four services, instead of the services apart.
	AllInOne int
	// TLS is then required by the listeners, PostgreSQL and NATS, which also asks for a client certificate.
	TLS bool
	// NATS is a nats-server configuration that replaces the compose file's one user.
	NATS string
	// Standby adds a synchronous standby, and PgBouncer in transaction mode. Every second Postern process goes through PgBouncer,
	// and the URL of the others names both servers. It does not go with TLS.
	Standby bool
	// Routes puts a link into each route between two NATS servers.
	Routes bool
	// DatabaseURL and NATSURL, if both are set, name servers that stand in for the cluster's own. No link leads to them.
	DatabaseURL, NATSURL string
	// Env may change the environment of any process before it first starts.
	Env func(id string, env map[string]string)
}

// Cluster is stopped, and its files removed, when the test ends.
type Cluster struct {
	// Client reaches every route, through the proxy.
	Client
	// Public reaches the public listeners only.
	Public Client
	// Front is the link between clients and the proxy.
	Front *Link
	// TenantsFile is read by every service.
	TenantsFile string
	// Authority signs the certificates, with Config.TLS.
	Authority *Authority

	t         testing.TB
	config    Config
	dir       string
	compose   compose
	processes []*process
	links     map[[2]string]*Link
	trust     *tls.Config
	primary   atomic.Pointer[process]
}

type process struct {
	id, service string
	// addr is where it serves: for Postern, the private listener.
	addr, public, ops string
	dir               string // of a server's data
	monitor           string // a NATS server's URL for probes
	args              []string
	env               map[string]string
	user              *syscall.Credential
	ready             func() bool

	running *rig.Process
	earlier string      // the output of its former runs
	inTurn  atomic.Bool // whether the proxy holds it ready
}

// Start runs a cluster, and returns when all of it is ready.
func Start(t testing.TB, config Config) *Cluster {
	t.Helper()
	c := New(t, config)
	c.Up(c.IDs("")...)
	return c
}

// New prepares a cluster, and starts only its proxy and its links.
func New(t testing.TB, config Config) *Cluster {
	t.Helper()
	c := &Cluster{t: t, config: config, links: map[[2]string]*Link{}}
	// t.TempDir is closed to the user that PostgreSQL runs as.
	c.dir = must(os.MkdirTemp("", "postern-cluster-"))(t)
	t.Cleanup(func() { _ = os.RemoveAll(c.dir) })
	check(t, os.Chmod(c.dir, 0o755))
	c.compose = readCompose(t)
	if config.TLS {
		c.Authority = NewAuthority(t, c.dir)
		c.trust = c.Authority.Trust()
	}
	transport := &http.Transport{TLSClientConfig: c.trust, MaxIdleConnsPerHost: 256}
	t.Cleanup(transport.CloseIdleConnections)
	c.Client = Client{T: t, HTTP: &http.Client{Transport: transport, Timeout: rig.Patience}}
	c.AdminToken = cmp.Or(config.AdminToken, c.compose.Services["surface"].Environment["POSTERN_ADMIN_TOKEN"])
	c.Public = c.Client

	c.Front = NewLink(t, fixed(c.proxy(func(p *process) string { return p.addr })))
	c.URL, c.Public.URL = "http://"+c.Front.Addr(0), "http://"+c.proxy(func(p *process) string { return p.public })
	if config.DatabaseURL == "" {
		if c.addPostgres(); config.Standby {
			c.addStandby()
		}
		c.addNATS()
	}
	c.addServices()
	c.watchReadiness()
	return c
}

// IDs lists the processes of a service, such as "nats" or "surface". With "" it lists all.
func (c *Cluster) IDs(service string) []string {
	var ids []string
	for _, p := range c.of(service) {
		ids = append(ids, p.id)
	}
	return ids
}

func (c *Cluster) of(service string) []*process {
	return slices.DeleteFunc(slices.Clone(c.processes), func(p *process) bool {
		return service != "" && p.service != service && (p.service != allInOne || !slices.Contains(services, service))
	})
}

func (c *Cluster) process(id string) *process {
	c.t.Helper()
	at := slices.IndexFunc(c.processes, func(p *process) bool { return p.id == id })
	if at < 0 {
		c.t.Fatalf("there is no process %q, only %s", id, strings.Join(c.IDs(""), ", "))
	}
	return c.processes[at]
}

// Launch starts processes, and does not wait for them.
func (c *Cluster) Launch(ids ...string) {
	c.t.Helper()
	for _, id := range ids {
		p := c.process(id)
		if p.running != nil {
			if !p.running.Exited() {
				c.t.Fatalf("%s is running already", id)
			}
			p.earlier += p.running.Output()
		}
		if id == "standby" {
			c.cloneIfEmpty(p)
		}
		p.running = rig.Start(c.t, c.command(p, p.args...))
		if p.service == "postgres" {
			// Killed outright, it would leave its shared memory behind.
			running := p.running
			c.t.Cleanup(func() { end(running, syscall.SIGQUIT) })
		}
	}
}

func (c *Cluster) command(p *process, args ...string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = c.dir, rig.Env(), attributes(p.user)
	for name, value := range p.env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd
}

// Tie makes a command end with the test binary, as the cluster's own processes do.
func Tie(cmd *exec.Cmd) { cmd.SysProcAttr = attributes(nil) }

// Await returns when the processes are ready, and the proxy knows it.
func (c *Cluster) Await(ids ...string) {
	c.t.Helper()
	for _, id := range ids {
		p := c.process(id)
		rig.Eventually(c.t, id+" is ready", func() bool {
			if p.running.Exited() {
				c.t.Fatalf("%s has exited:\n%s", id, p.running.Output())
			}
			return p.ready()
		})
		p.inTurn.Store(true)
	}
}

// Up is Launch, then Await.
func (c *Cluster) Up(ids ...string) {
	c.t.Helper()
	c.Launch(ids...)
	c.Await(ids...)
}

// Kill ends a process as a crash would. PostgreSQL gets its immediate shutdown, which also takes its children.
func (c *Cluster) Kill(id string) {
	if p := c.process(id); p.service == "postgres" {
		end(p.running, syscall.SIGQUIT)
	} else {
		p.running.Kill()
	}
}

func end(running *rig.Process, signal syscall.Signal) {
	if !running.Exited() {
		running.Signal(signal)
		running.Wait()
	}
}

// Stop shuts a process down in good order, and waits for it.
func (c *Cluster) Stop(id string) {
	c.t.Helper()
	if p := c.process(id); p.ops == "" {
		end(p.running, syscall.SIGINT)
	} else {
		p.running.Stop()
	}
}

// Restart is Stop, then Up.
func (c *Cluster) Restart(id string) {
	c.t.Helper()
	c.Stop(id)
	c.Up(id)
}

// Pause freezes a process with SIGSTOP. PostgreSQL is many processes, so its links stall instead.
func (c *Cluster) Pause(id string) { c.freeze(id, syscall.SIGSTOP, (*Link).Stall) }

// Continue undoes Pause.
func (c *Cluster) Continue(id string) { c.freeze(id, syscall.SIGCONT, (*Link).Mend) }

func (c *Cluster) freeze(id string, signal syscall.Signal, change func(*Link)) {
	if id != "postgres" {
		c.Process(id).Signal(signal)
	}
	for ends, link := range c.links {
		if id == "postgres" && ends[1] == id {
			change(link)
		}
	}
}

// Process is the latest run of a process.
func (c *Cluster) Process(id string) *rig.Process { return c.process(id).running }

// Log is all that a process has printed, over all its runs.
func (c *Cluster) Log(id string) string { return c.process(id).earlier + c.Process(id).Output() }

// Env is the environment of a process. A change holds from its next start.
func (c *Cluster) Env(id string) map[string]string { return c.process(id).env }

// Args is the command line of a process. A change holds from its next start.
func (c *Cluster) Args(id string) []string { return c.process(id).args }

// Dir is where PostgreSQL or a NATS server keeps its data.
func (c *Cluster) Dir(id string) string { return c.process(id).dir }

// Link is the way from a Postern process to "postgres", to "nats", or from surface to "delegation".
// The standby has one to "postgres" too.
func (c *Cluster) Link(id, to string) *Link {
	c.t.Helper()
	link := c.links[[2]string{id, to}]
	if link == nil {
		c.t.Fatalf("%s has no link to %s", id, to)
	}
	return link
}

// At reaches one process's private listener, past the proxy.
func (c *Cluster) At(id string) Client { return c.Via(c.scheme() + "://" + c.process(id).addr) }

// PublicAt reaches its public listener.
func (c *Cluster) PublicAt(id string) Client { return c.Via(c.scheme() + "://" + c.process(id).public) }

// OpsAt reaches its listener for probes and metrics.
func (c *Cluster) OpsAt(id string) Client { return c.Via("http://" + c.process(id).ops) }

func (c *Cluster) scheme() string {
	if c.config.TLS {
		return "https"
	}
	return "http"
}

// Write replaces a file in the cluster's folder in one step, and returns its path.
func (c *Cluster) Write(name, content string) string {
	c.t.Helper()
	path := filepath.Join(c.dir, name)
	check(c.t, os.WriteFile(path+".new", []byte(content), 0o644))
	check(c.t, os.Rename(path+".new", path))
	return path
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return value
	}
}
