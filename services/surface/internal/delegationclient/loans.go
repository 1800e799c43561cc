package delegationclient

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	delegationv1 "github.com/postern/postern/gen/postern/delegation/v1"
	"github.com/postern/postern/internal/kept"
	"github.com/postern/postern/internal/platform"
)

const (
	// The lease is renewed once in each period that has busyChecks of tokens. Fewer are not worth that write.
	period     = 300 * time.Millisecond
	busyChecks = 8
	// slack allows for a clock that runs slower than the database's.
	slack = 50 * time.Millisecond
)

// loans are the tokens that a busy replica answers for from memory. A change to one commits only once the replica has let go of it,
// or its lease is over. So all of them end with any gap between two leases.
type loans struct {
	tokens *kept.Tokens
	checks atomic.Int64
	busy   chan struct{}
	until  atomic.Pointer[time.Time]
}

func (l *loans) leased() bool {
	until := l.until.Load()
	return until != nil && !kept.Passed(*until)
}

// get returns nil if the service must be asked.
func (l *loans) get(hash string) *delegationv1.Authority {
	if l.checks.Add(1) == busyChecks {
		select {
		case l.busy <- struct{}{}:
		default:
		}
	}
	if !l.leased() {
		return nil
	}
	return l.tokens.Get(hash)
}

// Borrow keeps a lease for as long as the replica is busy, until ctx ends. On SQLite the delegation service has tokens in its own memory.
func (c *Client) Borrow(ctx context.Context, env platform.Env) {
	if !env.DB.Shared() {
		return
	}
	address := env.Bus.NewInbox()
	_, err := env.Bus.Subscribe(address, func(recall *nats.Msg) {
		c.loans.tokens.Changing(strings.Fields(string(recall.Data)))()
		_ = recall.Respond(nil) // or else the lease is waited out
	})
	if err != nil {
		env.Log.WarnContext(ctx, "each call will ask the delegation service, since its recalls cannot be heard", "error", err)
		return
	}
	for periods, minutes := time.Tick(period), time.Tick(time.Minute); ; {
		select {
		case <-c.loans.busy:
			c.renew(ctx, address)
		case <-periods:
			c.loans.checks.Store(0)
		case <-minutes:
			c.loans.tokens.Age()
		case <-ctx.Done():
			return
		}
	}
}

// renew reports no failure: the lease then ends, and the calls that ask find out what is wrong.
func (c *Client) renew(ctx context.Context, address string) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	asked := time.Now()
	response, err := c.rpc.Borrow(ctx, &delegationv1.BorrowRequest{Address: address})
	if err != nil || response.GetLeaseMs() == 0 {
		return
	}
	if !c.loans.leased() {
		c.loans.tokens.Clear()
	}
	c.loans.until.Store(new(asked.Add(time.Duration(response.GetLeaseMs())*time.Millisecond - slack)))
}
