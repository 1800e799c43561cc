// Package feed hands one user's events to event streams and watches. It holds no database connection.
package feed

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/postern/postern/internal/events"
	"github.com/postern/postern/internal/fault"
	"github.com/postern/postern/internal/keys"
	"github.com/postern/postern/internal/platform"
	"github.com/postern/postern/internal/wire"
)

const (
	pingInterval     = 15 * time.Second
	subscribeTimeout = 5 * time.Second
	// queueLength is how far a subscriber may fall behind.
	queueLength = 256
	// remembered is the least number of a user's latest event ids that are known as repeats.
	// It is over the number of events that an outbox sends at once.
	remembered = 512
)

// The kinds of Event that a feed adds to the family's own.
const (
	Ready = "ready"
	Ping  = "ping"
)

// Event is one message of a feed.
type Event struct {
	Kind string
	Data wire.Raw
}

// Config is what differs between services.
type Config struct {
	Family events.Family
	// TooMany is the code for a user at limits.maxStreamsPerUser.
	TooMany fault.Code
	// Broken is the code for a feed that cannot start or go on. The client should subscribe again.
	Broken fault.Code
}

// Hub shares one NATS subscription among all of a process's feeds of one family.
type Hub struct {
	env    platform.Env
	config Config
	ping   time.Duration
	open   metric.Int64UpDownCounter
	sub    *nats.Subscription

	mu      sync.Mutex
	users   map[string]*audience // by the start of the user's subjects
	dropped int                  // messages that NATS has dropped for us so far
}

// audience is one user's subscribers.
type audience struct {
	subscribers  map[*subscriber]bool // false once it has missed an event
	seen, before map[string]bool
}

// subscriber's queue is closed when it has missed an event.
type subscriber struct{ queue chan *Event }

// New subscribes, for as long as the bus is open.
func New(env platform.Env, config Config) (*Hub, error) {
	h := &Hub{env: env, config: config, ping: pingInterval, users: map[string]*audience{}}
	var noMetric, err error
	h.open, noMetric = env.Meter.Int64UpDownCounter("postern.feed.open", metric.WithDescription("Open event streams and watches."))
	h.sub, err = env.Bus.Subscribe(config.Family.Prefix()+">", h.dispatch)
	return h, errors.Join(noMetric, err)
}

// Follow sends Ready, then the user's events and pings, until it returns why it cannot go on.
// It asks who the user is again at each ping, so that a feed does not outlive its key.
func (h *Hub) Follow(ctx context.Context, signedIn func() (keys.User, error), send func(Event) error) error {
	user, err := signedIn()
	if err != nil {
		return err
	}
	lost := h.env.Bus.Lost()
	s, leave, err := h.join(ctx, user)
	if err != nil {
		return err
	}
	defer leave()
	// The round trip shows that the server has our subscription.
	if h.env.Bus.FlushTimeout(subscribeTimeout) != nil {
		return h.config.Broken.New("Events are unavailable, since NATS cannot be reached. Try again shortly.")
	}
	pings := time.NewTicker(h.ping)
	defer pings.Stop()
	for next := notice(Ready, user.ID); ; {
		if send(*next) != nil {
			return h.config.Broken.New("The subscriber does not read its events.")
		}
		select {
		case next = <-s.queue:
			if next == nil {
				return h.config.Broken.New("Events came faster than they were read, and some were missed. Subscribe again.")
			}
		case <-pings.C:
			if now, err := signedIn(); err != nil {
				return err
			} else if now.Tenant != user.Tenant {
				return h.config.Broken.New("The key now belongs to another tenant. Subscribe again.")
			}
			next = notice(Ping, "")
		case <-lost:
			return h.config.Broken.New("The connection to NATS broke, so events may have been missed. Subscribe again.")
		case <-h.env.Draining:
			return h.config.Broken.New("The service is shutting down. Subscribe again.")
		case <-ctx.Done():
			return h.config.Broken.New("The call has ended. Subscribe again.")
		}
	}
}

func notice(kind, user string) *Event {
	return &Event{kind, wire.Encode(struct {
		UserID string `json:"userId,omitzero"`
		At     int64  `json:"at"`
	}{user, time.Now().UnixMilli()})}
}

func (h *Hub) join(ctx context.Context, user keys.User) (s *subscriber, leave func(), err error) {
	key, limit := h.config.Family.Subject(user.Tenant, user.ID, ""), h.env.Settings.Load().Limits.MaxStreamsPerUser
	h.mu.Lock()
	defer h.mu.Unlock()
	a := h.users[key]
	if a == nil {
		a = &audience{subscribers: map[*subscriber]bool{}, seen: map[string]bool{}}
	}
	if int64(len(a.subscribers)) >= limit {
		return nil, nil, h.config.TooMany.New("The user has %d event streams open, the most that limits.maxStreamsPerUser allows. Close one first.", limit)
	}
	s = &subscriber{make(chan *Event, queueLength)}
	h.users[key], a.subscribers[s] = a, true
	source := metric.WithAttributes(attribute.String("source", h.config.Family.Service))
	h.open.Add(ctx, 1, source)
	return s, func() {
		h.open.Add(ctx, -1, source)
		h.mu.Lock()
		defer h.mu.Unlock()
		if delete(a.subscribers, s); len(a.subscribers) == 0 {
			delete(h.users, key)
		}
	}, nil
}

func (h *Hub) dispatch(message *nats.Msg) {
	dropped, _ := message.Sub.Dropped() // fails only once the bus is closed
	h.mu.Lock()
	defer h.mu.Unlock()
	if dropped > h.dropped {
		h.dropped = dropped
		for _, a := range h.users {
			for s := range a.subscribers {
				a.cutOff(s)
			}
		}
	}
	kindAt := strings.LastIndexByte(message.Subject, '.') + 1
	a := h.users[message.Subject[:kindAt]]
	var event events.CloudEvent
	if a == nil || wire.Decode(message.Data, &event) != nil || event.Data.Kind() != '{' {
		return
	}
	// Only an outbox repeats itself.
	if h.config.Family.Stream != "" && a.repeats(event.ID) {
		return
	}
	next := &Event{message.Subject[kindAt:], wire.Encode(event.Data)} // on one line
	for s, whole := range a.subscribers {
		if whole {
			select {
			case s.queue <- next:
			default:
				a.cutOff(s)
			}
		}
	}
}

// cutOff ends a subscriber's feed. It counts against the user's limit until its call has returned.
func (a *audience) cutOff(s *subscriber) {
	if a.subscribers[s] {
		a.subscribers[s] = false
		close(s.queue)
	}
}

func (a *audience) repeats(id string) bool {
	if a.seen[id] || a.before[id] {
		return true
	}
	if len(a.seen) == remembered {
		a.seen, a.before = map[string]bool{}, a.seen
	}
	a.seen[id] = true
	return false
}
