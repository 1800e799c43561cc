package todo_test

import (
	"database/sql"
	"encoding/json"
	"net"
	"path/filepath"
	"testing"

	"github.com/postern/postern/client"
	"github.com/postern/postern/examples/todo"
	"github.com/postern/postern/internal/database/databasetest"
	"github.com/postern/postern/internal/node/nodetest"
)

func TestAReceiptLastsAMinute(t *testing.T) {
	gateway := nodetest.Start(t, nodetest.Config(t, databasetest.SQLite(t), "delegation", "audit"))
	path := filepath.Join(t.TempDir(), "todo.db")
	app := must(todo.Open(t.Context(), todo.Config{Gateway: client.BackendConfig{URL: gateway.URL, Tenant: "acme", Key: nodetest.AcmeKey}, Database: path}))
	listener, served := must(net.Listen("tcp", "127.0.0.1:0")), make(chan error)
	go func() { served <- app.Serve(t.Context(), listener) }()
	t.Cleanup(func() { _, _ = <-served, app.Close() })
	db := must(sql.Open("sqlite", path))
	defer db.Close()

	ada := signIn(t, "http://"+listener.Addr().String(), "ada")
	binding := approvalOfDelete(ada.delegate(), "t1")
	var witnessed struct{ Receipt string }
	_ = json.Unmarshal([]byte(ada.expect(200, "POST /api/agent/approvals", binding)), &witnessed)
	call := object{"receipt": witnessed.Receipt, "sessionId": binding["sessionId"], "requestId": "r1"}

	must(db.ExecContext(t.Context(), `UPDATE receipts SET expires = expires - 60`))
	ada.expect(403, "DELETE /api/agent/tasks/t1", call)
	ada.expect(409, "POST /api/agent/approvals", binding) // nor is it witnessed anew
	must(db.ExecContext(t.Context(), `UPDATE receipts SET expires = expires + 60`))
	ada.expect(200, "DELETE /api/agent/tasks/t1", call)
}
