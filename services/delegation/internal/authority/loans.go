package authority

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/postern/postern/internal/bus"
	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/services/delegation/internal/store"
)

const (
	// lease is short, since a change waits it out when a borrower has stopped.
	lease = time.Second
	// recallWait is how long a borrower has to confirm, before its lease is waited out instead.
	recallWait = 250 * time.Millisecond
)

// Borrow returns how long a replica may answer for the tokens that it was lent, or 0. One that a recall would not reach gets no lease.
func (a *Authority) Borrow(ctx context.Context, address string) (time.Duration, error) {
	if !bus.IsInbox(address) {
		return 0, ErrInvalidRequest.New("The address is not the NATS inbox of one of Postern's services.")
	}
	if !a.DB.Shared() || !a.confirms(ctx, address, nil) {
		return 0, nil
	}
	if granted, err := store.Lease(ctx, a.DB, address, lease); !granted {
		return 0, err
	}
	return lease, nil
}

// Recall has each borrower let go of the sessions that a transaction has changed, while that holds their rows.
func (a *Authority) Recall(ctx context.Context, tx *database.Tx, sessions []string) error {
	addresses, err := store.Borrowers(tx)
	if err != nil || len(addresses) == 0 {
		return err
	}
	var asking sync.WaitGroup
	for i, address := range addresses {
		asking.Go(func() {
			if !a.confirms(ctx, address, sessions) {
				addresses[i] = ""
			}
		})
	}
	asking.Wait()
	return store.Confirm(tx, slices.DeleteFunc(addresses, func(address string) bool { return address == "" }))
}

func (a *Authority) confirms(ctx context.Context, address string, sessions []string) bool {
	ctx, cancel := context.WithTimeout(ctx, recallWait)
	defer cancel()
	_, err := a.Bus.RequestWithContext(ctx, address, []byte(strings.Join(sessions, " ")))
	return err == nil
}
