package node

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postern/postern/internal/fair"
)

func TestAHealthCheckPassesAFullQueueOfStrangers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := contestedNode(t)
		var strangers sync.WaitGroup
		for range fair.MaxWaiting + 1000 {
			strangers.Go(func() { _ = fair.Wait(n.gate.For(t.Context(), fair.Unproven("")), fair.Agents) })
		}
		synctest.Wait()
		served := n.admit(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		for path, want := range map[string]int{"/grpc.health.v1.Health/Check": http.StatusOK, "/mcp": http.StatusServiceUnavailable} {
			answer := httptest.NewRecorder()
			served.ServeHTTP(answer, httptest.NewRequestWithContext(context.WithValue(t.Context(), connKey{}, new(countedConn)), http.MethodPost, path, nil))
			if answer.Code != want {
				t.Errorf("%s was answered %d, want %d", path, answer.Code, want)
			}
		}
		strangers.Wait()
		time.Sleep(time.Second) // for the gate's goroutine to end
	})
}
