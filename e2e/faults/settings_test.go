package faults_test

import (
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/postern/postern/e2e/internal/cluster"
)

var (
	services = []string{"surface", "delegation", "continuity", "audit"}
	tenants  = []string{"acme", "globex"}
)

func keyOf(tenant string) string { return "loopback-only-key-of-the-tenant-" + tenant }

// requestTimeout is short, so that faults carry calls past their deadlines.
const requestTimeout = 2 * time.Second

var policies = map[string]string{governedTenant: fmt.Sprintf(
	`{name: never, when: 'capability == %q', then: deny}, {name: person, when: 'capability == %q', then: ask}, {name: reviewer, when: 'capability == %q', then: review}`,
	deniedByRule, askedByRule, heldByRule)}

// settings lift the limits that a round would reach, and keep every lifetime beyond its end.
func settings() string {
	text := fmt.Sprintf("limits: {maxPairingClaimsPerWindow: 1000000, replayWindowMs: 7200000, requestTimeoutMs: %d, reviewTimeoutMs: 3000%s}\ntenants:\n",
		requestTimeout.Milliseconds(), accountLimits)
	for _, id := range tenants {
		text += fmt.Sprintf(`- {id: %s, origin: %q, maxDelegationTtlMs: 86400000, maxGrantTtlMs: 86400000, rateLimit: {maxRequests: 100000000}, policy: [%s],
   keys: [{name: test, sha256: "%x", roles: [backend, operator, reviewer]}]}`+"\n", id, cluster.Origin, policies[id], sha256.Sum256([]byte(keyOf(id))))
	}
	return text + accountTenants
}
