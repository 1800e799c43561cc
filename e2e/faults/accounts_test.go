package faults_test

import (
	"crypto/sha256"
	"fmt"

	"github.com/postern/postern/e2e/internal/cluster"
)

const (
	granted check = "an OAuth token works until something ends it, and no longer"
	tenancy check = "a change to a tenant holds at every replica once it has returned"
	erased  check = "an erasure leaves nothing of its user, and takes nothing of another's"
)

// accountLimits and accountTenants are what these clients add to the settings: entries of "limits", each with a comma before it, and of "tenants".
var (
	accountLimits  = fmt.Sprintf(", accessTokenTtlMs: 86400000, refreshGraceMs: %d", refreshGrace.Milliseconds())
	accountTenants = fmt.Sprintf(`- {id: %s, origin: %q, maxDelegationTtlMs: 86400000, keys: [{name: test, sha256: "%x", roles: [backend, operator]}]}`+"\n",
		erasingTenant, cluster.Origin, sha256.Sum256([]byte(keyOf(erasingTenant))))
)

// accountWorkloads are the clients whose grants, users and tenants come and go.
func accountWorkloads() []workload {
	return []workload{
		{
			work:      worker.oauthHost,
			succeeded: []string{"oauth call", "oauth refresh", "oauth refresh, racing", "oauth refresh, repeated"},
			refused:   []string{"oauth call, replaced", "oauth call, revoked", "oauth refresh, revoked", "oauth code, again"},
		},
		{
			work:      worker.followers,
			succeeded: []string{"follow", "follow, moved"},
			refused:   []string{"follow, with no page", "follow, repeated", "follow, revoked"},
		},
		{
			work:      worker.tenantOperator,
			succeeded: []string{"stored key", "remove tenant"},
			refused:   []string{"stored key, withdrawn", "stored key, tenant removed", "token, tenant removed", "token, id used again"},
		},
		{
			// Each user who was erased is also exported, at the round's end if not sooner.
			work:      new(eraser).work,
			succeeded: []string{"erase", "task, erased", "neighbour's task"},
			refused:   []string{"token, erased"},
		},
	}
}

// beforeFaults are operations that one fault can hold up for half a minute. Each succeeds once before the first.
var beforeFaults = []string{"erase", "stored key"}

var accountGuards = []guard{
	{
		name: "the repeat of a refresh", shape: "single", breaks: granted,
		file: "services/delegation/internal/store/refresh.go", old: "case repeated:\n\t\treturn true, nil", new: "case repeated:\n\t\treturn false, nil",
	},
	{
		name: "the reservation across pages", shape: "single", breaks: once,
		file: "services/surface/internal/store/migrations/0001_surface.sql",
		old:  "invokes_once ON invokes (request_id, session_id", new: "invokes_once ON invokes (request_id, session_id, page_session_id",
	},
	{
		name: "the fresh check of a stored key", shape: "cluster", faults: "link to (nats|delegation)|pause nats", breaks: tenancy,
		file: "internal/keys/keys.go", old: "case r.tenants.Refresh(ctx) != nil:", new: "case err != nil && r.tenants.Refresh(ctx) != nil:",
	},
	{
		name: "an erasure's purge of the streams", shape: "single", breaks: erased,
		file: "services/surface/internal/users/steps.go", old: `STEP_ERASE_EVENTS, "surface", "delegation")`, new: `STEP_ERASE_EVENTS, "surface")`,
	},
}
