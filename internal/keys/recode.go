package keys

import (
	"errors"

	"github.com/postern/postern/internal/fault"
)

// Recode gives an error of a Ring one of a service's own codes: invalid for a malformed header, else signedOut.
func Recode(err error, signedOut, invalid fault.Code) error {
	refusal, ok := errors.AsType[*fault.Error](err)
	switch {
	case !ok:
		return err
	case refusal.Code == ErrInvalid:
		return invalid.New("%s", refusal.Message)
	}
	return signedOut.New("%s", refusal.Message)
}
