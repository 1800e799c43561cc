// Package outbox stores events in the transaction of the change that they report, and delivers them at least once.
package outbox

import (
	"context"
	"embed"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	auditv1 "github.com/postern/postern/gen/postern/audit/v1"
	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/events"
	"github.com/postern/postern/internal/platform"
	"github.com/postern/postern/internal/token"
)

//go:embed migrations
var migrations embed.FS

// rowBytes and sendBytes together keep a batch under NATS's 1 MiB.
const (
	rowBytes  = 128 << 10
	sendBytes = 512 << 10
)

// usualEvent is about the size of a call's event.
const usualEvent = 320

// Outbox is one service's.
type Outbox struct {
	env           platform.Env
	family        events.Family
	audit, stream *lane
	streamReady   atomic.Bool
}

// New prepares the outbox in the service's database. family is what Publish will be given.
func New(ctx context.Context, env platform.Env, family events.Family) (*Outbox, error) {
	if err := env.DB.Migrate(ctx, env.Log, "outbox", migrations); err != nil {
		return nil, err
	}
	o := &Outbox{env: env, family: family}
	// The pause lets a busy service send fewer, larger batches.
	o.audit = &lane{name: "audit", send: o.sendAudit, pause: 50 * time.Millisecond, ownFirst: true, wake: make(chan struct{}, 1)}
	o.stream = &lane{name: "stream", send: o.sendStream, wake: make(chan struct{}, 1)}
	if err := o.measure(ctx, o.audit); err != nil {
		return nil, err
	}
	return o, o.expose()
}

// Stamp gives an audit event what it lacks of an id, a time and the trace of ctx.
func Stamp(ctx context.Context, event *auditv1.Event) *auditv1.Event {
	if event.GetId() == "" {
		event.Id = token.ID("ev")
	}
	if event.GetAt() == nil {
		event.At = timestamppb.New(time.Now().Truncate(time.Millisecond))
	}
	if span := trace.SpanContextFromContext(ctx); span.IsValid() && event.GetTraceId() == "" {
		carrier := propagation.MapCarrier{}
		propagation.TraceContext{}.Inject(ctx, carrier)
		event.TraceId, event.Traceparent = span.TraceID().String(), carrier.Get("traceparent")
	}
	return event
}

// Audit stamps events and adds them for the audit service.
func (o *Outbox) Audit(ctx context.Context, tx *database.Tx, list ...*auditv1.Event) error {
	body := make([]byte, 0, min(len(list)*usualEvent, rowBytes))
	count := 0
	for i, event := range list {
		// Encoded batches, one after another, read as one batch.
		var err error
		if body, err = (proto.MarshalOptions{}).MarshalAppend(body, &auditv1.EventBatch{Events: []*auditv1.Event{Stamp(ctx, event)}}); err != nil {
			return err
		}
		if count++; len(body) >= rowBytes || i == len(list)-1 {
			if err := o.add(tx, o.audit, count, events.Message{Body: body}); err != nil {
				return err
			}
			body, count = nil, 0
		}
	}
	return nil
}

// Publish adds an event for the family's stream. Events keep the order of their transactions,
// provided that those lock a common row.
func (o *Outbox) Publish(tx *database.Tx, message events.Message) error {
	return o.add(tx, o.stream, 1, message)
}

func (o *Outbox) add(tx *database.Tx, l *lane, count int, message events.Message) error {
	tx.AfterCommit(func() {
		l.depth.Add(int64(count))
		select {
		case l.wake <- struct{}{}:
		default:
		}
	})
	_, err := tx.Exec(`INSERT INTO outbox (lane, replica, created_at, events, event_id, subject, body) VALUES ($1, $2, {now}, $3, $4, $5, $6)`,
		l.name, o.env.Replica, count, message.ID, message.Subject, message.Body)
	return err
}

// Run delivers until ctx ends. What is left then waits for the next start, or for another replica.
func (o *Outbox) Run(ctx context.Context) {
	var lanes sync.WaitGroup
	lanes.Go(func() { o.relay(ctx, o.audit) })
	if o.family.Stream != "" {
		lanes.Go(func() { o.relay(ctx, o.stream) })
		lanes.Go(func() { o.tend(ctx) })
	}
	lanes.Wait()
}
