package client_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"time"

	"github.com/postern/postern/client"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/node"
	"github.com/postern/postern/internal/node/nodetest"
)

const key = nodetest.AdminToken

// exampleGateway stands for a `postern serve` of yours.
func exampleGateway() (url string, stop func()) {
	dir := must(os.MkdirTemp("", "postern-example-"))
	gateway := must(node.Start(context.Background(), node.Config{
		Addr: "127.0.0.1:0", DataDir: dir, AdminTokens: []string{key}, Log: slog.New(slog.DiscardHandler),
		Settings: must(config.Parse([]byte("tenants: [{id: acme, origin: " + nodetest.AcmeOrigin + "}]"))),
	}))
	return gateway.URL, func() { gateway.Stop(); os.RemoveAll(dir) }
}

// In these examples, must panics on an error.
func ExampleAgent_Invoke() {
	url, stop := exampleGateway()
	defer stop()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	person := make(chan struct{})
	_, code := openPage(ctx, must(client.NewBackend(client.BackendConfig{URL: url, Tenant: "acme", Key: key})), "ada", person)

	session := must(client.Pair(ctx, client.PairRequest{URL: url, Code: code, AgentID: "tidy-bot"}))
	agent := must(client.NewAgent(client.AgentConfig{URL: url, Token: session.Token}))

	call := client.Call{ID: "tidy-1", Capability: "delete", Input: map[string]string{"record": "r1"}}
	outcome := must(agent.Invoke(ctx, call))
	fmt.Println(outcome.State, "-", outcome.Approval.Description)
	close(person) // approves
	fmt.Printf("%s\n", must(agent.Wait(ctx, call.ID)).Result)

	_, err := agent.Invoke(ctx, call)
	fmt.Println("a repeat is refused:", errors.Is(err, client.ErrReplay))
	// Output:
	// pending_approval - Delete it
	// "deleted"
	// a repeat is refused: true
}

func ExampleUser_Claim() {
	url, stop := exampleGateway()
	defer stop()
	ctx := context.Background()
	ada := must(client.NewBackend(client.BackendConfig{URL: url, Tenant: "acme", Key: key})).User("ada")

	checkpoint := map[string]any{
		"version": 2, "sessionId": "trip", "revision": 0, "status": "active", "summary": "Flights chosen", "messages": []any{}, "events": []any{},
	}
	laptop := must(ada.CreateTask(ctx, "laptop", time.Minute, checkpoint))
	phone := must(ada.Claim(ctx, client.ClaimRequest{TaskID: "trip", OwnerID: "phone", Revision: laptop.Task.Revision, TTL: time.Minute, Preempt: true}))

	_, err := ada.Save(ctx, laptop.Lease, phone.Task.Revision, checkpoint)
	fmt.Println("the laptop is shut out:", errors.Is(err, client.ErrOwnerMismatch))
	// Output: the laptop is shut out: true
}

func ExampleBackend_Forward() {
	url, stop := exampleGateway()
	defer stop()
	backend := must(client.NewBackend(client.BackendConfig{URL: url, Tenant: "acme", Key: key}))
	forward := must(backend.Forward(client.ForwardConfig{
		User:     func(*http.Request) (string, error) { return "ada", nil }, // check your own cookie here
		MaxScope: []string{"read"},
	}))
	mux := http.NewServeMux()
	mux.Handle("/delegation/", forward)
	mux.Handle("/pling/continuity/", forward)

	for _, scope := range []string{"read", "delete"} {
		request := httptest.NewRequest(http.MethodPost, "/delegation/issue", strings.NewReader(`{"agentId":"bot","scope":["`+scope+`"]}`))
		request.Header.Set("Content-Type", "application/json")
		response := httptest.NewRecorder()
		mux.ServeHTTP(response, request)
		fmt.Println(scope, response.Code)
	}
	// Output:
	// read 200
	// delete 403
}
