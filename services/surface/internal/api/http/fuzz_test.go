package http

import (
	"net/http"
	"strings"
	"testing"
)

// Whatever a client writes in X-Forwarded-For, it is known by the address that our proxy saw.
func FuzzForwardedFor(f *testing.F) {
	f.Add("198.51.100.1, 10.0.0.2")
	f.Add(`[2001:db8::1%zone]:80,,"`)
	proxies, err := ParseProxies("10.0.0.0/8")
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, forged string) {
		for peer, values := range map[string][]string{
			"192.0.2.7:1": {forged}, "10.0.0.1:1": {forged + ", 192.0.2.7"}, "10.0.0.2:1": {forged, "192.0.2.7, 10.0.0.3"},
		} {
			if got := proxies.Client(&http.Request{RemoteAddr: peer, Header: http.Header{"X-Forwarded-For": values}}); got != "192.0.2.7" {
				t.Fatalf("%q from %s is taken for %s", values, peer, got)
			}
		}
	})
}

// A client gets gzip only if it names it, and the first word on it counts.
func FuzzAcceptEncoding(f *testing.F) {
	f.Add("br;q=1.0, GZIP ; q=0.5, *;q=0")
	takes := func(value string) bool {
		return acceptsGzip(&http.Request{Header: http.Header{"Accept-Encoding": {value}}})
	}
	f.Fuzz(func(t *testing.T, value string) {
		named := strings.Contains(strings.ToLower(strings.ReplaceAll(value, " ", "")), "gzip")
		if takes(value) && !named || !takes("gzip,"+value) || takes("gzip;q=0,"+value) {
			t.Fatalf("%q is misread", value)
		}
	})
}
