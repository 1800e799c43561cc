package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// jetStreamPrefix is where a consumer's NATS account finds its place in each stream.
const jetStreamPrefix = "postern.js"

// Stream is a NATS stream that keeps events for consumers that are away.
type Stream string

// The streams.
const (
	// DelegationStream has the kinds "issued", "rotated" and "revoked".
	DelegationStream Stream = "POSTERN_DELEGATION"
	// SurfaceStream has the kind "approval_pending".
	SurfaceStream Stream = "POSTERN_SURFACE"
)

// Event is something that happened to one user.
type Event struct {
	// ID is the same each time that an event is delivered.
	ID   string
	Time time.Time
	// Service and Kind say what happened, such as "delegation" and "revoked".
	Service, Kind    string
	TenantID, UserID string
	// Data is a JSON object, defined in the service's event.proto.
	Data json.RawMessage
}

// ParseEvent reads a message from a NATS subscription of your own.
func ParseEvent(subject string, body []byte) (Event, error) {
	var cloud struct {
		ID   string
		Time time.Time
		Data json.RawMessage
	}
	tokens := strings.Split(subject, ".")
	if len(tokens) == 6 && tokens[0] == "postern" && tokens[2] == "v1" {
		tenant, badTenant := url.PathUnescape(tokens[3])
		user, badUser := url.PathUnescape(tokens[4])
		if errors.Join(badTenant, badUser, json.Unmarshal(body, &cloud)) == nil && cloud.ID != "" {
			return Event{cloud.ID, cloud.Time, tokens[1], tokens[5], tenant, user, cloud.Data}, nil
		}
	}
	return Event{}, fmt.Errorf("the message on %q is not one of Postern's events", subject)
}

// Consume hands a stream's events to handle, one at a time, from where the named consumer last stopped.
// The name is one of a tenant's consumers in the gateway's configuration, and conn is logged in under it.
//
// An event is acknowledged once handle returns nil, and is otherwise delivered again; a crash, or a handle that takes
// over 30 seconds, can cause repeats too. Once it has started, Consume returns handle's error, or nil when ctx ends.
func Consume(ctx context.Context, conn *nats.Conn, stream Stream, name string, handle func(context.Context, Event) error) error {
	js, err := jetstream.NewWithAPIPrefix(conn, jetStreamPrefix)
	if err != nil {
		return err
	}
	consumer, err := js.Consumer(ctx, string(stream), name)
	if err != nil {
		return fmt.Errorf("find the consumer %q on %s (is it in the gateway's configuration?): %w", name, stream, err)
	}
	// Nothing is fetched ahead, so stopping leaves no event waiting for its acknowledgement to time out.
	messages, err := consumer.Messages(jetstream.PullMaxMessages(1))
	if err != nil {
		return err
	}
	defer messages.Stop()
	for ctx.Err() == nil {
		message, err := messages.Next(jetstream.NextContext(ctx))
		if err == nil {
			err = deliver(ctx, message, handle)
		}
		if err != nil && !errors.Is(err, jetstream.ErrNoHeartbeat) && ctx.Err() == nil {
			return err
		}
	}
	return nil
}

func deliver(ctx context.Context, message jetstream.Msg, handle func(context.Context, Event) error) error {
	event, err := ParseEvent(message.Subject(), message.Data())
	if err != nil {
		return errors.Join(err, message.Term()) // or it would stop the consumer for ever
	}
	if err := handle(ctx, event); err != nil {
		return errors.Join(err, message.Nak())
	}
	confirming, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	_ = message.DoubleAck(confirming) // a lost acknowledgement only causes a repeat
	return nil
}
