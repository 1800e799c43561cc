package main

import (
	"bytes"
	"context"
	"encoding/csv"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"golang.org/x/mod/sumdb/tlog"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/postern/postern/internal/auditlog"
	"github.com/postern/postern/internal/auditlog/audittest"
	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/database/databasetest"
	"github.com/postern/postern/internal/node"
	"github.com/postern/postern/internal/node/nodetest"
	"github.com/postern/postern/internal/wire"
)

// auditRig is an audit service, and `postern audit` pointed at it.
type auditRig struct {
	testing.TB
	*node.Node
}

func startAudit(t testing.TB, db database.Config, events int) auditRig {
	rig := auditRig{t, nodetest.Start(t, nodetest.Config(t, db, "audit"))}
	audittest.Deliver(t, rig.Node, audittest.Calls("acme", events)...)
	return rig
}

func (r auditRig) runTo(ctx context.Context, out io.Writer, args ...string) error {
	parsed, err := kong.Must(&struct {
		Audit auditCommand `cmd:""`
	}{}, kong.Writers(out, out), kong.BindTo(ctx, (*context.Context)(nil))).
		Parse(append([]string{"audit", "--url", r.URL, "--key", nodetest.AcmeAuditor, "--tenant", "acme"}, args...))
	if err != nil {
		return err
	}
	return parsed.Run()
}

func (r auditRig) run(args ...string) string {
	r.Helper()
	var out strings.Builder
	if err := r.runTo(r.Context(), &out, args...); err != nil {
		r.Fatalf("%v: %v", args, err)
	}
	return out.String()
}

func (r auditRig) fails(want string, args ...string) {
	r.Helper()
	if err := r.runTo(r.Context(), io.Discard, args...); err == nil || !strings.Contains(err.Error(), want) {
		r.Errorf("got %v, want %q", err, want)
	}
}

func (r auditRig) file(text string) string {
	path := filepath.Join(r.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		r.Fatal(err)
	}
	return path
}

func TestAuditVerifyNamesTheFirstTamperedEntryOfALiveLog(t *testing.T) {
	databasetest.Each(t, func(t *testing.T, db database.Config) {
		rig := startAudit(t, db, 20)
		saved := rig.file(rig.run("checkpoint"))
		audittest.Tamper(t, db, `CREATE TABLE kept AS SELECT * FROM entries`)
		for want, statements := range map[string][]string{
			"entry 3 was changed":   {`UPDATE entries SET leaf = replace(leaf, 'alice', 'bob') WHERE pos % 1024 IN (3, 9)`},
			"entry 4 was changed":   {`UPDATE entries SET leaf = 'not JSON' WHERE pos % 1024 = 4`},
			"entry 0 was removed":   {`DELETE FROM entries WHERE pos % 1024 = 0`},
			"entry 7 was removed":   {`DELETE FROM entries WHERE pos % 1024 IN (7, 12)`},
			"entry 8 was removed":   {`UPDATE entries SET leaf = '' WHERE pos % 1024 = 8`},
			"entry 15 was removed":  {`DELETE FROM entries WHERE pos % 1024 >= 15`},
			"entry 5 was reordered": {`UPDATE entries SET leaf = (SELECT leaf FROM kept WHERE kept.pos % 1024 = 16 - entries.pos % 1024) WHERE pos % 1024 IN (5, 11)`},
		} {
			rig.run("verify", "--checkpoint", saved)
			audittest.Tamper(t, db, statements...)
			rig.fails("FAILED: "+want, "verify")
			rig.fails("FAILED: "+want, "verify", rig.file(rig.run("export")))
			audittest.Tamper(t, db, `DELETE FROM entries`, `INSERT INTO entries SELECT * FROM kept`)
		}
	})
}

func TestAuditVerifyCatchesARollbackAndARewriteBySavedCheckpoint(t *testing.T) {
	databasetest.Each(t, func(t *testing.T, db database.Config) {
		rig := startAudit(t, db, 10)
		rig.run("checkpoint")
		audittest.Tamper(t, db, `CREATE TABLE kept AS SELECT * FROM logs`)
		audittest.Deliver(t, rig.Node, audittest.Calls("acme", 5)...)
		saved := rig.file(rig.run("checkpoint"))
		audittest.Tamper(t, db, `DELETE FROM entries WHERE pos % 1024 >= 10`, `DELETE FROM logs`, `INSERT INTO logs SELECT * FROM kept`)
		rig.fails("entry 10 was removed", "verify")

		// After a restart the service remembers nothing, and signs what it finds.
		rig.Stop()
		rig = startAudit(t, db, 0)
		rig.run("verify")
		rig.fails("entry 10 was removed, with all after it", "verify", "--checkpoint", saved)
		audittest.Deliver(t, rig.Node, audittest.Calls("acme", 8)...)
		rig.fails("rewritten, hashes and all, somewhere in entries 0 to 14", "verify", "--checkpoint", saved)
	})
}

func TestAuditVerifyChecksAnExport(t *testing.T) {
	rig := startAudit(t, databasetest.SQLite(t), 0)
	empty := rig.file(rig.run("checkpoint"))
	rig.run("verify")
	audittest.Deliver(t, rig.Node, audittest.Calls("acme", 10)...)
	export, key := rig.run("export"), rig.run("checkpoint", "--verifier-key")
	windows := func(text string) string { return rig.file("\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") + "\r\n") }
	rig.run("verify", windows(strings.ReplaceAll(export, `,"`, `, "`)), "--checkpoint", windows(rig.run("checkpoint")), "--verifier-key", key)
	rig.run("verify", rig.file(export), "--checkpoint", empty)

	lines := slices.Collect(strings.Lines(export))
	header, entries := lines[:1], lines[1:]
	forged := []byte(`{"index":2}`)
	forgedHash := tlog.RecordHash(forged)
	hollow := func(line string) string {
		head, _, _ := strings.Cut(line, `,"event"`)
		return head + "}\n"
	}
	for want, changed := range map[string][]string{
		"entry 6 was changed":              slices.Concat(entries[:6], []string{strings.Replace(entries[6], "completed", "denied", 1)}, entries[7:]),
		"entry 4 was changed":              slices.Concat(entries[:4], []string{strings.ReplaceAll(entries[4], `"index":4,"m`, `"index":44,"m`)}, entries[5:]),
		"entry 2 was removed":              slices.Concat(entries[:2], entries[3:]),
		"entry 1 was reordered":            slices.Concat(entries[:1], entries[2:], entries[1:2]),
		"entry 3 was repeated":             slices.Concat(entries[:4], entries[3:]),
		"entry 9 was removed, with all":    entries[:9],
		"entry 9 was changed or cut short": slices.Concat(entries[:9], []string{entries[9][:50]}),
		"entry 10 was added":               slices.Concat(entries, entries[9:]),
		"entry 0 was removed":              slices.Concat([]string{hollow(entries[0])}, entries[1:]),
		"rewritten, hashes and all":        slices.Concat(entries[:2], []string{string(auditlog.Entry{Index: 2, Hash: forgedHash[:], Leaf: forged}.AppendLine(nil))}, entries[3:]),
	} {
		rig.fails(want, "verify", rig.file(strings.Join(slices.Concat(header, changed), "")))
	}
	first, err := auditlog.NewReader(strings.NewReader(export))
	if err != nil {
		t.Fatal(err)
	}
	oldest, _ := first.Next()
	first.Header.Pruned, first.Header.PrunedHashes = 1, oldest.Hash
	rig.fails("entry 0 was removed, and no", "verify", rig.file(string(wire.Encode(first.Header))+"\n"+strings.Join(entries[1:], "")))
	first.Header.Pruned = 3
	rig.fails("do not fit", "verify", rig.file(string(wire.Encode(first.Header))))
	rig.fails("no valid signature", "verify", rig.file(strings.Replace(export, `\n10\n`, `\n9\n`, 1)))
	other := startAudit(t, databasetest.SQLite(t), 10)
	other.fails("no valid signature", "verify", "--verifier-key", key)
	other.fails("no valid signature", "verify", "--checkpoint", empty)
	rig.fails("only the JSON Lines", "verify", rig.file(rig.run("export", "--format", "csv")))
	rig.fails("is empty", "verify", "--checkpoint", rig.file(""))
}

func TestAuditVerifyPassesAPrunedLogAndShowsProgress(t *testing.T) {
	rig := startAudit(t, databasetest.SQLite(t), 0)
	old := audittest.Calls("acme", 4200)
	for _, event := range old {
		event.At = timestamppb.New(time.Now().Add(-48 * time.Hour))
	}
	audittest.Deliver(t, rig.Node, old[:77]...)
	tooOld := rig.file(rig.run("checkpoint"))
	audittest.Deliver(t, rig.Node, old...)
	atTheEdge := rig.file(rig.run("checkpoint"))
	audittest.Deliver(t, rig.Node, audittest.Calls("acme", 10_005)...)
	saved := rig.file(rig.run("checkpoint"))
	settings := nodetest.Settings(t)
	settings.Limits.AuditRetention = 24 * 3_600_000
	rig.Reload(settings)
	nodetest.Eventually(t, "all that is old is pruned", func() bool {
		return strings.Contains(rig.run("list", "--format", "jsonl", "--type", "audit.pruned"), `"prunedBefore":4200`)
	})
	out := rig.run("verify", "--checkpoint", saved)
	for _, want := range []string{"checked 10000 of 10007 entries", "pruned the first 4200", "saved checkpoint of 14205 entries"} {
		if !strings.Contains(out, want) {
			t.Errorf("no %q in:\n%s", want, out)
		}
	}
	export := strings.Replace(rig.run("export"), "exported 10000 of 10007 entries (99%)\n", "", 1)
	rig.run("verify", "--checkpoint", atTheEdge, rig.file(export))
	rig.fails("covers 77 entries, and the first 4200 are pruned", "verify", "--checkpoint", tooOld)
}

func TestAuditVerifyCatchesARemovalThatPosesAsRetention(t *testing.T) {
	db := databasetest.SQLite(t)
	rig := startAudit(t, db, 10)
	saved := rig.file(rig.run("checkpoint"))
	rig.run("verify", "--max-pruned", "0")
	audittest.Tamper(t, db, `UPDATE entries SET since = 0 WHERE pos % 1024 < 6`)
	settings := nodetest.Settings(t)
	settings.Limits.AuditRetention = 24 * 3_600_000
	rig.Reload(settings)
	nodetest.Eventually(t, "the fresh entries are pruned", func() bool { return strings.Contains(rig.run("list"), "audit.pruned") })

	// Nothing in the log tells this from retention, so only the verifier's own bound can.
	if out := rig.run("verify", "--checkpoint", saved); !strings.Contains(out, "--max-pruned") {
		t.Errorf("no advice in:\n%s", out)
	}
	rig.run("verify", "--max-pruned", "6")
	forged := strings.Replace(rig.run("export"), `"prunedHashes":"`, `"prunedHashes":"`+strings.Repeat("A", 86)+`==","was":"`, 1)
	rig.fails("FAILED: the log was rewritten", "verify", rig.file(forged))
	rig.fails("FAILED: entry 0 was pruned", "verify", "--max-pruned", "0")
	rig.fails("FAILED: entry 5 was pruned", "verify", "--max-pruned", "5", rig.file(rig.run("export")))
}

func TestAuditVerifySaysFailedOfDamageAndOfNothingElse(t *testing.T) {
	db := databasetest.SQLite(t)
	rig := startAudit(t, db, 3)
	for _, key := range []string{"verifier.key", ""} {
		if err := rig.runTo(t.Context(), io.Discard, "verify", "--verifier-key", key); err == nil || strings.Contains(err.Error(), "FAILED") {
			t.Errorf("the mistaken key %q gave %v", key, err)
		}
	}
	rig.run("checkpoint")
	audittest.Tamper(t, db, `UPDATE logs SET checkpoint = 'gone'`)
	err := rig.runTo(t.Context(), io.Discard, "verify")
	if err == nil || !strings.Contains(err.Error(), "FAILED") || !strings.Contains(err.Error(), "the stored checkpoint is not") {
		t.Errorf("got %v", err)
	}
}

func TestAuditListKeepsTextAsText(t *testing.T) {
	rig := startAudit(t, databasetest.SQLite(t), 0)
	events := audittest.Calls("acme", 1)
	events[0].UserId, events[0].AgentId, events[0].Capability, events[0].Record = `=cmd|"/c"!A1`, " @SUM(1)", "a\x1b[2J\u202e\nb", "x;+1"
	audittest.Deliver(t, rig.Node, events...)
	if table := rig.run("list", "--since", "1h"); !strings.Contains(table, `a\x1b[2J\u202e\nb`) || strings.Count(table, "\n") != 2 {
		t.Errorf("table:\n%s", table)
	}
	rows, err := csv.NewReader(strings.NewReader(rig.run("list", "--format", "csv"))).ReadAll()
	if err != nil || len(rows) != 2 {
		t.Fatal(rows, err)
	}
	for column, want := range map[string]string{"userId": `'=cmd|"/c"!A1`, "agentId": "' @SUM(1)", "record": "x;'+1", "index": "0", "outcome": "completed"} {
		if got := rows[1][slices.Index(rows[0], column)]; got != want {
			t.Errorf("%s is %q, want %q", column, got, want)
		}
	}
}

func TestAuditListPagesAndExplainsMistakes(t *testing.T) {
	rig := startAudit(t, databasetest.SQLite(t), 1200)
	for limit, want := range map[string]int{"0": 1200, "1001": 1001, "3": 3} {
		if got := strings.Count(rig.run("list", "--format", "jsonl", "-n", limit), `{"agentId"`); got != want {
			t.Errorf("--limit %s printed %d events", limit, got)
		}
	}
	earlier := audittest.Calls("acme", 1)[0]
	earlier.UserId, earlier.At = "earlier", timestamppb.New(time.Now().Add(-48*time.Hour))
	audittest.Deliver(t, rig.Node, earlier)
	for age, want := range map[string]bool{"3d": true, "1.5D": false, "49h": true} {
		if got := strings.Contains(rig.run("list", "--user", "earlier", "--since", age), "earlier"); got != want {
			t.Errorf("--since %s lists an event of two days ago: %v", age, got)
		}
	}
	rig.fails("is not a time", "list", "--since", "yesterday")
	rig.fails("The key is not known", "list", "--key", "wrong")
	rig.fails("The key is not known", "tail", "--key", "wrong")
	rig.fails("Name one in --tenant", "export", "--key", nodetest.AdminToken, "--tenant", "")
	rig.Stop()
	rig.fails("no audit service answered", "tail")
}

type auditOutput struct {
	sync.Mutex
	text bytes.Buffer
}

func (o *auditOutput) Write(data []byte) (int, error) {
	o.Lock()
	defer o.Unlock()
	return o.text.Write(data)
}

func (o *auditOutput) count(text string) int {
	o.Lock()
	defer o.Unlock()
	return strings.Count(o.text.String(), text)
}

func TestAuditTailMissesNothingAcrossARestart(t *testing.T) {
	db := databasetest.SQLite(t)
	rig := startAudit(t, db, 2)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var out auditOutput
	ended := make(chan error)
	go func() { ended <- rig.runTo(ctx, &out, "tail", "--format", "jsonl") }()
	nodetest.Eventually(t, "the tail is live", func() bool { return out.count("Following") == 1 })
	rig.Stop()
	config := nodetest.Config(t, db, "audit")
	config.Addr = strings.TrimPrefix(rig.URL, "http://")
	audittest.Deliver(t, nodetest.Start(t, config), audittest.Calls("acme", 3)...)
	nodetest.Eventually(t, "the last event is printed", func() bool { return out.count(`"index":4`) == 1 })
	if cancel(); <-ended != nil || out.count(`"index"`) != 3 {
		t.Errorf("printed %s", out.text.String())
	}
}

// BenchmarkAuditExportAndVerify reports the peak heap of the service and the command together, for two sizes of log.
func BenchmarkAuditExportAndVerify(b *testing.B) {
	rig, size := startAudit(b, databasetest.SQLite(b), 0), 0
	path := rig.file("")
	for _, name := range []string{"100k", "1M"} {
		for ; size < map[string]int{"100k": 100_000, "1M": 1_000_000}[name]; size += 1000 {
			audittest.Deliver(b, rig.Node, audittest.Calls("acme", 1000)...)
		}
		measure := func(what string, run func() error) {
			b.Run(name+"/"+what, func(b *testing.B) {
				runtime.GC()
				peak := uint64(0)
				for b.Loop() {
					done := make(chan error, 1)
					go func() { done <- run() }()
					for ; len(done) == 0; time.Sleep(10 * time.Millisecond) {
						var memory runtime.MemStats
						runtime.ReadMemStats(&memory)
						peak = max(peak, memory.HeapAlloc)
					}
					if err := <-done; err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(float64(peak)/(1<<20), "peak-heap-MiB")
			})
		}
		measure("export", func() error {
			file, err := os.Create(path)
			if err != nil {
				return err
			}
			defer file.Close()
			return (&auditExportCommand{Format: "jsonl"}).Run(b.Context(), &auditCommand{URL: rig.URL, Key: nodetest.AcmeAuditor},
				&kong.Context{Kong: &kong.Kong{Stdout: file, Stderr: io.Discard}})
		})
		measure("verify-file", func() error { return rig.runTo(b.Context(), io.Discard, "verify", path) })
		measure("verify-live", func() error { return rig.runTo(b.Context(), io.Discard, "verify") })
	}
}
