package pages

import (
	"context"
	"errors"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/postern/postern/internal/wire"
	"github.com/postern/postern/services/surface/internal/calls"
	"github.com/postern/postern/services/surface/internal/envelope"
	"github.com/postern/postern/services/surface/internal/errcode"
	"github.com/postern/postern/services/surface/internal/store"
)

// ErrWaitOver is the cause with which a context ends when the gateway has waited long enough, and will answer "waiting".
// Any other end of a call's context means that its caller has hung up.
var ErrWaitOver = errors.New("the request has waited as long as it may")

// HungUp reports whether the caller of ctx has gone.
func HungUp(ctx context.Context) bool {
	return ctx.Err() != nil && !errors.Is(context.Cause(ctx), ErrWaitOver)
}

// Submit gives a call to its page, and waits until it is done, waits for a person, is held up by a page that has gone quiet, or ctx ends.
// If the page is not here, the status is Away, and Unsent has yet to be asked.
func (h *Hub) Submit(ctx context.Context, request Call) envelope.CallStatus {
	p := h.page(request.Session.PageSessionID)
	if p == nil {
		return envelope.CallStatus{Away: true}
	}
	if why := p.cut.Load(); why != nil {
		p.Close(*why)
	}
	c := newCall(ctx, p, request)
	seen, repeated := c.status.read().Seen(request.WantsProgress), false
	// A cancel can find it as soon as the hub has it, so the machine must have it by the end of the same step.
	p.step(func(s *state) {
		if c.life.Invoke {
			if repeated = !h.addInvoke(c); repeated {
				return
			}
			h.results.dropUnsent(c.key())
		}
		s.arrive(c)
	})
	if repeated {
		return *refuse(request, errReplay)
	}
	// One that has to queue may outlast this request.
	if len(c.verdicts) > 0 || !h.Go(func() { p.deliver(context.WithoutCancel(ctx), c, true) }) {
		p.deliver(ctx, c, false)
	}
	status := c.status.await(ctx, seen)
	if status.Open() && c.life.Invoke {
		p.step(func(s *state) {
			if HungUp(ctx) {
				s.machine.HangUp(&c.life)
			}
			if status = c.status.read(); status.Open() {
				c.left, status.Recorded = true, true
			}
		})
	}
	if status.Answer.OK && c.introduces.Load() {
		if err := h.store.Described(context.WithoutCancel(ctx), p.session.ID, c.Session.ID); err != nil {
			return *h.failed(ctx, request, errcode.Internal, "note that an agent has seen its page", err)
		}
	}
	if status.Recorded || status.Answer.OK {
		status.PageTime = time.Since(c.arrived) - time.Duration(c.admitting.Load())
	}
	return status
}

// deliver takes a call through the queue and its checks to the page, or ends it with a refusal.
func (p *Page) deliver(ctx context.Context, c *call, queued bool) {
	var refusal *envelope.CallStatus
	var waited time.Duration
	if queued {
		// A repeat is told so now, and does not wait to hear it.
		refusal = p.hub.refuseRepeat(ctx, c.Call)
	}
	if refusal == nil {
		verdict := <-c.verdicts
		if queued {
			waited = time.Since(c.arrived)
		}
		if verdict.kind == calls.Admit {
			refusal = p.admitAndSend(ctx, c, c.Stale || queued)
		} else {
			refusal = p.explain(ctx, c, verdict)
		}
	}
	if refusal != nil {
		refusal.PageTime = waited
		p.step(func(s *state) { s.drop(c, *refusal) })
	}
}

func (p *Page) admitAndSend(ctx context.Context, c *call, stale bool) *envelope.CallStatus {
	began := time.Now()
	if refusal := p.admit(ctx, c, stale); refusal != nil {
		return refusal
	}
	c.admitting.Store(int64(time.Since(began)))
	if !p.ready(c, c.life.Invoke && HungUp(ctx)) {
		return nil
	}
	verdict := <-c.verdicts
	if verdict.kind == calls.Send {
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	refusal := p.explain(ctx, c, verdict)
	if !c.life.Invoke {
		return refusal
	}
	if err := p.hub.store.Release(ctx, c.ID); err != nil {
		p.hub.journal.Note(store.Changes{Released: []string{c.ID}})
		return p.hub.failed(ctx, c.Call, errcode.ReplayGuardUnavailable, "free an invoke's id", err)
	}
	return refusal
}

// explain answers a call that the machine did not send.
func (p *Page) explain(ctx context.Context, c *call, v verdict) *envelope.CallStatus {
	if v.kind == calls.TurnAway {
		return p.turnAway(ctx, c)
	}
	failure := envelope.NotSent(v.why)
	failure.PendingRequestID = v.behind
	return new(p.hub.Unsent(ctx, c.Call, failure))
}

func requestFrame(ctx context.Context, id string, request envelope.Request, timeout time.Duration) wire.Object {
	frame := wire.Object{
		{Name: "type", Value: wire.Quote("request")}, {Name: "requestId", Value: wire.Quote(id)}, {Name: "request", Value: request.JSON()},
		{Name: "timeoutMs", Value: strconv.AppendInt(nil, timeout.Milliseconds(), 10)}, {Name: "options", Value: request.Options},
	}
	if parent := Traceparent(ctx); parent != "" {
		frame = frame.With("traceparent", wire.Quote(parent))
	}
	return frame
}

// Traceparent is the W3C header for the span of ctx, or "".
func Traceparent(ctx context.Context) string {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		return ""
	}
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier.Get("traceparent")
}
