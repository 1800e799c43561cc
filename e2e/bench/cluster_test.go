package bench_test

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/postern/postern/e2e/internal/rig"
	"github.com/postern/postern/internal/database/databasetest"
	"github.com/postern/postern/internal/gatewaytest"
)

// startShared runs a NATS server, and returns the settings of a process that uses it and the database.
func startShared(b *testing.B, databaseURL string) (env []string, bus *server.Server) {
	b.Helper()
	bus, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, NoLog: true, JetStream: true, StoreDir: b.TempDir(), SyncAlways: true})
	if err != nil {
		b.Fatal(err)
	}
	bus.Start()
	b.Cleanup(bus.Shutdown)
	if !bus.ReadyForConnections(rig.Patience) {
		b.Fatal("NATS did not start")
	}
	return []string{"POSTERN_DATABASE_URL=" + databaseURL, "POSTERN_NATS_URL=" + bus.ClientURL(), "POSTERN_SERVICE_KEY=bench-service-key-0123456789"}, bus
}

// startCluster runs two surface replicas and the other three services, each in a process of its own, on one NATS server.
func startCluster(b *testing.B, binary, databaseURL string) (replicas []gatewaytest.Gateway, bus *server.Server) {
	b.Helper()
	env, bus := startShared(b, databaseURL)
	serve(b, binary, tenants, env, "audit")
	serve(b, binary, tenants, env, "continuity")
	delegation, _ := serve(b, binary, tenants, env, "delegation")
	for range 2 {
		replica, _ := serve(b, binary, tenants, append(env, "POSTERN_DELEGATION_URL="+delegation.URL), "surface")
		replicas = append(replicas, replica)
	}
	return replicas, bus
}

// BenchmarkCluster sends every call to the replica that does not have its page.
func BenchmarkCluster(b *testing.B) {
	replicas, _ := startCluster(b, rig.Binary(b), databasetest.Postgres(b).URL)
	measureCalls(b, replicas...)
}

// BenchmarkClusterByUser shows what it saves to send an agent to its page's replica: with no proxy, and through Traefik with and without the rules for that.
func BenchmarkClusterByUser(b *testing.B) {
	b.Run("direct", func(b *testing.B) {
		replicas, _ := startCluster(b, rig.Binary(b), databasetest.Postgres(b).URL)
		f := newFleet(b, pageCount, replicas...)
		slices.Reverse(replicas) // a call goes to the gateway after its page's
		f.measure(replicas...)
	})
	for _, files := range [][]string{{"routes.yml"}, {"routes.yml", "by-user.yml"}} {
		b.Run(files[len(files)-1], func(b *testing.B) {
			replicas, _ := startCluster(b, rig.Binary(b), databasetest.Postgres(b).URL)
			proxy := replicas[0]
			proxy.URL = rig.Traefik(b, replicas[0].URL, replicas[1].URL, files...)
			proxy.Eventually("the proxy is up", func() bool { return proxy.Do("GET", "/health", nil).Status == http.StatusOK })
			measureCalls(b, proxy)
		})
	}
}

// BenchmarkReplica is one process with all four services, on PostgreSQL and a NATS server.
func BenchmarkReplica(b *testing.B) {
	env, _ := startShared(b, databasetest.Postgres(b).URL)
	g, _ := serve(b, rig.Binary(b), tenants, env)
	measureCalls(b, g)
}

// BenchmarkClusterCost counts what a call that crosses replicas asks of PostgreSQL and NATS, chores included, alone and among others.
func BenchmarkClusterCost(b *testing.B) {
	var counted sqlCounter
	replicas, bus := startCluster(b, rig.Binary(b), counted.before(b, databasetest.Postgres(b).URL))
	f := newFleet(b, 4*callerCount, replicas...)
	counts := func() [4]float64 {
		stats, err := bus.Varz(nil)
		if err != nil {
			b.Fatal(err)
		}
		return [4]float64{float64(counted.statements.Load()), float64(counted.trips.Load()), float64(stats.InMsgs), float64(stats.InBytes)}
	}
	b.ReportMetric(0, "ns/op")
	for _, callers := range []int{1, callerCount} {
		f.load(callers, time.Second, replicas...) // prepares the statements
		before := counts()
		calls := float64(len(f.load(callers, 4*time.Second, replicas...)))
		for i, after := range counts() {
			b.ReportMetric((after-before[i])/calls, fmt.Sprintf("%s/call-of-%d", [...]string{"statements", "round-trips", "messages", "message-bytes"}[i], callers))
		}
	}
}

// sqlCounter reads the messages that clients send to PostgreSQL.
type sqlCounter struct{ statements, trips atomic.Int64 }

// before puts the counter before a database, and returns the address that leads through it.
func (c *sqlCounter) before(b *testing.B, databaseURL string) string {
	b.Helper()
	address, _ := url.Parse(databaseURL)
	target := address.Host
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go c.relay(client, target)
		}
	}()
	address.Host, address.RawQuery = listener.Addr().String(), "sslmode=disable"
	return address.String()
}

func (c *sqlCounter) relay(client net.Conn, target string) {
	defer client.Close()
	database, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer database.Close()
	go func() { _, _ = io.Copy(client, database) }()
	from, head := bufio.NewReader(io.TeeReader(client, database)), make([]byte, 5)
	// The first message has a length and no type.
	for at := 1; ; at = 0 {
		if _, err := io.ReadFull(from, head[at:]); err != nil {
			return
		}
		if head[0] == 'Q' || head[0] == 'E' {
			c.statements.Add(1)
		}
		if head[0] == 'Q' || head[0] == 'S' {
			c.trips.Add(1)
		}
		if _, err := io.CopyN(io.Discard, from, int64(binary.BigEndian.Uint32(head[1:]))-4); err != nil {
			return
		}
	}
}
