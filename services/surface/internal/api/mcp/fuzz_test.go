package mcp

import (
	"encoding/json"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/postern/postern/internal/wire"
)

// A message that is answered without the SDK is one that the SDK reads as a call of the same tool, and the answer has its id.
func FuzzPlainCall(f *testing.F) {
	f.Add([]byte(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","arguments":{}}}`))
	f.Add([]byte(`{"id":"x","params":{"arguments":{"n":1},"name":"\u0061"},"method":"tools/call","jsonrpc":"2.0"}`))
	f.Add([]byte(`{"jsonrpc":"2.0","id":1,"id":2,"method":"tools/call","params":{"name":"a","name":"b"}}`))
	f.Add([]byte(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"_meta":{"progressToken":1},"name":"a","arguments":{}}}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		call := readMessage(body)
		if !call.plain || !json.Valid(body) {
			return
		}
		message, err := jsonrpc.DecodeMessage(body)
		request, ok := message.(*jsonrpc.Request)
		var params struct{ Name string }
		if !ok || request.Method != "tools/call" || json.Unmarshal(request.Params, &params) != nil || call.tool != "" && params.Name != call.tool {
			t.Fatalf("the SDK reads %+v, %v", message, err)
		}
		message, err = jsonrpc.DecodeMessage(call.reply(result{data: wire.Raw("{}")}, signature("1")))
		if response, ok := message.(*jsonrpc.Response); !ok || response.ID != request.ID {
			t.Fatalf("the answer to %v is %+v, %v", request.ID, message, err)
		}
	})
}

// Any capability gets a name that hosts take, that is no fixed tool's, and that a capability with that id cannot take over.
func FuzzToolName(f *testing.F) {
	for _, id := range []string{"add", invokeTool, "row:é.delete", "a-aaaaaaaaaaaaaaaa", "add\n"} {
		f.Add(id)
	}
	f.Fuzz(func(t *testing.T, id string) {
		if name := toolName(id); !isCapabilityTool(name) || name != id && toolName(name) == name {
			t.Fatalf("%q is named %q", id, name)
		}
	})
}

// Every client gets an answer in some form, and one that asks for a form last gets that.
func FuzzAccept(f *testing.F) {
	f.Add(`text/*;q=0.1, application/json;q=0, */*;x="a,b"`)
	f.Fuzz(func(t *testing.T, value string) {
		plain, events := accepts([]string{value})
		askedPlain, _ := accepts([]string{value, "application/json"})
		_, askedEvents := accepts([]string{value, eventStream})
		if !plain && !events || !askedPlain || !askedEvents {
			t.Fatalf("%q is misread", value)
		}
	})
}
