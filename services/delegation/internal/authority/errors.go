package authority

import (
	"connectrpc.com/connect/v2"

	"github.com/postern/postern/internal/fault"
)

// The delegation error codes.
var (
	ErrInvalidRequest    = fault.Code{Name: "DELEGATION_INVALID_REQUEST", HTTP: 400, RPC: connect.CodeInvalidArgument}
	ErrInvalidCredential = fault.Code{Name: "DELEGATION_INVALID_CREDENTIAL", HTTP: 401, RPC: connect.CodeUnauthenticated}
	ErrBindingMismatch   = fault.Code{Name: "DELEGATION_BINDING_MISMATCH", HTTP: 403, RPC: connect.CodePermissionDenied}
	ErrNotFound          = fault.Code{Name: "DELEGATION_NOT_FOUND", HTTP: 404, RPC: connect.CodeNotFound}
	ErrRevoked           = fault.Code{Name: "DELEGATION_REVOKED", HTTP: 409, RPC: connect.CodeFailedPrecondition}
	ErrExpired           = fault.Code{Name: "DELEGATION_EXPIRED", HTTP: 410, RPC: connect.CodeFailedPrecondition}
	ErrInternal          = fault.Code{Name: "DELEGATION_INTERNAL_ERROR", HTTP: 500, RPC: connect.CodeUnavailable}
)
