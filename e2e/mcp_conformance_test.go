package e2e_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"image"
	"image/png"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/client"
	"github.com/postern/postern/e2e/internal/rig"
	"github.com/postern/postern/host"
	"github.com/postern/postern/internal/database/databasetest"
)

// conformanceSchema is the one that the scenario json-schema-2020-12 looks for.
const conformanceSchema = `{"$schema":"https://json-schema.org/draft/2020-12/schema","type":"object",
	"$defs":{"address":{"$anchor":"addressDef","type":"object","properties":{"street":{"type":"string"},"city":{"type":"string"}}}},
	"properties":{"name":{"type":"string"},"address":{"$ref":"#/$defs/address"},"contactMethod":{"type":"string","enum":["phone","email"]},
		"phone":{"type":"string"},"email":{"type":"string"}},
	"allOf":[{"anyOf":[{"required":["phone"]},{"required":["email"]}]}],
	"if":{"properties":{"contactMethod":{"const":"phone"}},"required":["contactMethod"]},"then":{"required":["phone"]},"else":{"required":["email"]},
	"additionalProperties":false}`

// silence is a WAV file of two samples.
const silence = "RIFF\x26\x00\x00\x00WAVEfmt \x10\x00\x00\x00\x01\x00\x01\x00\x40\x1f\x00\x00\x40\x1f\x00\x00\x01\x00\x08\x00data\x02\x00\x00\x00\x80\x80"

// serveForConformance returns the address of a proxy that adds an agent's token, since the suite sends none.
// The page behind it declares the tools that the scenarios ask for by name.
func serveForConformance(t *testing.T) string {
	proxy := httptest.NewUnstartedServer(nil)
	shop := serveShop(t, databasetest.SQLite(t), "https://shop.example", "SURFACE_PUBLIC_BASE_URL=http://"+proxy.Listener.Addr().String())
	check := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	page, err := host.New(host.Config{App: "conformance"})
	check(page, err)
	add := func(id string, schema json.RawMessage, run func(host.Call) (any, error)) (func(), error) {
		return page.AddAction(host.Action{ID: id, Description: "A tool of the suite's", Effect: host.Read, InputSchema: schema,
			Run: func(_ context.Context, call host.Call) (any, error) { return run(call) }})
	}
	var dot bytes.Buffer
	check(nil, png.Encode(&dot, image.NewGray(image.Rect(0, 0, 1, 1))))
	picture, note := host.File{Name: "dot.png", Type: "image/png", Data: dot.Bytes()}, host.File{Name: "note.txt", Type: "text/plain", Data: []byte("A note.")}
	for id, result := range map[string]any{
		"test_simple_text": "Some text.", "test_streaming_elicitation": nil, "test_logging_tool": nil,
		"test_audio_content": host.File{Name: "silence.wav", Type: "audio/wav", Data: []byte(silence)},
		"test_image_content": picture, "test_embedded_resource": note, "test_multiple_content_types": []any{"Some text.", picture, note},
	} {
		check(add(id, nil, func(host.Call) (any, error) { return result, nil }))
	}
	check(add("json_schema_2020_12_tool", json.RawMessage(conformanceSchema), func(host.Call) (any, error) { return nil, nil }))
	check(add("test_error_handling", nil, func(host.Call) (any, error) { return nil, &host.Error{Message: "This tool always fails."} }))
	check(add("test_tool_with_progress", nil, func(call host.Call) (any, error) {
		for done := 0.0; done <= 100; done += 50 {
			call.Report(host.Progress{Done: done, Total: 100})
			time.Sleep(400 * time.Millisecond)
		}
		return nil, nil
	}))
	check(add("test_trigger_tool_change", nil, func(host.Call) (any, error) {
		_, err := add("added_"+rand.Text(), nil, func(host.Call) (any, error) { return nil, nil })
		return nil, err
	}))
	session := shop.Session("ann")
	conn, err := page.Connect(t.Context(), host.Gateway{Session: &client.PageSession{SurfaceURL: shop.URL + "/surface", Token: session.Token}, Origin: shop.Origin})
	check(conn, err)
	t.Cleanup(conn.Close)
	gateway, err := url.Parse(shop.URL)
	check(gateway, err)
	token, forward := session.Pair().Token, httputil.NewSingleHostReverseProxy(gateway)
	proxy.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Authorization", "Bearer "+token)
		forward.ServeHTTP(w, r)
	})
	proxy.Start()
	t.Cleanup(proxy.Close)
	return proxy.URL
}

// conformanceTable returns the names in the first column of a table in the manual.
func conformanceTable(t *testing.T, heading string) (names []string) {
	manual, err := os.ReadFile(filepath.Join(rig.Root(), "docs", "mcp.md"))
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(string(manual), "\n| "+heading+" |")
	table, _, _ = strings.Cut(table, "\n\n")
	for _, cell := range regexp.MustCompile("(?m)^\\| (`[^|]+)").FindAllStringSubmatch(table, -1) {
		names = append(names, regexp.MustCompile("[^`, ]+").FindAllString(cell[1], -1)...)
	}
	return names
}

type conformanceCheck struct{ Scenario, ID, Status, ErrorMessage string }

func (c conformanceCheck) failed() bool { return c.Status == "FAILURE" || c.Status == "WARNING" }

// conformanceChecks reads what the suite has written to a folder.
func conformanceChecks(t *testing.T, results string) (all []conformanceCheck) {
	files, _ := filepath.Glob(filepath.Join(results, "*", "checks.json"))
	for _, file := range files {
		var checks []conformanceCheck
		if data, err := os.ReadFile(file); err != nil || json.Unmarshal(data, &checks) != nil {
			t.Fatalf("%s cannot be read: %v", file, err)
		}
		for _, check := range checks {
			check.Scenario = regexp.MustCompile(`^server-|-\d{4}-\d\d-\d\dT.*$`).ReplaceAllString(filepath.Base(filepath.Dir(file)), "")
			all = append(all, check)
		}
	}
	return all
}

func excuseOf(excuses []string, check conformanceCheck) int {
	return slices.IndexFunc(excuses, func(pattern string) bool {
		whole, _ := path.Match(pattern, check.Scenario)
		return whole || pattern == check.ID
	})
}

// Every check of every scenario must pass, unless the manual says why it does not apply. And what the manual excuses must need it.
func TestMCPConformance(t *testing.T) {
	t.Parallel()
	node, suite := rig.Need(t, "node"), filepath.Join(rig.Root(), "node_modules", "@modelcontextprotocol", "conformance", "dist", "index.js")
	if _, err := os.Stat(suite); err != nil || exec.Command(node, "-e", "process.exit(parseInt(process.versions.node) < 22 ? 1 : 0)").Run() != nil {
		databasetest.Missing(t, "the MCP conformance suite (run npm ci, with Node 22 or later)")
	}
	address, excuses, needed := serveForConformance(t), conformanceTable(t, "Does not apply"), map[string]bool{}
	for _, revision := range []string{"2025-11-25", "2026-07-28"} {
		results := t.TempDir()
		run := func(path string, which ...string) {
			rig.Start(t, exec.Command(node, append([]string{suite, "server", "--url", address + path, "--spec-version", revision, "-o", results}, which...)...)).Wait()
		}
		run("/mcp/v2", "--suite", "all")
		again := func(path, scenario string) {
			earlier, _ := filepath.Glob(filepath.Join(results, "server-"+scenario+"-*"))
			for _, folder := range earlier {
				if err := os.RemoveAll(folder); err != nil {
					t.Fatal(err)
				}
			}
			run(path, "--scenario", scenario)
		}
		// This one wants a schema passed on whole, which is what /mcp/v2 must not do.
		again("/mcp/tools", "json-schema-2020-12")
		// The suite gives a subscription 0.8 to 1.5 s, which a busy machine can miss.
		for try := 0; try < 3 && slices.ContainsFunc(conformanceChecks(t, results), func(c conformanceCheck) bool {
			return c.Scenario == "server-stateless" && c.failed() && excuseOf(excuses, c) < 0
		}); try++ {
			again("/mcp/v2", "server-stateless")
		}
		var passed []string
		for _, check := range conformanceChecks(t, results) {
			switch excuse := excuseOf(excuses, check); {
			case excuse >= 0:
				needed[excuses[excuse]] = needed[excuses[excuse]] || check.failed()
			case check.failed():
				t.Errorf("%s, %s: %s: %s", revision, check.Scenario, check.ID, check.ErrorMessage)
			case check.Status == "SUCCESS" && check.ID != "wire-schema-valid":
				passed = append(passed, check.Scenario)
			}
		}
		t.Logf("%s: %d checks passed", revision, len(passed))
		want := slices.Concat(conformanceTable(t, "Passes on both revisions"), conformanceTable(t, "Passes on "+revision))
		if slices.Sort(want); !slices.Equal(slices.Compact(passed), want) {
			t.Errorf("%s: these passed: %v\nthe manual says: %v", revision, slices.Compact(slices.Clone(passed)), want)
		}
	}
	for _, excuse := range excuses {
		if !needed[excuse] {
			t.Errorf("the manual excuses %s, which did not fail", excuse)
		}
	}
}
