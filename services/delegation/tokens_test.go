package delegation_test

import (
	"testing"
	"time"

	v1 "github.com/postern/postern/gen/postern/delegation/v1"
	. "github.com/postern/postern/internal/node/backendtest" //nolint:revive // a test's vocabulary
	"github.com/postern/postern/internal/token"
)

func TestATokenThatWasJustCheckedEndsAtOnce(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r rig) {
		ctx, bystander := t.Context(), r.issue("bystander").GetToken()
		check := func(secret string) v1.Standing {
			found := Must(r.authority().Verify(ctx, &v1.VerifyRequest{TokenHashes: []string{token.Hash(bystander), token.Hash(secret), "unknown"}}))(t).GetTokens()
			if found[0].GetCredential().GetAgentId() != "bystander" || found[0].GetStanding() != v1.Standing_STANDING_LIVE || found[2].GetCredential() != nil {
				t.Fatalf("the other answers are %v and %v", found[0], found[2])
			}
			return found[1].GetStanding()
		}
		for name, end := range map[string]func(*v1.IssueResponse){
			"revoked":       func(issued *v1.IssueResponse) { Must(r.revoke(issued.GetToken()))(t) },
			"revoked by id": func(issued *v1.IssueResponse) { Must(r.revokeByID(issued.GetCredential()))(t) },
			"rotated":       func(issued *v1.IssueResponse) { Must(r.rotate(issued.GetToken()))(t) },
		} {
			issued := r.issue(name)
			for range 2 { // the second may be answered from memory
				if check(issued.GetToken()) != v1.Standing_STANDING_LIVE {
					t.Fatalf("%s: the new token is not live", name)
				}
			}
			if end(issued); check(issued.GetToken()) != v1.Standing_STANDING_REVOKED {
				t.Errorf("%s: the token is not revoked", name)
			}
		}
		brief := Must(r.rpc().Issue(ctx, &v1.IssueRequest{AgentId: "brief", Scope: []string{"orders"}, TtlMs: new(int64(300))}))(t)
		check(brief.GetToken())
		if time.Sleep(time.Until(time.UnixMilli(brief.GetCredential().GetExpiresAt() + 1))); check(brief.GetToken()) != v1.Standing_STANDING_EXPIRED {
			t.Error("the token has outlived its time")
		}
	})
}
