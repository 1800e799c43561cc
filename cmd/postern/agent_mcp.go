package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type agentMCPCommand struct {
	URL    string        `env:"POSTERN_URL" help:"The gateway's address. Default: that of the last pairing, or else http://127.0.0.1:5219."`
	Code   string        `help:"Claim this pairing code at the start, unless it was claimed before. Without it, give the code to the model."`
	Name   string        `default:"MCP host" help:"The name that the person sees."`
	Rotate time.Duration `default:"1h" help:"Replace the token when it is this old. 0 means never."`
	Print  string        `enum:",stdio,http" default:"" placeholder:"stdio|http" help:"Print an mcpServers entry and exit: one that starts this server, or one with the gateway's address and the token."`
}

func (c *agentMCPCommand) Run(ctx context.Context, parent *agentCommand) error {
	path, err := parent.path()
	if err == nil {
		path, err = filepath.Abs(path)
	}
	c.URL = strings.TrimRight(strings.TrimSpace(c.URL), "/")
	switch {
	case err != nil:
		return err
	case c.Rotate < 0:
		return errors.New("--rotate must be 0 or more")
	case c.Print == "http":
		_, saved, err := parent.load()
		if err != nil {
			return err
		}
		return showServer(map[string]any{"type": "http", "url": saved.Session.MCPURL, "headers": map[string]string{"Authorization": "Bearer " + saved.Session.Token}})
	case c.Print == "stdio":
		return c.showStdioEntry(path)
	}
	if input, err := os.Stdin.Stat(); err == nil && input.Mode()&os.ModeCharDevice != 0 {
		say("This is an MCP server for a host to start, with its own input. Put this in the host's configuration:\n\n")
		return c.showStdioEntry(path)
	}

	keeper := &tokenKeeper{file: agentCommand{File: path}, url: c.URL, name: c.Name, rotate: c.Rotate}
	if c.Code != "" {
		// The server still starts: a host shows little of why one did not, and the model can take a new code.
		if _, err := keeper.pair(ctx, c.Code); err != nil {
			sayTo(os.Stderr, "postern: --code was not claimed: %s\n", err.Error())
		}
	}
	if err := newRelay(keeper).server.Run(ctx, &mcp.StdioTransport{}); ctx.Err() == nil {
		return err
	}
	return nil
}

// showStdioEntry names the program and the file in full, since hosts start servers with a PATH and a folder of their own.
func (c *agentMCPCommand) showStdioEntry(path string) error {
	program, err := os.Executable()
	args := []string{"agent", "mcp", "--file", path}
	if c.URL != "" {
		args = append(args, "--url", c.URL)
	}
	return cmp.Or(err, showServer(map[string]any{"command": program, "args": args}))
}

func showServer(server map[string]any) error {
	entry, err := json.Marshal(map[string]any{"mcpServers": map[string]any{"postern": server}})
	showJSON(entry)
	return err
}
