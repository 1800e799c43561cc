package todo_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/http/cookiejar"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern/postern/client"
	"github.com/postern/postern/examples/todo"
	"github.com/postern/postern/internal/database/databasetest"
	"github.com/postern/postern/internal/node/nodetest"
)

type object = map[string]any

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func start(t *testing.T, services ...string) string {
	gateway := nodetest.Start(t, nodetest.Config(t, databasetest.SQLite(t), services...))
	opened := must(todo.Open(t.Context(), todo.Config{
		Gateway:  client.BackendConfig{URL: gateway.URL, Tenant: "acme", Key: nodetest.AcmeKey},
		Database: filepath.Join(t.TempDir(), "what? 100%.db"), Log: slog.New(slog.NewTextHandler(t.Output(), nil)),
	}))
	listener, served := must(net.Listen("tcp", "127.0.0.1:0")), make(chan error)
	go func() { served <- opened.Serve(t.Context(), listener) }()
	t.Cleanup(func() {
		if err := errors.Join(<-served, opened.Close()); err != nil {
			t.Error(err)
		}
	})
	return "http://" + listener.Addr().String()
}

type browser struct {
	t      *testing.T
	app    string
	http   *http.Client
	origin string
}

func signIn(t *testing.T, app, name string) browser {
	b := browser{t, app, &http.Client{Jar: must(cookiejar.New(nil))}, app}
	b.expect(200, "POST /api/sign-in", object{"name": name})
	return b
}

func (b browser) expect(status int, route string, body any) string {
	b.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request := must(http.NewRequestWithContext(context.Background(), method, b.app+path, strings.NewReader(string(must(json.Marshal(body))))))
	request.Header = http.Header{"Origin": {b.origin}, "Content-Type": {"application/json"}}
	response, err := b.http.Do(request)
	if err != nil {
		b.t.Fatal(err)
	}
	defer response.Body.Close()
	text := string(must(io.ReadAll(response.Body)))
	if response.StatusCode != status {
		b.t.Fatalf("%s %v: %d %s, want %d", route, body, response.StatusCode, text, status)
	}
	return text
}

// delegate returns the session of a new agent of the browser's user.
func (b browser) delegate() string {
	var issued struct{ Credential client.Credential }
	_ = json.Unmarshal([]byte(b.expect(200, "POST /delegation/issue", object{"agentId": "bot", "scope": []string{"delete"}})), &issued)
	return issued.Credential.SessionID
}

func approvalOfDelete(session, task string) object {
	const hashOfEmptyInput = "44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a"
	return object{"userId": "ada", "sessionId": session, "requestId": "r1", "capability": "delete", "record": task, "argsHash": hashOfEmptyInput}
}

func with(base object, key string, value any) object {
	changed := maps.Clone(base)
	changed[key] = value
	return changed
}

func TestEachUserHasTheirOwnTasks(t *testing.T) {
	app := start(t, "delegation")
	ada, bob := signIn(t, app, "ada"), signIn(t, app, "bob")
	ada.expect(200, "POST /api/tasks", object{"title": " Ada's   own "})
	ada.expect(200, "DELETE /api/tasks/t2", nil)
	bob.expect(404, "DELETE /api/tasks/t1", nil)
	bob.expect(404, "PATCH /api/tasks/t1", object{"done": true})
	again := signIn(t, app, " ADA ").expect(200, "GET /api/tasks", nil)
	if strings.Contains(bob.expect(200, "GET /api/tasks", nil), "Ada's") || !strings.Contains(again, "Ada's own") || strings.Contains(again, "Water") {
		t.Errorf("ada has %s", again)
	}
	for _, title := range []any{" ", "a\x00b", strings.Repeat("x", 201), strings.Repeat("x", 20_000), 7} {
		ada.expect(400, "POST /api/tasks", object{"title": title})
	}
	browser{t, app, http.DefaultClient, app}.expect(401, "GET /api/tasks", nil)
	ada.origin = "https://other.example"
	ada.expect(403, "DELETE /api/tasks/t1", nil)
}

func TestAnAgentDeletesOnlyAgainstItsReceipt(t *testing.T) {
	app := start(t, "delegation", "audit")
	ada, bob := signIn(t, app, "ada"), signIn(t, app, "bob")
	const witness = "POST /api/agent/approvals"
	binding := approvalOfDelete(ada.delegate(), "t1")
	for key, value := range map[string]string{"userId": "bob", "sessionId": bob.delegate(), "capability": "add_task", "argsHash": "other"} {
		ada.expect(403, witness, with(binding, key, value))
	}
	ada.expect(409, witness, with(binding, "record", "t4")) // bob's
	var witnessed struct{ Receipt string }
	_ = json.Unmarshal([]byte(ada.expect(200, witness, binding)), &witnessed)
	ada.expect(409, witness, binding)

	call := object{"receipt": witnessed.Receipt, "sessionId": binding["sessionId"], "requestId": "r1"}
	for key := range call {
		ada.expect(403, "DELETE /api/agent/tasks/t1", with(call, key, "other"))
	}
	ada.expect(403, "DELETE /api/agent/tasks/t2", call)
	bob.expect(403, "DELETE /api/agent/tasks/t1", call)
	ada.expect(200, "DELETE /api/agent/tasks/t1", call)
	ada.expect(403, "DELETE /api/agent/tasks/t1", call)
	ada.expect(404, "PATCH /api/tasks/t1", object{"done": true})
}

func TestWithoutTheAuditServiceThereIsNoReceipt(t *testing.T) {
	app := start(t, "delegation")
	ada := signIn(t, app, "ada")
	if answer := ada.expect(500, "POST /api/agent/approvals", approvalOfDelete(ada.delegate(), "t1")); strings.Contains(answer, "receipt") {
		t.Error(answer)
	}
}

func TestASignOutHoldsEvenIfTheGatewayDoesNotConfirm(t *testing.T) {
	app := start(t, "delegation") // which has no route that revokes a user
	ada := signIn(t, app, "ada")
	ada.expect(502, "POST /api/sign-out", nil)
	ada.expect(401, "GET /api/tasks", nil)
	ada.expect(502, "POST /api/sign-out", nil) // it tries again
}

func TestTheExamplesImportOnlyPublicPackages(t *testing.T) {
	imports := string(must(exec.Command("go", "list", "-f", "{{.Imports}}", "../...").Output()))
	if !strings.Contains(imports, "postern/client") || strings.Contains(imports, "/internal") {
		t.Errorf("they import %s", imports)
	}
}
