package host_test

import (
	"bytes"
	"context"
	"encoding/json"
	"testing"
	"unicode/utf8"

	"github.com/postern/postern/client"
	"github.com/postern/postern/host"
	"github.com/postern/postern/internal/wire"
)

// Whatever an envelope holds, the answer is JSON, and nothing runs outside the scope, unapproved, or with input that its schema refuses.
func FuzzEnvelope(f *testing.F) {
	for _, rest := range []string{
		`"method":"invoke","capability":"count","input":{"n":"3"}`, `"method":"invoke","capability":"count","input":"{\"n\":6}"`,
		`"method":"invoke","capability":"open","input":{"record":1}`, `"method":"invoke","capability":"open@1","input":{"record":"2"}`,
		`"method":"invoke","capability":"remove@1"`, `"method":"invoke","capability":"hidden"`,
		`"method":"describe","input":{"record":["1","2"]}`, `"method":"describe","input":{"offset":1,"limit":1e9,"capabilities":"changed"}`,
		`"method":"describe","input":{"find":{"where":{"id":2},"sort":"-id"}}`,
	} {
		f.Add(`{"protocol":"pling.surface/0.1","id":"1",` + rest + `}`)
	}
	ran := make(chan bool, 1) // whether what ran was allowed
	action := func(id string, effect host.Effect, allowed func(host.Call) bool) host.Action {
		return host.Action{ID: id, Description: id, Effect: effect, Run: func(_ context.Context, call host.Call) (any, error) {
			ran <- allowed(call)
			return nil, nil
		}}
	}
	never := func(host.Call) bool { return false }
	count := action("count", host.Write, func(call host.Call) bool {
		var input map[string]int
		return call.Decode(&input) == nil && len(input) == 1 && input["n"] >= 1 && input["n"] <= 5
	})
	count.InputSchema = json.RawMessage(`{"properties":{"n":{"type":"integer","minimum":1,"maximum":5}},"required":["n"]}`)
	h, err := host.New(host.Config{App: "Fuzz", Ask: func(context.Context, host.Prompt) (host.Decision, error) { return host.Deny, nil }})
	for _, declared := range []host.Action{count, action("hidden", host.Read, never)} {
		if err == nil {
			_, err = h.AddAction(declared)
		}
	}
	if err == nil {
		_, err = h.AddRecords(host.Records{
			ID: "rows", Label: "Rows",
			List: func(context.Context) ([]host.Record, error) {
				return []host.Record{{ID: "1"}, {ID: "2"}, {ID: "10"}}, nil
			},
			Actions: []host.Action{
				action("open", host.Read, func(call host.Call) bool { return call.Record.ID == "1" }), action("remove", host.Destructive, never),
			},
		})
	}
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, envelope string) {
		session := h.Open(host.Agent{ID: "agent", UserID: "ann", Scope: []string{"count", "open@1", "remove@"}})
		defer session.Close()
		answer, err := session.Handle(t.Context(), json.RawMessage(envelope))
		if len(ran) > 0 && !<-ran {
			t.Fatalf("an action ran that may not, and the answer is %s", answer)
		}
		if err != nil || wire.Decode(answer, &struct{}{}) != nil {
			t.Fatalf("the answer is %s, %v", answer, err)
		}
	})
}

// What the client makes of a file reaches an action whole, and any data: URL that is taken survives being a result.
func FuzzFile(f *testing.F) {
	f.Add("a b,;%2.csv", "Text/CSV; charset=\"a,b\"", []byte("a,b\n"))
	f.Add("", "", []byte("DATA:image/png;name=a%20b;BASE64,aG\nk="))
	f.Add("é;base64", "a/b;base64", []byte("data:,5%+1%41"))
	f.Fuzz(func(t *testing.T, name, mediaType string, content []byte) {
		var file, again host.File
		if err := json.Unmarshal(wire.Quote(client.FileInput(name, mediaType, content)), &file); err != nil || !bytes.Equal(file.Data, content) {
			t.Fatalf("the content arrives as %q, %v", file.Data, err)
		}
		if name != "" && len(name) <= 255 && utf8.ValidString(name) && file.Name != name {
			t.Fatalf("the name arrives as %q", file.Name)
		}
		if json.Unmarshal(wire.Quote(content), &file) != nil {
			return
		}
		if err := json.Unmarshal(wire.Encode(file), &again); err != nil || again.Name != file.Name || again.Type != file.Type || !bytes.Equal(again.Data, file.Data) {
			t.Fatalf("%q comes back as %q, %v", file, again, err)
		}
	})
}
