package store

import (
	"context"
	"errors"
	"strings"
	"time"

	delegationv1 "github.com/postern/postern/gen/postern/delegation/v1"
	"github.com/postern/postern/internal/database"
)

// Insert adds a delegation and its first credential.
func Insert(tx *database.Tx, r Record, hash string) error {
	if err := insertDelegation(tx, r, r.NextEnd()); err != nil {
		return err
	}
	return insertCredential(tx, r.GetCredential(), hash, "")
}

func insertDelegation(tx *database.Tx, a Record, endsAt int64) error {
	c := a.GetCredential()
	_, err := tx.Exec(`INSERT INTO delegations (session_id, delegation_id, tenant_id, user_id, agent_id, page_session_id,
		credential_id, issued_at, expires_at, scope, ends_at, idle_ms, resources) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)`,
		c.GetSessionId(), c.GetDelegationId(), a.GetTenantId(), c.GetUserId(), c.GetAgentId(), a.GetPageSessionId(),
		c.GetCredentialId(), c.GetIssuedAt(), c.GetExpiresAt(), strings.Join(c.GetScope(), "\n"), endsAt, a.IdleMs, strings.Join(a.GetResources(), "\n"))
	return err
}

func insertCredential(tx *database.Tx, c *delegationv1.Credential, hash, replaces string) error {
	_, err := tx.Exec(`INSERT INTO credentials (token_hash, credential_id, session_id, kind, issued_at, expires_at, ends_at, replaces)
		VALUES ($1, $2, $3, 'access', $4, $5, $5, $6)`, hash, c.GetCredentialId(), c.GetSessionId(), c.GetIssuedAt(), c.GetExpiresAt(), replaces)
	return err
}

// LockToken locks the delegation of a token, and only then reads the token: it may have been spent during the wait.
func LockToken(tx *database.Tx, hash string) (Record, error) {
	if _, err := tx.Exec(`SELECT 1 FROM delegations WHERE session_id = (SELECT session_id FROM credentials WHERE token_hash = $1) {lock}`, hash); err != nil {
		return Record{}, err
	}
	return one(tx.Query(selectToken+`= $1`, hash))
}

// LockDelegation locks and reads one delegation of a user.
func LockDelegation(tx *database.Tx, tenant, user, id string) (Record, error) {
	return one(tx.Query(selectDelegation+`d.delegation_id = $1 AND d.tenant_id = $2 AND d.user_id = $3 {lock}`, id, tenant, user))
}

// Selection names some of a tenant's delegations. Appending an empty text to a column keeps the planner off an index that would narrow less.
type Selection struct {
	where string
	ids   []any
}

// OfSession selects one delegation.
func OfSession(id string) Selection {
	return Selection{`d.session_id = $4 AND d.tenant_id = $1`, []any{id}}
}

// OfPage selects the agents that were paired with a page session.
func OfPage(id string) Selection {
	return Selection{`d.page_session_id = $4 AND d.page_session_id <> '' AND d.tenant_id || '' = $1`, []any{id}}
}

// OfUser selects all that a user has delegated.
func OfUser(id string) Selection { return Selection{`d.tenant_id = $1 AND d.user_id = $4`, []any{id}} }

// OfUsersAgent selects what one user has delegated to an agent.
func OfUsersAgent(user, agent string) Selection {
	return Selection{`d.tenant_id = $1 AND d.user_id = $4 AND d.agent_id || '' = $5`, []any{user, agent}}
}

// OfAgent selects what any user has delegated to an agent.
func OfAgent(id string) Selection {
	return Selection{`d.tenant_id = $1 AND d.agent_id = $4 AND d.ends_at > $2`, []any{id}}
}

// LockLive locks and reads up to limit selected delegations that are live at now.
// All callers lock in one order, so they cannot deadlock.
func LockLive(tx *database.Tx, tenant string, s Selection, now int64, limit int) ([]Record, error) {
	return database.All(tx.Query(selectDelegation+s.where+` AND d.revoked_at IS NULL AND d.ends_at + 0 > $2
		ORDER BY d.delegation_id || '' LIMIT $3 {lock}`, append([]any{tenant, now, limit}, s.ids...)...), scan)
}

// Replace spends a token of a locked delegation and adds its successor.
func Replace(tx *database.Tx, spentHash string, next *delegationv1.Credential, nextHash string) error {
	if _, err := tx.Exec(`UPDATE credentials SET spent_at = $2, ends_at = $2 WHERE token_hash = $1`, spentHash, next.GetIssuedAt()); err != nil {
		return err
	}
	return succeed(tx, next, nextHash, "")
}

// succeed makes a credential the newest of its locked delegation.
func succeed(tx *database.Tx, next *delegationv1.Credential, nextHash, replaces string) error {
	if _, err := tx.Exec(`UPDATE delegations SET credential_id = $2, issued_at = $3 WHERE session_id = $1`,
		next.GetSessionId(), next.GetCredentialId(), next.GetIssuedAt()); err != nil {
		return err
	}
	return insertCredential(tx, next, nextHash, replaces)
}

// Revoke ends a locked delegation, and with it every one of its tokens.
func Revoke(tx *database.Tx, sessionID string, at int64) error {
	_, err := tx.Exec(`UPDATE delegations SET revoked_at = $2, ends_at = $2 WHERE session_id = $1`, sessionID, at)
	return err
}

// Rebind stores a locked delegation's new page session and scope, and its end, which is no later than it was.
func Rebind(tx *database.Tx, a *delegationv1.Authority) error {
	const shorten = `expires_at = $2, ends_at = CASE WHEN ends_at < $2 THEN ends_at ELSE $2 END`
	c := a.GetCredential()
	if _, err := tx.Exec(`UPDATE delegations SET page_session_id = $3, scope = $4, `+shorten+` WHERE session_id = $1`,
		c.GetSessionId(), c.GetExpiresAt(), a.GetPageSessionId(), strings.Join(c.GetScope(), "\n")); err != nil {
		return err
	}
	_, err := tx.Exec(`UPDATE credentials SET `+shorten+` WHERE session_id = $1 AND expires_at > $2`, c.GetSessionId(), c.GetExpiresAt())
	return err
}

// Purge deletes the delegations and credentials that ended longer ago than retention.
func Purge(ctx context.Context, db *database.DB, retention time.Duration) error {
	if err := errors.Join(purgeErased(ctx, db), purgeBorrowers(ctx, db)); err != nil {
		return err
	}
	if err := db.Purge(ctx, retention, `DELETE FROM delegations WHERE session_id IN (SELECT session_id FROM delegations WHERE ends_at < $1 ORDER BY ends_at LIMIT $2 {skip})`); err != nil {
		return err
	}
	return db.Purge(ctx, retention, `DELETE FROM credentials WHERE token_hash IN (SELECT token_hash FROM credentials WHERE ends_at < $1 ORDER BY ends_at LIMIT $2 {skip})`)
}
