// Package sink takes the outboxes' batches from NATS, and says "stored" only once they are committed.
package sink

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	auditv1 "github.com/postern/postern/gen/postern/audit/v1"
	"github.com/postern/postern/internal/auditlog"
	"github.com/postern/postern/internal/bus"
	"github.com/postern/postern/internal/platform"
	"github.com/postern/postern/services/audit/internal/ledger"
)

const (
	// workers lets one service's batch be decoded while another's commits.
	workers = 4
	// waiting bounds the batches in memory. NATS drops the rest, and their outboxes send them again.
	waiting = 64
)

// Sink is one replica's share of the queue.
type Sink struct {
	env          platform.Env
	logs         *ledger.Ledger
	batches      chan *nats.Msg
	subscription *nats.Subscription
	seldom       rate.Sometimes
}

// Open subscribes at once, so that the services that start next find a sink.
func Open(env platform.Env, logs *ledger.Ledger) (*Sink, error) {
	batches := make(chan *nats.Msg, waiting)
	subscription, err := env.Bus.ChanQueueSubscribe(bus.AuditSubject, "audit", batches)
	return &Sink{env, logs, batches, subscription, rate.Sometimes{Interval: 30 * time.Second}}, err
}

// Run stores batches until ctx ends.
func (s *Sink) Run(ctx context.Context) {
	bus.Serve(ctx, s.subscription, s.batches, workers, s.answer)
	// Told so, an outbox tries another replica without waiting for its timeout.
	for len(s.batches) > 0 {
		respond(<-s.batches, &auditv1.EventBatchReply{Unavailable: true})
	}
}

func (s *Sink) answer(ctx context.Context, batch *nats.Msg) {
	began := time.Now()
	events, unreadable := decode(batch.Data)
	refused, err := s.logs.Record(ctx, events, unreadable)
	if err != nil {
		s.seldom.Do(func() {
			s.env.Log.ErrorContext(ctx, "audit events could not be stored, and stay in their outbox", "events", len(events), "error", err)
		})
	}
	reply := &auditv1.EventBatchReply{Stored: err == nil && len(refused) == 0, Unavailable: err != nil}
	for tenant, cause := range refused {
		refusal := &auditv1.EventBatchReply_Refusal{TenantId: tenant, Reason: "the database did not take them; the audit service's log has the cause"}
		if tampered, ok := errors.AsType[*auditlog.TamperError](cause); ok {
			refusal.Reason, refusal.Damaged = tampered.Finding, true
		}
		reply.Refusals = append(reply.Refusals, refusal)
	}
	respond(batch, reply)
	s.trace(ctx, events, began, func(tenant string) bool { return err != nil || refused[tenant] != nil })
}

func respond(batch *nats.Msg, reply *auditv1.EventBatchReply) {
	encoded, _ := proto.Marshal(reply)
	_ = batch.Respond(encoded) // without it the batch comes again, and its events are dropped as repeats
}

// decode reads an EventBatch one event at a time, so that a malformed one does not take the others with it.
func decode(data []byte) (events []*auditv1.Event, unreadable int) {
	for len(data) > 0 {
		number, kind, size := protowire.ConsumeField(data)
		if size < 0 {
			return events, unreadable + 1
		}
		if number == 1 && kind == protowire.BytesType {
			_, _, tag := protowire.ConsumeTag(data)
			encoded, _ := protowire.ConsumeBytes(data[tag:])
			if event := (&auditv1.Event{}); proto.Unmarshal(encoded, event) == nil {
				events = append(events, event)
			} else {
				unreadable++
			}
		}
		data = data[size:]
	}
	return events, unreadable
}

// trace adds the write to each sampled trace that an event came from.
func (s *Sink) trace(ctx context.Context, events []*auditv1.Event, began time.Time, failed func(tenant string) bool) {
	options := []trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindConsumer), trace.WithTimestamp(began)}
	ended := trace.WithTimestamp(time.Now())
	carrier := propagation.MapCarrier{}
	for _, event := range events {
		if event.GetTraceparent() == "" || strings.HasSuffix(event.GetTraceparent(), "-00") {
			continue
		}
		carrier["traceparent"] = event.GetTraceparent()
		_, span := s.env.Tracer.Start(propagation.TraceContext{}.Extract(ctx, carrier), "audit.write", options...)
		if failed(event.GetTenantId()) {
			span.SetStatus(codes.Error, "not stored")
		}
		span.End(ended)
	}
}
