package userdata

import (
	"cmp"
	"context"
	"errors"
	"strconv"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	userdatav1 "github.com/postern/postern/gen/postern/userdata/v1"
	"github.com/postern/postern/internal/bus"
	"github.com/postern/postern/internal/fair"
	"github.com/postern/postern/internal/fault"
	"github.com/postern/postern/internal/outbox"
	"github.com/postern/postern/internal/platform"
)

const (
	subject = bus.Internal + "users."
	// workers is more than the steps that one replica asks for at a time, since some only wait.
	workers = 32
)

var errStep = errors.New("the step is not known to this version")

// Server answers at one address.
type Server struct {
	env          platform.Env
	step         func(context.Context, *userdatav1.StepRequest) (*userdatav1.StepReply, error)
	requests     chan *nats.Msg
	subscription *nats.Subscription
}

// Serve subscribes for a service at once. box is nil for one without an outbox.
func Serve(env platform.Env, part Part, box *outbox.Outbox) (*Server, error) {
	return listen(env, Service(env.Service), steps{env, part, box}.do)
}

// ServeReplica subscribes for this replica, which is to forget users.
func ServeReplica(env platform.Env, forget func(context.Context, User) error) (*Server, error) {
	return listen(env, Replica(env.Replica), func(ctx context.Context, r *userdatav1.StepRequest) (*userdatav1.StepReply, error) {
		if r.GetStep() != userdatav1.Step_STEP_FORGET {
			return nil, errStep
		}
		return &userdatav1.StepReply{}, forget(ctx, User{r.GetTenantId(), r.GetUserId()})
	})
}

func listen(env platform.Env, at Address, step func(context.Context, *userdatav1.StepRequest) (*userdatav1.StepReply, error)) (*Server, error) {
	requests := make(chan *nats.Msg, 256)
	subscription, err := env.Bus.ChanQueueSubscribe(at.subject, env.Service, requests)
	return &Server{env, step, requests, subscription}, err
}

// Run answers until ctx ends.
func (s *Server) Run(ctx context.Context) {
	bus.Serve(ctx, s.subscription, s.requests, workers, s.answer)
}

func (s *Server) answer(ctx context.Context, message *nats.Msg) {
	var request userdatav1.StepRequest
	var reply *userdatav1.StepReply
	err := proto.Unmarshal(message.Data, &request)
	if err == nil {
		reply, err = s.step(fair.For(ctx, request.GetTenantId()), &request)
	}
	if err != nil {
		reply = &userdatav1.StepReply{Failure: s.explain(ctx, err)}
	}
	encoded, _ := proto.Marshal(reply)
	_ = message.Respond(encoded) // without it the step is asked for again
}

// explain is a sentence for the caller. Whoever asked logs that; only what the caller may not see is logged here.
func (s *Server) explain(ctx context.Context, err error) string {
	if known, ok := errors.AsType[*fault.Error](err); ok {
		return known.Message
	}
	outage := fault.AsOutage(err)
	switch {
	case ctx.Err() != nil:
		return "It is stopping."
	case outage == nil || outage.Cause != nil:
		s.env.Log.ErrorContext(ctx, "a step of a user's export or erasure failed", "error", err)
	}
	if outage != nil {
		return outage.What
	}
	return "Its log has the cause."
}

// steps are what every service does alike, around its Part.
type steps struct {
	env  platform.Env
	part Part
	box  *outbox.Outbox
}

func (s steps) do(ctx context.Context, r *userdatav1.StepRequest) (*userdatav1.StepReply, error) {
	user := User{r.GetTenantId(), r.GetUserId()}
	at, _ := strconv.ParseInt(r.GetCursor(), 10, 64) // for the steps that count
	hasStream := s.box != nil && s.box.Family().Stream != ""
	switch step := r.GetStep(); {
	case step == userdatav1.Step_STEP_PING:
		return &userdatav1.StepReply{}, nil
	case step == userdatav1.Step_STEP_EXPORT && hasStream && r.GetKind() == s.env.Service+"_event":
		return s.exportEvents(ctx, user, uint64(max(at, 1)))
	case step == userdatav1.Step_STEP_EXPORT:
		page, err := s.part.Export(ctx, user, r.GetKind(), r.GetCursor())
		return &userdatav1.StepReply{Records: page.Records, Cursor: page.Next}, err
	case step == userdatav1.Step_STEP_ERASE:
		progress, err := s.part.Erase(ctx, Erasure{user, r.GetErasureId(), r.GetActor(), r.GetRevokedAt()}, r.GetCursor())
		return &userdatav1.StepReply{Removed: uint32(progress.Removed), Cursor: progress.Next}, err
	case step == userdatav1.Step_STEP_DELIVER && s.box != nil:
		return s.deliver(ctx, user.Tenant, at)
	case step == userdatav1.Step_STEP_ERASE_EVENTS && hasStream:
		if err := s.box.EnsureStream(ctx); err != nil {
			return nil, streamOutage(err)
		}
		removed, err := s.env.Bus.EraseEvents(ctx, s.box.Family(), user.Tenant, user.ID)
		return &userdatav1.StepReply{Removed: uint32(removed)}, streamOutage(err)
	case step == userdatav1.Step_STEP_SCRUB:
		next, err := s.env.DB.Scrub(ctx, cmp.Or(at, 1), StepTime)
		return goOn(next), err
	}
	return nil, errStep
}

// goOn is a reply whose cursor is a number. 0 ends the step.
func goOn(at int64) *userdatav1.StepReply {
	if at == 0 {
		return &userdatav1.StepReply{}
	}
	return &userdatav1.StepReply{Cursor: strconv.FormatInt(at, 10)}
}

func (s steps) deliver(ctx context.Context, tenant string, upTo int64) (*userdatav1.StepReply, error) {
	if upTo == 0 {
		if err := s.env.DB.Peek(ctx, `SELECT {now}`).Scan(&upTo); err != nil {
			return nil, err
		}
	}
	done, err := s.box.Delivered(ctx, tenant, upTo, StepTime)
	if done {
		upTo = 0
	}
	return goOn(upTo), err
}

func (s steps) exportEvents(ctx context.Context, user User, from uint64) (*userdatav1.StepReply, error) {
	reply, size := &userdatav1.StepReply{}, 0
	err := s.env.Bus.EachEvent(ctx, s.box.Family(), user.Tenant, user.ID, from, func(sequence uint64, body []byte) bool {
		reply.Records = append(reply.Records, body)
		if size += len(body); size >= PageBytes || len(reply.GetRecords()) == PageRows {
			reply.Cursor = strconv.FormatUint(sequence+1, 10)
		}
		return reply.GetCursor() == ""
	})
	return reply, streamOutage(err)
}

func streamOutage(err error) error {
	if err == nil {
		return nil
	}
	return &fault.Outage{What: "Its event stream is out of order.", Cause: err}
}
