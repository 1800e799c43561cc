package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/sync/singleflight"

	"github.com/postern/postern/internal/mcptools"
	"github.com/postern/postern/internal/wire"
)

const (
	// relayPatience is for a gateway that has gone silent. One that works answers within 45 s, and hosts give up at about 60.
	relayPatience = 50 * time.Second
	maxRelayed    = 16 << 20
	askForCode    = ` Ask the user to press "Connect an agent" in the page and give you the code, then call ` + mcptools.Pair + "."
)

// relay is a stdio MCP server whose tools are those of the gateway's /mcp/tools.
type relay struct {
	keeper *tokenKeeper
	server *mcp.Server
	http   http.Client
	// bare means that the host's list has no capability in it.
	bare atomic.Bool
	// claims holds those that wait for the person, by code.
	claims singleflight.Group
}

func newRelay(keeper *tokenKeeper) *relay {
	r := &relay{keeper: keeper}
	// A redirect would send the call again, and the token elsewhere.
	r.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	r.server = mcptools.NewServer(version(), true)
	r.listChanged()
	r.server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			if call, ok := request.(*mcp.CallToolRequest); ok && call.Params.Name != mcptools.Pair {
				return r.call(ctx, call.Params), nil
			}
			result, err := next(ctx, method, request)
			if list, ok := result.(*mcp.ListToolsResult); ok && err == nil {
				list.Tools = append(list.Tools, r.tools(ctx)...)
			}
			return result, err
		}
	})
	return r
}

// listChanged tells the host to list again, which the SDK does whenever a tool is added.
func (r *relay) listChanged() { r.server.AddTool(pairTool, r.pair) }

func textResult(text string, isError bool) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}, IsError: isError}
}

// tools has the fixed ones even before pairing, for a host that lists only once.
func (r *relay) tools(ctx context.Context) []*mcp.Tool {
	var list mcp.ListToolsResult
	fixed := mcptools.Fixed()
	if result, err := r.exchange(ctx, "tools/list", struct{}{}); err != nil || json.Unmarshal(result, &list) != nil {
		list.Tools = slices.SortedFunc(slices.Values(fixed), func(a, b *mcp.Tool) int { return strings.Compare(a.Name, b.Name) })
	}
	r.bare.Store(len(list.Tools) <= len(fixed))
	return list.Tools
}

func (r *relay) call(ctx context.Context, params *mcp.CallToolParamsRaw) *mcp.CallToolResult {
	raw, err := r.exchange(ctx, "tools/call", mcp.CallToolParamsRaw{Name: params.Name, Arguments: params.Arguments})
	var result mcp.CallToolResult
	if err == nil && json.Unmarshal(raw, &result) != nil {
		err = errUnanswered
	}
	switch {
	case errors.Is(err, errNotPaired):
		return textResult("Nothing was run: "+err.Error()+"."+askForCode, true)
	case errors.Is(err, errUnanswered):
		return textResult("The call may have run: "+err.Error()+". Describe the page before you repeat it.", true)
	case err != nil:
		return textResult("Nothing was run: "+err.Error(), true)
	}
	if data := member(raw, "structuredContent"); data != nil {
		result.StructuredContent = json.RawMessage(data) // with its numbers as they were spelled
		if !result.IsError && r.bare.Swap(false) || tellsOfChange(data) {
			r.listChanged()
		}
	}
	return &result
}

// tellsOfChange reports whether a status view shows that the page's capabilities have changed.
func tellsOfChange(view wire.Raw) bool {
	refusal := string(member(view, "response", "error", "code"))
	return member(view, "response", "after", "capabilities") != nil || refusal == `"CAPABILITY_NOT_EXPOSED"` || refusal == `"PAGE_CHANGED"` ||
		string(member(view, "response", "result", "error", "code")) == `"ACTION_NOT_FOUND"`
}

func member(value wire.Raw, path ...string) wire.Raw {
	for _, name := range path {
		object, _ := wire.Members(value)
		value = object.Get(name)
	}
	return value
}

var errUnanswered = errors.New("the gateway's answer did not arrive")

// exchange returns a JSON-RPC result. It sends a request again only after a 401, which ran nothing, and with a newer token.
func (r *relay) exchange(ctx context.Context, method string, params any) (wire.Raw, error) {
	ctx, cancel := context.WithTimeout(ctx, relayPatience)
	defer cancel()
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false) // escapes would count against the gateway's size limit
	if err := encoder.Encode(map[string]any{"jsonrpc": "2.0", "id": 1, "method": method, "params": params}); err != nil {
		return nil, err
	}
	for tried := ""; ; {
		saved, err := r.keeper.current(ctx)
		if err != nil {
			return nil, err
		}
		if saved.Session.Token == tried {
			return nil, fmt.Errorf("%w, since its session has ended", errNotPaired)
		}
		tried = saved.Session.Token
		status, answer, err := r.post(ctx, saved, body.Bytes())
		problem, _ := wire.String(member(answer, "error", "message"))
		dial, _ := errors.AsType[*net.OpError](err)
		switch result := member(answer, "result"); {
		case dial != nil && dial.Op == "dial":
			return nil, fmt.Errorf("the gateway at %s cannot be reached: %w", saved.URL, dial)
		case err != nil:
			return nil, fmt.Errorf("%w (%w)", errUnanswered, err)
		case status == http.StatusUnauthorized:
		case result != nil:
			return result, nil
		case problem != "" && status < http.StatusInternalServerError:
			return nil, errors.New(problem)
		default:
			return nil, fmt.Errorf("%w (%s)", errUnanswered, strings.TrimSpace(fmt.Sprint("HTTP ", status, " ", problem)))
		}
	}
}

func (r *relay) post(ctx context.Context, saved savedAgent, body []byte) (status int, answer wire.Raw, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, saved.URL+"/mcp/tools", bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	request.GetBody = nil // so that net/http cannot send it again
	request.Header = http.Header{"Authorization": {"Bearer " + saved.Session.Token}, "Content-Type": {"application/json"}, "Accept": {"application/json"}}
	response, err := r.http.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	answer, err = io.ReadAll(io.LimitReader(response.Body, maxRelayed))
	return response.StatusCode, answer, err
}
