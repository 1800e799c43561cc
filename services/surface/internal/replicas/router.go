// Package replicas finds the replica that has a page or a result, and keeps track of which replicas are alive.
package replicas

import (
	"context"
	"errors"
	"time"

	surfacev1 "github.com/postern/postern/gen/postern/surface/v1"
	"github.com/postern/postern/internal/platform"
	"github.com/postern/postern/services/surface/internal/code"
	"github.com/postern/postern/services/surface/internal/envelope"
	"github.com/postern/postern/services/surface/internal/journal"
	"github.com/postern/postern/services/surface/internal/pages"
	"github.com/postern/postern/services/surface/internal/store"
)

// Router takes a call to its page, wherever that is.
type Router struct {
	env     platform.Env
	store   *store.Store
	journal *journal.Journal
	hub     *pages.Hub
	// beating is since when this replica's heartbeats have all been written.
	beating time.Time
}

// New returns a Router that already answers other replicas.
func New(ctx context.Context, env platform.Env, s *store.Store, j *journal.Journal, hub *pages.Hub) (*Router, error) {
	r := &Router{env: env, store: s, journal: j, hub: hub}
	if err := r.listen(); err != nil {
		return nil, err
	}
	return r, r.beat(ctx)
}

// maxHops is how often a call follows a page that has moved. It moves on only from a replica that did not send it.
const maxHops = 3

// Submit gives a call to its page, and waits until it is done, waits for a person, or ctx ends.
func (r *Router) Submit(ctx context.Context, call pages.Call) envelope.View {
	began, tried := time.Now(), int64(-1)
	view := r.hub.Submit(ctx, call)
	for hop := 0; view.Away && hop < maxHops; hop++ {
		page, err := r.store.Page(ctx, call.Session.PageSessionID)
		if err != nil {
			r.env.Log.ErrorContext(ctx, "a page could not be found", "error", err)
			if call.Request.Method != envelope.Invoke {
				return call.Request.Fail(envelope.Refusal(code.Internal.New("The gateway could not look for the page. Try again shortly.")))
			}
			break
		}
		if page.ID != "" && !page.Live() {
			return r.hub.Unsent(ctx, call, envelope.NotSent(endedCode(page)))
		}
		if page.Owner == "" || page.Epoch == tried || ctx.Err() != nil {
			break
		}
		call.Stale, tried = call.Stale || view.PageTime > 0 || time.Since(began) > time.Second, page.Epoch
		if page.Owner == r.env.Replica {
			view = r.hub.Submit(ctx, call)
		} else {
			view = r.forward(ctx, page.Owner, call)
		}
	}
	if view.Away {
		return r.hub.Unsent(ctx, call, envelope.NotSent(code.PageNotConnected.Name))
	}
	return view
}

func endedCode(page store.Page) string {
	if page.Revoked {
		return code.SessionRevoked.Name
	}
	return code.SessionExpired.Name
}

func (r *Router) forward(ctx context.Context, owner string, call pages.Call) envelope.View {
	// The time for a wait in line and for an answer.
	wait := 2*r.env.Settings.Load().Limits.RequestTimeout.Duration() + time.Second
	if deadline, ok := ctx.Deadline(); ok {
		wait = min(wait, time.Until(deadline))
	}
	// The reply says who writes the audit event, so it is awaited even if the agent hangs up.
	ctx = context.WithoutCancel(ctx)
	view, err := r.ask(ctx, owner, wait, &surfacev1.PeerRequest{Kind: &surfacev1.PeerRequest_Call{Call: &surfacev1.PeerCall{
		Authority: call.Session.Proto(), CallId: call.ID, Envelope: call.Request.JSON(), Stale: call.Stale, Aside: call.Request.Aside,
	}}})
	switch {
	case err == nil:
		return view
	case errors.Is(err, errNobody), errors.Is(err, errNotSent):
		return envelope.View{Away: true}
	}
	// A paused owner may still send it, so this is never "no".
	r.env.Log.WarnContext(ctx, "a replica did not answer a call", "replica", owner, "error", err)
	view = call.Request.Fail(envelope.Lost(code.Shutdown.Name))
	if row, err := r.store.InvokeOfPage(ctx, call.Session.PageSessionID, call.ID); err == nil && row.Intent != nil {
		view.Sent = true
	}
	return view
}

// Status returns an invoke's status once its state is not seen, or after wait.
func (r *Router) Status(ctx context.Context, call pages.Call, seen string, wait time.Duration) (envelope.View, error) {
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	session, id := call.Session.ID, call.Request.ID
	view := r.hub.Status(waiting, session, id, seen)
	// Another replica may have the answer to what is unknown here.
	if view.State != envelope.NotFound && view.Answer.Outcome != envelope.Unanswered {
		return view, nil
	}
	ctx = context.WithoutCancel(ctx)
	row, err := r.store.Invoke(ctx, session, id)
	if err != nil {
		return view, err
	}
	holder := row.Holder
	if row.Intent == nil {
		// It may be in the page's line, which leaves no row.
		page, err := r.store.Page(ctx, call.Session.PageSessionID)
		if holder = page.Owner; err != nil {
			return view, err
		}
	}
	switch {
	case holder == "":
	case holder == r.env.Replica:
		view = r.hub.Status(waiting, session, id, seen)
	case row.Outcome != envelope.Unanswered:
		deadline, _ := waiting.Deadline()
		view, err = r.ask(waiting, holder, time.Until(deadline), &surfacev1.PeerRequest{
			Kind: &surfacev1.PeerRequest_Status{Status: &surfacev1.PeerStatus{SessionId: session, RequestId: id, Seen: seen}},
		})
	}
	if err == nil && view.State != envelope.NotFound {
		return view, nil
	}
	return fromRow(row, id, err), nil
}

// fromRow is the status when no replica has the invoke in memory, or the one that has did not answer.
func fromRow(row store.Invoke, id string, silence error) envelope.View {
	request := envelope.Request{ID: id, Method: envelope.Invoke, Capability: row.Intent.GetCapability()}
	switch {
	case row.Intent == nil:
		return request.View(envelope.NotFound)
	case row.Outcome == envelope.Unanswered:
		return request.Fail(envelope.Lost(row.Code))
	case row.Outcome != "":
		return request.Fail(envelope.Forgotten(row.Outcome, row.Code))
	case silence == nil || errors.Is(silence, errNobody) || errors.Is(silence, errDead):
		return request.Fail(envelope.Lost(code.Shutdown.Name))
	}
	return request.View(envelope.Waiting)
}

// Nudge has a page look at its session and its agent again. If the page is here, it has done so on return.
// A lost nudge only delays the news: no decision rests on it.
func (r *Router) Nudge(ctx context.Context, pageSessionID string) {
	if r.hub.Nudge(ctx, pageSessionID) || !r.env.DB.Shared() {
		return
	}
	if page, err := r.store.Page(ctx, pageSessionID); err == nil {
		r.Tell(page.Owner, pageSessionID)
	}
}
