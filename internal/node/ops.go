package node

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/postern/postern/internal/httpio"
	"github.com/postern/postern/internal/telemetry"
)

// lastExport is how long a collector that is down can hold up the end of the process.
const lastExport = 3 * time.Second

func (n *Node) startTelemetry(ctx context.Context) (err error) {
	name := "postern"
	if len(n.config.Services) == 1 {
		name += "-" + n.config.Services[0]
	}
	n.telemetry, err = telemetry.Start(ctx, telemetry.Config{Name: name, Version: n.config.Version, Scraped: n.config.OpsAddr != "", Log: n.config.Log})
	if err != nil {
		return err
	}
	n.undo = append(n.undo, func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastExport)
		defer cancel()
		if err := n.telemetry.Stop(ctx); err != nil {
			n.config.Log.Warn("the last telemetry was not exported", "error", err)
		}
	})
	if n.config.Traces != nil {
		n.telemetry.Traces = n.config.Traces
	}
	if n.config.Metrics != nil {
		n.telemetry.Metrics = n.config.Metrics
	}
	servers, clients, err := n.telemetry.Interceptors()
	n.Routes, n.clientInterceptors = newRoutes(servers), clients
	return err
}

// listenOps serves /metrics and the probes, which take no key, on a port of its own.
func (n *Node) listenOps(ctx context.Context) error {
	if n.config.OpsAddr == "" {
		return nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", n.config.OpsAddr)
	if err != nil {
		return fmt.Errorf("%w; --ops-addr takes a free host and port, such as 127.0.0.1:9464", err)
	}
	n.OpsURL = "http://" + listener.Addr().String()
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", n.telemetry.Scrape)
	for _, probe := range []string{"GET /livez", "GET /readyz"} {
		mux.HandleFunc(probe, func(w http.ResponseWriter, r *http.Request) { n.answerProbe(w, r) })
	}
	server := &http.Server{Handler: mux, ReadHeaderTimeout: httpio.SlowPeer, WriteTimeout: httpio.SlowPeer, IdleTimeout: 2 * time.Minute}
	n.accept(server.Serve, listener)
	n.undo = append(n.undo, func() { _ = server.Close() })
	return nil
}
