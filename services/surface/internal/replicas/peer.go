package replicas

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/proto"

	surfacev1 "github.com/postern/postern/gen/postern/surface/v1"
	"github.com/postern/postern/internal/bus"
	"github.com/postern/postern/internal/events"
	"github.com/postern/postern/internal/wire"
	"github.com/postern/postern/services/surface/internal/authority"
	"github.com/postern/postern/services/surface/internal/envelope"
	"github.com/postern/postern/services/surface/internal/pages"
)

const (
	subjectPrefix = bus.Internal + "surface."
	// replySlack is what a reply may take beyond the wait that was asked for.
	replySlack = 3 * time.Second
)

// Why a replica gave no reply. After the first two it certainly did not get the request.
var (
	errNobody  = errors.New("the replica is not on NATS")
	errNotSent = errors.New("NATS did not take the request")
	errDead    = errors.New("the replica's lease ran out")
)

// ask sends a request once. A deadline of ctx is ignored, since the other side answers at the end of wait.
func (r *Router) ask(ctx context.Context, replica string, wait time.Duration, request *surfacev1.PeerRequest) (envelope.View, error) {
	wait = max(wait, 0)
	asking, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	defer stop(nil)
	defer context.AfterFunc(ctx, func() {
		if !errors.Is(ctx.Err(), context.DeadlineExceeded) {
			stop(ctx.Err())
		}
	})()
	asking, cancel := context.WithTimeout(asking, wait+replySlack)
	defer cancel()
	defer r.watch(asking, replica, func() { stop(errDead) })()

	asking, span := r.env.Tracer.Start(asking, "ask owner", trace.WithSpanKind(trace.SpanKindClient))
	defer span.End()
	request.WaitMs, request.Traceparent = wait.Milliseconds(), pages.Traceparent(asking)
	data, err := proto.Marshal(request)
	if err != nil {
		return envelope.View{}, errors.Join(errNotSent, err)
	}
	message, err := r.env.Bus.RequestWithContext(asking, subjectPrefix+replica, data)
	switch {
	case errors.Is(err, nats.ErrNoResponders):
		return envelope.View{}, errNobody
	case errors.Is(err, nats.ErrReconnectBufExceeded), errors.Is(err, nats.ErrMaxPayload):
		return envelope.View{}, errors.Join(errNotSent, err)
	case err != nil:
		return envelope.View{}, errors.Join(err, context.Cause(asking))
	}
	var reply surfacev1.PeerReply
	if err := proto.Unmarshal(message.Data, &reply); err != nil {
		return envelope.View{}, err
	}
	return envelope.View{
		State: reply.GetState(), RequestID: reply.GetRequestId(), Capability: reply.GetCapability(), Approval: reply.GetApproval(),
		Answer: envelope.Answer{JSON: reply.GetResponse(), OK: reply.GetOk(), Outcome: reply.GetOutcome(), Code: reply.GetCode()},
		Sent:   reply.GetSent(), Away: reply.GetAway(), PageTime: time.Duration(reply.GetPageMicros()) * time.Microsecond,
	}, nil
}

// watch calls dead if the replica's lease runs out before ctx ends. A quick reply costs no query.
func (r *Router) watch(ctx context.Context, replica string, dead func()) (stop func() bool) {
	return time.AfterFunc(time.Second, func() {
		for ctx.Err() == nil {
			if alive, err := r.store.Alive(ctx, replica); err == nil && !alive {
				dead()
			}
			select {
			case <-time.After(time.Second):
			case <-ctx.Done():
			}
		}
	}).Stop
}

// Tell nudges a page at another replica.
func (r *Router) Tell(replica, pageSessionID string) {
	if replica == "" || replica == r.env.Replica {
		return
	}
	data, _ := proto.Marshal(&surfacev1.PeerRequest{Kind: &surfacev1.PeerRequest_Nudge{Nudge: pageSessionID}})
	_ = r.env.Bus.Publish(subjectPrefix+replica, data)
}

func (r *Router) listen() error {
	_, err := r.env.Bus.Subscribe(subjectPrefix+r.env.Replica, func(message *nats.Msg) {
		r.hub.Go(func() { r.answer(message) })
	})
	if err != nil {
		return err
	}
	// Only speeds up the page's "closed": every call asks the delegation service itself.
	_, err = r.env.Bus.Subscribe(events.Delegation.Prefix()+"*.*.revoked", func(message *nats.Msg) {
		var event struct {
			Data struct {
				SessionID string `json:"sessionId"`
			} `json:"data"`
		}
		if wire.Decode(message.Data, &event) == nil {
			r.hub.NudgeAgent(event.Data.SessionID)
		}
	})
	return err
}

func (r *Router) answer(message *nats.Msg) {
	var request surfacev1.PeerRequest
	if proto.Unmarshal(message.Data, &request) != nil {
		return
	}
	ctx := propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier{"traceparent": request.GetTraceparent()})
	ctx, cancel := context.WithTimeout(ctx, time.Duration(request.GetWaitMs())*time.Millisecond)
	defer cancel()
	var view envelope.View
	switch kind := request.GetKind().(type) {
	case *surfacev1.PeerRequest_Call:
		request := envelope.Parse(kind.Call.GetEnvelope())
		request.Aside = kind.Call.GetAside()
		view = r.hub.Submit(ctx, pages.Call{
			ID: kind.Call.GetCallId(), Session: authority.FromProto(kind.Call.GetAuthority()), Request: request, Stale: kind.Call.GetStale(),
		})
	case *surfacev1.PeerRequest_Status:
		view = r.hub.Status(ctx, kind.Status.GetSessionId(), kind.Status.GetRequestId(), kind.Status.GetSeen())
	default:
		r.hub.Nudge(ctx, request.GetNudge())
		return
	}
	data, err := proto.Marshal(&surfacev1.PeerReply{
		State: view.State, RequestId: view.RequestID, Capability: view.Capability, Response: view.Answer.JSON, Approval: view.Approval,
		Ok: view.Answer.OK, Outcome: view.Answer.Outcome, Code: view.Answer.Code, Sent: view.Sent, Away: view.Away, PageMicros: view.PageTime.Microseconds(),
	})
	if err == nil {
		err = message.Respond(data)
	}
	if err != nil {
		r.env.Log.WarnContext(ctx, "a reply to another replica was lost", "error", err)
	}
}
