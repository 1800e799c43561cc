package pages

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"go.opentelemetry.io/otel/metric/noop"

	"github.com/postern/postern/internal/bus/bustest"
	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/database/databasetest"
	"github.com/postern/postern/internal/fair"
	"github.com/postern/postern/internal/platform/platformtest"
	"github.com/postern/postern/internal/wire"
	"github.com/postern/postern/services/surface/internal/delegationclient"
	"github.com/postern/postern/services/surface/internal/envelope"
	"github.com/postern/postern/services/surface/internal/journal"
	"github.com/postern/postern/services/surface/internal/metrics"
	"github.com/postern/postern/services/surface/internal/store"
)

type recordedConn struct {
	frames int
	closed Closing
}

func (c *recordedConn) Write([]byte) error { c.frames++; return nil }

func (c *recordedConn) Close(why Closing) { c.closed = why }

func TestACallIsNotSentToAPageWhoseCloseWaitsForItsTurn(t *testing.T) {
	env := platformtest.Env(t, bustest.Start(t, "").Addr)
	measures, err := metrics.New(env.Meter, env.Settings)
	if err != nil {
		t.Fatal(err)
	}
	h, conn := NewHub(env, nil, journal.New(nil, env.Log, noop.Int64Counter{}), delegationclient.New(nil), measures, nil, ""), &recordedConn{}
	defer h.Stop()
	page := newPage(h, store.Page{ID: "p", Tenant: "acme"}, 1, conn)
	h.seat(page)
	page.Cut(BadFrame)
	status := h.Submit(t.Context(), Call{ID: "ask", Session: delegationclient.Session{PageSessionID: "p"}, Request: envelope.Request{ID: "1", Method: envelope.Describe}})
	if status.Answer.Executed != "no" || conn.frames > 0 || conn.closed != BadFrame || h.page("p") != nil {
		t.Errorf("the answer is %s, and the connection %+v", status.Answer.JSON, conn)
	}
}

func TestAPageWhoseTenantHasAFullQueueIsToldToTryAgain(t *testing.T) {
	env, config := platformtest.Env(t, bustest.Start(t, "").Addr), databasetest.Postgres(t)
	config.Connections = 2 // of which one tenant gets one
	var err error
	if env.DB, err = database.Open(t.Context(), config, "surface"); err != nil {
		t.Fatal(err)
	}
	defer env.DB.Close()
	records, err := store.Open(t.Context(), env)
	if err != nil {
		t.Fatal(err)
	}
	var work sync.WaitGroup
	defer work.Wait()
	acme, leave := context.WithCancel(fair.For(t.Context(), "acme"))
	defer leave()
	holding, full := make(chan struct{}), make(chan struct{})
	work.Go(func() {
		_ = env.DB.Write(acme, func(*database.Tx) error { close(holding); <-acme.Done(); return nil })
	})
	<-holding
	for range fair.MaxWaiting + 1 {
		work.Go(func() {
			if errors.Is(env.DB.Ping(acme), fair.ErrBusy) {
				close(full)
			}
		})
	}
	select {
	case <-full:
	case <-time.After(database.Timeout):
		t.Fatal("the queue did not fill")
	}

	h, conn := &Hub{env: env, store: records}, &recordedConn{}
	if _, _, err := h.Connect(acme, store.Page{ID: "p", Tenant: "acme"}, conn, wire.Object{}); !errors.Is(err, fair.ErrBusy) || conn.closed != Outage {
		t.Errorf("it failed with %v, and closed the socket with %+v", err, conn.closed)
	}
}
