package store

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	delegationv1 "github.com/postern/postern/gen/postern/delegation/v1"
	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/fair"
)

// usesPerCommit keeps each of these writes short.
const usesPerCommit = 32

// Uses writes what the use of a token changes: its grant is no longer idle, and the refresh token that it was given for is spent.
// It does so just after the check, which all tenants share, and for each tenant apart. After a failure the next use tries again.
type Uses struct {
	db      *database.DB
	writers sync.WaitGroup

	mu sync.Mutex
	// waiting has the unwritten uses by tenant and session. A tenant that is in it has a writer.
	waiting map[string]map[string][]use
}

type use struct {
	sessionID, delegationID, hash, replaces string
	wakes                                   bool
	grace                                   time.Duration
}

// NewUses returns one with nothing to write.
func NewUses(db *database.DB) *Uses { return &Uses{db: db, waiting: map[string]map[string][]use{}} }

// Wait returns once all is written. Nothing may be noted meanwhile.
func (u *Uses) Wait() { u.writers.Wait() }

func (u *Uses) note(r Record, grace time.Duration) {
	wakes := r.Now > r.newsAt()
	if r.GetStanding() != delegationv1.Standing_STANDING_LIVE || !wakes && r.replaces == "" {
		return
	}
	tenant, id := r.GetTenantId(), r.GetCredential().GetSessionId()
	noted := use{id, r.GetCredential().GetDelegationId(), r.key, r.replaces, wakes, grace}
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.waiting[tenant] == nil {
		u.waiting[tenant] = map[string][]use{}
		u.writers.Go(func() { u.write(tenant) })
	}
	if sessions := u.waiting[tenant]; !slices.Contains(sessions[id], noted) {
		sessions[id] = append(sessions[id], noted)
	}
}

func (u *Uses) write(tenant string) {
	ctx := fair.For(context.Background(), tenant)
	for some := u.next(tenant, nil); len(some) > 0; some = u.next(tenant, some) {
		// In the order of LockLive.
		slices.SortStableFunc(some, func(a, b use) int { return cmp.Compare(a.delegationID, b.delegationID) })
		if u.db.Write(ctx, func(tx *database.Tx) error { return apply(tx, some) }) != nil {
			u.mu.Lock()
			clear(u.waiting[tenant]) // or a database that is away would hold up the shutdown
			u.mu.Unlock()
		}
	}
}

// next forgets the uses that are done, and returns some more. If there are none, the tenant's writer must end.
func (u *Uses) next(tenant string, done []use) (some []use) {
	u.mu.Lock()
	defer u.mu.Unlock()
	sessions := u.waiting[tenant]
	for _, written := range done {
		id := written.sessionID
		if sessions[id] = slices.DeleteFunc(sessions[id], func(other use) bool { return other == written }); len(sessions[id]) == 0 {
			delete(sessions, id)
		}
	}
	for _, uses := range sessions {
		if some = append(some, uses...); len(some) >= usesPerCommit {
			break
		}
	}
	if len(some) == 0 {
		delete(u.waiting, tenant)
	}
	return some
}

// Settle writes now what is waiting about a locked grant, so that a refresh sees every use that this replica has answered.
func (u *Uses) Settle(tx *database.Tx, g Grant) error {
	u.mu.Lock()
	uses := slices.Clone(u.waiting[g.GetTenantId()][g.GetCredential().GetSessionId()])
	u.mu.Unlock()
	return apply(tx, uses)
}

// apply does no harm if it is repeated.
func apply(tx *database.Tx, uses []use) (err error) {
	for _, each := range uses {
		if each.wakes {
			_, err = tx.Exec(`UPDATE delegations SET ends_at = CASE WHEN expires_at < {now} + idle_ms THEN expires_at ELSE {now} + idle_ms END
				WHERE session_id = $1 AND revoked_at IS NULL AND ends_at + 0 > {now}`, each.sessionID)
		}
		if err == nil && each.replaces != "" {
			err = useAccess(tx, each)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
