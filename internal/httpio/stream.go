package httpio

import (
	"context"
	"net/http"
	"time"
)

type responseKey struct{}

// WithResponse lets Promptly reach the response of the request that ctx belongs to.
func WithResponse(ctx context.Context, w http.ResponseWriter) context.Context {
	return context.WithValue(ctx, responseKey{}, http.NewResponseController(w))
}

// Promptly runs one write to a stream, which fails if the peer has not taken it within SlowPeer.
func Promptly(ctx context.Context, write func() error) error {
	control, ok := ctx.Value(responseKey{}).(*http.ResponseController)
	if !ok {
		return write()
	}
	_ = control.SetWriteDeadline(time.Now().Add(SlowPeer))
	if err := write(); err != nil {
		return err
	}
	// On HTTP/2 a deadline that is left in place resets the stream, even an idle one.
	_ = control.SetWriteDeadline(time.Time{})
	return nil
}

// Streaming lets the RPCs behind next use Promptly.
func Streaming(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next.ServeHTTP(w, r.WithContext(WithResponse(r.Context(), w)))
	})
}
