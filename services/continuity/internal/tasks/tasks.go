// Package tasks decides who holds a task's lease and who may write its checkpoint. Each rule is one transaction.
package tasks

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	auditv1 "github.com/postern/postern/gen/postern/audit/v1"
	continuityv1 "github.com/postern/postern/gen/postern/continuity/v1"
	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/events"
	"github.com/postern/postern/internal/keys"
	"github.com/postern/postern/internal/outbox"
	"github.com/postern/postern/internal/wire"
	"github.com/postern/postern/services/continuity/internal/store"
)

const (
	maxID    = 256 // characters
	maxTasks = 1000
	listed   = 20
	minLease = time.Second
	maxLease = time.Hour
	// keptFor is how long a task outlives its last update, unless its lease lasts longer.
	keptFor = 2 * time.Hour
)

// The kinds of change.
const (
	KindLease      = "lease"
	KindCheckpoint = "checkpoint"
	KindCleared    = "cleared"
)

// Tasks is the continuity service's domain.
type Tasks struct {
	DB     *database.DB
	Outbox *outbox.Outbox
	// Publish sends a change at most once, without waiting.
	Publish func(events.Message)
}

// Get reads a task.
func (s *Tasks) Get(ctx context.Context, user keys.User, request *continuityv1.GetRequest) (*continuityv1.GetResponse, error) {
	if err := checkID("The task's id", request.GetSessionId()); err != nil {
		return nil, err
	}
	task, err := store.Get(ctx, s.DB, user, request.GetSessionId())
	if task == nil {
		return &continuityv1.GetResponse{}, err
	}
	text, err := envelope(task)
	return &continuityv1.GetResponse{EnvelopeJson: &text, Revision: task.Revision}, err
}

// List summarises the most recently updated tasks.
func (s *Tasks) List(ctx context.Context, user keys.User, _ *continuityv1.ListRequest) (*continuityv1.ListResponse, error) {
	recent, err := store.Recent(ctx, s.DB, user, listed)
	response := &continuityv1.ListResponse{}
	for _, task := range recent {
		summary := &continuityv1.Summary{SessionId: task.ID, Revision: task.Revision, Status: task.Status, UpdatedAt: task.UpdatedAt, OwnerActive: leased(task)}
		if goal, ok := wire.String(task.Goal); ok {
			summary.Goal = &goal
		}
		response.Tasks = append(response.Tasks, summary)
	}
	return response, err
}

// Purge deletes the tasks that are gone.
func (s *Tasks) Purge(ctx context.Context) error { return store.Purge(ctx, s.DB) }

// effect is what a rule has decided. The zero value changes nothing.
type effect struct {
	write func(*database.Tx, keys.User, *store.Task) error
	kind  string
	// audit is the type of the audit event, if there is one, and owner is whose act it records.
	audit, owner string
}

// change applies a rule to a locked task. The rule gets nil if there is none.
func (s *Tasks) change(ctx context.Context, user keys.User, id string, rule func(*store.Task) (effect, error)) (task *store.Task, err error) {
	if err := checkID("The task's id", id); err != nil {
		return nil, err
	}
	err = s.DB.Write(ctx, func(tx *database.Tx) (err error) {
		if task, err = store.Lock(tx, user, id); err != nil {
			return err
		}
		decided, err := rule(task)
		if err != nil || decided.write == nil {
			return err
		}
		return s.apply(ctx, tx, user, task, decided)
	})
	return task, err
}

func (s *Tasks) apply(ctx context.Context, tx *database.Tx, user keys.User, task *store.Task, e effect) error {
	task.GoneAt = max(task.UpdatedAt+keptFor.Milliseconds(), task.Lease.ExpiresAt)
	if err := e.write(tx, user, task); err != nil {
		return err
	}
	change := &continuityv1.Change{Type: e.kind, SessionId: task.ID, Revision: task.Revision, Status: task.Status, At: task.Now}
	entry := &auditv1.Event{
		Type: e.audit, At: timestamppb.New(time.UnixMilli(task.Now)), Actor: user.Actor, TenantId: user.Tenant, UserId: user.ID, TaskId: task.ID, OwnerId: e.owner,
	}
	if lease := task.Lease; lease.ID != "" {
		change.OwnerId, change.LeaseId, change.LeaseExpiresAt = &lease.OwnerID, &lease.ID, &lease.ExpiresAt
		entry.ExpiresAt = timestamppb.New(time.UnixMilli(lease.ExpiresAt))
	}
	tx.AfterCommit(func() { s.Publish(events.Continuity.New(user.Tenant, user.ID, e.kind, wire.Flat(change))) })
	if e.audit == "" {
		return nil
	}
	return s.Outbox.Audit(ctx, tx, entry)
}

func checkID(name, id string) error {
	if err := wire.CheckID(id, maxID); err != nil {
		return ErrInvalidState.New("%s %v.", name, err)
	}
	return nil
}

func leased(task *store.Task) bool { return task.Lease.ExpiresAt > task.Now }

// advance starts the task's next revision.
func advance(task *store.Task, status string) {
	task.Revision, task.Status, task.UpdatedAt = task.Revision+1, status, task.Now
}
