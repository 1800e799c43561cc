// Package store keeps tasks in SQL. The database's clock is the only one.
package store

import (
	"context"
	"embed"
	"errors"

	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/keys"
)

// Migrations are the service's tables.
//
//go:embed migrations
var Migrations embed.FS

// Lease is the right to write a task. The zero value is none.
type Lease struct {
	OwnerID, ID string
	ExpiresAt   int64
}

// Task is a task as it stood at the moment Now.
type Task struct {
	ID                string
	Revision          int64
	Status            string
	UpdatedAt, GoneAt int64
	Lease             Lease
	// Goal and Checkpoint are JSON, as the owner wrote it.
	Goal, Checkpoint []byte
	Now              int64
}

const (
	columns = `task_id, revision, status, updated_at, gone_at, owner_id, lease_id, lease_expires_at, goal, {now}`
	ofUser  = ` WHERE tenant_id = $1 AND user_id = $2`
	ofTask  = ofUser + ` AND task_id = $3`
	readOne = `SELECT ` + columns + `, checkpoint FROM tasks` + ofTask
)

func (t *Task) fields() []any {
	return []any{&t.ID, &t.Revision, &t.Status, &t.UpdatedAt, &t.GoneAt, &t.Lease.OwnerID, &t.Lease.ID, &t.Lease.ExpiresAt, &t.Goal, &t.Now}
}

func one(query database.Query) (*Task, error) {
	task := &Task{}
	err := query.Scan(append(task.fields(), &task.Checkpoint)...)
	switch {
	case errors.Is(err, database.ErrNoRows):
		return nil, nil
	case err != nil || task.GoneAt <= task.Now:
		return nil, err
	}
	return task, nil
}

// Get returns a task, or nil.
func Get(ctx context.Context, db *database.DB, user keys.User, id string) (*Task, error) {
	return one(db.Query(ctx, readOne, user.Tenant, user.ID, id))
}

// Lock locks and returns a task, or nil. It reads in a second statement, so that the time is from after any wait for the lock.
func Lock(tx *database.Tx, user keys.User, id string) (*Task, error) {
	var locked int
	err := tx.Query(`SELECT 1 FROM tasks`+ofTask+` {lock}`, user.Tenant, user.ID, id).Scan(&locked)
	if errors.Is(err, database.ErrNoRows) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return one(tx.Query(readOne, user.Tenant, user.ID, id))
}

// Recent returns the user's most recently updated tasks, without their checkpoints.
func Recent(ctx context.Context, db *database.DB, user keys.User, limit int) ([]*Task, error) {
	query := db.Query(ctx, `SELECT `+columns+` FROM tasks`+ofUser+` AND gone_at > {now} ORDER BY updated_at DESC LIMIT $3`, user.Tenant, user.ID, limit)
	return database.All(query, func(row database.Row) (*Task, error) {
		task := &Task{}
		return task, row.Scan(task.fields()...)
	})
}

// LockUser keeps others from adding a task for the user, and returns how many there are.
func LockUser(tx *database.Tx, user keys.User) (count int, err error) {
	if err := tx.Lock(user.Tenant + "\n" + user.ID); err != nil {
		return 0, err
	}
	err = tx.Query(`SELECT COUNT(*) FROM tasks`+ofUser+` AND gone_at > {now}`, user.Tenant, user.ID).Scan(&count)
	return count, err
}

// Put writes a whole task, over any row that has its id.
func Put(tx *database.Tx, user keys.User, t *Task) error {
	_, err := tx.Exec(`INSERT INTO tasks (tenant_id, user_id, task_id, revision, status, updated_at, gone_at, owner_id, lease_id, lease_expires_at, goal, checkpoint)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12) ON CONFLICT (tenant_id, user_id, task_id) DO UPDATE SET
		revision = $4, status = $5, updated_at = $6, gone_at = $7, owner_id = $8, lease_id = $9, lease_expires_at = $10, goal = $11, checkpoint = $12`,
		append(t.state(user), t.Goal, t.Checkpoint)...)
	return err
}

// PutState writes all of a locked task but its checkpoint.
func PutState(tx *database.Tx, user keys.User, t *Task) error {
	_, err := tx.Exec(`UPDATE tasks SET revision = $4, status = $5, updated_at = $6, gone_at = $7, owner_id = $8, lease_id = $9, lease_expires_at = $10`+ofTask,
		t.state(user)...)
	return err
}

func (t *Task) state(user keys.User) []any {
	return []any{user.Tenant, user.ID, t.ID, t.Revision, t.Status, t.UpdatedAt, t.GoneAt, t.Lease.OwnerID, t.Lease.ID, t.Lease.ExpiresAt}
}

// Delete removes a locked task.
func Delete(tx *database.Tx, user keys.User, t *Task) error {
	_, err := tx.Exec(`DELETE FROM tasks`+ofTask, user.Tenant, user.ID, t.ID)
	return err
}

// Purge deletes the tasks that are gone. The outer condition spares one that was created again meanwhile.
func Purge(ctx context.Context, db *database.DB) error {
	return db.Purge(ctx, 0, `DELETE FROM tasks WHERE gone_at + 0 <= $1 AND (tenant_id, user_id, task_id) IN
		(SELECT tenant_id, user_id, task_id FROM tasks WHERE gone_at <= $1 ORDER BY gone_at LIMIT $2)`)
}
