package limits_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/postern/postern/e2e/internal/rig"
	"github.com/postern/postern/internal/database/databasetest"
	"github.com/postern/postern/internal/gatewaytest"
)

// large is a little under what an envelope or a frame may hold.
var large = strings.Repeat("x", 480<<10)

// TestOverload gives each kind of rudeness a gateway of its own, under a memory cap. It must live, and stay within the cap,
// and another tenant's calls must all succeed meanwhile.
func TestOverload(t *testing.T) {
	rig.Binary(t)
	var cases sync.WaitGroup // they mostly wait, so t.Parallel would run too few at once
	for _, c := range []struct {
		name   string
		rude   func(*testing.T, *gateway)
		capMiB int
		flags  []string
	}{
		{"slow senders", slowSenders, 128, nil},
		{"many unfinished bodies", unfinishedBodies, 400, nil},
		{"ten times the size", tenTimesTheSize, 128, nil},
		{"more connections than the cap", tooManyConnections, 128, []string{"--max-connections", strconv.Itoa(connectionCap)}},
		{"many unfinished frames", unfinishedFrames, 256, nil},
		{"pages that are silent or flood", silentAndFloodingPages, 128, nil},
		{"a page that never reads", deafPage, 256, nil},
		{"describes that nobody waits for", abandonedDescribes, 128, nil},
		{"answers that nobody reads", unreadAnswers, 256, nil},
		{"subscribers that stall", stalledSubscribers, 128, nil},
		{"long polls", longPolls, 128, nil},
	} {
		cases.Go(func() {
			t.Run(c.name, func(t *testing.T) {
				g := serve(t, databasetest.SQLite(t), c.capMiB, "requestTimeoutMs: 300000, pingIntervalMs: 300000, maxStreamsPerUser: 2", c.flags...)
				_, agent := g.polite.Paired("ann")
				stop := g.keepCalling(t, agent)
				defer stop()
				c.rude(t, g)
				calls := stop()
				if echo := agent.Invoke("large", "add", object{"text": large}).Is(http.StatusOK); echo.Text("result.result.text") != large {
					t.Errorf("the polite tenant's large call gave %.200s", echo.JSON)
				}
				peak := g.memory("VmHWM")
				if t.Logf("peak %.0f MiB resident, %.0f mapped; %d polite calls", peak, g.memory("VmData"), calls); peak > float64(c.capMiB) {
					t.Errorf("the gateway took %.0f MiB, over the cap of %d", peak, c.capMiB)
				}
			})
		})
	}
	cases.Wait()
}

// keepCalling invokes until it is stopped, which returns how often. It keeps to one connection:
// on a busy machine net/http now and then opens another, which a full listener refuses.
func (g *gateway) keepCalling(t *testing.T, agent gatewaytest.Agent) (stop func() int) {
	conn := g.dial()
	ctx, cancel := context.WithCancel(t.Context())
	calls := make(chan int)
	go func() {
		count := 0
		for ; count == 0 || ctx.Err() == nil; count++ {
			body := fmt.Sprintf(`{"protocol":%q,"id":"%d","method":"invoke","capability":"add"}`, gatewaytest.Protocol, count)
			_ = conn.SetDeadline(time.Now().Add(gatewaytest.Patience))
			_, _ = io.WriteString(conn, strings.Replace(head("/v1/surface", len(body)), admin, agent.Token, 1)+body)
			if got := answer(conn); !strings.HasPrefix(got, "200") {
				t.Errorf("the polite tenant got %.300s", got)
				cancel()
			}
			time.Sleep(200 * time.Millisecond)
		}
		calls <- count
	}()
	return sync.OnceValue(func() int {
		cancel()
		return <-calls
	})
}

// dial opens a plain connection and sends the start of something. The gateway may hang up meanwhile.
func (g *gateway) dial(start ...string) net.Conn {
	conn, err := net.Dial("tcp", strings.TrimPrefix(g.URL, "http://"))
	if err != nil {
		g.T.Fatal(err)
	}
	g.T.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(gatewaytest.Patience))
	for _, text := range start {
		_, _ = io.WriteString(conn, text)
	}
	return conn
}

// head starts a POST with the admin token.
func head(path string, length int, lines ...string) string {
	kind := "application/json"
	if path == "/oauth/token" {
		kind = "application/x-www-form-urlencoded"
	}
	return fmt.Sprintf("POST %s HTTP/1.1\r\nHost: gateway\r\nAuthorization: Bearer %s\r\nPostern-Key: %[2]s\r\nPostern-Tenant: rude\r\nPostern-User: bob\r\n"+
		"Content-Type: %s\r\nContent-Length: %d\r\n%s\r\n", path, admin, kind, length, strings.Join(lines, ""))
}

// answer reads a response as its status line, Retry-After and body, or returns the error's text.
func answer(conn net.Conn) string {
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return fmt.Sprintf("%d retry=%s %s", response.StatusCode, response.Header.Get("Retry-After"), body)
}

// hangsUp waits for the gateway to close the connection.
func hangsUp(conn net.Conn) bool {
	_, err := io.Copy(io.Discard, conn)
	return !errors.Is(err, os.ErrDeadlineExceeded)
}

// overHTTP2 returns a function that makes requests on shared connections, and takes only 256 bytes of an answer until it is read.
func (g *gateway) overHTTP2() func(method, path string, body io.Reader, headers ...string) (*http.Response, error) {
	transport := &http.Transport{Protocols: new(http.Protocols), HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: 256}}
	transport.Protocols.SetUnencryptedHTTP2(true)
	g.T.Cleanup(transport.CloseIdleConnections)
	return func(method, path string, body io.Reader, headers ...string) (*http.Response, error) {
		request, err := http.NewRequestWithContext(g.T.Context(), method, g.URL+path, body)
		if err != nil {
			return nil, err
		}
		request.Header.Set("Content-Type", "application/json")
		for i := 0; i < len(headers); i += 2 {
			request.Header.Set(headers[i], headers[i+1])
		}
		return (&http.Client{Transport: transport, Timeout: 2 * rig.Patience}).Do(request)
	}
}

// endless is a body that never comes.
func endless(t *testing.T) io.Reader {
	reader, writer := io.Pipe()
	t.Cleanup(func() { _ = writer.Close() })
	return reader
}

// crowd starts count calls at once, and returns where their results arrive.
func crowd[T any](count int, call func() T) <-chan T {
	results := make(chan T, count)
	for range count {
		go func() { results <- call() }()
	}
	return results
}
