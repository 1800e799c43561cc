package limits_test

import (
	"errors"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/postern/postern/internal/gatewaytest"
)

// wereCutOff waits until the gateway has let go of answers that nobody read, and checks that none is whole.
func wereCutOff(t *testing.T, g *gateway, goroutines float64, answers []*http.Response) {
	g.Eventually("the gateway lets go of the readers", func() bool { return g.metric("go_goroutine_count") < goroutines+float64(len(answers))/4 })
	for _, response := range answers {
		if _, err := io.Copy(io.Discard, response.Body); err == nil || os.IsTimeout(err) {
			t.Fatalf("%s was not cut off: %d, %v", response.Request.URL.Path, response.StatusCode, err)
		}
	}
}

func unreadAnswers(t *testing.T, g *gateway) {
	_, agent := g.Paired("bob")
	agent.Invoke("large", "add", object{"text": large}).Is(http.StatusOK)
	before, do := g.metric("go_goroutine_count"), g.overHTTP2() //nolint:bodyclose // these peers leave their answers unread
	var answers []*http.Response
	for _, c := range []struct {
		count              int
		method, path, body string
	}{
		{600, http.MethodGet, "/v1/surface/requests/large", ""}, // 280 MiB
		{10, http.MethodPost, "/postern.surface.v1.SurfaceService/GetRequest", `{"requestId":"large"}`},
		{10, http.MethodPost, "/mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`},
		{10, http.MethodGet, "/sdk/page.js", ""},
	} {
		for range c.count {
			response, err := do(c.method, c.path, strings.NewReader(c.body), "Authorization", "Bearer "+agent.Token, "Accept-Encoding", "identity") //nolint:bodyclose // left unread on purpose
			if err != nil || response.StatusCode != http.StatusOK {
				t.Fatalf("%s: %v, %v", c.path, response, err)
			}
			answers = append(answers, response) //nolint:bodyclose // these peers leave their answers unread
		}
	}

	// Over HTTP/1 it takes many answers to fill the buffers. The writes then stall too, until the gateway hangs up.
	conn, requests := g.dial(), strings.Repeat("GET /sdk/page.js HTTP/1.1\r\nHost: gateway\r\n\r\n", 1000)
	var err error
	for err == nil {
		_, err = io.WriteString(conn, requests)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("the connection that reads nothing is still open")
	}
	// That connection stalled last, so the others' time is up too.
	wereCutOff(t, g, before, answers)
}

func stalledSubscribers(t *testing.T, g *gateway) {
	before, do := g.metric("go_goroutine_count"), g.overHTTP2() //nolint:bodyclose // these peers leave their answers unread
	var streams []*http.Response
	for user := range 10 {
		name := "user" + strconv.Itoa(user)
		for _, path := range []string{
			"/delegation/events", "/pling/continuity/events",
			"/postern.delegation.v1.DelegationService/Watch", "/postern.continuity.v1.ContinuityService/Watch", "/postern.audit.v1.AuditService/TailEvents",
		} {
			method, body := http.MethodGet, ""
			if strings.HasPrefix(path, "/postern.") {
				method, body = http.MethodPost, "\x00\x00\x00\x00\x02{}"
			}
			response, err := do(method, path, strings.NewReader(body), //nolint:bodyclose // left unread on purpose
				"Content-Type", "application/connect+json", "Postern-Key", admin, "Postern-Tenant", "rude", "Postern-User", name)
			if err != nil || response.StatusCode != http.StatusOK {
				t.Fatalf("%s: %v, %v", path, response, err)
			}
			streams = append(streams, response) //nolint:bodyclose // these peers leave their answers unread
		}
		g.as(name, http.MethodGet, "/delegation/events", nil).Is(http.StatusBadRequest, "error.code", "DELEGATION_INVALID_REQUEST") // one stream too many
		for i := range 4 {
			issued := g.as(name, http.MethodPost, "/delegation/issue", object{"agentId": "a", "scope": []string{"add"}}).Is(http.StatusOK)
			g.as(name, http.MethodPost, "/delegation/revoke", nil, "Authorization", "Bearer "+issued.Text("credential.token")).Is(http.StatusOK)
			g.as(name, http.MethodPost, "/pling/continuity/tasks", object{"envelope": task(strconv.Itoa(i)), "ownerId": "tab", "ttlMs": 1000}).Is(http.StatusOK)
		}
	}
	g.Eventually("no feed is open", func() bool { return g.metric("postern_feed_open") == 0 })
	wereCutOff(t, g, before, streams)
}

func longPolls(t *testing.T, g *gateway) {
	page, agent := g.Paired("bob")
	agent.Invoke("slow", "ask", object{}).Is(http.StatusAccepted)
	const polls, waiting = 640, 64
	replies := crowd(polls, func() gatewaytest.Reply {
		return agent.Call(http.MethodGet, "/v1/surface/requests/slow?waitMs=45000", nil)
	})
	for range polls - waiting {
		(<-replies).Is(http.StatusOK, "state", "pending_approval")
	}
	page.Answer(page.Frame("request.id", "slow"), `{"result":"done"}`)
	done := 0
	for range waiting {
		if (<-replies).Is(http.StatusOK).Text("state") == "done" {
			done++
		}
	}
	if done == 0 {
		t.Error("no poll waited for the answer: those past the bound were held until their time was up")
	}
}
