package registry

import (
	"strconv"
	"strings"
	"testing"

	"github.com/postern/postern/services/delegation/internal/store"
)

// A condition holds only if it names the tenant's version or any version, and never for a tenant that is not there.
func FuzzIfMatch(f *testing.F) {
	f.Add(`W/"7", "8"`, int64(7))
	f.Add(`"17"`, int64(7))
	f.Fuzz(func(t *testing.T, tags string, version int64) {
		tenant := store.Tenant{Source: store.FromAPI, Version: version}
		named := tags == "" || strings.Contains(tags, "*") || strings.Contains(tags, strconv.FormatInt(version, 10))
		if matches(tenant, tags) == nil && !named || matches(tenant, tags+", "+etag(version)) != nil || tags != "" && matches(store.Tenant{}, tags) == nil {
			t.Fatalf("%q is misread at version %d", tags, version)
		}
	})
}
