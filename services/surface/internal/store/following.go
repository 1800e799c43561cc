package store

import (
	"context"

	auditv1 "github.com/postern/postern/gen/postern/audit/v1"
	"github.com/postern/postern/internal/database"
)

// PageOfAgent reads the page session whose slot an agent holds.
func (s *Store) PageOfAgent(ctx context.Context, id string) (Page, error) {
	return first(s.db.Query(ctx, selectPages+`WHERE p.id = (SELECT page_session_id FROM agent_sessions WHERE id = $1) AND p.agent_session_id = $1`, id), scanPage)
}

// ConnectedPages returns up to 200 of a user's pages that have an owner, the most recently connected first.
func (s *Store) ConnectedPages(ctx context.Context, tenant, user string) ([]Page, error) {
	return database.All(s.db.Query(ctx, selectPages+`WHERE p.tenant_id = $1 AND p.user_id = $2 AND p.owner || '' <> '' AND p.revoked_at IS NULL
		ORDER BY p.connected_at DESC, p.id DESC LIMIT 200`, tenant, user), scanPage)
}

// Followers returns up to 200 of the agent sessions that follow a user and have not expired, newest first.
func (s *Store) Followers(ctx context.Context, tenant, user string) ([]Agent, error) {
	return database.All(s.db.Query(ctx, selectAgents+`WHERE tenant_id = $1 AND user_id = $2 AND follows AND expires_at + 0 > {now} ORDER BY id DESC LIMIT 200`,
		tenant, user), scanAgent)
}

// Attach gives an agent that follows its user a page's slot, and frees the one that it had. The agent must still be at from
// ("" if it has never had a page), and the slot must still hold what it held when to was read; else it fails with ErrSlotTaken.
func (s *Store) Attach(ctx context.Context, id string, expiresAt int64, from string, to Page, event *auditv1.Event) error {
	return s.db.Write(ctx, func(tx *database.Tx) error {
		// In the order of their ids, as a revocation does.
		if _, err := tx.Exec(`SELECT 1 FROM page_sessions WHERE id {in $1} ORDER BY id {lock}`, []string{from, to.ID}); err != nil {
			return err
		}
		moved, err := tx.Exec(`INSERT INTO agent_sessions (id, tenant_id, user_id, page_session_id, expires_at, follows) VALUES ($1, $2, $3, $4, $5, TRUE)
			ON CONFLICT (id) DO UPDATE SET page_session_id = excluded.page_session_id WHERE agent_sessions.page_session_id = $6`,
			id, to.Tenant, to.UserID, to.ID, expiresAt, from)
		if err != nil {
			return err
		}
		if _, err := tx.Exec(`UPDATE page_sessions SET agent_session_id = '' WHERE id = $1 AND agent_session_id = $2`, from, id); err != nil {
			return err
		}
		seated, err := tx.Exec(`UPDATE page_sessions SET agent_session_id = $2, undescribed = $4 WHERE id = $1 AND agent_session_id = $3 AND revoked_at IS NULL`,
			to.ID, id, to.AgentSessionID, from != "")
		if err != nil {
			return err
		}
		if moved == 0 || seated == 0 {
			return ErrSlotTaken
		}
		return s.Outbox.Audit(ctx, tx, event)
	})
}

// Described notes that the page's agent has seen it.
func (s *Store) Described(ctx context.Context, page Page) error {
	_, err := s.db.Exec(ctx, `UPDATE page_sessions SET undescribed = FALSE WHERE id = $1 AND agent_session_id = $2`, page.ID, page.AgentSessionID)
	return err
}
