package faults_test

import (
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/postern/postern/e2e/internal/cluster"
	"github.com/postern/postern/e2e/internal/rig"
)

// processes are those that the round started, by id.
type processes interface {
	Launch(ids ...string)
	Kill(id string)
	Pause(id string)
	Continue(id string)
	Process(id string) *rig.Process
	Log(id string) string
	Dir(id string) string
}

// system is Postern in one of its two shapes.
type system struct {
	processes
	// cluster is nil for the single binary.
	cluster  *cluster.Cluster
	posterns []string
	doors    map[string][]*door // by service
	ops      []string           // each Postern process's URL for /metrics
	disk     *disk
	// dueInStream is noted when the faults end.
	dueInStream map[event]bool
}

func newDoor(t *testing.T, id, url string) *door {
	return &door{id: id, url: url, link: cluster.NewLink(t, func() []string { return []string{strings.TrimPrefix(url, "http://")} })}
}

func (s *system) ready() bool {
	prober := cluster.Client{HTTP: &http.Client{Timeout: callTimeout}}
	for _, doors := range s.doors {
		if slices.ContainsFunc(doors, func(d *door) bool {
			return prober.Via(d.url).Do(http.MethodGet, "/readyz", nil).Status != http.StatusOK
		}) {
			return false
		}
	}
	return true
}

var streamsBacklog = regexp.MustCompile(`(?m)^postern_outbox_depth\{.*lane="stream".* (\S+)$`)

// streamed reports whether no event waits for its stream.
func (s *system) streamed() bool {
	scraper := cluster.Client{HTTP: &http.Client{Timeout: callTimeout}}
	return !slices.ContainsFunc(s.ops, func(url string) bool {
		depths := streamsBacklog.FindAllStringSubmatch(scraper.Via(url).Do(http.MethodGet, "/metrics", nil).Raw, -1)
		return depths == nil || slices.ContainsFunc(depths, func(depth []string) bool { return depth[1] != "0" })
	})
}

func startCluster(t *testing.T, p plan) *system {
	config := cluster.Config{Tenants: settings(), Standby: true, Routes: true}
	if p.thorough {
		config.Replicas = map[string]int{"surface": 2, "delegation": 2, "continuity": 2, "audit": 2}
	}
	c := cluster.New(t, config)
	s := &system{processes: c, cluster: c, doors: map[string][]*door{}}
	s.disk = newDisk(t, s, "postgres", c.Dir("postgres"), c.Dir("standby"))
	for _, service := range services {
		for _, id := range c.IDs(service) {
			c.Args(id)[0] = p.binary
			s.posterns, s.doors[service] = append(s.posterns, id), append(s.doors[service], newDoor(t, id, c.At(id).URL))
			if service != "audit" { // which has no outbox
				s.ops = append(s.ops, c.OpsAt(id).URL)
			}
		}
	}
	c.Up(c.IDs("")...)
	return s
}

// single is `postern serve` with SQLite and the embedded NATS server.
type single struct {
	t       *testing.T
	args    []string
	dir     string
	running *rig.Process
	earlier string
}

func startSingle(t *testing.T, p plan) *system {
	const id = "postern"
	addr, data, config := cluster.FreeAddr(t), t.TempDir(), filepath.Join(t.TempDir(), "tenants.yaml")
	if err := os.WriteFile(config, []byte(settings()), 0o600); err != nil {
		t.Fatal(err)
	}
	_, port, _ := net.SplitHostPort(addr)
	ops := cluster.FreeAddr(t)
	s := &system{
		processes: &single{t: t, dir: data, args: []string{p.binary, "serve", "--config", config, "--data-dir", data, "--port", port, "--ops-addr", ops}},
		posterns:  []string{id}, doors: map[string][]*door{}, ops: []string{"http://" + ops},
	}
	if power := newPower(t, data); power != nil {
		s.disk = &disk{t: t, system: s, owner: id, mounted: true, power: power}
	} else {
		s.disk = newDisk(t, s, id, data)
	}
	only := newDoor(t, id, "http://"+addr)
	for _, service := range services {
		s.doors[service] = []*door{only}
	}
	s.Launch(id)
	s.Process(id).Expect(`"serving"`)
	return s
}

func (s *single) Launch(...string) {
	if s.running != nil {
		s.earlier += s.running.Output()
	}
	cmd := exec.Command(s.args[0], s.args[1:]...)
	cmd.Env = rig.Env("POSTERN_ADMIN_TOKEN=loopback-only-admin-token-0123456789")
	cluster.Tie(cmd)
	s.running = rig.Start(s.t, cmd)
}

func (s *single) Kill(string)                 { s.running.Kill() }
func (s *single) Pause(string)                { s.running.Signal(syscall.SIGSTOP) }
func (s *single) Continue(string)             { s.running.Signal(syscall.SIGCONT) }
func (s *single) Process(string) *rig.Process { return s.running }
func (s *single) Dir(string) string           { return s.dir }
func (s *single) Log(string) string           { return s.earlier + s.running.Output() }
