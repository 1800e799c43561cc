package tasks

import (
	"connectrpc.com/connect/v2"

	"github.com/postern/postern/internal/fault"
)

// The continuity error codes.
var (
	ErrUnauthorized     = fault.Code{Name: "UNAUTHORIZED", HTTP: 401, RPC: connect.CodeUnauthenticated}
	ErrOwnerMismatch    = fault.Code{Name: "OWNER_MISMATCH", HTTP: 403, RPC: connect.CodePermissionDenied}
	ErrNotFound         = fault.Code{Name: "NOT_FOUND", HTTP: 404, RPC: connect.CodeNotFound}
	ErrTaskExists       = fault.Code{Name: "TASK_EXISTS", HTTP: 409, RPC: connect.CodeAlreadyExists}
	ErrRevisionConflict = fault.Code{Name: "REVISION_CONFLICT", HTTP: 409, RPC: connect.CodeAborted}
	ErrLeaseHeld        = fault.Code{Name: "LEASE_HELD", HTTP: 409, RPC: connect.CodeFailedPrecondition}
	ErrLeaseRevoked     = fault.Code{Name: "LEASE_REVOKED", HTTP: 409, RPC: connect.CodeFailedPrecondition}
	ErrLeaseExpired     = fault.Code{Name: "LEASE_EXPIRED", HTTP: 410, RPC: connect.CodeFailedPrecondition}
	ErrInvalidState     = fault.Code{Name: "INVALID_STATE", HTTP: 422, RPC: connect.CodeInvalidArgument}
	ErrStoreUnavailable = fault.Code{Name: "STORE_UNAVAILABLE", HTTP: 500, RPC: connect.CodeUnavailable}
)
