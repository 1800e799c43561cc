package delegation_test

import (
	"fmt"
	"testing"

	. "github.com/postern/postern/internal/node/backendtest" //nolint:revive // a test's vocabulary
	"github.com/postern/postern/internal/token"
)

func BenchmarkIntrospect(b *testing.B) { introspecting().Run(b) }

func TestBenchmarkIntrospectStillFitsTheTables(t *testing.T) { introspecting().Try(t) }

func introspecting() Scale {
	const forever = "9000000000000"
	secret := func(i int) string { return fmt.Sprint(token.Delegation, i) }
	return Scale{
		Service: "delegation",
		Fill: []string{
			`INSERT INTO delegations VALUES ('as_' || $2, 'dlg_' || $2, 'acme', 'user' || substr($2, 1, 23), 'agent', '', substr($1, 1, 29), 1, ` +
				forever + `, NULL, ` + forever + `, 0, '', 'orders')`,
			`INSERT INTO credentials (token_hash, credential_id, session_id, kind, issued_at, expires_at, spent_at, ends_at)
				VALUES (CAST($1 AS TEXT), substr($1, 1, 29), 'as_' || $2, 'access', 1, ` + forever + `, NULL, ` + forever + `)`,
		},
		Row: func(i int) []any { return []any{token.Hash(secret(i)), fmt.Sprintf("%024d", i)} },
		Call: func(b testing.TB, url string, i int) {
			User{T: b, URL: url, Bearer: secret(i)}.OK("POST", "/delegation/introspect", "")
		},
	}
}
