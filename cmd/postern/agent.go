package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/postern/postern/client"
	"github.com/postern/postern/internal/wire"
)

// agentPatience bounds one exchange. The gateway gives up on a page well before it.
const agentPatience = 2 * time.Minute

type agentCommand struct {
	File string `env:"POSTERN_AGENT_FILE" placeholder:"FILE" help:"Where the token is kept. Default: postern/agent.json in your configuration folder."`

	Pair     agentPairCommand     `cmd:"" help:"Claim the code that a page shows, and keep the token."`
	Describe agentDescribeCommand `cmd:"" help:"Show what the page holds, and what you may do."`
	Invoke   agentInvokeCommand   `cmd:"" help:"Do something in the page, waiting for an approval if it needs one."`
	Status   agentStatusCommand   `cmd:"" help:"Show whether you are still connected, or how a call ended."`
	MCP      agentMCPCommand      `cmd:"" name:"mcp" help:"Be an MCP server on stdio, for a desktop host."`
}

type agentPairCommand struct {
	Code  []string      `arg:"" help:"The pairing code."`
	URL   string        `env:"POSTERN_URL" default:"http://127.0.0.1:5219" help:"The gateway's address, which the page shows with the code."`
	Name  string        `default:"terminal" help:"The name that the person sees."`
	Scope []string      `placeholder:"ENTRY" help:"Ask for only these capabilities, not all that the page offers."`
	TTL   time.Duration `help:"Ask for a shorter session, such as 30m."`
	Stay  bool          `help:"Stay connected through new tabs and sign-ins. You confirm this in the page."`
}

func (c *agentPairCommand) Run(ctx context.Context, parent *agentCommand) error {
	if c.TTL < 0 {
		return errors.New("--ttl must be positive")
	}
	path, err := parent.path()
	if err != nil {
		return err
	}
	patience := agentPatience
	if c.Stay {
		patience = time.Hour // the gateway ends the wait, when the code does
		fmt.Fprintln(os.Stderr, "Confirm in the page that this agent may stay connected.")
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	saved := savedAgent{URL: c.URL}
	// The code works once, so it is spent only when the token has a place to go.
	err = saveSecret(path, func() (any, error) {
		saved.Session, err = client.Pair(ctx, client.PairRequest{URL: c.URL, Code: strings.Join(c.Code, ""), AgentID: c.Name, Scope: c.Scope, TTL: c.TTL, StayConnected: c.Stay})
		if failure, ok := errors.AsType[*client.Error](err); ok && failure.Status == http.StatusNotFound && !errors.Is(err, client.ErrPairingInvalid) {
			return nil, fmt.Errorf("%w\n--url takes the address that the page shows under \"Gateway\", not the one for MCP or the page's own", parent.advise(err))
		}
		return saved, parent.advise(err)
	})
	if err != nil {
		return err
	}
	showSession(saved)
	say("  Token    in %s, which only you can read\n", path)
	say("\nNext:\n  %[1]s describe   # see the page, and what you may do\n  %[1]s mcp        # hand this session to an MCP host\n", parent.command())
	return nil
}

type agentDescribeCommand struct {
	Record []string `placeholder:"ID" help:"Show only these records."`
	Offset int      `help:"Skip this many records."`
	Limit  *int     `help:"Show this many records, from 1 to 100. Default: 8."`
	JSON   bool     `help:"Print the description as JSON."`
}

func (c *agentDescribeCommand) Run(ctx context.Context, parent *agentCommand) error {
	query := client.Query{Records: c.Record, Offset: c.Offset}
	if c.Limit != nil {
		if query.Limit = *c.Limit; query.Limit < 1 {
			return errors.New("--limit must be at least 1")
		}
	}
	agent, _, err := parent.load()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, agentPatience)
	defer cancel()
	description, err := agent.Describe(ctx, query)
	switch {
	case err != nil:
		return parent.reportCall(nil, err, c.JSON)
	case c.JSON:
		showJSON(description.Body)
	default:
		parent.showDescription(description, c.Offset, len(c.Record) == 0)
	}
	return nil
}

type agentInvokeCommand struct {
	Capability string   `arg:"" help:"A capability that 'describe' lists."`
	Input      []string `arg:"" optional:"" help:"name=text for a string, name:=JSON for any other value, or one JSON object."`
	ID         string   `help:"Name the call. The gateway refuses an id that it has lately sent, so a retry is then safe."`
	NoWait     bool     `help:"Do not wait for an approval."`
	JSON       bool     `help:"Print the response envelope as JSON."`
}

func (c *agentInvokeCommand) Run(ctx context.Context, parent *agentCommand) error {
	input, err := parseInput(c.Input)
	if err != nil {
		return err
	}
	agent, _, err := parent.load()
	if err != nil {
		return err
	}
	sending, cancel := context.WithTimeout(ctx, agentPatience)
	defer cancel()
	outcome, err := agent.Invoke(sending, client.Call{ID: c.ID, Capability: c.Capability, Input: input})
	if err == nil && !c.NoWait {
		outcome, err = awaitCall(ctx, agent, outcome)
	}
	return parent.reportCall(outcome, err, c.JSON)
}

// parseInput keeps JSON as it was typed, so that a number is not rounded on its way.
func parseInput(args []string) (map[string]wire.Raw, error) {
	input := map[string]wire.Raw{}
	if len(args) == 1 && strings.HasPrefix(strings.TrimSpace(args[0]), "{") {
		if err := wire.Decode([]byte(args[0]), &input); err != nil {
			return nil, fmt.Errorf("the input %w", err)
		}
		return input, nil
	}
	for _, arg := range args {
		name, text, found := strings.Cut(arg, "=")
		name, isJSON := strings.CutSuffix(name, ":")
		switch {
		case !found || name == "":
			return nil, fmt.Errorf(`%q is not name=text or name:=JSON. Put text with spaces in quotes: title="Buy milk"`, arg)
		case input[name] != nil:
			return nil, fmt.Errorf("the input names %q twice", name)
		case isJSON && !json.Valid([]byte(text)):
			return nil, fmt.Errorf("what follows := in %q is not JSON. For text, use = alone", arg)
		case isJSON:
			input[name] = wire.Raw(text)
		default:
			input[name] = wire.Encode(text)
		}
	}
	return input, nil
}

func awaitCall(ctx context.Context, agent *client.Agent, outcome *client.Outcome) (*client.Outcome, error) {
	if outcome.State == client.Done {
		return outcome, nil
	}
	showPending(outcome)
	ended, err := agent.Wait(ctx, outcome.RequestID)
	if errors.Is(err, client.ErrNoAnswer) {
		err = errors.Join(err, client.ErrOutcomeUnknown)
	}
	return ended, err
}

type agentStatusCommand struct {
	Request string `arg:"" optional:"" help:"The id of an earlier call."`
	Wait    bool   `help:"Wait until that call has ended."`
	JSON    bool   `help:"Print that call's response envelope as JSON, or until there is one its status."`
}

func (c *agentStatusCommand) Run(ctx context.Context, parent *agentCommand) error {
	if c.Request == "" && (c.Wait || c.JSON) {
		return errors.New("--wait and --json need the id of a call")
	}
	agent, saved, err := parent.load()
	if err != nil {
		return err
	}
	asking, cancel := context.WithTimeout(ctx, agentPatience)
	defer cancel()
	if c.Request != "" {
		outcome, err := agent.Status(asking, c.Request)
		if err == nil && c.Wait {
			outcome, err = awaitCall(ctx, agent, outcome)
		}
		return parent.reportCall(outcome, err, c.JSON)
	}
	description, err := agent.Describe(asking, client.Query{Limit: 1})
	if err != nil {
		return parent.advise(err)
	}
	showSession(saved)
	say("  Page     %s, open now\n", description.App)
	return nil
}
