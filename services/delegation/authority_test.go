package delegation_test

import (
	"fmt"
	"strings"
	"testing"

	v1 "github.com/postern/postern/gen/postern/delegation/v1"
	"github.com/postern/postern/internal/config"
	. "github.com/postern/postern/internal/node/backendtest" //nolint:revive // a test's vocabulary
	"github.com/postern/postern/internal/token"
)

func standings(list []*v1.Authority) string {
	var names []string
	for _, authority := range list {
		names = append(names, strings.TrimPrefix(authority.GetStanding().String(), "STANDING_"))
	}
	return strings.Join(names, " ")
}

func TestVerifyAnswersForEachTokenAndSessionInOrder(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r rig) {
		paired, old, ended := r.pair("ps_1"), r.issueExpired(), r.issue("a")
		next := Must(r.authority().RotatePaired(t.Context(), &v1.RotatePairedRequest{TokenHash: token.Hash(paired.GetToken())}))(t)
		Must(r.revoke(ended.GetToken()))(t)
		session := paired.GetAuthority().GetCredential().GetSessionId()
		var hashes []string
		for _, secret := range []string{next.GetToken(), "none", paired.GetToken(), old.GetToken(), ended.GetToken(), next.GetToken()} {
			hashes = append(hashes, token.Hash(secret))
		}
		verify := func(hashes, sessions []string) *v1.VerifyResponse {
			return Must(r.authority().Verify(t.Context(), &v1.VerifyRequest{TokenHashes: hashes, SessionIds: sessions}))(t)
		}
		got := verify(append(hashes, session), []string{old.GetCredential().GetSessionId(), session, hashes[0], ended.GetCredential().GetSessionId()})
		Equal(t, standings(got.GetTokens()), "LIVE UNSPECIFIED REVOKED EXPIRED REVOKED LIVE UNSPECIFIED")
		Equal(t, standings(got.GetSessions()), "EXPIRED LIVE UNSPECIFIED REVOKED")
		Equal(t, got.GetTokens()[0].String(), next.GetAuthority().String())
		Equal(t, got.GetSessions()[1].String(), next.GetAuthority().String())
		Equal(t, standings(verify(hashes[:1], nil).GetTokens()), "LIVE")
		Equal(t, standings(verify(hashes[:3], nil).GetTokens()), "LIVE UNSPECIFIED REVOKED")
		Equal(t, standings(verify(nil, []string{session}).GetSessions()), "LIVE")
		Equal(t, standings(verify(nil, nil).GetTokens()), "")
		Equal(t, Code(r.authority().Verify(t.Context(), &v1.VerifyRequest{TokenHashes: make([]string, 1001)})), invalid)
	})
}

func TestOnlyAPairedTokenRotatesWithoutItsUser(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r rig) {
		rotate := func(secret string) string {
			return Code(r.authority().RotatePaired(t.Context(), &v1.RotatePairedRequest{TokenHash: token.Hash(secret)}))
		}
		Equal(t, rotate(r.issue("a").GetToken())+rotate("none"), unknown+unknown)
		secret := Must(r.rotate(r.pair("ps_1").GetToken()))(t).GetToken()
		Equal(t, strings.HasPrefix(secret, "plg_agent_"), true)
		Equal(t, fmt.Sprint(Race(4, func(int) string { return rotate(secret) })), fmt.Sprint(map[string]int{"": 1, revoked: 3}))
	})
}

func TestEndRevokesItsTargetWithinTheTenant(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r rig) {
		session := r.pair("ps_1").GetAuthority().GetCredential().GetSessionId()
		r.pair("ps_2")
		r.pair("ps_2")
		r.issue("a")
		Equal(t, Code(r.authority().End(t.Context(), &v1.EndRequest{TenantId: "acme", Target: &v1.EndRequest_PageSessionId{}})), invalid)
		for i, request := range []*v1.EndRequest{
			{Target: &v1.EndRequest_SessionId{SessionId: session}}, {Target: &v1.EndRequest_PageSessionId{PageSessionId: "ps_2"}}, {Target: &v1.EndRequest_UserId{UserId: r.ID}},
		} {
			var got []string
			for _, request.TenantId = range []string{"globex", "acme", "acme"} {
				got = append(got, standings(Must(r.authority().End(t.Context(), request))(t).GetEnded()))
			}
			Equal(t, strings.Join(got, "|"), []string{"|REVOKED|", "|REVOKED REVOKED|", "|REVOKED|"}[i])
		}
	})
}

func TestTokensOfARemovedTenantAreUnknown(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r rig) {
		secret := r.issue("a").GetToken()
		r.node.Reload(Must(config.Parse([]byte(`tenants: [{id: globex, origin: "https://globex.example"}]`)))(t))
		Equal(t, r.standing(secret), unknown)
	})
}
