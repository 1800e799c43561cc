package mcpapi

import (
	"net/http"
	"strconv"

	"github.com/postern/postern/internal/wire"
)

// toolCall is a JSON-RPC message, as far as it is a tools/call.
//
// The SDK builds a whole session for each stateless request, which costs several times what the rest of a call does.
// So the plainest form of a call is answered here. Anything else goes to the SDK, and a test holds the two equal.
type toolCall struct {
	id        wire.Raw
	tool      string
	arguments wire.Raw
	// plain means that the message has no member beyond those above.
	plain bool
}

func readCall(body []byte) toolCall {
	message, _ := wire.Members(body)
	params, _ := wire.Members(message.Get("params"))
	if message.Text("method") != "tools/call" {
		return toolCall{}
	}
	call := toolCall{id: message.Get("id"), tool: params.Text("name"), arguments: params.Get("arguments")}
	call.plain = len(message) == 4 && message.Text("jsonrpc") == "2.0" && isPlainID(call.id) && len(params) == 2 && call.arguments.Kind() == '{'
	return call
}

// isPlainID accepts the ids that the SDK echoes as they are spelled.
func isPlainID(id wire.Raw) bool {
	if text, ok := wire.String(id); ok {
		return string(id) == `"`+text+`"`
	}
	number, err := strconv.ParseInt(string(id), 10, 32)
	return err == nil && strconv.FormatInt(number, 10) == string(id)
}

func (c toolCall) isPlain(r *http.Request) bool {
	if !c.plain || r.Method != http.MethodPost || r.Header["Last-Event-Id"] != nil || c.tool != invokeTool && c.tool != describeTool && c.tool != statusTool {
		return false
	}
	switch r.Header.Get("Mcp-Protocol-Version") {
	case "", "2025-03-26", "2025-06-18", "2025-11-25":
		return true
	}
	return false
}

func (c toolCall) reply(r result) wire.Raw {
	reply := make(wire.Raw, 0, 128+len(r.text)+5*len(r.data)/2)
	reply = append(append(reply, `{"jsonrpc":"2.0","id":`...), c.id...)
	reply = wire.AppendString(append(reply, `,"result":{"content":[{"type":"text","text":`...), r.content())
	reply = append(append(reply, `}],"structuredContent":`...), r.data...)
	if r.isError {
		reply = append(reply, `,"isError":true`...)
	}
	return append(reply, "}}"...)
}
