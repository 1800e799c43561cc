package cluster

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/postern/postern/e2e/internal/rig"
)

// PostgresProgram is the function of that name, for the cluster's test.
func (c *Cluster) PostgresProgram(name string) string { return PostgresProgram(c.t, name) }

// PostgresURL reaches a database as its owner, past the links.
func (c *Cluster) PostgresURL(database string) string {
	env := c.compose.Services["postgres"].Environment
	return (&url.URL{
		Scheme: "postgres", User: url.UserPassword(env["POSTGRES_USER"], env["POSTGRES_PASSWORD"]), Host: c.process("postgres").addr, Path: database,
	}).String()
}

// SQL runs statements in Postern's database, and returns the rows as psql prints them.
func (c *Cluster) SQL(statements ...string) string {
	c.t.Helper()
	args := []string{c.PostgresProgram("psql"), "-XAtq", "-v", "ON_ERROR_STOP=1", c.PostgresURL(c.compose.Services["postgres"].Environment["POSTGRES_USER"])}
	for _, statement := range statements {
		args = append(args, "-c", statement)
	}
	return strings.TrimSpace(rig.Start(c.t, c.command(&process{}, args...)).Exits(0).Stdout())
}

// newPostgres is a server with an empty folder.
func (c *Cluster) newPostgres(id string) *process {
	p := &process{id: id, service: "postgres", addr: FreeAddr(c.t), dir: filepath.Join(c.dir, id), env: map[string]string{}}
	host, port, _ := net.SplitHostPort(p.addr)
	p.args = []string{c.PostgresProgram("postgres"), "-D", p.dir, "-h", host, "-p", port, "-k", "", "-c", "shared_buffers=32MB"}
	isReady := c.PostgresProgram("pg_isready")
	p.ready = func() bool { return c.command(p, isReady, "-h", host, "-p", port).Run() == nil }
	check(c.t, os.Mkdir(p.dir, 0o700))
	p.user = unprivileged(c.t, p.dir)
	return p
}

func (c *Cluster) addPostgres() {
	p := c.newPostgres("postgres")
	if c.config.TLS {
		cert, key := c.Authority.Issue(p.id)
		unprivileged(c.t, cert, key)
		p.args = append(p.args, "-c", "ssl=on", "-c", "ssl_cert_file="+cert, "-c", "ssl_key_file="+key,
			"-c", "hba_file="+c.Write("hba.conf", "hostssl all all 127.0.0.1/32 scram-sha-256\n"))
	}
	// As the image does: one user, and a database of its name.
	env := c.compose.Services["postgres"].Environment
	rig.Start(c.t, c.command(p, c.PostgresProgram("initdb"), "-D", p.dir, "--no-sync", "--no-locale", "-E", "UTF8", "--auth=scram-sha-256",
		"-U", env["POSTGRES_USER"], "--pwfile", c.Write("password", env["POSTGRES_PASSWORD"]))).Exits(0)
	create := c.command(p, p.args[0], "--single", "-F", "-D", p.dir, "postgres")
	create.Stdin = strings.NewReader("CREATE DATABASE " + env["POSTGRES_USER"] + "\n")
	rig.Start(c.t, create).Exits(0)
	c.add(p)
}

func (c *Cluster) addNATS() {
	listeners := []string{FreeAddr(c.t), FreeAddr(c.t), FreeAddr(c.t)}
	name := func(i int) string { return fmt.Sprintf("nats-%d", i+1) }
	for i, listener := range listeners {
		p := &process{id: name(i), service: "nats", addr: FreeAddr(c.t), env: map[string]string{}}
		var routes []string
		advertised := listener
		for j, route := range listeners {
			if c.config.Routes && j != i {
				link := NewLink(c.t, fixed(route))
				// Servers tell each other where they listen, and would go round the links. So they name a port that leads nowhere.
				c.links[[2]string{p.id, name(j)}], route, advertised = link, link.Addr(0), FreeAddr(c.t)
			}
			routes = append(routes, "nats://"+route)
		}
		p.dir = filepath.Join(c.dir, p.id)
		p.monitor = "http://" + FreeAddr(c.t)
		p.ready = func() bool { return c.Via(p.monitor).Do(http.MethodGet, "/healthz", nil).Status == http.StatusOK }
		flags := slices.DeleteFunc(slices.Clone(c.compose.Services["nats"].Command), func(flag string) bool {
			login := strings.HasPrefix(flag, "--user") || strings.HasPrefix(flag, "--pass")
			return strings.HasPrefix(flag, "--store_dir") || login && c.config.NATS != ""
		})
		// Without no_advertise, clients would learn the servers' own addresses and go round their links.
		config := fmt.Sprintf("server_name: %s\nlisten: %q\nhttp: %q\ncluster {name: postern, listen: %q, advertise: %q, routes: [%s], no_advertise: true}\n%s\n",
			p.id, p.addr, strings.TrimPrefix(p.monitor, "http://"), listener, advertised, strings.Join(routes, ", "), c.config.NATS)
		if c.config.TLS {
			cert, key := c.Authority.Issue(p.id)
			config += fmt.Sprintf("tls {cert_file: %q, key_file: %q, ca_file: %q, verify: true, timeout: 20}\n", cert, key, c.Authority.File)
		}
		p.args = append([]string{rig.NATSServer(c.t), "--config", c.Write(p.id+".conf", config), "--store_dir", p.dir}, flags...)
		c.add(p)
	}
}

// Partition cuts a NATS server off from the others until Rejoin, while its clients still reach it. It needs Config.Routes.
func (c *Cluster) Partition(id string) {
	c.t.Helper()
	c.changeRoutes(id, (*Link).Cut)
	rig.Eventually(c.t, id+" has no route", func() bool {
		return c.Via(c.process(id).monitor).Do(http.MethodGet, "/routez", nil).Text("num_routes") == "0"
	})
}

// StallRoutes is Partition, but no server is told.
func (c *Cluster) StallRoutes(id string) { c.changeRoutes(id, (*Link).Stall) }

// Rejoin undoes both.
func (c *Cluster) Rejoin(id string) { c.changeRoutes(id, (*Link).Mend) }

func (c *Cluster) changeRoutes(id string, change func(*Link)) {
	for _, other := range c.IDs("nats") {
		if other != id {
			change(c.Link(id, other))
			change(c.Link(other, id))
		}
	}
}
