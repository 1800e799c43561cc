package store

import (
	"errors"
	"time"

	delegationv1 "github.com/postern/postern/gen/postern/delegation/v1"
	"github.com/postern/postern/internal/database"
)

// keptTokens bounds the rows of one OAuth grant, however often it is refreshed.
const keptTokens = 64

// InsertGrant adds the delegation of an OAuth client. It has no token yet, and lapses unless its code is used in time.
func InsertGrant(tx *database.Tx, r Record, terms *delegationv1.OAuthTerms, codeHash string, codeTTL time.Duration) error {
	if err := insertDelegation(tx, r, min(r.NextEnd(), r.Now+codeTTL.Milliseconds())); err != nil {
		return err
	}
	_, err := tx.Exec(`INSERT INTO oauth_grants (session_id, client_id, redirect_uri, code_challenge, code_hash) VALUES ($1, $2, $3, $4, $5)`,
		r.GetCredential().GetSessionId(), terms.GetClientId(), terms.GetRedirectUri(), terms.GetCodeChallenge(), codeHash)
	return err
}

// Grant is a delegation to an OAuth client. It has no Authority if nothing matched.
type Grant struct {
	Record
	ClientID, RedirectURI, Challenge string
	// Redeemed means that its code has been used.
	Redeemed bool
}

// GrantKey is a way to find a grant by the hash of a secret.
type GrantKey string

// The secrets that name a grant.
const (
	ByCode   GrantKey = `(SELECT session_id FROM oauth_grants WHERE code_hash = $1)`
	ByFamily GrantKey = `(SELECT session_id FROM oauth_grants WHERE family_hash = $1)`
	ByToken  GrantKey = `(SELECT session_id FROM credentials WHERE token_hash = $1)`
)

// LockGrant locks and reads a grant.
func LockGrant(tx *database.Tx, key GrantKey, hash string) (g Grant, err error) {
	if g.Record, err = one(tx.Query(selectDelegation+`d.session_id = `+string(key)+` {lock}`, hash)); err != nil || len(g.GetResources()) == 0 {
		return Grant{}, err
	}
	// The clock is read again: the lock may have been long in coming.
	err = tx.Query(`SELECT client_id, redirect_uri, code_challenge, family_hash IS NOT NULL, {now} FROM oauth_grants WHERE session_id = $1`,
		g.GetCredential().GetSessionId()).Scan(&g.ClientID, &g.RedirectURI, &g.Challenge, &g.Redeemed, &g.Now)
	return g, err
}

// Redeem uses up a locked grant's code.
func Redeem(tx *database.Tx, g Grant, familyHash string) error {
	id := g.GetCredential().GetSessionId()
	if _, err := tx.Exec(`UPDATE oauth_grants SET family_hash = $2 WHERE session_id = $1`, id, familyHash); err != nil {
		return err
	}
	_, err := tx.Exec(`UPDATE delegations SET ends_at = $2 WHERE session_id = $1`, id, g.NextEnd())
	return err
}

// SpendRefresh reports whether a refresh token of a locked grant is unspent, or was spent within the grace time.
// Its first use spends its siblings too, so that only one line of tokens goes on, and leaves the access tokens the grace time.
func SpendRefresh(tx *database.Tx, g Grant, hash string, grace time.Duration) (bool, error) {
	id := g.GetCredential().GetSessionId()
	var spentAt *int64
	err := tx.Query(`SELECT spent_at FROM credentials WHERE token_hash = $1 AND session_id = $2 AND kind = 'refresh'`, hash, id).Scan(&spentAt)
	switch {
	case errors.Is(err, database.ErrNoRows):
		return false, nil
	case err != nil:
		return false, err
	case spentAt != nil:
		return g.Now-*spentAt < grace.Milliseconds(), nil
	}
	if _, err := tx.Exec(`UPDATE credentials SET spent_at = $2, ends_at = $2 WHERE session_id = $1 AND kind = 'refresh' AND spent_at IS NULL`, id, g.Now); err != nil {
		return false, err
	}
	_, err = tx.Exec(`UPDATE credentials SET expires_at = $2, ends_at = $2 WHERE session_id = $1 AND kind = 'access' AND expires_at > $2`, id, g.Now+grace.Milliseconds())
	return true, err
}

// AddTokens gives a locked grant an access token, described by c, and a refresh token that lasts as long as the grant.
func AddTokens(tx *database.Tx, g Grant, c *delegationv1.Credential, accessHash, refreshHash string) error {
	if _, err := tx.Exec(`DELETE FROM credentials WHERE token_hash IN
		(SELECT token_hash FROM credentials WHERE session_id = $1 ORDER BY issued_at DESC LIMIT 1000 OFFSET $2)`, c.GetSessionId(), keptTokens-2); err != nil {
		return err
	}
	if _, err := tx.Exec(`INSERT INTO credentials (token_hash, credential_id, session_id, kind, issued_at, expires_at, ends_at)
		VALUES ($1, $2, $3, 'refresh', $4, $5, $5)`, refreshHash, c.GetCredentialId(), c.GetSessionId(), c.GetIssuedAt(), g.GetCredential().GetExpiresAt()); err != nil {
		return err
	}
	return succeed(tx, c, accessHash)
}
