package limits_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/internal/cluster"
	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/database/databasetest"
	"github.com/postern/postern/internal/node/backendtest"
)

var services = []string{"audit", "continuity", "delegation", "surface"}

// These end the names of figures that have rules of their own.
const (
	postgresWAL = "PostgreSQL's WAL"
	openBlock   = ", largest open block"
	otherFiles  = ", without open blocks"
	allFiles    = ", in all"
)

// gauges are the figures that a soak watches, by name.
type gauges map[string]func() float64

func watchSingle(t *testing.T) (*gateway, gauges) {
	db, watched := databasetest.SQLite(t), gauges{}
	g := serve(t, db, 0, soakLimits)
	watched.process("postern", g)
	watched.tables(t, db)
	for _, service := range services {
		watched.files(t, service+".db", filepath.Join(db.Dir, service+".db"))
	}
	watched.files(t, "SQLite's WALs", filepath.Join(db.Dir, "*.db-wal"))
	watched.store(t, "nats", filepath.Join(db.Dir, "nats"))
	return g, watched
}

func watchCluster(t *testing.T) (*gateway, gauges) {
	needProc(t)
	c, watched := cluster.Start(t, cluster.Config{Tenants: tenants(soakLimits), AdminToken: admin}), gauges{}
	// PostgreSQL is hurried as the retentions are, so that each third of a run sees it tidy up several times.
	c.SQL("ALTER SYSTEM SET checkpoint_timeout = '30s'", "ALTER SYSTEM SET autovacuum_naptime = '10s'", "SELECT pg_reload_conf()")
	for _, service := range services {
		for _, id := range c.IDs(service) {
			watched.process(id, reach(t, c.At(id).URL, c.OpsAt(id).URL, c.Process(id).PID()))
		}
	}
	watched.tables(t, database.Config{URL: c.PostgresURL("postern")})
	oid := c.SQL("SELECT oid FROM pg_database WHERE datname = current_database()")
	watched.files(t, "PostgreSQL's data", filepath.Join(c.Dir("postgres"), "base", oid))
	watched.files(t, postgresWAL, filepath.Join(c.Dir("postgres"), "pg_wal"))
	for _, id := range c.IDs("nats") {
		watched.store(t, id, c.Dir(id))
	}
	return reach(t, c.URL, "", 0), watched
}

func (watched gauges) process(id string, g *gateway) {
	watched["resident MiB "+id] = func() float64 { return g.memory("VmRSS") }
	watched["heap goal MiB "+id] = func() float64 { return g.metric("go_memory_gc_goal_bytes") / (1 << 20) }
	watched["goroutines "+id] = func() float64 { return g.metric("go_goroutine_count") }
	watched["open files "+id] = func() float64 {
		return float64(len(backendtest.Must(os.ReadDir(fmt.Sprintf("/proc/%d/fd", g.pid)))(g.T)))
	}
}

// tables asks the database for its tables, so that a new one is watched too.
func (watched gauges) tables(t *testing.T, config database.Config) {
	for _, service := range services {
		db, query := backendtest.Database(t, config, service), `SELECT name FROM sqlite_master WHERE type = 'table'`
		if db.Shared() {
			query = `SELECT tablename FROM pg_tables WHERE schemaname = current_schema()`
		}
		found := len(watched)
		if err := db.Query(t.Context(), query).Each(func(row database.Row) error {
			var name string
			err := row.Scan(&name)
			watched["rows "+service+"."+name] = func() float64 { return float64(backendtest.Rows(t, db, name)) }
			return err
		}); err != nil || len(watched) == found {
			t.Fatalf("found no tables of %s: %v", service, err)
		}
	}
}

// files watches the size of the files and folders that match a pattern.
func (watched gauges) files(t *testing.T, name, pattern string) {
	watched["disk KiB "+name] = func() float64 { return total(sizes(t, pattern)) }
}

// store watches a NATS server's folder. NATS frees nothing of a block while it still writes to it, which at this pace takes many minutes.
func (watched gauges) store(t *testing.T, name, dir string) {
	watched.files(t, name+allFiles, dir)
	split := func() (largest, others float64) {
		files, newest := sizes(t, dir), map[string]int{}
		for path := range files {
			if number, err := strconv.Atoi(strings.TrimSuffix(filepath.Base(path), ".blk")); err == nil {
				newest[filepath.Dir(path)] = max(newest[filepath.Dir(path)], number)
			}
		}
		for folder, number := range newest {
			open := filepath.Join(folder, fmt.Sprint(number, ".blk"))
			largest = max(largest, files[open])
			delete(files, open)
		}
		return largest, total(files)
	}
	watched["disk KiB "+name+openBlock] = func() float64 { largest, _ := split(); return largest }
	watched["disk KiB "+name+otherFiles] = func() float64 { _, others := split(); return others }
}

// sizes are in KiB, by path.
func sizes(t *testing.T, pattern string) map[string]float64 {
	paths, _ := filepath.Glob(pattern)
	if len(paths) == 0 {
		t.Fatalf("no file matches %s", pattern)
	}
	files := map[string]float64{}
	for _, path := range paths {
		// A file may be deleted meanwhile.
		_ = filepath.Walk(path, func(path string, info fs.FileInfo, err error) error {
			if err == nil && info.Mode().IsRegular() {
				files[path] = float64(info.Size()) / 1024
			}
			return nil
		})
	}
	return files
}

func total(files map[string]float64) (all float64) {
	for _, size := range files {
		all += size
	}
	return all
}
