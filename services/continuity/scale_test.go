package continuity_test

import (
	"fmt"
	"testing"

	. "github.com/postern/postern/internal/node/backendtest" //nolint:revive // a test's vocabulary
)

func BenchmarkRenew(b *testing.B) { renewing().Run(b) }

func TestBenchmarkRenewStillFitsTheTables(t *testing.T) { renewing().Try(t) }

func renewing() Scale {
	const forever = "9000000000000"
	user := func(i int) string { return fmt.Sprintf("user%07d", i/10) }
	return Scale{
		Service: "continuity",
		Fill:    []string{`INSERT INTO tasks VALUES ('acme', $1, $2, 1, 'active', {now}, 'tab', 'lease', ` + forever + `, ` + forever + `, NULL, $3)`},
		Row:     func(i int) []any { return []any{user(i), fmt.Sprint(i), []byte(envelope(fmt.Sprint(i), "active"))} },
		Call: func(b testing.TB, url string, i int) {
			Acme(b, url, user(i)).OK("POST", fmt.Sprint(base, "/", i, "/renew"), `{"ownerId":"tab","leaseId":"lease","ttlMs":3600000}`)
		},
	}
}
