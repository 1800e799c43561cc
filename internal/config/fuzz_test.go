package config_test

import (
	"testing"

	"github.com/postern/postern/internal/config"
)

// A file is refused, or each of its tenants can be found, with origins that are spelled as a browser spells them.
func FuzzFile(f *testing.F) {
	f.Add("tenants:\n  - id: shop\n    origin: HTTPS://Shop.example:443/\n    expose: [add]\nlimits: {requestTimeoutMs: 5}")
	f.Add("\ufeff" + `{"tenants":[{"id":"a","origins":["http://[::1]:80"],"publicDemo":{"origins":["http://[::1]"],"scope":["*"]}},null]}`)
	f.Add(`{"tenants":[{"id":"a","origin":"http://a","keys":[null],"consumers":[null]}]}`)
	f.Fuzz(func(t *testing.T, file string) {
		settings, err := config.Parse([]byte(file))
		if err != nil {
			return
		}
		for _, tenant := range settings.Tenants {
			if settings.Tenant(tenant.ID) == nil || len(tenant.Origins) == 0 {
				t.Fatalf("the tenant %q cannot be used", tenant.ID)
			}
			for _, origin := range tenant.Origins {
				if again, err := config.NormalOrigin(origin); again != origin || !settings.KnowsOrigin(origin) {
					t.Fatalf("the origin %q is read as %q, %v", origin, again, err)
				}
			}
		}
	})
}
