package faults_test

import (
	"crypto/sha256"
	"fmt"

	"github.com/postern/postern/e2e/internal/cluster"
)

var (
	services = []string{"surface", "delegation", "continuity", "audit"}
	tenants  = []string{"acme", "globex"}
)

func keyOf(tenant string) string { return "loopback-only-key-of-the-tenant-" + tenant }

// settings lift the limits that a round would reach, and keep every lifetime beyond its end.
func settings() string {
	text := "limits: {maxPairingClaimsPerWindow: 1000000, replayWindowMs: 7200000" + accountLimits + "}\ntenants:\n"
	for _, id := range tenants {
		text += fmt.Sprintf(`- {id: %s, origin: %q, maxDelegationTtlMs: 86400000, rateLimit: {maxRequests: 100000000},
   keys: [{name: test, sha256: "%x", roles: [backend, operator]}]}`+"\n", id, cluster.Origin, sha256.Sum256([]byte(keyOf(id))))
	}
	return text + accountTenants
}
