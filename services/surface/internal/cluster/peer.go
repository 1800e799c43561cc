package cluster

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/proto"

	surfacev1 "github.com/postern/postern/gen/postern/surface/v1"
	"github.com/postern/postern/internal/bus"
	"github.com/postern/postern/internal/events"
	"github.com/postern/postern/internal/fair"
	"github.com/postern/postern/internal/fault"
	"github.com/postern/postern/internal/wire"
	"github.com/postern/postern/services/surface/internal/delegationclient"
	"github.com/postern/postern/services/surface/internal/envelope"
	"github.com/postern/postern/services/surface/internal/pages"
	"github.com/postern/postern/services/surface/internal/signals"
)

const (
	subjectPrefix = bus.Internal + "surface."
	// replySlack is what a reply may take beyond the wait that was asked for.
	replySlack = 3 * time.Second
	// rejoin is how long a replica gets to move to another NATS server.
	rejoin = time.Second
)

var (
	// errNotSent means that the replica certainly did not get the request.
	errNotSent = errors.New("NATS did not take the request, or the replica is not on it")
	errDead    = errors.New("the replica's lease ran out")
)

// ask is exchange for a request that is answered with a status.
func (r *Router) ask(ctx context.Context, replica string, wait time.Duration, request *surfacev1.PeerRequest) (envelope.CallStatus, error) {
	reply, err := r.exchange(ctx, replica, wait, request)
	if err != nil {
		return envelope.CallStatus{}, err
	}
	return envelope.CallStatus{
		State: reply.GetState(), RequestID: reply.GetRequestId(), Capability: reply.GetCapability(), Approval: reply.GetApproval(),
		Answer:   envelope.Answer{JSON: reply.GetResponse(), OK: reply.GetOk(), Outcome: reply.GetOutcome(), Code: reply.GetCode()}.Reread(),
		Progress: reply.GetProgress(), Reports: reply.GetReports(), Unresponsive: reply.GetUnresponsive(), CancelRequested: reply.GetCancelRequested(),
		Recorded: reply.GetSent(), Away: reply.GetAway(), PageTime: time.Duration(reply.GetPageMicros()) * time.Microsecond,
	}, nil
}

// exchange delivers a request at most once. A deadline of ctx is ignored, since the other side answers at the end of wait.
func (r *Router) exchange(ctx context.Context, replica string, wait time.Duration, request *surfacev1.PeerRequest) (*surfacev1.PeerReply, error) {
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

	asking, span := r.env.Tracer.Start(asking, "ask owner", trace.WithSpanKind(trace.SpanKindClient))
	defer span.End()
	defer eachSecond(asking, func() {
		if r.dead(asking, replica) {
			stop(errDead)
		}
	})()
	request.WaitMs, request.Traceparent = wait.Milliseconds(), pages.Traceparent(asking)
	message, err := r.request(asking, replica, request)
	if err != nil {
		return nil, &fault.Outage{What: "The replica that has the page cannot be reached over NATS.", Cause: errors.Join(err, context.Cause(asking))}
	}
	var reply surfacev1.PeerReply
	if err := proto.Unmarshal(message.Data, &reply); err != nil {
		return nil, err
	}
	return &reply, nil
}

// request tries again only while NATS says that the request went nowhere.
func (r *Router) request(ctx context.Context, replica string, request *surfacev1.PeerRequest) (*nats.Msg, error) {
	for began := time.Now(); ; time.Sleep(rejoin / 10) {
		data, err := proto.Marshal(request)
		if err != nil {
			return nil, errors.Join(errNotSent, err)
		}
		message, err := r.env.Bus.RequestWithContext(ctx, subjectPrefix+replica, data)
		switch {
		case errors.Is(err, nats.ErrMaxPayload):
			r.env.Log.ErrorContext(ctx, "NATS takes no message this large; its max_payload must be at least 1 MiB", "bytes", len(data))
			return nil, errors.Join(errNotSent, err)
		case !errors.Is(err, nats.ErrNoResponders) && !errors.Is(err, nats.ErrReconnectBufExceeded):
			return message, err
		case r.dead(ctx, replica):
			return nil, errors.Join(errNotSent, errDead)
		case time.Since(began) > rejoin:
			return nil, errors.Join(errNotSent, err)
		}
		if call := request.GetCall(); call != nil {
			call.Stale = true
		}
	}
}

func (r *Router) dead(ctx context.Context, replica string) bool {
	alive, err := r.store.Alive(ctx, replica)
	return err == nil && !alive && r.Doubt() == nil
}

// eachSecond calls look until ctx ends. The first call is a second away, so a quick reply costs nothing.
func eachSecond(ctx context.Context, look func()) (stop func() bool) {
	return time.AfterFunc(time.Second, func() {
		for ctx.Err() == nil {
			look()
			select {
			case <-time.After(time.Second):
			case <-ctx.Done():
			}
		}
	}).Stop
}

// Tell refreshes a page at another replica.
func (r *Router) Tell(replica, pageSessionID string) {
	if replica == "" || replica == r.env.Replica {
		return
	}
	data, _ := proto.Marshal(&surfacev1.PeerRequest{Kind: &surfacev1.PeerRequest_Nudge{Nudge: pageSessionID}})
	_ = r.env.Bus.Publish(subjectPrefix+replica, data)
}

func (r *Router) listen() (err error) {
	r.requests, err = r.env.Bus.Subscribe(subjectPrefix+r.env.Replica, func(message *nats.Msg) {
		r.hub.Go(func() { r.answer(message) })
	})
	if err != nil {
		return err
	}
	// These only speed up what pages are told: each call has its token checked.
	_, err = r.env.Bus.Subscribe(events.Delegation.Prefix()+"*.*.revoked", r.hearOfDelegation)
	if err == nil {
		_, err = r.env.Bus.Subscribe(events.Delegation.Prefix()+"*.*.issued", r.hearOfDelegation)
	}
	return err
}

func (r *Router) hearOfDelegation(message *nats.Msg) {
	var event struct {
		Data struct {
			SessionID string `json:"sessionId"`
		} `json:"data"`
	}
	if strings.HasSuffix(message.Subject, ".revoked") && wire.Decode(message.Data, &event) == nil {
		r.hub.RefreshAgent(event.Data.SessionID)
	}
	r.signals.SendHere(signals.AgentsChangedBy(message.Subject))
}

// stopListening hands on the requests that have arrived. Later ones hear "nobody", where silence would mean "unknown".
func (r *Router) stopListening(ctx context.Context) {
	// Another replica may have just read that a page is here. It gets time to hear that the page has left.
	if asked, _ := r.requests.Delivered(); asked > 0 && r.journal.Flush(context.WithoutCancel(ctx)) == nil {
		time.Sleep(rejoin)
	}
	closed := r.requests.StatusChanged(nats.SubscriptionClosed)
	if !r.env.Bus.IsConnected() || r.requests.Drain() != nil {
		return
	}
	select {
	case <-closed:
	case <-time.After(rejoin):
	}
}

// serve does at this replica what a request asks.
func (r *Router) serve(ctx context.Context, request *surfacev1.PeerRequest) envelope.CallStatus {
	switch kind := request.GetKind().(type) {
	case *surfacev1.PeerRequest_Call:
		call := pages.Call{
			ID: kind.Call.GetCallId(), Session: delegationclient.FromProto(kind.Call.GetAuthority()), Request: envelope.Parse(kind.Call.GetEnvelope()),
			Stale: kind.Call.GetStale(), WantsProgress: kind.Call.GetWantsProgress(),
		}
		call.Request.InternalDescribe, call.Request.Options = kind.Call.GetAside(), kind.Call.GetOptions()
		return r.hub.Submit(fair.For(ctx, call.Session.Tenant), call)
	case *surfacev1.PeerRequest_Status:
		seen := envelope.Seen{State: kind.Status.GetSeen(), Unresponsive: kind.Status.SeenUnresponsive, Reports: kind.Status.SeenReports}
		return r.hub.Status(ctx, kind.Status.GetSessionId(), kind.Status.GetRequestId(), seen)
	case *surfacev1.PeerRequest_Cancel:
		return r.hub.Cancel(ctx, kind.Cancel.GetSessionId(), kind.Cancel.GetRequestId(), kind.Cancel.GetHungUpCallId())
	}
	return envelope.CallStatus{State: envelope.NotFound}
}

func (r *Router) reply(ctx context.Context, request *surfacev1.PeerRequest) *surfacev1.PeerReply {
	if file := request.GetFile(); file != nil {
		return &surfacev1.PeerReply{Piece: r.servePiece(file)}
	}
	if id := request.GetReview(); id != "" {
		return &surfacev1.PeerReply{Review: r.hub.Review(id)}
	}
	view := r.serve(ctx, request)
	return &surfacev1.PeerReply{
		State: view.State, RequestId: view.RequestID, Capability: view.Capability, Response: view.Answer.JSON, Approval: view.Approval,
		Ok: view.Answer.OK, Outcome: view.Answer.Outcome, Code: view.Answer.Code, Sent: view.Recorded, Away: view.Away, PageMicros: view.PageTime.Microseconds(),
		Progress: view.Progress, Reports: view.Reports, Unresponsive: view.Unresponsive, CancelRequested: view.CancelRequested,
	}
}

// growStack has a new goroutine's stack grow once, while it is empty. A call would have it copied several times, with all its frames.
//
//go:noinline
func growStack(at int) byte {
	var frame [10 << 10]byte
	return frame[at]
}

func (r *Router) answer(message *nats.Msg) {
	growStack(0)
	var request surfacev1.PeerRequest
	if proto.Unmarshal(message.Data, &request) != nil {
		return
	}
	ctx := propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier{"traceparent": request.GetTraceparent()})
	ctx, cancel := context.WithTimeoutCause(ctx, time.Duration(request.GetWaitMs())*time.Millisecond, pages.ErrWaitOver)
	defer cancel()
	if page := request.GetNudge(); page != "" {
		r.hub.Refresh(ctx, page)
		return
	}
	data, err := proto.Marshal(r.reply(ctx, &request))
	if err == nil {
		err = message.Respond(data)
	}
	if err != nil {
		r.env.Log.WarnContext(ctx, "a reply to another replica was lost", "error", err)
	}
}
