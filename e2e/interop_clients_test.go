package e2e_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/postern/postern/e2e/internal/rig"
	"github.com/postern/postern/internal/database/databasetest"
)

// interopClient is an MCP client that shares no code with the other.
type interopClient interface {
	// connect returns the MCP revision that was agreed.
	connect(url, token string) (string, error)
	call(tool, arguments string) (string, error)
	// start calls without waiting, and drop closes the transport under that call.
	start(tool, arguments string)
	drop()
}

type goClient struct {
	t       *testing.T
	token   string
	session *mcp.ClientSession
	ctx     context.Context
	cancel  context.CancelFunc
}

func (c *goClient) RoundTrip(r *http.Request) (*http.Response, error) {
	if r = r.Clone(c.ctx); c.token != "" {
		r.Header.Set("Authorization", "Bearer "+c.token)
	}
	return http.DefaultTransport.RoundTrip(r)
}

func (c *goClient) connect(url, token string) (string, error) {
	next := &goClient{t: c.t, token: token}
	next.ctx, next.cancel = context.WithCancel(c.t.Context())
	session, err := mcp.NewClient(&mcp.Implementation{Name: "interop", Version: "1"}, nil).Connect(next.ctx,
		&mcp.StreamableClientTransport{Endpoint: url, HTTPClient: &http.Client{Transport: next}}, nil)
	if err != nil {
		return "", err
	}
	c.session, c.cancel = session, next.cancel
	c.t.Cleanup(func() { _ = session.Close() })
	return session.InitializeResult().ProtocolVersion, nil
}

func (c *goClient) call(tool, arguments string) (string, error) {
	return (&storyAgent{t: c.t, session: c.session}).try(tool, arguments)
}

func (c *goClient) start(tool, arguments string) {
	go (&storyAgent{t: c.t, session: c.session}).try(tool, arguments) //nolint:errcheck // it is dropped
}

func (c *goClient) drop() { c.cancel() }

type nodeClient struct {
	steps   *json.Encoder
	answers *json.Decoder
}

func startNodeClient(t *testing.T) interopClient {
	t.Helper()
	return startNodeScript(t, "testdata/interop/client.js")
}

func startNodeScript(t *testing.T, script string) nodeClient {
	t.Helper()
	cmd := exec.Command(rig.Need(t, "node"), script)
	if _, err := os.Stat(filepath.Join(rig.Root(), "node_modules", "@modelcontextprotocol", "sdk")); err != nil {
		databasetest.Missing(t, "the TypeScript MCP SDK (run npm ci)")
	}
	cmd.Stderr = t.Output()
	stdin, err1 := cmd.StdinPipe()
	stdout, err2 := cmd.StdoutPipe()
	if err := errors.Join(err1, err2, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	return nodeClient{json.NewEncoder(stdin), json.NewDecoder(stdout)}
}

func (c nodeClient) step(step map[string]any) (string, error) {
	var answer struct{ Text, Error string }
	err := errors.Join(c.steps.Encode(step), c.answers.Decode(&answer))
	if answer.Error != "" {
		err = errors.New(answer.Error)
	}
	return answer.Text, err
}

func (c nodeClient) connect(url, token string) (string, error) {
	return c.step(map[string]any{"do": "connect", "url": url, "token": token})
}

func (c nodeClient) call(tool, arguments string) (string, error) {
	return c.step(map[string]any{"do": "call", "name": "pling_surface_" + tool, "input": json.RawMessage(arguments)})
}

func (c nodeClient) start(tool, arguments string) {
	_, _ = c.step(map[string]any{"do": "start", "name": "pling_surface_" + tool, "input": json.RawMessage(arguments)})
}

func (c nodeClient) drop() { _, _ = c.step(map[string]any{"do": "drop"}) }
