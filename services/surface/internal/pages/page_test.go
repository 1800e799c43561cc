package pages

import (
	"testing"

	"go.opentelemetry.io/otel/metric/noop"

	"github.com/postern/postern/internal/bus/bustest"
	"github.com/postern/postern/internal/platform/platformtest"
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
