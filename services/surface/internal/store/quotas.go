package store

import (
	"errors"

	"github.com/postern/postern/internal/database"
)

// ErrQuota means that the tenant has as many sessions, or sockets, as it may.
var ErrQuota = errors.New("the tenant's quota is used up")

// Both count the tenant's other sessions.
const (
	countSessions = `SELECT COUNT(*) FROM page_sessions WHERE tenant_id = $1 AND id <> $2 AND expires_at > (SELECT {now}) AND revoked_at IS NULL`
	countSockets  = `SELECT COUNT(*) FROM page_sessions WHERE tenant_id = $1 AND id <> $2 AND owner <> ''
		AND owner IN (SELECT id FROM replicas WHERE alive_until > {now})`
)

// checkQuota holds the tenant's lock until the commit, so that two replicas cannot both take the last place.
func checkQuota(tx *database.Tx, count string, page Page, quota int64) error {
	if quota == 0 {
		return nil
	}
	if err := tx.Lock("quota/" + page.Tenant); err != nil {
		return err
	}
	var used int64
	err := tx.Query(count, page.Tenant, page.ID).Scan(&used)
	if err == nil && used >= quota {
		return ErrQuota
	}
	return err
}
