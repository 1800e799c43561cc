package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/postern/postern/e2e/internal/rig"
)

const allInOne = "postern"

var services = []string{"surface", "delegation", "continuity", "audit"}

// compose is what is used of docker-compose.yml.
type compose struct {
	Services map[string]struct {
		Command     []string
		Environment map[string]string
		Volumes     []string
		Deploy      struct{ Replicas int }
	}
}

func readCompose(t testing.TB) (file compose) {
	check(t, yaml.Unmarshal(must(os.ReadFile(filepath.Join(rig.Root(), "docker-compose.yml")))(t), &file))
	return file
}

func (c *Cluster) add(p *process) {
	if c.config.Env != nil {
		c.config.Env(p.id, p.env)
	}
	c.processes = append(c.processes, p)
}

func (c *Cluster) addServices() {
	surface, tenants := c.compose.Services["surface"], c.config.Tenants
	if tenants == "" {
		folder, _, _ := strings.Cut(surface.Volumes[0], ":")
		tenants = string(must(os.ReadFile(filepath.Join(rig.Root(), folder, filepath.Base(surface.Environment["POSTERN_CONFIG"]))))(c.t))
	}
	c.TenantsFile = c.Write("tenants.yaml", tenants)
	for i := range c.config.AllInOne {
		env := maps.Clone(surface.Environment)
		delete(env, "POSTERN_DELEGATION_URL")
		c.addService(allInOne, i, []string{"serve"}, env)
	}
	if c.config.AllInOne > 0 {
		return
	}
	for _, name := range services {
		service := c.compose.Services[name]
		for i := range cmp.Or(c.config.Replicas[name], service.Deploy.Replicas, 1) {
			c.addService(name, i, service.Command, maps.Clone(service.Environment))
		}
	}
}

// addService changes only what names a container's address or file.
func (c *Cluster) addService(service string, index int, command []string, env map[string]string) {
	p := &process{
		id: fmt.Sprintf("%s-%d", service, index+1), service: service, args: append([]string{rig.Binary(c.t)}, command...), env: env,
		addr: FreeAddr(c.t), public: FreeAddr(c.t), ops: FreeAddr(c.t),
	}
	p.ready = func() bool { return c.Via("http://"+p.ops).Do(http.MethodGet, "/readyz", nil).Status == http.StatusOK }
	move := func(name, to string) {
		if env[name] == "" {
			c.t.Fatalf("docker-compose.yml no longer gives %s the variable %s", service, name)
		}
		env[name] = to
	}
	host, port, _ := net.SplitHostPort(p.public)
	move("POSTERN_HOST", host)
	move("POSTERN_PORT", port)
	move("POSTERN_PRIVATE_ADDR", p.addr)
	move("POSTERN_OPS_ADDR", p.ops)
	move("POSTERN_CONFIG", c.TenantsFile)
	move("POSTERN_ADMIN_TOKEN", c.AdminToken)
	database, nats := c.config.DatabaseURL, c.config.NATSURL
	if database == "" {
		var servers []Targets
		for _, server := range c.of("nats") {
			servers = append(servers, fixed(server.addr))
		}
		database, nats = c.through(p, "POSTERN_DATABASE_URL", c.databaseFor()...), c.through(p, "POSTERN_NATS_URL", servers...)
	}
	move("POSTERN_DATABASE_URL", database)
	move("POSTERN_NATS_URL", nats)
	if env["POSTERN_DELEGATION_URL"] != "" {
		var turn atomic.Uint64
		move("POSTERN_DELEGATION_URL", c.through(p, "POSTERN_DELEGATION_URL", func() []string {
			return c.pick("delegation", &turn, func(p *process) string { return p.addr })
		}))
	}
	if env["POSTERN_PUBLIC_BASE_URL"] != "" {
		move("POSTERN_PUBLIC_BASE_URL", c.URL)
	}
	if c.config.TLS {
		env["POSTERN_CA_FILE"] = c.Authority.File
		env["POSTERN_TLS_CERT_FILE"], env["POSTERN_TLS_KEY_FILE"] = c.Authority.Issue(p.id)
		env["POSTERN_NATS_CERT_FILE"], env["POSTERN_NATS_KEY_FILE"] = c.Authority.Issue(p.id + "-client")
	}
	c.add(p)
}

// through puts a link before the container that a variable's URL names, and returns the URLs that go through it.
func (c *Cluster) through(p *process, variable string, targets ...Targets) string {
	address := must(url.Parse(p.env[variable]))(c.t)
	if _, known := c.compose.Services[address.Hostname()]; !known {
		c.t.Fatalf("%s names no service of docker-compose.yml", variable)
	}
	link := NewLink(c.t, targets...)
	c.links[[2]string{p.id, address.Hostname()}] = link
	if c.config.TLS {
		address.Scheme = cmp.Or(map[string]string{"http": "https", "nats": "tls"}[address.Scheme], address.Scheme)
		address.RawQuery = strings.Replace(address.RawQuery, "sslmode=disable", "sslmode=verify-full", 1)
	}
	var urls, hosts []string
	for i := range targets {
		address.Host = link.Addr(i)
		urls, hosts = append(urls, address.String()), append(hosts, address.Host)
	}
	if address.Scheme == "postgres" {
		address.Host = strings.Join(hosts, ",")
		return address.String()
	}
	return strings.Join(urls, ",")
}

// FreeAddr is a host and port that stay free while their process is stopped.
func FreeAddr(t testing.TB) string { return "127.0.0.1:" + rig.FreePort(t) }
