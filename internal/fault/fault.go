// Package fault carries the contract's error codes from a domain to any transport.
package fault

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connectproto"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
)

// Domain marks our google.rpc.ErrorInfo details, whose reason is the contract's code.
const Domain = "postern"

// Code is one of the contract's error codes. errors.Is(err, code) tells whether err carries it.
type Code struct {
	Name string
	HTTP int
	RPC  connect.Code
}

func (c Code) Error() string { return c.Name }

// New returns an error with this code. The message is for the caller: the cause, then what to do.
func (c Code) New(format string, args ...any) *Error {
	return &Error{Code: c, Message: fmt.Sprintf(format, args...)}
}

// Error is a refusal that the caller may read.
type Error struct {
	Code       Code
	Message    string
	RetryAfter time.Duration
}

func (e *Error) Error() string { return e.Code.Name + ": " + e.Message }
func (e *Error) Unwrap() error { return e.Code }

// Public returns what the caller may see of err. Any other error than an *Error is logged,
// and leaves as fixed text under the code unknown.
func Public(ctx context.Context, log *slog.Logger, err error, unknown Code) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	if ctx.Err() == nil {
		log.ErrorContext(ctx, "a call failed", "error", err)
	}
	return unknown.New("The service could not complete the call. Try again shortly; its log has the cause.")
}

// RPC is the error as a Connect handler returns it.
func (e *Error) RPC() error {
	err := connect.NewError(e.Code.RPC, e.Message)
	if detail, failed := connectproto.NewErrorDetail(&errdetails.ErrorInfo{Domain: Domain, Reason: e.Code.Name}); failed == nil {
		return err.WithDetail(detail)
	}
	return err
}

// CodeOfRPC returns the contract's code in an error that a Connect client got, or "".
func CodeOfRPC(err error) string {
	if remote, ok := errors.AsType[*connect.Error](err); ok {
		for _, detail := range remote.Details() {
			message, _ := connectproto.UnmarshalErrorDetail(detail)
			if info, ok := message.(*errdetails.ErrorInfo); ok && info.GetDomain() == Domain {
				return info.GetReason()
			}
		}
	}
	return ""
}
