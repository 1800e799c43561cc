package bench_test

import (
	"net/http"
	"testing"

	"github.com/postern/postern/e2e/internal/rig"
)

// form is one way to ask for the same invoke over MCP.
type form struct {
	name, path, body string
	header           http.Header
}

const (
	toolsCall = `"jsonrpc":"2.0","id":1,"method":"tools/call"`
	input     = `{"text":"Water the plants"}`
	invoke    = `"name":"pling_surface_invoke","arguments":{"capability":"add","input":` + input + `}`
	meta      = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{},` +
		`"io.modelcontextprotocol/clientInfo":{"name":"bench","version":"1"}}`
)

var (
	plain = form{name: "plain", path: "/mcp", body: `{` + toolsCall + `,"params":{` + invoke + `}}`}
	v2    = form{name: "v2", path: "/mcp/v2", body: `{` + toolsCall + `,"params":{"name":"add","arguments":` + input + `}}`}
)

// using calls each page once in its new form. A host lists the tools before it calls one, which has /mcp/v2 describe the page.
func (f *fleet) using(form form) *fleet {
	f.form = form
	each(len(f.members), callerCount, func(i int) { f.call(f.members[i].session.URL, f.members[i]) })
	return f
}

// BenchmarkForms reports the calls a second of each form, as a share of the plain one's.
func BenchmarkForms(b *testing.B) {
	forms := []form{
		plain,
		{name: "own-tool", path: "/mcp/tools", body: `{` + toolsCall + `,"params":{"name":"add","arguments":` + input + `}}`},
		{
			name: "2026-07-28", path: "/mcp", body: `{` + toolsCall + `,"params":{` + meta + `,` + invoke + `}}`,
			header: http.Header{"Mcp-Protocol-Version": {"2026-07-28"}, "Mcp-Method": {"tools/call"}, "Mcp-Name": {"pling_surface_invoke"}},
		},
		v2,
		{name: "through-the-sdk", path: "/mcp", body: `{"unknown":1,` + plain.body[1:]},
	}
	for _, layout := range layouts {
		b.Run(layout, func(b *testing.B) {
			var fleets []*fleet
			for _, form := range forms {
				fleets = append(fleets, entrant(b, rig.Binary(b), layout, pageCount).using(form))
			}
			b.ReportMetric(0, "ns/op")
			for i, ratio := range inTurns(fleets, callerCount, rate) {
				b.ReportMetric(ratio, forms[i+1].name)
			}
		})
	}
}
