// Package bustest gives tests a NATS server of their own, and an audit service that only remembers.
package bustest

import (
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	auditv1 "github.com/postern/postern/gen/postern/audit/v1"
	"github.com/postern/postern/internal/bus"
)

// Server is a NATS server on loopback, with JetStream. It keeps its port and its data over a restart.
type Server struct {
	// Addr is its host and port.
	Addr string

	t           testing.TB
	config, dir string
	port        int
	running     *server.Server
}

// Start starts a server with this text in its configuration. It stops when the test ends.
func Start(t testing.TB, config string) *Server {
	t.Helper()
	s := &Server{t: t, config: config, dir: t.TempDir(), port: server.RANDOM_PORT}
	s.Resume()
	t.Cleanup(s.Stop)
	return s
}

// Resume starts the server after Stop.
func (s *Server) Resume() {
	s.t.Helper()
	options := &server.Options{}
	err := options.ProcessConfigString("server_name: test\n" + s.config)
	if err == nil {
		options.Host, options.Port, options.JetStream, options.StoreDir = "127.0.0.1", s.port, true, s.dir
		options.NoLog, options.NoSigs = true, true
		s.running, err = server.NewServer(options)
	}
	if err != nil {
		s.t.Fatal(err)
	}
	if s.running.Start(); !s.running.ReadyForConnections(30 * time.Second) {
		s.t.Fatal("NATS did not start")
	}
	s.Addr, s.port = s.running.Addr().String(), s.running.Addr().(*net.TCPAddr).Port
}

// Stop shuts the server down.
func (s *Server) Stop() {
	s.running.Shutdown()
	s.running.WaitForShutdown()
}

// Audit takes the audit service's place on the bus. The function that it returns lists what has arrived, without repeats.
func Audit(t testing.TB, b *bus.Bus) func() []*auditv1.Event {
	t.Helper()
	var mu sync.Mutex
	var stored []*auditv1.Event
	seen := map[string]bool{}
	_, err := b.Subscribe(bus.AuditSubject, func(request *nats.Msg) {
		var batch auditv1.EventBatch
		err := proto.Unmarshal(request.Data, &batch)
		mu.Lock()
		defer mu.Unlock()
		for _, event := range batch.GetEvents() {
			if !seen[event.GetId()] {
				seen[event.GetId()], stored = true, append(stored, event)
			}
		}
		reply, _ := proto.Marshal(&auditv1.EventBatchReply{Stored: err == nil})
		_ = request.Respond(reply)
	})
	if err != nil {
		t.Fatal(err)
	}
	return func() []*auditv1.Event {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(stored)
	}
}
