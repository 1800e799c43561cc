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

func (c *Cluster) addPostgres() {
	data := filepath.Join(c.dir, "postgres")
	p := &process{id: "postgres", service: "postgres", addr: FreeAddr(c.t), dir: data, env: map[string]string{}}
	host, port, _ := net.SplitHostPort(p.addr)
	p.args = []string{c.PostgresProgram("postgres"), "-D", data, "-h", host, "-p", port, "-k", "", "-c", "shared_buffers=32MB"}
	isReady := c.PostgresProgram("pg_isready")
	p.ready = func() bool { return c.command(p, isReady, "-h", host, "-p", port).Run() == nil }
	check(c.t, os.Mkdir(data, 0o700))
	owned := []string{data}
	if c.config.TLS {
		cert, key := c.Authority.Issue(p.id)
		owned = append(owned, cert, key)
		p.args = append(p.args, "-c", "ssl=on", "-c", "ssl_cert_file="+cert, "-c", "ssl_key_file="+key,
			"-c", "hba_file="+c.Write("hba.conf", "hostssl all all 127.0.0.1/32 scram-sha-256\n"))
	}
	p.user = unprivileged(c.t, owned...)
	// As the image does: one user, and a database of its name.
	env := c.compose.Services["postgres"].Environment
	rig.Start(c.t, c.command(p, c.PostgresProgram("initdb"), "-D", data, "--no-sync", "--no-locale", "-E", "UTF8", "--auth=scram-sha-256",
		"-U", env["POSTGRES_USER"], "--pwfile", c.Write("password", env["POSTGRES_PASSWORD"]))).Exits(0)
	create := c.command(p, p.args[0], "--single", "-F", "-D", data, "postgres")
	create.Stdin = strings.NewReader("CREATE DATABASE " + env["POSTGRES_USER"] + "\n")
	rig.Start(c.t, create).Exits(0)
	c.add(p)
}

func (c *Cluster) addNATS() {
	routes := []string{"nats://" + FreeAddr(c.t), "nats://" + FreeAddr(c.t), "nats://" + FreeAddr(c.t)}
	for i, route := range routes {
		p := &process{id: fmt.Sprintf("nats-%d", i+1), service: "nats", addr: FreeAddr(c.t), env: map[string]string{}}
		p.dir = filepath.Join(c.dir, p.id)
		monitor := FreeAddr(c.t)
		p.ready = func() bool {
			return c.Via("http://"+monitor).Do(http.MethodGet, "/healthz", nil).Status == http.StatusOK
		}
		flags := slices.DeleteFunc(slices.Clone(c.compose.Services["nats"].Command), func(flag string) bool {
			login := strings.HasPrefix(flag, "--user") || strings.HasPrefix(flag, "--pass")
			return strings.HasPrefix(flag, "--store_dir") || login && c.config.NATS != ""
		})
		// Without no_advertise, clients would learn the servers' own addresses and go round their links.
		config := fmt.Sprintf("server_name: %s\nlisten: %q\nhttp: %q\ncluster {name: postern, listen: %q, routes: [%s], no_advertise: true}\n%s\n",
			p.id, p.addr, monitor, strings.TrimPrefix(route, "nats://"), strings.Join(routes, ", "), c.config.NATS)
		if c.config.TLS {
			cert, key := c.Authority.Issue(p.id)
			config += fmt.Sprintf("tls {cert_file: %q, key_file: %q, ca_file: %q, verify: true, timeout: 20}\n", cert, key, c.Authority.File)
		}
		p.args = append([]string{rig.NATSServer(c.t), "--config", c.Write(p.id+".conf", config), "--store_dir", p.dir}, flags...)
		c.add(p)
	}
}
