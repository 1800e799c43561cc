package main

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/sync/singleflight"

	"github.com/postern/postern/internal/mcptools"
	"github.com/postern/postern/internal/wire"
)

const askForCode = ` Ask the user to press "Connect an agent" in the page and give you the code, then call ` + mcptools.Pair + "."

// relay is a stdio MCP server whose tools are those of the gateway's /mcp/v2, or of its /mcp/tools.
type relay struct {
	keeper *tokenKeeper
	server *mcp.Server
	http   http.Client
	v2     bool
	path   string
	// fixed are the gateway's tools that need no page, and look names the one that shows the page.
	fixed []*mcp.Tool
	look  string
	// listed is the gateway's list as the host last got it: empty if that failed, and nil until the host asks.
	listed atomic.Pointer[string]
	// bare means that the host's list has no capability in it.
	bare atomic.Bool
	// claims holds those that wait for the person, by code.
	claims singleflight.Group
}

func newRelay(keeper *tokenKeeper, v2 bool) *relay {
	r := &relay{keeper: keeper, v2: v2}
	if v2 {
		r.server, r.path, r.fixed, r.look = mcptools.NewServerV2(version()), "/mcp/v2", mcptools.V2(), mcptools.Look
	} else {
		r.server, r.path, r.fixed, r.look = mcptools.NewServer(version(), true), "/mcp/tools", mcptools.Fixed(), mcptools.Describe
	}
	// A redirect would send the call again, and the token elsewhere.
	r.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	r.listChanged()
	r.server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			if call, ok := request.(*mcp.CallToolRequest); ok && call.Params.Name != mcptools.Pair {
				return r.call(ctx, call), nil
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

func (r *relay) run(ctx context.Context) error {
	var listening sync.WaitGroup
	defer listening.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if r.v2 {
		listening.Go(func() { r.listen(ctx) })
	}
	return r.server.Run(ctx, &mcp.StdioTransport{})
}

// listChanged tells the host to list again, which the SDK does whenever a tool is added.
func (r *relay) listChanged() { r.server.AddTool(pairTool, r.pair) }

func textResult(text string, isError bool) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}, IsError: isError}
}

// tools has the fixed ones even before pairing, for a host that lists only once.
func (r *relay) tools(ctx context.Context) []*mcp.Tool {
	result, err := r.exchange(ctx, "tools/list", struct{}{}, nil)
	if errors.Is(err, errNoV2) {
		sayTo(os.Stderr, "postern: %s.\n", err.Error())
	}
	listed := member(result, "tools")
	var tools []*mcp.Tool
	if json.Unmarshal(listed, &tools) != nil || slices.Contains(tools, nil) {
		listed, tools = nil, slices.SortedFunc(slices.Values(r.fixed), func(a, b *mcp.Tool) int { return strings.Compare(a.Name, b.Name) })
	}
	// The SDK's maps would lose the order of a schema's properties.
	spelled, _ := wire.List(listed)
	for i, tool := range spelled {
		tools[i].InputSchema = json.RawMessage(member(tool, "inputSchema"))
	}
	r.listed.Store(new(string(listed)))
	r.bare.Store(len(tools) <= len(r.fixed))
	return tools
}

func (r *relay) call(ctx context.Context, call *mcp.CallToolRequest) *mcp.CallToolResult {
	params, hostsToken := mcp.CallToolParamsRaw{Name: call.Params.Name, Arguments: call.Params.Arguments}, call.Params.GetProgressToken()
	if hostsToken != nil {
		params.Meta = mcp.Meta{"progressToken": "relay"} // the stream is this call's alone
	}
	raw, err := r.exchange(ctx, "tools/call", params, func(report wire.Raw) {
		var progress mcp.ProgressNotificationParams
		if hostsToken != nil && ctx.Err() == nil && json.Unmarshal(report, &progress) == nil {
			progress.ProgressToken = hostsToken
			_ = call.Session.NotifyProgress(ctx, &progress) // a host that has gone misses the result too
		}
	})
	var result mcp.CallToolResult
	if err == nil && json.Unmarshal(raw, &result) != nil {
		err = errUnanswered
	}
	switch {
	case errors.Is(err, errNotPaired):
		return textResult("Nothing was run: "+err.Error()+"."+askForCode, true)
	case errors.Is(err, errUnanswered):
		return textResult("The call may have run: "+err.Error()+". Call "+r.look+" before you repeat it.", true)
	case err != nil:
		return textResult("Nothing was run: "+err.Error(), true)
	}
	if data := member(raw, "structuredContent"); data != nil {
		result.StructuredContent = json.RawMessage(data) // with its numbers as they were spelled
		// /mcp/tools announces nothing, so its results have to tell.
		if !r.v2 && (!result.IsError && r.bare.Swap(false) || tellsOfChange(data)) {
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

// member finds nothing in an object that is garbled or cut short, so such an answer counts as one that did not arrive.
func member(value wire.Raw, path ...string) wire.Raw {
	for _, name := range path {
		object, whole := wire.Members(value)
		if !whole {
			return nil
		}
		value = object.Get(name)
	}
	return value
}
