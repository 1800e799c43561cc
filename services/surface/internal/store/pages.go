package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	auditv1 "github.com/postern/postern/gen/postern/audit/v1"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/scope"
	"github.com/postern/postern/internal/wire"
)

// Page is a page session. The zero value is one that does not exist.
type Page struct {
	ID        string
	Tenant    string
	UserID    string
	Scope     scope.Scope
	ExpiresAt int64
	Revoked   bool
	Epoch     int64
	// Owner is the live replica that has the socket, or "".
	Owner string
	// Places is how many agents it takes, as its latest connection said. Several means that it knows of the user's other agents.
	Places  int
	Several bool
	first   Seat
	// mostPlaces is the most that any of its connections took, so that most pages need no look for further seats.
	mostPlaces int
	// Confirms means that it can ask whether an agent may stay connected, and Asking that it has such a question.
	Confirms, Asking bool
	// Renewable means that ExpiresAt moves on for as long as the page shows newer tokens of its tenant's issuer.
	Renewable bool
	// Generation is its tenant's when it was made.
	Generation int64
	// Now is the database's time at the reading.
	Now int64
}

// Live reports whether the session exists and has not ended.
func (p Page) Live() bool { return p.ID != "" && !p.Revoked && p.ExpiresAt > p.Now }

// Event starts an audit event about the page session.
func (p Page) Event(kind, actor string) *auditv1.Event {
	return &auditv1.Event{Type: kind, Actor: actor, TenantId: p.Tenant, UserId: p.UserID, PageSessionId: p.ID}
}

const selectPages = `SELECT p.id, p.tenant_id, p.user_id, p.scope, p.expires_at, p.revoked_at IS NOT NULL, p.epoch,
	COALESCE((SELECT r.id FROM replicas r WHERE r.id = p.owner AND r.alive_until > {now}), ''), p.agent_session_id, {now},
	p.undescribed, p.confirms, p.asking_until > {now}, p.renewable, p.max_agents, p.max_agents_of = p.connected_at, p.most_agents, p.generation
	FROM page_sessions p `

func scanPage(row database.Row) (p Page, err error) {
	var entries []byte
	if err := row.Scan(&p.ID, &p.Tenant, &p.UserID, &entries, &p.ExpiresAt, &p.Revoked, &p.Epoch, &p.Owner, &p.first.AgentID, &p.Now,
		&p.first.Undescribed, &p.Confirms, &p.Asking, &p.Renewable, &p.Places, &p.Several, &p.mostPlaces, &p.Generation); err != nil {
		return p, err
	}
	if !p.Several {
		p.Places = 1
	}
	err = json.Unmarshal(entries, &p.Scope)
	return p, err
}

// Page reads a page session. Concurrent reads share a query.
func (s *Store) Page(ctx context.Context, id string) (Page, error) { return s.pages.Do(ctx, id) }

// Pages reads page sessions, in the order of their ids in the list.
func (s *Store) Pages(ctx context.Context, ids []string) ([]Page, error) {
	found, err := database.All(s.db.Peek(ctx, s.db.ByKeys(selectPages+`WHERE p.id`, "$1"), ids), scanPage)
	byID := make(map[string]Page, len(found))
	for _, page := range found {
		byID[page.ID] = page
	}
	pages := make([]Page, len(ids))
	for i, id := range ids {
		pages[i] = byID[id]
	}
	return pages, err
}

// PageByToken reads the page session that a token opens.
func (s *Store) PageByToken(ctx context.Context, hash string) (Page, error) {
	return first(s.db.Query(ctx, selectPages+`WHERE p.token_hash = $1`, hash), scanPage)
}

// NewPage is a page session to be made.
type NewPage struct {
	Page
	TokenHash string
	TTL       time.Duration
	Actor     string
	// DemoCapacity marks a session of the public demo, and is how many of those may be live.
	DemoCapacity int64
	// Quota is how many sessions the tenant may have, or 0.
	Quota int64
	// Proof, if set, is the issuer's token that the session rests on.
	Proof *Proof
}

// ErrDemoFull is CreatePage's refusal when DemoCapacity is reached.
var ErrDemoFull = errors.New("the public demo is full")

// CreatePage stores a page session, and returns it with its expiry.
func (s *Store) CreatePage(ctx context.Context, n NewPage) (Page, error) {
	err := s.db.Write(ctx, func(tx *database.Tx) error {
		if err := n.Proof.admit(tx, n.Page); err != nil {
			return err
		}
		if err := checkQuota(tx, countSessions, n.Page, n.Quota); err != nil {
			return err
		}
		if n.DemoCapacity > 0 {
			if err := checkDemoCapacity(tx, n); err != nil {
				return err
			}
		}
		if err := tx.Query(`INSERT INTO page_sessions (id, token_hash, tenant_id, user_id, scope, public_demo, expires_at, generation)
			VALUES ($1, $2, $3, $4, $5, $6, {now} + $7, $8) RETURNING expires_at`,
			n.ID, n.TokenHash, n.Tenant, n.UserID, string(wire.Encode(n.Scope)), n.DemoCapacity > 0, n.TTL.Milliseconds(), n.Generation).Scan(&n.ExpiresAt); err != nil {
			return err
		}
		if err := n.Proof.apply(tx, &n.Page, n.TTL); err != nil {
			return err
		}
		event := n.Event("page_session.created", n.Actor)
		event.Scope, event.ExpiresAt = n.Scope, timestamppb.New(time.UnixMilli(n.ExpiresAt))
		return s.Outbox.Audit(ctx, tx, event)
	})
	return n.Page, err
}

func checkDemoCapacity(tx *database.Tx, n NewPage) error {
	if err := tx.Lock("demo/" + n.Tenant); err != nil {
		return err
	}
	var live int64
	err := tx.Query(`SELECT COUNT(*) FROM page_sessions WHERE public_demo AND tenant_id = $1 AND expires_at > (SELECT {now}) AND revoked_at IS NULL`,
		n.Tenant).Scan(&live)
	if err == nil && live >= n.DemoCapacity {
		return ErrDemoFull
	}
	return err
}

// ErrOvertaken refuses a connection that was held up while a later one got through. The page may have given it up
// for that one, which would be closed as replaced, and so stop for good.
var ErrOvertaken = errors.New("a later connection has the page")

// heldUp is well short of the 10 s for which a page waits for its greeting.
const heldUp = 5 * time.Second

// Abilities are what a connection says of itself.
type Abilities struct {
	// Confirms is as in Page. MaxAgents is 0 unless the page knows of several agents.
	Confirms  bool
	MaxAgents int
}

// Connect makes this replica the page's owner. It returns the session as it was before, and the new epoch;
// that is 0 if the session has ended. opened is the session as it was when the socket was opened.
func (s *Store) Connect(ctx context.Context, opened Page, settings *config.Settings, can Abilities) (before Page, epoch int64, err error) {
	id, openedAt, quota := opened.ID, opened.Now, int64(0)
	if tenant := settings.Tenant(opened.Tenant); tenant != nil {
		quota = tenant.Quotas.MaxSockets
	}
	err = s.db.Write(ctx, func(tx *database.Tx) (err error) {
		// Before the row is locked: a commit that all tenants share may need that.
		overQuota := checkQuota(tx, countSockets, opened, quota)
		if overQuota != nil && !errors.Is(overQuota, ErrQuota) {
			return overQuota
		}
		if before, err = first(tx.Query(selectPages+`WHERE p.id = $1 {lock}`, id), scanPage); err != nil || !before.Live() {
			return err
		}
		if overQuota != nil && before.Owner == "" {
			return overQuota
		}
		epoch = before.Epoch + 1
		taken, err := tx.Exec(`UPDATE page_sessions SET epoch = $2, owner = $3, connected_at = {now}, confirms = $4, max_agents_of = -1
			WHERE id = $1 AND (connected_at < $5 OR {now} < $5 + $6)`, id, epoch, s.replica, can.Confirms, openedAt, heldUp.Milliseconds())
		if err != nil || taken == 0 {
			return cmp.Or(err, ErrOvertaken)
		}
		if can.MaxAgents > 0 {
			if _, err := tx.Exec(`UPDATE page_sessions SET max_agents = $2, max_agents_of = connected_at, most_agents = $3 WHERE id = $1`,
				id, can.MaxAgents, max(can.MaxAgents, before.mostPlaces)); err != nil {
				return err
			}
		}
		return s.Outbox.Audit(ctx, tx, before.Event("page.connected", "page"))
	})
	return before, epoch, err
}

// Filter selects sessions for a listing. Empty fields select all.
type Filter struct {
	Tenant, UserID string
	// Before is the id after which the listing goes on.
	Before string
	Limit  int
}

func (f Filter) sql() (clause string, args []any) {
	add := func(condition, value string) {
		if value != "" {
			args = append(args, value)
			clause += fmt.Sprintf(" AND %s $%d", condition, len(args))
		}
	}
	add("tenant_id =", f.Tenant)
	add("user_id =", f.UserID)
	add("id <", f.Before)
	args = append(args, f.Limit)
	return clause + fmt.Sprintf(" ORDER BY id DESC LIMIT $%d", len(args)), args
}

// ListPages returns live page sessions, newest first.
func (s *Store) ListPages(ctx context.Context, filter Filter) ([]Page, error) {
	clause, args := filter.sql()
	return database.All(s.db.Query(ctx, selectPages+`WHERE revoked_at IS NULL AND expires_at + 0 > {now}`+clause, args...), scanPage)
}
