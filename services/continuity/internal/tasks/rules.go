package tasks

import (
	"cmp"
	"context"

	continuityv1 "github.com/postern/postern/gen/postern/continuity/v1"
	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/keys"
	"github.com/postern/postern/internal/token"
	"github.com/postern/postern/services/continuity/internal/store"
)

// Create stores a new task and leases it.
func (s *Tasks) Create(ctx context.Context, user keys.User, request *continuityv1.CreateRequest) (*continuityv1.CreateResponse, error) {
	task, err := parseEnvelope(request.GetEnvelopeJson())
	if err := cmp.Or(err, checkID("ownerId", request.GetOwnerId()), checkTTL(request.GetTtlMs())); err != nil {
		return nil, err
	}
	if task.ID == "." || task.ID == ".." || task.ID == "/" {
		return nil, ErrInvalidState.New("The envelope's sessionId cannot be %q, since no URL could name that task.", task.ID)
	}
	err = s.DB.Write(ctx, func(tx *database.Tx) error {
		count, err := store.LockUser(tx, user)
		if err != nil {
			return err
		}
		switch existing, err := store.Lock(tx, user, task.ID); {
		case err != nil:
			return err
		case existing != nil:
			return ErrTaskExists.New("A task with this id exists. Claim it, or choose another id.")
		case count >= maxTasks:
			return ErrInvalidState.New("The user has %d tasks, the most allowed. Remove one first.", maxTasks)
		}
		if task.Now, err = tx.Now(); err != nil {
			return err
		}
		lease(task, request.GetOwnerId(), request.GetTtlMs())
		return s.apply(ctx, tx, user, task, effect{store.Put, KindLease, "lease.created", request.GetOwnerId()})
	})
	granted, err := grant(task, err)
	return &continuityv1.CreateResponse{Grant: granted}, err
}

// Claim leases a task that is free, is the owner's already, or is to be taken over.
func (s *Tasks) Claim(ctx context.Context, user keys.User, request *continuityv1.ClaimRequest) (*continuityv1.ClaimResponse, error) {
	owner := request.GetOwnerId()
	if err := cmp.Or(checkID("ownerId", owner), checkTTL(request.GetTtlMs())); err != nil {
		return nil, err
	}
	granted, err := grant(s.change(ctx, user, request.GetSessionId(), func(task *store.Task) (effect, error) {
		switch {
		case task == nil:
			return effect{}, notFound()
		case task.Status == done:
			return effect{}, ErrLeaseRevoked.New("The task is done, so it cannot be claimed.")
		case task.Revision != request.GetExpectedRevision():
			return effect{}, conflict(task)
		case leased(task) && task.Lease.OwnerID != owner && !request.GetPreempt():
			return effect{}, ErrLeaseHeld.New("Another owner holds the task. Wait for its lease to end, or claim with preempt.")
		}
		lease(task, owner, request.GetTtlMs())
		if request.GetPreempt() {
			return effect{store.PutState, KindLease, "lease.taken_over", owner}, nil
		}
		return effect{store.PutState, KindLease, "lease.claimed", owner}, nil
	}))
	return &continuityv1.ClaimResponse{Grant: granted}, err
}

// Renew sets a new expiry for the holder's lease.
func (s *Tasks) Renew(ctx context.Context, user keys.User, request *continuityv1.RenewRequest) (*continuityv1.RenewResponse, error) {
	if err := cmp.Or(checkHolderIDs(request), checkTTL(request.GetTtlMs())); err != nil {
		return nil, err
	}
	granted, err := grant(s.change(ctx, user, request.GetSessionId(), func(task *store.Task) (effect, error) {
		if err := checkHolder(task, request); err != nil {
			return effect{}, err
		}
		task.Lease.ExpiresAt = expiry(task, request.GetTtlMs())
		return effect{write: store.PutState, kind: KindLease}, nil
	}))
	return &continuityv1.RenewResponse{Grant: granted}, err
}

// Save replaces the checkpoint for the holder.
func (s *Tasks) Save(ctx context.Context, user keys.User, request *continuityv1.SaveRequest) (*continuityv1.SaveResponse, error) {
	next, err := parseEnvelope(request.GetEnvelopeJson())
	if err := cmp.Or(err, checkHolderIDs(request)); err != nil {
		return nil, err
	}
	saved, err := grant(s.change(ctx, user, request.GetSessionId(), func(task *store.Task) (effect, error) {
		if err := checkHolder(task, request); err != nil {
			return effect{}, err
		}
		if task.Revision != request.GetExpectedRevision() {
			return effect{}, conflict(task)
		}
		advance(task, next.Status)
		task.Goal, task.Checkpoint = next.Goal, next.Checkpoint
		return effect{write: store.Put, kind: KindCheckpoint}, nil
	}))
	return &continuityv1.SaveResponse{EnvelopeJson: saved.GetEnvelopeJson(), Revision: saved.GetRevision()}, err
}

// Release ends a lease, expired or not.
func (s *Tasks) Release(ctx context.Context, user keys.User, request *continuityv1.ReleaseRequest) (*continuityv1.ReleaseResponse, error) {
	if err := checkHolderIDs(request); err != nil {
		return nil, err
	}
	response := &continuityv1.ReleaseResponse{}
	_, err := s.change(ctx, user, request.GetSessionId(), func(task *store.Task) (effect, error) {
		if task == nil || task.Lease.ID == "" || !matches(task, request) {
			return effect{}, nil
		}
		if task.Status == done {
			advance(task, done)
		} else {
			advance(task, suspended)
		}
		task.Lease, response.Released = store.Lease{}, true
		return effect{store.PutState, KindLease, "lease.released", request.GetOwnerId()}, nil
	})
	return response, err
}

// Remove deletes a task for its last owner, or a released one for anybody who names no owner.
func (s *Tasks) Remove(ctx context.Context, user keys.User, request *continuityv1.RemoveRequest) (*continuityv1.RemoveResponse, error) {
	if err := checkHolderIDs(request); err != nil {
		return nil, err
	}
	task, err := s.change(ctx, user, request.GetSessionId(), func(task *store.Task) (effect, error) {
		switch {
		case task == nil:
			return effect{}, nil
		case !matches(task, request):
			return effect{}, ErrOwnerMismatch.New("ownerId and leaseId are not those of the task. For a released task, send neither.")
		}
		task.Lease = store.Lease{}
		return effect{store.Delete, KindCleared, "lease.removed", request.GetOwnerId()}, nil
	})
	return &continuityv1.RemoveResponse{Removed: task != nil}, err
}

// holder is a request that claims to hold a lease.
type holder interface {
	GetOwnerId() string
	GetLeaseId() string
}

// checkHolderIDs lets empty ids pass: they match no lease.
func checkHolderIDs(h holder) error {
	return cmp.Or(checkID("ownerId", cmp.Or(h.GetOwnerId(), "-")), checkID("leaseId", cmp.Or(h.GetLeaseId(), "-")))
}

func matches(task *store.Task, h holder) bool {
	return task.Lease.OwnerID == h.GetOwnerId() && task.Lease.ID == h.GetLeaseId()
}

func checkHolder(task *store.Task, h holder) error {
	switch {
	case task == nil:
		return notFound()
	case task.Lease.ID == "" || !matches(task, h):
		return ErrOwnerMismatch.New("This owner does not hold the task's lease. Stop working on the task, or claim it again.")
	case !leased(task):
		return ErrLeaseExpired.New("The lease has expired. Claim the task again.")
	}
	return nil
}

func checkTTL(ttl int64) error {
	if ttl <= 0 {
		return ErrInvalidState.New("ttlMs must be a positive number of milliseconds.")
	}
	return nil
}

func notFound() error { return ErrNotFound.New("The user has no task with this id.") }

func conflict(task *store.Task) error {
	return ErrRevisionConflict.New("The task is at revision %d. Read it again first.", task.Revision)
}

func expiry(task *store.Task, ttl int64) int64 {
	return task.Now + min(max(ttl, minLease.Milliseconds()), maxLease.Milliseconds())
}

func lease(task *store.Task, owner string, ttl int64) {
	advance(task, active)
	task.Lease = store.Lease{OwnerID: owner, ID: token.ID("lease"), ExpiresAt: expiry(task, ttl)}
}

func grant(task *store.Task, err error) (*continuityv1.Grant, error) {
	if err != nil {
		return nil, err
	}
	text, err := envelope(task)
	return &continuityv1.Grant{
		SessionId: task.ID, Revision: task.Revision, OwnerId: task.Lease.OwnerID, LeaseId: task.Lease.ID, LeaseExpiresAt: task.Lease.ExpiresAt, EnvelopeJson: text,
	}, err
}
