// Command postern is the gateway, and the tools that go with it.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"
)

type commands struct {
	Demo        demoCommand        `cmd:"" help:"Try Postern: run the gateway and a Todo application, with no setup."`
	Serve       serveCommand       `cmd:"" help:"Run the gateway: all four services, or the ones named."`
	Health      healthCommand      `cmd:"" help:"Ask the gateway on this machine whether it is ready."`
	Conformance conformanceCommand `cmd:"" help:"Check a running gateway from outside, as after a deployment."`
	Agent       agentCommand       `cmd:"" help:"Be the agent, from a terminal."`
	Tenant      tenantCommand      `cmd:"" help:"Create, change and remove tenants and their keys, in a running gateway."`
	User        userCommand        `cmd:"" help:"Export or erase all that is stored about one user."`
	Audit       auditCommand       `cmd:"" help:"Read, export and verify a tenant's audit log."`
	Config      configCommand      `cmd:"" help:"Check a file of tenants."`
	Policy      policyCommand      `cmd:"" help:"Try a tenant's policy on a sample call."`
	Keygen      keygenCommand      `cmd:"" help:"Make a tenant's key, or an admin token."`
	Nats        natsCommand        `cmd:"" help:"Let programs read events from NATS."`

	Version kong.VersionFlag `help:"Print the version."`
}

func main() {
	if len(os.Args) == 1 {
		os.Args = append(os.Args, "--help")
	}
	tidyEnvironment()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// After the first signal, a second one ends the process at once.
	context.AfterFunc(ctx, stop)
	parser := kong.Must(&commands{},
		kong.Name("postern"),
		kong.Description("Postern lets an AI agent call the operations that a signed-in web page declares."),
		kong.Vars{"version": version()},
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
		kong.Bind(standardInput()),
		kong.BindTo(ctx, (*context.Context)(nil)))
	parsed, err := parser.Parse(os.Args[1:])
	if misuse, ok := errors.AsType[*kong.ParseError](err); ok {
		// Kong's own usage on error goes to standard output, where a script expects a key or JSON.
		words := []string{"--help"}
		for node := misuse.Context.Selected(); node != nil && node.Parent != nil; node = node.Parent {
			words = append([]string{node.Name}, words...)
		}
		err = fmt.Errorf("%w\nSee: %s %s", err, ownCommand(), strings.Join(words, " "))
	}
	parser.FatalIfErrorf(err)
	if err := parsed.Run(); err != nil {
		fmt.Fprintln(os.Stderr, "postern:", err)
		os.Exit(1)
	}
}

// tidyEnvironment trims our variables and removes the blank ones, as a template or a file with CRLF leaves them.
// Kong takes a blank for a value, and a blank host would mean every interface.
func tidyEnvironment() {
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		if !strings.HasPrefix(name, "POSTERN_") && !strings.HasPrefix(name, "SURFACE_") {
			continue
		}
		// Neither call can fail for a name that is in the environment.
		if value = strings.TrimSpace(value); value == "" {
			_ = os.Unsetenv(name)
		} else {
			_ = os.Setenv(name, value)
		}
	}
}

// ownCommand is how to run this program again. After `go run`, no postern is on PATH.
func ownCommand() string {
	if strings.Contains(os.Args[0], "go-build") {
		return "go run ./cmd/postern"
	}
	return shellWord(os.Args[0])
}
