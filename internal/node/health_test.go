package node_test

import (
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postern/postern/internal/database/databasetest"
	"github.com/postern/postern/internal/gatewaytest"
	"github.com/postern/postern/internal/node/nodetest"
)

// Each would otherwise queue for a connection, ahead of the commits that all tenants share.
func TestProbesThatComeTogetherShareTheirLookAtTheDatabase(t *testing.T) {
	t.Parallel()
	proxy := databasetest.NewProxy(t, databasetest.Postgres(t))
	g := gatewaytest.Gateway{T: t, URL: nodetest.Start(t, nodetest.Config(t, proxy.Config)).URL}
	proxy.Delay.Store(int64(20 * time.Millisecond))
	for name, ready := range map[string]func() bool{
		"/readyz": func() bool { return g.Do(http.MethodGet, "/readyz", nil).Status == http.StatusOK },
		"gRPC's health": func() bool {
			return strings.HasSuffix(g.Do(http.MethodPost, "/grpc.health.v1.Health/Check", object{}).Text("status"), "STATUS_SERVING")
		},
	} {
		const probes = 300
		var asking sync.WaitGroup
		var told atomic.Int64
		before := proxy.Sends.Load()
		for range probes {
			asking.Go(func() {
				if ready() {
					told.Add(1)
				}
			})
		}
		asking.Wait()
		// Alone, each asks four services' databases. The services' chores are counted too.
		if sends := proxy.Sends.Load() - before; told.Load() == 0 || sends > 2*told.Load() {
			t.Errorf("%d of %d probes of %s heard that it is ready, and the database was sent %d pieces", told.Load(), probes, name, sends)
		}
	}
}
