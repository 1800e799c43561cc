// Package gatewaytest plays the back end, the page and the agent against a running gateway.
package gatewaytest

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"
)

// Patience is a wait that only a real fault exceeds, even on a loaded machine.
const Patience = 60 * time.Second

// Object is JSON to send.
type Object = map[string]any

// JSON is a document that was received.
type JSON []byte

// Get descends along a dotted path, such as "result.capabilities.0.id". What is missing is empty.
func (j JSON) Get(path string) JSON {
	for step := range strings.SplitSeq(path, ".") {
		var object map[string]json.RawMessage
		if i, err := strconv.Atoi(step); err == nil {
			if list := j.List(); i < len(list) {
				j = list[i]
				continue
			}
		}
		_ = json.Unmarshal(j, &object)
		j = JSON(object[step])
	}
	return j
}

// List is the elements of a list.
func (j JSON) List() []JSON {
	var items []json.RawMessage
	_ = json.Unmarshal(j, &items)
	list := make([]JSON, len(items))
	for i, item := range items {
		list[i] = JSON(item)
	}
	return list
}

// Text is the string at path, or the JSON of any other value there.
func (j JSON) Text(path string) string {
	var text string
	if value := j.Get(path); json.Unmarshal(value, &text) != nil || string(value) == "null" {
		return string(value)
	}
	return text
}

// Has checks pairs of a path and the Text expected there.
func (j JSON) Has(t testing.TB, pairs ...string) JSON {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if got := j.Text(pairs[i]); got != pairs[i+1] {
			t.Errorf("%s is %.200q, want %.200q, in %.600s", pairs[i], got, pairs[i+1], j)
		}
	}
	return j
}

// Gateway is one tenant's view of a gateway.
type Gateway struct {
	T                        testing.TB
	URL, Tenant, Key, Origin string
}

// Reply is an HTTP response. Its Status is 0 if none came, and JSON is then the error.
type Reply struct {
	JSON
	Status int
	Header http.Header
	t      testing.TB
}

// Is stops the test unless the status is this, and checks pairs as JSON.Has does.
func (r Reply) Is(status int, pairs ...string) Reply {
	r.t.Helper()
	if r.Status != status {
		r.t.Fatalf("status %d, want %d: %.600s", r.Status, status, r.JSON)
	}
	r.Has(r.t, pairs...)
	return r
}

func encode(body any) []byte {
	if text, ok := body.(string); ok {
		return []byte(text)
	}
	data, _ := json.Marshal(body)
	return data
}

// Do sends body, a string as it is and anything else as JSON, with pairs of header names and values.
func (g Gateway) Do(method, path string, body any, headers ...string) Reply {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	var payload io.Reader
	if body != nil {
		payload = bytes.NewReader(encode(body))
	}
	request, err := http.NewRequestWithContext(ctx, method, g.URL+path, payload)
	if err != nil {
		return Reply{JSON: JSON(err.Error()), t: g.T}
	}
	request.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return Reply{JSON: JSON(err.Error()), t: g.T}
	}
	defer response.Body.Close()
	data, _ := io.ReadAll(response.Body)
	return Reply{data, response.StatusCode, response.Header, g.T}
}

// Keyed is Do with the key, in both places where routes look for it.
func (g Gateway) Keyed(method, path string, body any, headers ...string) Reply {
	return g.Do(method, path, body, append([]string{"Authorization", "Bearer " + g.Key, "Postern-Key", g.Key, "Postern-Tenant", g.Tenant}, headers...)...)
}

// Eventually waits for a condition.
func (g Gateway) Eventually(what string, holds func() bool) {
	g.T.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(15 * time.Millisecond) {
		if time.Now().After(deadline) {
			g.T.Fatalf("timed out waiting until %s", what)
		}
	}
}

// Audited waits for at least count audit events that match a ListEvents filter, and returns all that do, newest first.
func (g Gateway) Audited(count int, filter Object) (events []JSON) {
	g.T.Helper()
	filter["pageSize"] = 1000
	g.Eventually("the audit log has "+strconv.Itoa(count)+" of "+string(encode(filter)), func() bool {
		events = g.Keyed(http.MethodPost, "/postern.audit.v1.AuditService/ListEvents", filter).Get("events").List()
		return len(events) >= count
	})
	return events
}
