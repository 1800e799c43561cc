// Package store keeps delegations and their credentials in SQL. The database's clock judges expiry.
package store

import (
	"context"
	"embed"
	"math"
	"strings"

	delegationv1 "github.com/postern/postern/gen/postern/delegation/v1"
	"github.com/postern/postern/internal/database"
)

// Migrations are the service's tables.
//
//go:embed migrations
var Migrations embed.FS

// Both selections have the columns that scan reads. The first is the key that was asked for.
const (
	shared = `d.tenant_id, d.page_session_id, d.delegation_id, d.session_id, d.user_id, d.agent_id, d.scope, {now}, d.ends_at, d.idle_ms, d.resources`

	selectToken = `SELECT c.token_hash, c.credential_id, c.issued_at, c.expires_at, COALESCE(c.spent_at, d.revoked_at), c.replaces, ` + shared + `
		FROM credentials c JOIN delegations d ON d.session_id = c.session_id WHERE c.kind = 'access' AND c.token_hash `
	selectDelegation = `SELECT d.session_id, d.credential_id, d.issued_at, d.expires_at, d.revoked_at, '', ` + shared + `
		FROM delegations d WHERE `
)

// Record is a credential as it stood at the moment Now.
type Record struct {
	*delegationv1.Authority
	Now int64
	// IdleMs is how long the delegation may lie unused, or 0.
	IdleMs int64
	endsAt int64
	key    string
	// replaces is the hash of the refresh token that an access token was given for, until its first use.
	replaces string
}

// NextEnd is when the delegation would end if it were used now and never again.
func (r Record) NextEnd() int64 {
	if r.IdleMs == 0 {
		return r.GetCredential().GetExpiresAt()
	}
	return min(r.Now+r.IdleMs, r.GetCredential().GetExpiresAt())
}

// newsAt is the time after which a use puts the end off. That comes once in each hundredth of the idle time, so that few calls write.
func (r Record) newsAt() int64 {
	if r.IdleMs == 0 || r.endsAt == r.GetCredential().GetExpiresAt() {
		return math.MaxInt64
	}
	return r.endsAt - r.IdleMs + r.IdleMs/100
}

func scan(row database.Row) (Record, error) {
	c := &delegationv1.Credential{}
	r := Record{Authority: &delegationv1.Authority{Credential: c}}
	var scope, resources string
	err := row.Scan(&r.key, &c.CredentialId, &c.IssuedAt, &c.ExpiresAt, &c.RevokedAt, &r.replaces,
		&r.TenantId, &r.PageSessionId, &c.DelegationId, &c.SessionId, &c.UserId, &c.AgentId, &scope, &r.Now, &r.endsAt, &r.IdleMs, &resources)
	if resources != "" {
		r.Resources = strings.Split(resources, "\n")
	}
	if scope != "" {
		c.Scope = strings.Split(scope, "\n")
	}
	switch {
	case c.RevokedAt != nil:
		r.Standing = delegationv1.Standing_STANDING_REVOKED
	case min(c.GetExpiresAt(), r.endsAt) <= r.Now:
		r.Standing = delegationv1.Standing_STANDING_EXPIRED
	default:
		r.Standing = delegationv1.Standing_STANDING_LIVE
	}
	return r, err
}

// one returns a Record without an Authority if nothing matched.
func one(query database.Query) (record Record, err error) {
	err = query.Each(func(row database.Row) (err error) {
		record, err = scan(row)
		return err
	})
	return record, err
}

// Token reads the credential with this hash.
func Token(ctx context.Context, db *database.DB, hash string) (Record, error) {
	return one(db.Query(ctx, selectToken+`= $1`, hash))
}

// Holder is whose an access token or a refresh token is. The zero value is nobody.
type Holder struct {
	Tenant, SessionID string
	Spent             bool
}

// HolderOf decides nothing about the token, and so waits for no standby.
func HolderOf(ctx context.Context, db *database.DB, hash string) (h Holder, err error) {
	err = db.Peek(ctx, `SELECT d.tenant_id, d.session_id, c.spent_at IS NOT NULL FROM credentials c JOIN delegations d ON d.session_id = c.session_id
		WHERE c.token_hash = $1`, hash).Each(func(row database.Row) error { return row.Scan(&h.Tenant, &h.SessionID, &h.Spent) })
	return h, err
}

func lookUp(ctx context.Context, db *database.DB, read func(context.Context, string, ...any) database.Query, hashes, sessionIDs []string) ([]Record, error) {
	switch {
	case len(sessionIDs) == 0 && len(hashes) == 1:
		return database.All(read(ctx, selectToken+`= $1`, hashes[0]), scan)
	case len(sessionIDs) == 0:
		return database.All(read(ctx, db.ByKeys(selectToken, "$1"), hashes), scan)
	}
	return database.All(read(ctx, db.ByKeys(selectToken, "$1")+` UNION ALL `+db.ByKeys(selectDelegation+`d.session_id`, "$2"), hashes, sessionIDs), scan)
}

// List reads a user's delegations whose ids sort before the given one, newest first.
func List(ctx context.Context, db *database.DB, tenant, user, before string, ended bool, limit int) ([]Record, error) {
	return database.All(db.Query(ctx, selectDelegation+`d.tenant_id = $1 AND d.user_id = $2 AND d.delegation_id < $3
		AND ($4 OR d.revoked_at IS NULL AND d.ends_at + 0 > {now}) ORDER BY d.delegation_id DESC LIMIT $5`, tenant, user, before, ended, limit), scan)
}

// CountLive counts a tenant's live delegations. An index has all that it reads.
func CountLive(ctx context.Context, db *database.DB, tenant string) (count uint32, err error) {
	err = db.Query(ctx, `SELECT COUNT(*) FROM delegations WHERE tenant_id = $1 AND ends_at + 0 > (SELECT {now})`, tenant).Scan(&count)
	return count, err
}
