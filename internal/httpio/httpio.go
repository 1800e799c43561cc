// Package httpio holds what the services' plain HTTP routes share.
package httpio

import (
	"errors"
	"io"
	"mime"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/postern/postern/internal/fault"
	"github.com/postern/postern/internal/wire"
)

// SlowPeer is how long a peer may take to send a request or to read an answer. The listener holds every route to it.
const SlowPeer = 15 * time.Second

// Errors of ReadBody.
var (
	ErrMediaType = errors.New("is not sent as Content-Type: application/json")
	ErrTooLarge  = errors.New("is too large")
)

// ReadBody reads a JSON body of at most limit bytes. An empty one needs no content type.
// Its error completes the sentence "The body …".
func ReadBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	if r.ContentLength > limit {
		return nil, ErrTooLarge
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		return nil, ErrTooLarge
	}
	if err != nil {
		return nil, errors.New("did not arrive whole")
	}
	if len(body) > 0 && !IsJSON(r.Header.Get("Content-Type")) {
		return nil, ErrMediaType
	}
	return body, nil
}

// IsJSON reports whether a Content-Type is application/json, with any parameters.
func IsJSON(contentType string) bool {
	if contentType == "application/json" {
		return true
	}
	kind, _, err := mime.ParseMediaType(contentType)
	return err == nil && kind == "application/json"
}

// WriteJSON answers with value, which may be a wire.Raw.
func WriteJSON(w http.ResponseWriter, status int, value any) {
	body, ok := value.(wire.Raw)
	if !ok {
		body = wire.Encode(value)
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body)
}

// SetRetryAfter sets the header in whole seconds, rounded up, if there is a wait.
func SetRetryAfter(w http.ResponseWriter, wait time.Duration) {
	if wait > 0 {
		w.Header().Set("Retry-After", Seconds(wait))
	}
}

// Seconds is a wait as Retry-After has it.
func Seconds(wait time.Duration) string {
	return strconv.FormatInt(int64((wait+time.Second-1)/time.Second), 10)
}

// Bearer returns the token in an Authorization header's value, or "".
func Bearer(authorization string) string {
	scheme, token, _ := strings.Cut(authorization, " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// WriteError answers with the gateway's failure body, {"error":{"code","message"}}.
func WriteError(w http.ResponseWriter, err *fault.Error) {
	SetRetryAfter(w, err.RetryAfter)
	WriteJSON(w, err.Code.HTTP, ErrorBody(err))
}

// ErrorBody is the body of WriteError.
func ErrorBody(err *fault.Error) wire.Raw {
	return wire.Encode(map[string]problem{"error": problemOf(err)})
}

type problem struct {
	Code         string `json:"code"`
	Message      string `json:"message"`
	RetryAfterMs int64  `json:"retryAfterMs,omitzero"`
	Executed     string `json:"executed,omitzero"`
}

func problemOf(err *fault.Error) problem {
	return problem{err.Code.Name, err.Message, err.RetryAfter.Milliseconds(), err.Executed}
}
