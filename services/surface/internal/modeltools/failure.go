package modeltools

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/postern/postern/internal/fault"
	"github.com/postern/postern/internal/mcptools"
	"github.com/postern/postern/internal/wire"
	"github.com/postern/postern/services/surface/internal/dispatch"
	"github.com/postern/postern/services/surface/internal/envelope"
	"github.com/postern/postern/services/surface/internal/errcode"
)

// failure is what went wrong. Its text has the code, the cause, whether the action ran, and what to do next.
type failure struct {
	code, cause, executed, reason string
	// requestID is set if waiting may bring the page's late answer.
	requestID    string
	retryAfterMs int64
}

func failureOf(status envelope.CallStatus) failure {
	answer, response := status.Answer, object(status.Answer.JSON)
	problem := member(response, "error")
	if answer.OK {
		problem = member(member(response, "result"), "error")
	}
	f := failure{code: cmp.Or(answer.Code, "FAILED"), cause: problem.Text("message"), executed: problem.Text("executed"), reason: problem.Text("reason")}
	f.retryAfterMs, _ = wire.Integer(problem.Get("retryAfterMs"))
	switch cause := envelope.Cause(f.code); {
	case answer.OK:
	case f.code == errcode.PolicyDenied.Name:
		f.cause = strings.TrimSuffix(f.cause, " Nothing was run.")
	case problem.Text("pendingRequestId") != "":
		f.cause, f.reason = fmt.Sprintf("The user has yet to answer the call with requestId %q.", problem.Text("pendingRequestId")), "pending"
	case f.code == errcode.ResultUnavailable.Name:
		f.cause = "The result is no longer held. The call ended as " + strings.TrimSpace(problem.Text("outcome")+" "+problem.Text("outcomeCode")) + "."
	case cause != "" && f.executed != "":
		f.cause = cause // the envelope's own advice is for another binding
	}
	if answer.Provisional() {
		f.requestID = status.RequestID
	}
	// Pling's page, and the gateway's own checks, leave unsaid what these imply.
	switch f.code {
	case "INVALID_PARAMS", "INVALID_ARGS", "ACTION_NOT_FOUND", "ACTION_UNAVAILABLE", "PERMISSION_DENIED", "HOOK_BLOCKED", "LOOP_DETECTED":
		f.executed = cmp.Or(f.executed, "no")
	}
	if errcode.IsDenial(f.code) && f.code != errcode.ReplayDetected.Name || !answer.OK && !status.Recorded && f.code == errcode.Internal.Name {
		f.executed = cmp.Or(f.executed, "no")
	}
	return f
}

func (f failure) text(caller dispatch.Caller) string {
	ran := "It may have run."
	switch f.executed {
	case "no":
		ran = "Nothing was changed."
	case "yes":
		ran = "It ran: do not repeat it."
	}
	if f.code == errcode.PageChanged.Name {
		f.cause = "You are now connected to another tab."
	}
	return f.code + ": " + strings.TrimSpace(clip(f.cause, 4000)) + "\n" + ran + " " + f.next(caller)
}

func (f failure) next(caller dispatch.Caller) string {
	const look = "Call " + mcptools.Look
	switch {
	case f.requestID != "":
		return "Do not send it again yet. " + mcptools.Wait + " waits for the page's late answer, and " + mcptools.Look + " shows the page.\nrequestId: " + f.requestID
	case f.executed == "yes":
		return look + " to see its effect."
	case f.executed != "no":
		return look + " to see what happened before you try again."
	case f.code == errcode.PolicyDenied.Name:
		return afterPolicy(f.reason)
	case f.reason == "pending":
		return "Wait for that one with " + mcptools.Wait + ", or stop it with " + mcptools.Cancel + "."
	case f.reason == "expired", f.reason == "unconfirmed", f.reason == "changed":
		return "Tell the user, and try again if they still want it."
	}
	switch f.code {
	case errcode.PageNotConnected.Name:
		tenant := caller.Tenant()
		return fmt.Sprintf("Ask the user to open %s and sign in. %s with waitMs waits for the page; then try again.", cmp.Or(tenant.AppURL, tenant.Origins[0]), mcptools.Look)
	case errcode.PageChanged.Name:
		return look + ", then try again if it still makes sense."
	case errcode.RateLimited.Name:
		return fmt.Sprintf("Try again in %d seconds.", (f.retryAfterMs+999)/1000)
	case errcode.SessionRevoked.Name, errcode.SessionExpired.Name, errcode.SessionInvalid.Name:
		return "Ask the user to connect you again."
	case errcode.Cancelled.Name, "PERMISSION_DENIED":
		return "Do not try again unless the user asks."
	case "INVALID_PARAMS", "INVALID_ARGS", errcode.InvalidRequest.Name:
		return "Correct the arguments, and call again."
	case "ACTION_NOT_FOUND", errcode.CapabilityNotExposed.Name:
		return mcptools.Find + " gives records' ids, and " + mcptools.Look + " the page's tools."
	}
	if _, ours := errcode.OfEnvelope(f.code); ours {
		return "It is safe to try again shortly."
	}
	return "Deal with that cause before you try again."
}

func afterPolicy(reason string) string {
	switch reason {
	case envelope.Unevaluated:
		return "If the arguments do not fit the tool's schema, correct them and call again. Otherwise tell the user."
	case envelope.ReviewExpired, envelope.InputChanged, envelope.NoRoom:
		return "Tell the user. If they still want it, a new call asks for a new review."
	case envelope.Unconfirmed:
		return "Tell the user, and try again if they still want it."
	}
	return "Tell the user. Do not send it again, or look for another way to do the same."
}

// refused is a call that was not sent.
func refused(caller dispatch.Caller, refusal *fault.Error) Result {
	f := failure{code: refusal.Code.Name, cause: refusal.Message, executed: "no", retryAfterMs: refusal.RetryAfter.Milliseconds()}
	return Result{Text: f.text(caller), IsError: true}
}

// unsent is a call that came to nothing, because the page could not be described.
func unsent(caller dispatch.Caller, described envelope.CallStatus) Result {
	f := failureOf(described)
	f.executed, f.requestID = "no", ""
	return Result{Text: f.text(caller), IsError: true}
}

// unanswered is a question about a call that could not be answered. It says nothing of that call.
func unanswered(id string, refusal *fault.Error) Result {
	result := Result{IsError: true, untold: true, Text: refusal.Code.Name + ": " + refusal.Message + "\nThat says nothing of the call itself, so do not send it again.\nrequestId: " + clip(id, envelope.MaxID)}
	if refusal.Code.HTTP == http.StatusUnauthorized {
		result.Dead = refusal
	}
	return result
}
