package cluster

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"github.com/postern/postern/e2e/internal/rig"
)

// addStandby sets both servers up alike, so that they can change places.
func (c *Cluster) addStandby() {
	primary, standby := c.process("postgres"), c.newPostgres("standby")
	c.primary.Store(primary)
	toPrimary := func() []string { return []string{c.primary.Load().addr} }
	replication := NewLink(c.t, toPrimary)
	c.links[[2]string{"standby", "postgres"}] = replication
	address := must(url.Parse(c.PostgresURL("")))(c.t)
	address.Host = replication.Addr(0)
	// In the file, since pg_basebackup copies it.
	settings := filepath.Join(primary.dir, "postgresql.auto.conf")
	check(c.t, os.WriteFile(settings, fmt.Appendf(nil, `primary_conninfo = '%s?application_name=standby'
synchronous_standby_names = 'standby'
wal_retrieve_retry_interval = '100ms'
wal_keep_size = '64MB'
max_wal_size = '256MB'
`, address), 0o600))
	c.add(standby)

	// PgBouncer cannot tell a primary from a standby, so it gets an address that always leads to the primary.
	address.Host = NewLink(c.t, toPrimary).Addr(0)
	pooler := &process{id: "pooler", service: "pooler", addr: FreeAddr(c.t), user: primary.user, env: map[string]string{}}
	pooler.args = poolerCommand(c.t, c.dir, pooler.addr, address,
		"pool_mode = transaction", "server_login_retry = 0.2", "log_connections = 0", "log_disconnections = 0")
	pooler.ready = func() bool {
		conn, err := net.Dial("tcp", pooler.addr)
		return err == nil && conn.Close() == nil
	}
	c.add(pooler)
}

// databaseFor lists the hosts in the URL of the next Postern process.
func (c *Cluster) databaseFor() []Targets {
	hosts := []string{"postgres"}
	if c.config.Standby {
		hosts = []string{"standby", "postgres"}
		if earlier := slices.DeleteFunc(c.of(""), func(p *process) bool { return p.ops == "" }); len(earlier)%2 == 1 {
			hosts = []string{"pooler"}
		}
	}
	var targets []Targets
	for _, id := range hosts {
		targets = append(targets, fixed(c.process(id).addr))
	}
	return targets
}

func (c *Cluster) cloneIfEmpty(standby *process) {
	c.t.Helper()
	if len(must(os.ReadDir(standby.dir))(c.t)) > 0 {
		return
	}
	c.Await("postgres")
	rig.Start(c.t, c.command(standby, c.PostgresProgram("pg_basebackup"), "-d", c.PostgresURL(""), "-D", standby.dir,
		"--no-sync", "--no-manifest", "--checkpoint=fast")).Exits(0)
	check(c.t, os.WriteFile(filepath.Join(standby.dir, "standby.signal"), nil, 0o644))
}

// FailOver kills the primary if it still runs, loses whatever the standby has not received, and promotes that.
// The two then change ids, and the former primary starts anew as the standby. Commits wait until it has.
func (c *Cluster) FailOver() {
	c.t.Helper()
	former, next, replication := c.process("postgres"), c.process("standby"), c.Link("standby", "postgres")
	c.Kill("postgres")
	replication.Cut()
	c.Await("standby")
	rig.Start(c.t, c.command(next, c.PostgresProgram("pg_ctl"), "promote", "-D", next.dir)).Exits(0)
	former.id, next.id = next.id, former.id
	c.primary.Store(next)
	replication.Mend()
	// The folder itself may be a mount point.
	for _, entry := range must(os.ReadDir(former.dir))(c.t) {
		check(c.t, os.RemoveAll(filepath.Join(former.dir, entry.Name())))
	}
	c.Up("standby")
}
