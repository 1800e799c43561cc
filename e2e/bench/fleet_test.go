// Package bench_test measures the built binary. docs/performance.md has the figures and the commands.
package bench_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/postern/postern/e2e/internal/rig"
	"github.com/postern/postern/internal/gatewaytest"
)

func TestMain(m *testing.M) { rig.Main(m) }

const (
	adminToken = "bench-admin-token-0123456789"
	origin     = "https://bench.example"
	// tenants takes more keys for its tenant at the end.
	tenants = "tenants:\n  - id: bench\n    origin: " + origin + "\n    rateLimit: {maxRequests: 100000000}\n"
)

// serve starts `binary serve services…` with default settings but for env.
func serve(b *testing.B, binary, config string, env []string, services ...string) (gatewaytest.Gateway, *rig.Process) {
	b.Helper()
	file, port := filepath.Join(b.TempDir(), "tenants.yaml"), rig.FreePort(b)
	if err := os.WriteFile(file, []byte(config), 0o600); err != nil {
		b.Fatal(err)
	}
	cmd := exec.Command(binary, append([]string{"serve"}, services...)...)
	cmd.Env = rig.Env(append([]string{"SURFACE_PORT=" + port, "POSTERN_CONFIG=" + file, "POSTERN_ADMIN_TOKEN=" + adminToken, "POSTERN_DATA_DIR=" + b.TempDir()}, env...)...)
	process := rig.Start(b, cmd)
	g := gatewaytest.Gateway{T: b, URL: "http://127.0.0.1:" + port, Tenant: "bench", Key: adminToken, Origin: origin}
	g.Eventually("the server is up", func() bool { return g.Do("GET", "/health", nil).Status == http.StatusOK })
	return g, process
}

// member is a page that answers at once, and its agent.
type member struct {
	session gatewaytest.Session
	conn    *websocket.Conn
	token   string
}

type fleet struct {
	b       *testing.B
	members []*member
	client  *http.Client
	form    form
	ran     atomic.Int64
	// opened counts the frames that told a page of its agent.
	opened atomic.Int64
}

// each runs do for 0 to count-1 on so many workers.
func each(count, workers int, do func(i int)) {
	var next atomic.Int64
	var group sync.WaitGroup
	for range workers {
		group.Go(func() {
			for i := int(next.Add(1)) - 1; i < count; i = int(next.Add(1)) - 1 {
				do(i)
			}
		})
	}
	group.Wait()
}

// newFleet connects page i to the gateway i mod len(gateways).
func newFleet(b *testing.B, size int, gateways ...gatewaytest.Gateway) *fleet {
	b.Helper()
	http.DefaultTransport.(*http.Transport).MaxIdleConnsPerHost = 64
	f := &fleet{b: b, form: plain, members: make([]*member, size), client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64, DisableCompression: true}}}
	each(size, 32, func(i int) {
		m := &member{session: gateways[i%len(gateways)].Session(fmt.Sprint("user", i), "add")}
		if err := f.connect(m); err != nil {
			b.Error(err)
			return
		}
		m.token, f.members[i] = m.session.Pair().Token, m
	})
	if b.Failed() {
		b.FailNow()
	}
	b.Cleanup(f.cut)
	return f
}

// connect returns once the page is greeted.
func (f *fleet) connect(m *member) (err error) {
	ctx := context.Background()
	m.conn, _, err = websocket.Dial(ctx, m.session.URL+"/surface?token="+m.session.Token, &websocket.DialOptions{HTTPHeader: http.Header{"Origin": {origin}}}) //nolint:bodyclose // Dial closes it
	if err != nil {
		return err
	}
	_ = m.conn.Write(ctx, websocket.MessageText, []byte(gatewaytest.Hello))
	if _, _, err = m.conn.Read(ctx); err == nil {
		go f.answer(m.conn)
	}
	return err
}

func (f *fleet) answer(conn *websocket.Conn) {
	for ctx := context.Background(); ; {
		_, data, err := conn.Read(ctx)
		var frame struct {
			Action, RequestID string
			Request           struct{ ID, Method string }
		}
		if err != nil || json.Unmarshal(data, &frame) != nil {
			return
		}
		if frame.Action == "opened" {
			f.opened.Add(1)
		} else if frame.Request.ID != "" {
			result := gatewaytest.Description // /mcp/v2 asks for one
			if frame.Request.Method == "invoke" {
				result = `{"result":"it ran"}`
				f.ran.Add(1)
			}
			_ = conn.Write(ctx, websocket.MessageText, fmt.Appendf(nil, `{"type":"response","requestId":%q,"response":{"protocol":%q,"id":%q,"ok":true,"result":%s}}`,
				frame.RequestID, gatewaytest.Protocol, frame.Request.ID, result))
		}
	}
}

func (f *fleet) cut() {
	for _, m := range f.members {
		if m.conn != nil {
			_ = m.conn.CloseNow()
		}
	}
}

// reconnect cuts every socket, dials them all again at once, and returns how long it took until all had their agents.
func (f *fleet) reconnect(g gatewaytest.Gateway) time.Duration {
	size := int64(len(f.members))
	g.Eventually("every page knows its agent", func() bool { return f.opened.Load() == size })
	began := time.Now()
	f.cut()
	each(len(f.members), len(f.members), func(i int) {
		for err := f.connect(f.members[i]); err != nil && time.Since(began) < 3*time.Minute; err = f.connect(f.members[i]) {
			time.Sleep(1500 * time.Millisecond) // as a page does
		}
	})
	g.Eventually("every page has its agent again", func() bool { return f.opened.Load() == 2*size })
	return time.Since(began)
}

// call sends one invoke over MCP, and fails the benchmark unless the page answered it.
func (f *fleet) call(url string, m *member) {
	request, _ := http.NewRequestWithContext(f.b.Context(), http.MethodPost, url+f.form.path, strings.NewReader(f.form.body))
	request.Header = http.Header{"Authorization": {"Bearer " + m.token}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	maps.Copy(request.Header, f.form.header)
	var body []byte
	response, err := f.client.Do(request)
	if err == nil {
		body, err = io.ReadAll(response.Body)
		_ = response.Body.Close()
	}
	if !bytes.Contains(body, []byte("it ran")) && !f.b.Failed() {
		f.b.Errorf("a call failed: %s %v", body, err)
	}
}

// load calls for a while, each page through the gateway after its own, and returns each call's time in rising order.
func (f *fleet) load(callers int, length time.Duration, gateways ...gatewaytest.Gateway) []time.Duration {
	until, before, times := time.Now().Add(length), f.ran.Load(), make([][]time.Duration, callers)
	each(callers, callers, func(caller int) {
		for i := caller; time.Now().Before(until) && !f.b.Failed(); i += callers {
			if i >= len(f.members) {
				i = caller
			}
			began := time.Now()
			f.call(gateways[(i+1)%len(gateways)].URL, f.members[i])
			times[caller] = append(times[caller], time.Since(began))
		}
	})
	all := slices.Concat(times...)
	if slices.Sort(all); f.ran.Load()-before != int64(len(all)) {
		f.b.Fatalf("%d calls ran %d times", len(all), f.ran.Load()-before)
	}
	return all
}

func reportTimes(b *testing.B, sorted []time.Duration) {
	b.Helper()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(sorted[len(sorted)/2].Seconds()*1000, "p50-ms")
	b.ReportMetric(sorted[len(sorted)*99/100].Seconds()*1000, "p99-ms")
}
