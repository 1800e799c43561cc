package store

import (
	"context"
	"errors"
	"time"

	auditv1 "github.com/postern/postern/gen/postern/audit/v1"
	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/wire"
)

// MaxCodes is how many of a page's codes are live at once. A newer one ends the oldest.
const MaxCodes = 64

// Why a claim lost.
var (
	ErrCodeGone  = errors.New("the code is used or has expired")
	ErrSlotTaken = errors.New("the page has another agent")
)

// CreatePairing stores a code, and returns when it expires: no later than its page session.
func (s *Store) CreatePairing(ctx context.Context, page Page, codeHash string, ttl time.Duration, labels []Label) (int64, error) {
	expiresAt := min(page.Now+ttl.Milliseconds(), page.ExpiresAt)
	return expiresAt, s.db.Write(ctx, func(tx *database.Tx) error {
		if _, err := tx.Exec(`DELETE FROM pairings WHERE code_hash IN
			(SELECT code_hash FROM pairings WHERE page_session_id = $1 ORDER BY expires_at DESC LIMIT 1000 OFFSET $2)`, page.ID, MaxCodes-1); err != nil {
			return err
		}
		if _, err := tx.Exec(`INSERT INTO pairings (code_hash, page_session_id, expires_at, labels) VALUES ($1, $2, $3, $4)`,
			codeHash, page.ID, expiresAt, string(wire.Encode(labels))); err != nil {
			return err
		}
		return s.Outbox.Audit(ctx, tx, page.Event("pairing.created", "page"))
	})
}

// PageByCode reads the page session of a live code.
func (s *Store) PageByCode(ctx context.Context, codeHash string) (Page, error) {
	return first(s.db.Query(ctx, selectPages+`JOIN pairings c ON c.page_session_id = p.id WHERE c.code_hash = $1 AND c.expires_at > {now}`, codeHash), scanPage)
}

// Agent ties an agent session to its page. The rest of it is the delegation service's.
type Agent struct {
	ID, Tenant, UserID, PageSessionID string
	ExpiresAt                         int64
	// Follows means that it follows its user, and PageSessionID is where it was last.
	Follows bool
}

// Claim takes the code and the page's one agent slot together. former is the dead agent that the slot must still hold.
func (s *Store) Claim(ctx context.Context, codeHash, former string, agent Agent, event *auditv1.Event) error {
	return s.db.Write(ctx, func(tx *database.Tx) error {
		// The page's row is locked first, as a revocation does.
		seated, err := tx.Exec(`UPDATE page_sessions SET agent_session_id = $2, undescribed = FALSE, asking_until = 0
			WHERE id = $1 AND agent_session_id = $3 AND revoked_at IS NULL`,
			agent.PageSessionID, agent.ID, former)
		if err != nil {
			return err
		}
		taken, err := tx.Exec(`DELETE FROM pairings WHERE code_hash = $1 AND expires_at > {now} AND decision <> 'denied'`, codeHash)
		switch {
		case err != nil:
			return err
		case taken == 0:
			return ErrCodeGone
		case seated == 0:
			return ErrSlotTaken
		}
		// The page withdraws its question when it gets an agent.
		if _, err := tx.Exec(`DELETE FROM pairings WHERE page_session_id = $1 AND question_id <> '' AND decision = ''`, agent.PageSessionID); err != nil {
			return err
		}
		if _, err := tx.Exec(`INSERT INTO agent_sessions (id, tenant_id, user_id, page_session_id, expires_at, follows) VALUES ($1, $2, $3, $4, $5, $6)`,
			agent.ID, agent.Tenant, agent.UserID, agent.PageSessionID, agent.ExpiresAt, agent.Follows); err != nil {
			return err
		}
		return s.Outbox.Audit(ctx, tx, event)
	})
}

const selectAgents = `SELECT id, tenant_id, user_id, page_session_id, expires_at, follows FROM agent_sessions `

func scanAgent(row database.Row) (a Agent, err error) {
	err = row.Scan(&a.ID, &a.Tenant, &a.UserID, &a.PageSessionID, &a.ExpiresAt, &a.Follows)
	return a, err
}

// Agent reads an agent session, or the zero value.
func (s *Store) Agent(ctx context.Context, id string) (Agent, error) {
	return first(s.db.Query(ctx, selectAgents+`WHERE id = $1`, id), scanAgent)
}

// ListAgents returns agent sessions that have not expired, newest first.
func (s *Store) ListAgents(ctx context.Context, filter Filter) ([]Agent, error) {
	clause, args := filter.sql()
	// "+ 0" keeps the planner on the index that gives the order.
	return database.All(s.db.Query(ctx, selectAgents+`WHERE expires_at + 0 > {now}`+clause, args...), scanAgent)
}
