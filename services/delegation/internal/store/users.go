package store

import (
	"context"
	"strings"
	"time"

	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/userdata"
)

const (
	erasedPerCommit = 200
	// keepErased is far longer than a claim takes.
	keepErased = 24 * time.Hour
)

// Users is the service's share of a user's data.
type Users struct{ DB *database.DB }

// Export reads the user's delegations, or their credentials.
func (u Users) Export(ctx context.Context, user userdata.User, kind, cursor string) (userdata.Page, error) {
	if kind == "credential" {
		return u.credentials(ctx, user, cursor)
	}
	query := u.DB.Query(ctx, `SELECT d.delegation_id, d.session_id, d.agent_id, d.page_session_id, d.scope, d.resources, d.issued_at, d.expires_at, d.ends_at,
		COALESCE(d.revoked_at, 0), COALESCE(g.client_id, ''), COALESCE(g.redirect_uri, '') FROM delegations d LEFT JOIN oauth_grants g ON g.session_id = d.session_id
		WHERE d.tenant_id = $1 AND d.user_id = $2 AND d.delegation_id > $3 ORDER BY d.delegation_id LIMIT $4`, user.Tenant, user.ID, cursor, userdata.PageRows)
	return userdata.ReadPage(query, userdata.PageRows, func(row database.Row) (any, string, error) {
		var d struct {
			ID            string   `json:"delegationId"`
			SessionID     string   `json:"sessionId"`
			AgentID       string   `json:"agentId"`
			PageSessionID string   `json:"pageSessionId"`
			Scope         []string `json:"scope"`
			Resources     []string `json:"resources,omitzero"`
			IssuedAt      int64    `json:"issuedAt"`
			ExpiresAt     int64    `json:"expiresAt"`
			EndsAt        int64    `json:"endsAt"`
			RevokedAt     int64    `json:"revokedAt,omitzero"`
			ClientID      string   `json:"clientId,omitzero"`
			RedirectURI   string   `json:"redirectUri,omitzero"`
		}
		var scope, resources string
		err := row.Scan(&d.ID, &d.SessionID, &d.AgentID, &d.PageSessionID, &scope, &resources, &d.IssuedAt, &d.ExpiresAt, &d.EndsAt, &d.RevokedAt, &d.ClientID, &d.RedirectURI)
		if d.Scope = strings.Split(scope, "\n"); resources != "" {
			d.Resources = strings.Split(resources, "\n")
		}
		return d, d.ID, err
	})
}

func (u Users) credentials(ctx context.Context, user userdata.User, cursor string) (userdata.Page, error) {
	delegation, hash, _ := strings.Cut(cursor, " ")
	query := u.DB.Query(ctx, `SELECT d.delegation_id, c.token_hash, c.credential_id, c.kind, c.issued_at, c.expires_at, COALESCE(c.spent_at, 0)
		FROM delegations d JOIN credentials c ON c.session_id = d.session_id
		WHERE d.tenant_id = $1 AND d.user_id = $2 AND d.delegation_id >= $3 AND (d.delegation_id > $3 OR c.token_hash || '' > $4)
		ORDER BY d.delegation_id, c.token_hash LIMIT $5`, user.Tenant, user.ID, delegation, hash, userdata.PageRows)
	return userdata.ReadPage(query, userdata.PageRows, func(row database.Row) (any, string, error) {
		var c struct {
			ID           string `json:"credentialId"`
			DelegationID string `json:"delegationId"`
			Kind         string `json:"kind"`
			IssuedAt     int64  `json:"issuedAt"`
			ExpiresAt    int64  `json:"expiresAt"`
			SpentAt      int64  `json:"spentAt,omitzero"`
		}
		err := row.Scan(&c.DelegationID, &hash, &c.ID, &c.Kind, &c.IssuedAt, &c.ExpiresAt, &c.SpentAt)
		return c, c.DelegationID + " " + hash, err
	})
}

// Erase first bars the claims that are on their way, and then deletes some credentials or, once those are gone, delegations.
func (u Users) Erase(ctx context.Context, erasure userdata.Erasure, cursor string) (userdata.Progress, error) {
	var deleted int64
	err := u.DB.Write(ctx, func(tx *database.Tx) error {
		if cursor == "" {
			if err := bar(tx, erasure); err != nil {
				return err
			}
		}
		sessions, err := database.Strings(tx.Query(`SELECT session_id FROM delegations WHERE tenant_id = $1 AND user_id = $2 ORDER BY delegation_id LIMIT $3 {lock}`,
			erasure.Tenant, erasure.User.ID, erasedPerCommit))
		if err == nil {
			deleted, err = tx.Exec(`DELETE FROM credentials WHERE token_hash IN (SELECT token_hash FROM credentials WHERE session_id {in $1} LIMIT $2)`, sessions, erasedPerCommit)
		}
		if err == nil && deleted == 0 {
			deleted, err = tx.Exec(`DELETE FROM delegations WHERE session_id {in $1}`, sessions)
		}
		return err
	})
	return userdata.Deleted(deleted), err
}

func bar(tx *database.Tx, erasure userdata.Erasure) error {
	if err := tx.Lock(erasure.Digest()); err != nil {
		return err
	}
	_, err := tx.Exec(`INSERT INTO erased_users (digest, revoked_at, erased_at) VALUES ($1, $2, {now}) ON CONFLICT (digest) DO UPDATE
		SET revoked_at = excluded.revoked_at, erased_at = excluded.erased_at WHERE excluded.revoked_at > erased_users.revoked_at`, erasure.Digest(), erasure.RevokedAt)
	return err
}

// ErasedSince reports whether the user was erased since a time of the surface service's clock. If not, an erasure waits for this transaction.
func ErasedSince(tx *database.Tx, user userdata.User, at int64) (erased bool, err error) {
	if err := tx.Lock(user.Digest()); err != nil {
		return false, err
	}
	err = tx.Query(`SELECT EXISTS (SELECT 1 FROM erased_users WHERE digest = $1 AND revoked_at >= $2)`, user.Digest(), at).Scan(&erased)
	return erased, err
}

func purgeErased(ctx context.Context, db *database.DB) error {
	return db.Purge(ctx, keepErased, `DELETE FROM erased_users WHERE digest IN (SELECT digest FROM erased_users WHERE erased_at < $1 ORDER BY erased_at LIMIT $2 {skip})`)
}
