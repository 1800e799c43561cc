package cluster

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/postern/postern/e2e/internal/rig"
)

// PostgresProgram finds one of PostgreSQL's programs, which Debian keeps off PATH.
func PostgresProgram(t testing.TB, name string) string {
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name)
	return rig.Need(t, append([]string{name}, debian...)...)
}

// unprivileged gives the files to the user that PostgreSQL and PgBouncer will run as, since they refuse root. Nil is the test's own.
func unprivileged(t testing.TB, paths ...string) *syscall.Credential {
	if os.Geteuid() != 0 {
		return nil
	}
	account := must(user.Lookup("postgres"))(t)
	uid, gid := must(strconv.Atoi(account.Uid))(t), must(strconv.Atoi(account.Gid))(t)
	for _, path := range paths {
		check(t, os.Chown(path, uid, gid))
	}
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
}

// home is a folder of that user's.
type home struct {
	t    testing.TB
	dir  string
	user *syscall.Credential
}

func newHome(t testing.TB) home {
	dir := must(os.MkdirTemp("", "postern-database-"))(t)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return home{t, dir, unprivileged(t, dir)}
}

func (h home) start(args ...string) *rig.Process {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = h.dir, rig.Env("HOME="+h.dir), attributes(h.user)
	return rig.Start(h.t, cmd)
}

// Pooler starts PgBouncer before the database of a URL, and returns the URL that goes through it.
// But for its addresses and the given lines, it has its default settings.
func Pooler(t testing.TB, database string, settings ...string) string {
	t.Helper()
	h, address, listen := newHome(t), must(url.Parse(database))(t), FreeAddr(t)
	password, _ := address.User.Password()
	address.User = url.UserPassword(address.User.Username(), cmp.Or(password, "any"))
	h.start(poolerCommand(t, h.dir, listen, address, settings...)...).Expect("process up")
	address.Host = listen
	return address.String()
}

// poolerCommand writes PgBouncer's files into a folder.
func poolerCommand(t testing.TB, dir, listen string, database *url.URL, settings ...string) []string {
	users, file := filepath.Join(dir, "users"), filepath.Join(dir, "pgbouncer.ini")
	password, _ := database.User.Password()
	host, port, _ := net.SplitHostPort(listen)
	check(t, os.WriteFile(users, fmt.Appendf(nil, "%q %q\n", database.User.Username(), password), 0o644))
	check(t, os.WriteFile(file, fmt.Appendf(nil,
		"[databases]\n* = host=%s port=%s\n[pgbouncer]\nlisten_addr = %s\nlisten_port = %s\nunix_socket_dir =\nauth_file = %s\n%s\n",
		database.Hostname(), database.Port(), host, port, users, strings.Join(settings, "\n")), 0o644))
	return []string{rig.Need(t, "pgbouncer", "/usr/sbin/pgbouncer"), file}
}

// CutWaitsShort cancels each commit that waits for a standby, as a timeout does, until it is stopped or the server ends.
func CutWaitsShort(t testing.TB, url string) (stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	conn := must(pgx.Connect(ctx, url))(t)
	var cutting sync.WaitGroup
	cutting.Go(func() {
		defer func() { _ = conn.Close(ctx) }()
		for err := error(nil); err == nil; time.Sleep(20 * time.Millisecond) {
			_, err = conn.Exec(ctx, `SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'`)
		}
	})
	return func() { cancel(); cutting.Wait() }
}

// Server is a PostgreSQL server of a Pair.
type Server struct {
	// URL reaches this server alone.
	URL string

	home
	name, addr string
	running    *rig.Process
}

// Pair is a primary that confirms no commit until its standby has it.
type Pair struct {
	Primary, Standby *Server
	// URL names both, the standby first.
	URL string
}

// StartPair returns when both servers take connections.
func StartPair(t testing.TB) Pair {
	t.Helper()
	h := newHome(t)
	address := func(hosts string) string { return "postgres://postern@" + hosts + "/postgres?sslmode=disable" }
	server := func(name string) *Server {
		addr := FreeAddr(t)
		return &Server{home: h, name: name, addr: addr, URL: address(addr)}
	}
	p := Pair{Primary: server("primary"), Standby: server("standby")}
	p.URL = address(p.Standby.addr + "," + p.Primary.addr)
	h.start(PostgresProgram(t, "initdb"), "-D", "primary", "--no-sync", "--no-locale", "-E", "UTF8", "--auth=trust", "-U", "postern").Exits(0)
	p.Primary.Start("-c", "synchronous_standby_names=*")
	h.start(PostgresProgram(t, "pg_basebackup"), "-d", p.Primary.URL, "-D", "standby", "--write-recovery-conf", "--no-sync", "--checkpoint=fast").Exits(0)
	p.Standby.Start()
	return p
}

// Start runs the server. It need not sync, since the machine does not crash.
func (s *Server) Start(flags ...string) {
	s.t.Helper()
	host, port, _ := net.SplitHostPort(s.addr)
	running := s.start(append([]string{
		PostgresProgram(s.t, "postgres"), "-D", s.name, "-h", host, "-p", port, "-k", "", "-c", "shared_buffers=16MB", "-c", "fsync=off", "-c", "wal_keep_size=128MB",
	}, flags...)...)
	s.t.Cleanup(func() { end(running, syscall.SIGQUIT) })
	s.running = running
	running.Expect("ready to accept")
}

// Kill ends the server as a crash would.
func (s *Server) Kill() { end(s.running, syscall.SIGQUIT) }

// Promote makes a running standby a primary, which waits for no standby of its own.
func (s *Server) Promote() {
	s.t.Helper()
	s.start(PostgresProgram(s.t, "pg_ctl"), "promote", "-D", s.name).Exits(0)
}
