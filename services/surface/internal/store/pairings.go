package store

import (
	"cmp"
	"context"
	"errors"
	"time"

	auditv1 "github.com/postern/postern/gen/postern/audit/v1"
	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/wire"
)

// MaxCodes is how many of a page's codes are live at once. A newer one ends the oldest.
const MaxCodes = 64

// ErrCodeGone is why a claim lost, if not for want of a place.
var ErrCodeGone = errors.New("the code is used or has expired")

// CreatePairing stores a code, and returns when it expires: no later than its page session.
func (s *Store) CreatePairing(ctx context.Context, page Page, codeHash string, ttl time.Duration, labels []Label, lang string) (int64, error) {
	expiresAt := min(page.Now+ttl.Milliseconds(), page.ExpiresAt)
	return expiresAt, s.db.Write(ctx, func(tx *database.Tx) error {
		if _, err := tx.Exec(`DELETE FROM pairings WHERE code_hash IN
			(SELECT code_hash FROM pairings WHERE page_session_id = $1 ORDER BY expires_at DESC LIMIT 1000 OFFSET $2)`, page.ID, MaxCodes-1); err != nil {
			return err
		}
		if _, err := tx.Exec(`INSERT INTO pairings (code_hash, page_session_id, expires_at, labels, lang) VALUES ($1, $2, $3, $4, $5)`,
			codeHash, page.ID, expiresAt, string(wire.Encode(labels)), lang); err != nil {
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
	// ConnectedAt and UsedAt are 0 if they are not known.
	ConnectedAt, UsedAt int64
}

// Claim takes the code and a place in its page together.
func (s *Store) Claim(ctx context.Context, codeHash string, seating Seating, event *auditv1.Event) error {
	return s.db.Write(ctx, func(tx *database.Tx) error {
		// The page's row is locked first, as a revocation does.
		full, unseated := seat(tx, seating)
		if unseated != nil && !errors.Is(unseated, ErrFull) {
			return unseated
		}
		taken, err := tx.Exec(`DELETE FROM pairings WHERE code_hash = $1 AND expires_at > {now} AND decision <> 'denied'`, codeHash)
		if err != nil || taken == 0 {
			return cmp.Or(err, ErrCodeGone)
		}
		if unseated != nil {
			return unseated
		}
		// A page withdraws its question when its last place is taken.
		if _, err := withdraw(tx, seating.Agent.PageSessionID, `question_id <> '' AND decision = '' AND $2`, full); err != nil {
			return err
		}
		return s.Outbox.Audit(ctx, tx, event)
	})
}

// Withdraw ends one of a page's live codes, or with "" all of them, and any question about them. It returns how many.
func (s *Store) Withdraw(ctx context.Context, page Page, codeHash, actor string) (ended int64, err error) {
	err = s.db.Write(ctx, func(tx *database.Tx) error {
		if _, err := tx.Exec(`SELECT 1 FROM page_sessions WHERE id = $1 {lock}`, page.ID); err != nil {
			return err
		}
		if ended, err = withdraw(tx, page.ID, `expires_at > {now} AND $2 IN ('', code_hash)`, codeHash); err != nil || ended == 0 {
			return err
		}
		return s.Outbox.Audit(ctx, tx, page.Event("pairing.withdrawn", actor))
	})
	return ended, err
}

// withdraw deletes the codes of a locked page that meet a condition on $2.
func withdraw(tx *database.Tx, pageSessionID, condition string, arg any) (int64, error) {
	ended, err := tx.Exec(`DELETE FROM pairings WHERE page_session_id = $1 AND `+condition, pageSessionID, arg)
	if err == nil {
		_, err = tx.Exec(`UPDATE page_sessions SET asking_until = 0 WHERE id = $1 AND asking_until <> 0
			AND NOT EXISTS (SELECT 1 FROM pairings WHERE page_session_id = $1 AND question_id <> '' AND decision = '')`, pageSessionID)
	}
	return ended, err
}

const selectAgents = `SELECT id, tenant_id, user_id, page_session_id, expires_at, follows, connected_at, used_at FROM agent_sessions `

func scanAgent(row database.Row) (a Agent, err error) {
	err = row.Scan(&a.ID, &a.Tenant, &a.UserID, &a.PageSessionID, &a.ExpiresAt, &a.Follows, &a.ConnectedAt, &a.UsedAt)
	return a, err
}

// Agents reads those of these agent sessions that have had a page.
func (s *Store) Agents(ctx context.Context, ids []string) ([]Agent, error) {
	return database.All(s.db.Query(ctx, s.db.ByKeys(selectAgents+`WHERE id`, "$1"), ids), scanAgent)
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
