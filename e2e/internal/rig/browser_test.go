package rig_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/internal/rig"
)

func TestHalfADocumentHasNoText(t *testing.T) {
	rest := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "<!doctype html><main><h1>First half</h1>", strings.Repeat(" ", 4096))
		_ = http.NewResponseController(w).Flush()
		select {
		case <-rest:
			fmt.Fprint(w, "<p>Second half</p></main>")
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(server.Close)
	tab := rig.Browser(t)
	rig.Eval[string](tab, fmt.Sprintf("location.href = %q", server.URL))
	tab.WaitTrue(`document.querySelector("h1") !== null`)
	if text := tab.Text("main"); text != "" {
		t.Errorf("a document that is still being parsed shows %q", text)
	}
	close(rest)
	if text := tab.WaitText("main", "First half"); !strings.Contains(text, "Second half") {
		t.Errorf("the whole document shows %q", text)
	}
}
