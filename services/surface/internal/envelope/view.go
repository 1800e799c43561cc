package envelope

import (
	"time"

	"github.com/postern/postern/internal/wire"
)

// The states of a call.
const (
	Waiting         = "waiting"
	PendingApproval = "pending_approval"
	Done            = "done"
	NotFound        = "not_found"
)

// View is the status of a call.
type View struct {
	State      string
	RequestID  string
	Capability string
	// Answer is set when the call is done.
	Answer Answer
	// Approval is set while one is pending.
	Approval wire.Raw

	// Sent means that the page was given the invoke, and its owner writes the audit event.
	Sent bool
	// Away means that the page is not with the replica that was asked, and was not given the request.
	Away bool
	// PageTime is how long the call waited for the page, in line too.
	PageTime time.Duration
}

// View returns the request's status in this state.
func (r Request) View(state string) View {
	return View{State: state, RequestID: r.ID, Capability: r.Capability}
}

// Fail returns the status of a request that ended with failure.
func (r Request) Fail(failure Failure) View {
	view := r.View(Done)
	view.Answer = failure.Answer(r.ID, r.Method)
	return view
}

// Open reports whether the call has yet to end.
func (v View) Open() bool { return v.State == Waiting || v.State == PendingApproval }

// JSON is the status view of the contract.
func (v View) JSON() wire.Raw {
	object := wire.Object{
		{Name: "state", Value: wire.Quote(v.State)}, {Name: "requestId", Value: wire.Quote(v.RequestID)},
		{Name: "capability"}, {Name: "response", Value: v.Answer.JSON}, {Name: "approval", Value: v.Approval},
	}
	if v.Capability != "" {
		object = object.With("capability", wire.Quote(v.Capability))
	}
	return object.Raw()
}
