package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/postern/postern/client"
	"github.com/postern/postern/internal/node/nodetest"
)

// openPage connects a page for a user, and returns its session and a pairing code. The page answers
// "echo" with its input, "refuse" with an error, and "delete" once approve has been sent to.
func openPage(ctx context.Context, backend *client.Backend, user string, approve <-chan struct{}) (*client.PageSession, string) {
	session := must(backend.CreatePageSession(ctx, client.PageSessionRequest{UserID: user, Scope: []string{"echo", "refuse", "delete"}}))
	origin := http.Header{"Origin": {nodetest.AcmeOrigin}, "Content-Type": {"application/json"}}
	socket, _, err := websocket.Dial(ctx, session.SurfaceURL+"?token="+session.Token, &websocket.DialOptions{HTTPHeader: origin}) //nolint:bodyclose // the socket owns it
	if err != nil {
		panic(err)
	}
	write := func(format string, args ...any) {
		_ = socket.Write(ctx, websocket.MessageText, fmt.Appendf(nil, format, args...))
	}
	write(`{"type":"hello","protocol":"pling.bridge/0.1","app":"Test"}`)
	_, _, _ = socket.Read(ctx)
	go func() {
		defer socket.CloseNow() //nolint:errcheck // it may be closed already
		for _, data, err := socket.Read(ctx); err == nil; _, data, err = socket.Read(ctx) {
			var frame struct {
				Type, RequestID string
				Request         struct {
					ID, Capability string
					Input          json.RawMessage
				}
			}
			if json.Unmarshal(data, &frame) != nil || frame.Type != "request" {
				continue
			}
			if frame.Request.Capability == "delete" {
				write(`{"type":"approval_pending","requestId":%q,"approval":{"description":"Delete it"}}`, frame.RequestID)
				select {
				case <-approve:
				case <-ctx.Done():
				}
			}
			write(`{"type":"response","requestId":%q,"response":{"protocol":"pling.surface/0.1","id":%q,"ok":true,"result":%s}}`,
				frame.RequestID, frame.Request.ID, map[string]string{
					"": `{"protocol":"pling.surface/0.1","app":"Test","capabilities":[{"id":"echo","description":"Echo","effect":"read"}],
						"context":{"records":[{"id":"r1","fields":{"price":1.10}}],"recordsTotal":1}}`,
					"echo":   `{"result":` + string(frame.Request.Input) + `}`,
					"refuse": `{"error":{"code":"PERMISSION_DENIED","message":"No."}}`,
					"delete": `{"result":"deleted"}`,
				}[frame.Request.Capability])
		}
	}()
	request := must(http.NewRequestWithContext(ctx, http.MethodPost, session.PairingURL, strings.NewReader(`{"pageToken":"`+session.Token+`"}`)))
	request.Header = origin
	response := must(http.DefaultClient.Do(request)) //nolint:bodyclose // it is, on the next line
	defer response.Body.Close()
	var pairing struct{ Code string }
	_ = json.NewDecoder(response.Body).Decode(&pairing) // no code fails the claim
	return session, pairing.Code
}

func pairWith(ctx context.Context, url, code string) (*client.AgentSession, *client.Agent) {
	session := must(client.Pair(ctx, client.PairRequest{URL: url, Code: code, AgentID: "bot"}))
	return session, must(client.NewAgent(client.AgentConfig{URL: url, Token: session.Token}))
}

func TestAnAgentCallsAPage(t *testing.T) {
	ctx, url, approve := t.Context(), startGateway(t), make(chan struct{})
	_, code := openPage(ctx, backendOf(url, nil), "ada", approve)
	wantError(t, errOf(client.Pair(ctx, client.PairRequest{URL: url, Code: code, AgentID: "bot", Scope: []string{"*"}})), client.ErrScopeNotAllowed)
	// An empty list must not turn into "no scope given", which asks for everything.
	wantError(t, errOf(client.Pair(ctx, client.PairRequest{URL: url, Code: code, AgentID: "bot", Scope: []string{}})), client.Code("SCOPE_REQUIRED"))
	_, agent := pairWith(ctx, url, code)
	wantError(t, errOf(client.Pair(ctx, client.PairRequest{URL: url, Code: code, AgentID: "bot"})), client.ErrPairingInvalid)

	if d := must(agent.Describe(ctx, client.Query{})); d.Capabilities[0].ID != "echo" || d.Context.Records[0].Fields["price"] != json.Number("1.10") {
		t.Errorf("described %s", d.Body)
	}
	const numbers = `{"n":[9007199254740993,1.10,1e400]}`
	echo := client.Call{ID: "../a b?", Capability: "echo", Input: json.RawMessage(numbers)}
	wantText(t, string(must(agent.Invoke(ctx, echo)).Result), numbers)
	wantError(t, errOf(agent.Invoke(ctx, echo)), client.ErrReplay)
	wantText(t, string(must(agent.Status(ctx, echo.ID)).Result), numbers)
	wantError(t, errOf(agent.Status(ctx, "never")), client.ErrNotFound)
	wantError(t, errOf(agent.Invoke(ctx, client.Call{Capability: "launch"})), client.ErrNotExposed)
	wantError(t, errOf(agent.Invoke(ctx, client.Call{ID: "no", Capability: "refuse"})), client.ErrPermissionDenied)
	wantError(t, errOf(agent.Wait(ctx, "no")), client.ErrPermissionDenied)

	pending := must(agent.Invoke(ctx, client.Call{Capability: "delete"}))
	if pending.State != client.PendingApproval || pending.Approval.Description != "Delete it" || pending.Approval.ExpiresAt.IsZero() {
		t.Fatalf("got %s", pending.Body)
	}
	close(approve)
	wantText(t, string(must(agent.Wait(ctx, pending.RequestID)).Result), "deleted")

	rotated := must(agent.Rotate(ctx))
	wantError(t, errOf(agent.Describe(ctx, client.Query{})), client.ErrSessionRevoked)
	wantError(t, errOf(must(client.NewAgent(client.AgentConfig{URL: url, Token: rotated.Token})).Describe(ctx, client.Query{})), nil)
}

func TestEachRevocationShutsTheAgentOut(t *testing.T) {
	ctx, url := t.Context(), startGateway(t)
	backend := backendOf(url, nil)
	for user, revoke := range map[string]func(page, agent string) error{
		"page":  func(page, _ string) error { return backend.RevokePageSession(ctx, page) },
		"agent": func(_, agent string) error { return backend.RevokeAgentSession(ctx, agent) },
		"user":  func(string, string) error { return backend.RevokeUser(ctx, "user") },
	} {
		page, code := openPage(ctx, backend, user, nil)
		session, agent := pairWith(ctx, url, code)
		wantError(t, errors.Join(revoke(page.ID, session.ID), revoke(page.ID, session.ID)), nil)
		wantError(t, errOf(agent.Describe(ctx, client.Query{})), client.ErrSessionRevoked)
	}
	wantError(t, backend.RevokePageSession(ctx, "none"), client.ErrPageSessionNotFound)
	stranger := must(client.NewBackend(client.BackendConfig{URL: url, Tenant: "acme", Key: "wrong"}))
	wantError(t, stranger.RevokeUser(ctx, "ada"), client.ErrWrongKey)
}
