package main

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/postern/postern/client"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/database/databasetest"
	"github.com/postern/postern/internal/gatewaytest"
	"github.com/postern/postern/internal/node/nodetest"
)

// conform returns all that the command printed, and its error last. Later flags win.
func conform(ctx context.Context, t *testing.T, address string, flags ...string) (output string, passed bool) {
	t.Helper()
	var out strings.Builder
	parsed, err := kong.Must(&commands{}, kong.Vars{"version": "test"}, kong.Writers(&out, &out), kong.BindTo(ctx, (*context.Context)(nil))).
		Parse(append([]string{"conformance", "--url", address, "--key", nodetest.AcmeKey, "--tenant=acme", "--origin", nodetest.AcmeOrigin}, flags...))
	if err != nil {
		t.Fatal(err)
	}
	if err = parsed.Run(); err != nil {
		out.WriteString(err.Error())
	}
	if output = out.String(); regexp.MustCompile(`plg_|test-acme|test-admin|test-globex|\x1b`).MatchString(output) {
		t.Errorf("a secret or an escape was printed:\n%q", output)
	}
	t.Logf("%v\n%s", flags, output)
	return output, err == nil
}

func leftNothing(t *testing.T, address, tenant, output string) {
	t.Helper()
	user := regexp.MustCompile(`ok +Cleanup .* (\S+)`).FindStringSubmatch(output)
	if user == nil {
		t.Fatal("it did not clean up")
	}
	backend, _ := client.NewBackend(client.BackendConfig{URL: address, Tenant: tenant, Key: nodetest.AdminToken})
	if tasks, err := backend.User(user[1]).Tasks(t.Context()); err != nil || len(tasks) > 0 {
		t.Errorf("it left the tasks %v: %v", tasks, err)
	}
	gateway := gatewaytest.Gateway{T: t, URL: address, Tenant: tenant, Key: nodetest.AdminToken}
	gateway.Keyed(http.MethodGet, "/admin/sessions", nil).Is(http.StatusOK, "pageSessions", "[]")
	gateway.Keyed(http.MethodGet, "/admin/reviews?tenantId="+tenant, nil).Is(http.StatusOK, "reviews", "[]")
}

func TestConformancePassesAndLeavesNothing(t *testing.T) {
	databasetest.Each(t, func(t *testing.T, db database.Config) {
		address := nodetest.Start(t, nodetest.Config(t, db)).URL
		output, passed := conform(t.Context(), t, " "+address+"/", "--origin=HTTPS://Acme.example/")
		if !passed || strings.Count(output, "ok    ") != 11 || !strings.Contains(output, "certifies nothing") {
			t.Error("it did not pass")
		}
		leftNothing(t, address, "acme", output)
	})
}

func TestConformanceNamesWhatIsWrong(t *testing.T) {
	settings, err := config.Parse([]byte(`tenants:
  - {id: narrow, origin: "https://acme.example", expose: [refund]}
  - {id: wide, origin: "https://acme.example", expose: [conformance], policy: [{name: all, when: "true", then: ask}]}
  - {id: denies, origin: "https://acme.example", policy: [{name: no-writes, when: "true", then: deny}]}
  - {id: holds, origin: "https://acme.example", policy: [{name: four-eyes, when: "true", then: review}]}`))
	if err != nil {
		t.Fatal(err)
	}
	start := func(settings *config.Settings) string {
		c := nodetest.Config(t, databasetest.SQLite(t))
		c.Settings = settings
		return nodetest.Start(t, c).URL
	}
	plain, strict := start(nodetest.Settings(t)), start(settings)
	serve := func(handler http.HandlerFunc) string {
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		return server.URL
	}
	broken := serve(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	stalled := serve(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body); <-r.Context().Done() })
	echo := serve(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, `{"error":{"code":"ODD","message":"\u001b[2J plg_page_abc `+r.Header.Get("Authorization")+`"}}`, http.StatusBadRequest)
	})
	const admin = "--key=" + nodetest.AdminToken
	for _, c := range []struct {
		address, flags, want string
		// cleans is the tenant in which the run got far enough to need its cleanup.
		cleans string
	}{
		{plain, "--key=", "no key is set", ""},
		{plain, "--tenant=", "no tenant is named", ""},
		{plain, "--origin=acme.example", "--origin, which is one of the tenant's origins, must be", ""},
		{plain, "--key=test-acme-mistyped", "The key is not known", ""},
		{plain, "--key=" + nodetest.AcmeAuditor, "role backend", ""},
		{plain, "--tenant=nobody", `no tenant "nobody"`, ""},
		{plain, "--tenant=globex", "that the key is this tenant's", ""},
		{plain, "--origin=https://other.example", "--origin, https://other.example, is one of", "acme"},
		{plain, "--public-url=" + broken, "did not connect at --public-url", "acme"},
		{strings.TrimPrefix(plain, "http://"), "", "--url or POSTERN_URL must be http://", ""},
		{plain + "/console", "", "with no path", ""},
		{broken, "", "no gateway answered at " + broken, ""},
		{stalled, "--timeout=50ms", "No answer came in time", ""},
		{serve(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "null") }), "", "not with a page session", ""},
		{echo, "", "(hidden) Bearer (hidden)", ""},
		{strict, admin + " --tenant=narrow", `Add "conformance" to the tenant's expose`, ""},
		{strict, admin + " --tenant=denies", "no-writes", "denies"},
		{strict, admin + " --tenant=holds", "holds the call for a reviewer", "holds"},
	} {
		output, passed := conform(t.Context(), t, c.address, strings.Fields(c.flags)...)
		if passed || !strings.Contains(output, c.want) {
			t.Errorf("with %s %s: want a failure with %q", c.address, c.flags, c.want)
		}
		if c.cleans != "" {
			leftNothing(t, c.address, c.cleans, output)
		}
	}
	if _, passed := conform(t.Context(), t, strict, admin, "--tenant=wide"); !passed {
		t.Error("a policy that asks the person made it fail")
	}
}

func TestConformanceCleansUpWhenItIsInterrupted(t *testing.T) {
	address := nodetest.Start(t, nodetest.Config(t, databasetest.SQLite(t))).URL
	target, _ := url.Parse(address)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		if r.SetURL(target); strings.HasSuffix(r.In.URL.Path, "/claim") {
			interrupt()
		}
	}})
	defer proxy.Close()
	output, passed := conform(ctx, t, proxy.URL)
	if passed || !strings.Contains(output, "skip  A page connects") || !strings.HasSuffix(output, "interrupted") {
		t.Error("it went on")
	}
	leftNothing(t, address, "acme", output)
}
