package authority

import (
	"context"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	delegationv1 "github.com/postern/postern/gen/postern/delegation/v1"
	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/token"
	"github.com/postern/postern/services/delegation/internal/store"
)

// codeTTL is how long an OAuth client has to use its authorization code.
const codeTTL = 2 * time.Minute

// More reasons for a revocation in the audit log.
const (
	byCodeReuse    = "code_reused"
	byRefreshReuse = "refresh_token_reused"
)

var errBound = ErrInvalidCredential.New("The token is an OAuth access token, which is good only at its MCP address. Renew it at the token endpoint.")

// Exchange gives an OAuth client tokens. A refusal is an answer, since the revocation that goes with some must be committed.
func (a *Authority) Exchange(ctx context.Context, request *delegationv1.ExchangeRequest) (response *delegationv1.ExchangeResponse, err error) {
	if request.GetCode() == "" {
		if err := a.countRenewal(ctx, token.Hash(request.GetRefreshToken())); err != nil {
			return nil, err
		}
	}
	err = a.DB.Write(ctx, func(tx *database.Tx) (err error) {
		if request.GetCode() != "" {
			response, err = a.redeem(ctx, tx, request.GetCode(), request.GetTerms())
		} else {
			response, err = a.refresh(ctx, tx, request.GetRefreshToken(), request.GetTerms())
		}
		return err
	})
	return response, err
}

func invalidGrant(why string) *delegationv1.ExchangeResponse {
	return &delegationv1.ExchangeResponse{Error: "invalid_grant", ErrorDescription: why}
}

// refusal makes the checks that a code and a refresh token share.
func (a *Authority) refusal(grant store.Grant, terms *delegationv1.OAuthTerms) *delegationv1.ExchangeResponse {
	switch {
	case a.checkLive(grant.Record) != nil:
		return invalidGrant("The grant is unknown, expired or revoked. Ask the person to authorize again.")
	case grant.ClientID != terms.GetClientId():
		return invalidGrant("The grant belongs to another client.")
	case slices.ContainsFunc(terms.GetResources(), func(asked string) bool { return !slices.Contains(grant.GetResources(), asked) }):
		return &delegationv1.ExchangeResponse{Error: "invalid_target", ErrorDescription: "The grant is for another resource."}
	}
	return nil
}

func (a *Authority) redeem(ctx context.Context, tx *database.Tx, code string, terms *delegationv1.OAuthTerms) (*delegationv1.ExchangeResponse, error) {
	grant, err := store.LockGrant(tx, store.ByCode, token.Hash(code))
	if refusal := a.refusal(grant, terms); err != nil || refusal != nil {
		return refusal, err
	}
	switch {
	case grant.Challenge != terms.GetCodeChallenge():
		return invalidGrant("The code_verifier does not match the code_challenge."), nil
	case terms.GetRedirectUri() != "" && terms.GetRedirectUri() != grant.RedirectURI:
		return invalidGrant("The redirect_uri is not that of the authorization request."), nil
	case grant.Redeemed:
		// Checked last, so that someone who has only seen the code cannot end the grant.
		return invalidGrant("The code was used before, so its grant is now revoked."), a.revoke(ctx, tx, "gateway", byCodeReuse, grant.Record)
	}
	family := token.New(token.Refresh)
	if err := store.Redeem(tx, grant, token.Hash(family)); err != nil {
		return nil, err
	}
	return a.addTokens(tx, grant, family, grant.GetCredential().GetCredentialId(), "")
}

// familyOf returns the part of a refresh token that all of its grant's share.
func familyOf(refreshToken string) string {
	family, _, _ := strings.Cut(refreshToken, ".")
	return family
}

func (a *Authority) refresh(ctx context.Context, tx *database.Tx, secret string, terms *delegationv1.OAuthTerms) (*delegationv1.ExchangeResponse, error) {
	grant, err := store.LockGrant(tx, store.ByFamily, token.Hash(familyOf(secret)))
	if refusal := a.refusal(grant, terms); err != nil || refusal != nil {
		return refusal, err
	}
	if err := a.Uses.Settle(tx, grant); err != nil {
		return nil, err
	}
	good, err := store.UseRefresh(tx, grant, token.Hash(secret), a.Settings.Load().Limits.RefreshGrace.Duration())
	if err != nil {
		return nil, err
	}
	if !good {
		return invalidGrant("The refresh token was replaced by tokens that are in use, so its grant is now revoked."), a.revoke(ctx, tx, "gateway", byRefreshReuse, grant.Record)
	}
	event, next := ending(grant.Record, KindRotated), token.ID(credentialPrefix)
	event.ReplacedBy, grant.Credential.CredentialId = &next, next
	if err := a.report(ctx, tx, change{kind: KindRotated, actor: agentActor, at: grant.Now, of: grant.Authority, data: event}); err != nil {
		return nil, err
	}
	return a.addTokens(tx, grant, familyOf(secret), next, token.Hash(secret))
}

func (a *Authority) addTokens(tx *database.Tx, grant store.Grant, family, credentialID, replaces string) (*delegationv1.ExchangeResponse, error) {
	c := proto.CloneOf(grant.GetCredential())
	c.CredentialId, c.IssuedAt, c.ExpiresAt = credentialID, grant.Now, min(c.GetExpiresAt(), grant.Now+int64(a.Settings.Load().Limits.AccessTokenTTL))
	access, refresh := token.For(token.Access, grant.GetTenantId(), c.GetUserId()), token.New(family+".")
	return &delegationv1.ExchangeResponse{
		AccessToken: access, RefreshToken: refresh, ExpiresInMs: c.GetExpiresAt() - grant.Now, Scope: c.GetScope(), TenantId: grant.GetTenantId(), UserId: c.GetUserId(),
	}, store.AddTokens(tx, grant, c, token.Hash(access), token.Hash(refresh), replaces)
}

// Surrender revokes a grant for the client that holds one of its tokens.
func (a *Authority) Surrender(ctx context.Context, request *delegationv1.SurrenderRequest) (*delegationv1.SurrenderResponse, error) {
	key, secret := store.ByToken, request.GetToken()
	if strings.HasPrefix(secret, token.Refresh) {
		key, secret = store.ByFamily, familyOf(secret)
	}
	response := &delegationv1.SurrenderResponse{}
	return response, a.DB.Write(ctx, func(tx *database.Tx) error {
		grant, err := store.LockGrant(tx, key, token.Hash(secret))
		if err != nil || grant.GetCredential() == nil {
			return err
		}
		live := grant.GetStanding() == delegationv1.Standing_STANDING_LIVE
		if response.WrongClient = live && grant.ClientID != request.GetClientId(); live && !response.WrongClient {
			return a.revoke(ctx, tx, agentActor, byToken, grant.Record)
		}
		// Only what revokes nothing is counted, so no limit stands in a revocation's way.
		return a.Requests.Count(grant.GetTenantId(), "revoke/"+grant.GetCredential().GetSessionId(), "This grant")
	})
}
