// Command consumer prints a tenant's events as they happen, and on starting those that it missed.
// An application would here end a cache entry when a delegation is revoked, or send a push message when an approval waits.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/postern/postern/client"
)

type flags struct {
	URL      string `default:"nats://127.0.0.1:4222" help:"The NATS server: the gateway's POSTERN_NATS_LISTEN, or your own."`
	Name     string `required:"" help:"The name that you gave to 'postern nats consumer'."`
	Password string `required:"" help:"The password that it printed."`
}

func main() {
	parsed := kong.Parse(new(flags), kong.Name("consumer"), kong.DefaultEnvars("CONSUMER"))
	parsed.FatalIfErrorf(parsed.Run())
}

func (f *flags) Run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	conn, err := nats.Connect(f.URL, nats.UserInfo(f.Name, f.Password), nats.MaxReconnects(-1))
	if err != nil {
		return err
	}
	defer conn.Close()
	group, ctx := errgroup.WithContext(ctx)
	for _, stream := range []client.Stream{client.DelegationStream, client.SurfaceStream} {
		group.Go(func() error { return client.Consume(ctx, conn, stream, f.Name, show) })
	}
	return group.Wait()
}

func show(_ context.Context, event client.Event) error {
	var data struct{ AgentID, SessionID string }
	if err := json.Unmarshal(event.Data, &data); err != nil {
		return err
	}
	// Quoted, because users and agents choose their own names, and this goes to a terminal.
	_, err := fmt.Printf("%s %s.%s user=%q agent=%q session=%s\n",
		event.Time.Format(time.RFC3339), event.Service, event.Kind, event.UserID, data.AgentID, data.SessionID)
	return err
}
