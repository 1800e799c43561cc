package surface_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/gatewaytest"
	"github.com/postern/postern/internal/node"
)

// inDelegations runs a statement in the delegation service's database, and returns how many rows it met.
func (g *gateway) inDelegations(statement string, args ...any) int64 {
	g.T.Helper()
	db, err := database.Open(g.T.Context(), g.db, "delegation")
	if err != nil {
		g.T.Fatal(err)
	}
	defer db.Close()
	var rows int64
	if err := db.Write(g.T.Context(), func(tx *database.Tx) (err error) {
		// The service locks in this order too, so the two cannot deadlock.
		if _, err = tx.Exec(`SELECT 1 FROM delegations ORDER BY delegation_id {lock}`); err == nil {
			rows, err = tx.Exec(statement, args...)
		}
		return err
	}); err != nil {
		g.T.Fatal(err)
	}
	return rows
}

// unusedTokens counts a user's access tokens that have yet to spend the refresh token that they were given for.
func (g *gateway) unusedTokens(user string) int64 {
	g.T.Helper()
	return g.inDelegations(`UPDATE credentials SET kind = kind WHERE kind = 'access' AND replaces <> ''
		AND session_id IN (SELECT session_id FROM delegations WHERE user_id = $1)`, user)
}

// awaitUse waits for what a use of each of a user's tokens changes, which is written just after the check.
func (g *gateway) awaitUse(user string) {
	g.T.Helper()
	g.Eventually("the use is written", func() bool {
		return g.unusedTokens(user) == 0 && g.inDelegations(`UPDATE delegations SET idle_ms = idle_ms
			WHERE user_id = $1 AND idle_ms > 0 AND ends_at < expires_at AND ends_at < {now} + idle_ms - idle_ms / 10`, user) == 0
	})
}

func TestARefreshSurvivesALostAnswer(t *testing.T) {
	const grace = 200_000 // no slow machine outlasts it
	onOneAndTwo(t, func(t *testing.T, a, b *gateway) {
		step := subtestsOn(t, a, b)
		host := a.oauthHost(webRedirect)
		second := host.at(b)

		step("however often the answer is lost, the grant keeps few rows", func(t *testing.T) {
			_, first := host.tokens("ann")
			for range 40 {
				host.refresh(first).Is(200)
			}
			if rows := a.inDelegations(`UPDATE credentials SET kind = kind`); rows > 64 {
				t.Errorf("the grant has %d tokens", rows)
			}
			a.ageDelegations(grace)
			host.describe(first).Is(200)
			second.describe(second.refresh(first).Is(200)).Is(200)
		})

		step("each access token ends like its page's, for a proxy to route by", func(t *testing.T) {
			page, first := host.tokens("cleo")
			for _, tokens := range []gatewaytest.Reply{first, second.refresh(first).Is(200)} {
				if ending := page.Token[len(page.Token)-2:]; !strings.HasSuffix(tokens.Text("access_token"), ending) {
					t.Errorf("%s does not end in %s", tokens.Text("access_token"), ending)
				}
			}
		})

		step("the grace time counts from the first use of the new access token", func(t *testing.T) {
			_, first := host.tokens("bob")
			next := host.refresh(first).Is(200)
			a.ageDelegations(grace)
			if unused := a.unusedTokens("bob"); unused != 1 {
				t.Errorf("%d tokens would write at their next use", unused)
			}
			second.describe(next).Is(200)
			a.awaitUse("bob")
			host.refresh(first).Is(200)
			a.ageDelegations(grace)
			host.describe(next).Is(200)
			host.describe(first).Is(401)
			host.refresh(first).Is(400, "error", "invalid_grant")
			host.describe(next).Is(401)
			a.Audited(1, object{"type": "delegation.revoked", "userId": "bob"})[0].Has(t, "reason", "refresh_token_reused")
		})

		step("or of the new refresh token", func(*testing.T) {
			_, first := host.tokens("cy")
			next := host.refresh(first).Is(200)
			second.refresh(next).Is(200)
			a.ageDelegations(grace)
			host.describe(first).Is(401)
			last := host.refresh(next).Is(200)
			host.refresh(first).Is(400, "error", "invalid_grant")
			host.describe(last).Is(401)
		})

		step("a grant from before there was /mcp/v2 is refreshed under the base URL", func(*testing.T) {
			_, code := host.consent("di", "resource", host.base)
			tokens := host.redeem(code, "resource", host.base+"/mcp/v2").Is(200)
			a.inDelegations(`UPDATE delegations SET resources = '` + host.base + "/mcp\n" + host.base + `/mcp/tools' WHERE user_id = 'di'`)
			host.describe(host.refresh(tokens, "resource", host.base).Is(200)).Is(200)
		})

		step("a token for /mcp/v2 is good there alone, and for its files", func(t *testing.T) {
			for _, path := range []string{"/mcp/v2", "/mcp/v2/"} {
				a.Do(http.MethodGet, "/.well-known/oauth-protected-resource"+path, nil).Is(200, "resource", host.base+"/mcp/v2")
			}
			_, code := host.consent("eve", "resource", host.base+"/mcp/v2/")
			tokens := second.redeem(code, "resource", host.base+"/mcp/v2").Is(200)
			host.describe(tokens).Is(401)
			for _, path := range []string{"/mcp/v2", "/mcp/v2/"} {
				const list = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`
				host.bearer(tokens.Text("access_token")).Call(http.MethodPost, path, list).Is(200)
				challenge := a.Do(http.MethodPost, path, list).Is(401).Header.Get("WWW-Authenticate")
				if want := `Bearer resource_metadata="` + host.base + `/.well-known/oauth-protected-resource/mcp/v2"`; challenge != want {
					t.Errorf("the challenge of %s is %s, want %s", path, challenge, want)
				}
			}
			download(host.bearer(tokens.Text("access_token")), "/v1/surface/requests/r/files/0").Is(404, "error.code", "FILE_NOT_FOUND")
			host.refresh(tokens, "resource", host.base+"/mcp").Is(400, "error", "invalid_target")
			host.refresh(tokens, "resource", host.base+"/mcp/v2/").Is(200)
		})
	}, func(c *node.Config) { c.Settings.Limits.RefreshGrace = grace })
}
