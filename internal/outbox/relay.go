package outbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	auditv1 "github.com/postern/postern/gen/postern/audit/v1"
	"github.com/postern/postern/internal/bus"
	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/events"
)

const (
	pollInterval = time.Second
	sendTimeout  = 10 * time.Second
	rowsPerSend  = 500
	// adoptAfter is when any replica sends a row that its writer has not. Receivers drop the repeats.
	adoptAfter = 5 * time.Second
)

// lane is a queue with one receiver, so that the receiver's outage holds up no other.
// No replica locks a lane: a frozen one would stall it for all.
type lane struct {
	name string
	// send delivers rows in order, and returns how many arrived.
	send     func(context.Context, []row) (int, error)
	pause    time.Duration
	ownFirst bool
	wake     chan struct{}

	depth, oldest, failures atomic.Int64
}

type row struct {
	seq, count int64
	events.Message
}

func (o *Outbox) relay(ctx context.Context, l *lane) {
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()
	var measured, complained time.Time
	for {
		more, err := o.deliver(ctx, l)
		if ctx.Err() != nil {
			return
		}
		if time.Since(measured) >= pollInterval/2 {
			err = errors.Join(err, o.measure(ctx, l))
			measured = time.Now()
		}
		wake := l.wake
		switch {
		case err != nil:
			wake = nil
			if l.failures.Add(1); time.Since(complained) > 30*time.Second {
				complained = time.Now()
				o.env.Log.WarnContext(ctx, "events are waiting in the outbox", "lane", l.name, "backlog", l.depth.Load(), "error", err)
			}
		case more:
			continue
		case !complained.IsZero():
			complained = time.Time{}
			o.env.Log.InfoContext(ctx, "the outbox has caught up", "lane", l.name)
		}
		select {
		case <-wake:
			time.Sleep(l.pause)
		case <-poll.C:
		case <-ctx.Done():
			return
		}
	}
}

var errFull = errors.New("the batch is full")

func (o *Outbox) deliver(ctx context.Context, l *lane) (more bool, err error) {
	wait := time.Duration(0)
	if l.ownFirst && o.env.DB.Shared() {
		wait = adoptAfter
	}
	var rows []row
	size := 0
	err = o.env.DB.Query(ctx, `SELECT seq, events, event_id, subject, body FROM outbox
		WHERE lane = $1 AND (replica = $2 OR $3 = 0 OR created_at <= {now} - $3) ORDER BY seq LIMIT $4`,
		l.name, o.env.Replica, wait.Milliseconds(), rowsPerSend).Each(func(scanned database.Row) error {
		var r row
		if err := scanned.Scan(&r.seq, &r.count, &r.ID, &r.Subject, &r.Body); err != nil {
			return err
		}
		rows = append(rows, r)
		if size += len(r.Body); size >= sendBytes || len(rows) == rowsPerSend {
			return errFull
		}
		return nil
	})
	if more = errors.Is(err, errFull); err != nil && !more {
		return false, err
	}
	if len(rows) == 0 {
		return false, nil
	}
	if err := o.env.Bus.Down(); err != nil {
		return false, err
	}
	sending, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	sent, err := l.send(sending, rows)
	return more, errors.Join(err, o.remove(ctx, l, rows[:sent]))
}

// remove names each row: on PostgreSQL one with a lower number may have been committed since.
func (o *Outbox) remove(ctx context.Context, l *lane, rows []row) error {
	if len(rows) == 0 {
		return nil
	}
	keys := make([][]any, len(rows))
	var count int64
	for i, r := range rows {
		keys[i] = []any{r.seq}
		count += r.count
	}
	return o.env.DB.Write(ctx, func(tx *database.Tx) error {
		tx.AfterCommit(func() { l.depth.Add(-count) })
		_, err := tx.ExecEach(`DELETE FROM outbox WHERE seq = $1`, keys)
		return err
	})
}

func (o *Outbox) sendAudit(ctx context.Context, rows []row) (int, error) {
	bodies := make([][]byte, len(rows))
	for i, r := range rows {
		bodies[i] = r.Body
	}
	answer, err := o.env.Bus.RequestWithContext(ctx, bus.AuditSubject, bytes.Join(bodies, nil))
	if err != nil {
		return 0, fmt.Errorf("reach the audit service: %w", err)
	}
	var reply auditv1.EventBatchReply
	if err := proto.Unmarshal(answer.Data, &reply); err != nil || !reply.GetStored() {
		return 0, errors.New("the audit service could not store the events; its log has the cause")
	}
	return len(rows), nil
}
