// Command todo runs the Todo example against a gateway that runs elsewhere.
package main

import (
	"context"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/postern/postern/client"
	"github.com/postern/postern/examples/todo"
)

type flags struct {
	Addr             string `default:"127.0.0.1:5220" help:"The address to listen on. Its origin must be one of the tenant's."`
	Database         string `default:"todo.db" help:"The SQLite file."`
	GatewayURL       string `default:"http://127.0.0.1:5219" help:"The gateway's address."`
	PublicGatewayURL string `placeholder:"URL" help:"The gateway's address for browsers, if it is another."`
	Tenant           string `default:"demo" help:"The tenant's id."`
	Key              string `required:"" help:"A key of the tenant with the role backend, from 'postern keygen'."`
	SecureCookie     bool   `help:"Browsers reach the application over HTTPS."`
}

func main() {
	parsed := kong.Parse(new(flags), kong.Name("todo"), kong.DefaultEnvars("TODO"))
	parsed.FatalIfErrorf(parsed.Run())
}

func (f *flags) Run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	app, err := todo.Open(ctx, todo.Config{
		Gateway:          client.BackendConfig{URL: f.GatewayURL, Tenant: f.Tenant, Key: f.Key},
		PublicGatewayURL: f.PublicGatewayURL, Database: f.Database, SecureCookie: f.SecureCookie,
	})
	if err != nil {
		return err
	}
	defer app.Close()
	listener, err := net.Listen("tcp", f.Addr)
	if err != nil {
		return err
	}
	slog.Info("serving", "url", "http://"+listener.Addr().String())
	return app.Serve(ctx, listener)
}
