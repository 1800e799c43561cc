package feed

import (
	"fmt"
	"net/http"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/postern/postern/internal/keys"
)

// ServeSSE follows a feed as server-sent events. names gives the name of each kind of event to be sent.
// It returns an error only if it has written nothing.
func (h *Hub) ServeSSE(w http.ResponseWriter, r *http.Request, signedIn func() (keys.User, error), names map[string]string) error {
	started := false
	control := http.NewResponseController(w)
	err := h.Follow(r.Context(), signedIn, func(event Event) error {
		name := names[event.Kind]
		if event.Kind == Ready || event.Kind == Ping {
			name = event.Kind
		}
		if name == "" {
			return nil
		}
		if !started {
			started = true
			w.Header().Set("Content-Type", "text/event-stream")
			w.Header().Set("X-Accel-Buffering", "no") // or nginx holds events back
		}
		if _, err := fmt.Fprintf(w, "event: %s\ndata: %s\n\n", name, []byte(event.Data)); err != nil {
			return err
		}
		return control.Flush()
	})
	if !started {
		return err
	}
	return nil
}

// Into reads the event's data. A newer replica may have added fields.
func (e Event) Into(message proto.Message) error {
	return protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(e.Data, message)
}
