package feed

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postern/postern/internal/bus/bustest"
	"github.com/postern/postern/internal/events"
	"github.com/postern/postern/internal/fault"
	"github.com/postern/postern/internal/keys"
	"github.com/postern/postern/internal/platform/platformtest"
)

var (
	errTooMany = fault.Code{Name: "TOO_MANY"}
	errBroken  = fault.Code{Name: "BROKEN"}
	errNoKey   = fault.Code{Name: "NO_KEY"}
)

type rig struct {
	*Hub
	t         *testing.T
	server    *bustest.Server
	signedOut *atomic.Bool
}

func start(t *testing.T) rig {
	server := bustest.Start(t, "")
	hub, err := New(platformtest.Env(t, server.Addr), Config{Family: events.Delegation, TooMany: errTooMany, Broken: errBroken})
	if err != nil {
		t.Fatal(err)
	}
	hub.ping = time.Hour
	return rig{hub, t, server, new(atomic.Bool)}
}

// follower reads only when asked, so it is a slow subscriber in between.
type follower struct {
	t      *testing.T
	events chan Event
	ended  chan error
	cancel context.CancelFunc
}

func (r rig) follow(tenant, user string) follower {
	ctx, cancel := context.WithCancel(r.t.Context())
	f := follower{r.t, make(chan Event), make(chan error, 1), cancel}
	go func() {
		f.ended <- r.Follow(ctx, func() (keys.User, error) {
			if r.signedOut.Load() {
				return keys.User{}, errNoKey
			}
			return keys.User{Tenant: tenant, ID: user}, nil
		}, func(event Event) error {
			select {
			case f.events <- event:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	}()
	return f
}

func (f follower) next() (Event, error) {
	f.t.Helper()
	select {
	case event := <-f.events:
		return event, nil
	case err := <-f.ended:
		return Event{}, err
	case <-time.After(30 * time.Second):
		f.t.Fatal("the feed neither sent nor ended")
		return Event{}, nil
	}
}

func (f follower) expect(prefix string) follower {
	f.t.Helper()
	if event, err := f.next(); !strings.HasPrefix(event.Kind+string(event.Data), prefix) {
		f.t.Fatalf("got %s%s, %v; want %s", event.Kind, event.Data, err, prefix)
	}
	return f
}

func (f follower) endsWith(want error) {
	f.t.Helper()
	var err error
	for err == nil {
		_, err = f.next()
	}
	if !errors.Is(err, want) {
		f.t.Errorf("ended with %v, want %v", err, want)
	}
}

func (r rig) publish(tenant, user string, n int) events.Message {
	event := events.Delegation.New(tenant, user, "n", fmt.Appendf(nil, `{"n":%d}`, n))
	r.env.Bus.Announce(event)
	return event
}

func TestNoIDReachesAnotherUsersEvents(t *testing.T) {
	r := start(t)
	users := [][2]string{{"a", "b"}, {"a", "*"}, {"*", "b"}, {"a", ">"}, {"a.b", "c"}, {"a", "b.c"}, {"a", "b%2Ec"}, {"a", "b c"}, {"a", "B"}}
	var followers []follower
	for _, u := range users {
		followers = append(followers, r.follow(u[0], u[1]).expect(Ready))
	}
	for n := range 2 * len(users) {
		r.publish(users[n%len(users)][0], users[n%len(users)][1], n)
	}
	for n := range 2 * len(users) {
		followers[n%len(users)].expect(fmt.Sprintf(`n{"n":%d}`, n))
	}
}

func TestRepeatsAndGarbageAreDropped(t *testing.T) {
	r := start(t)
	f := r.follow("a", "b").expect(Ready)
	var sent []events.Message
	for n := range 2*remembered + 10 {
		sent = append(sent, r.publish("a", "b", n))
		f.expect(fmt.Sprintf(`n{"n":%d}`, n))
	}
	for _, event := range sent[len(sent)-remembered:] {
		r.env.Bus.Announce(event)
	}
	r.env.Bus.Announce(events.Message{Subject: sent[0].Subject, Body: []byte("garbage")})
	r.publish("a", "b", -1)
	f.expect(`n{"n":-1}`)
}

func TestSlowOrFailingSubscriberHoldsUpNobody(t *testing.T) {
	r := start(t)
	slow, failing, quick := r.follow("a", "b").expect(Ready), r.follow("a", "b").expect(Ready), r.follow("a", "b").expect(Ready)
	for n := range queueLength + 10 {
		r.publish("a", "b", n)
		quick.expect(fmt.Sprintf(`n{"n":%d}`, n))
		if n == 3 {
			failing.cancel()
			failing.endsWith(errBroken)
		}
	}
	// What it does get has no gap.
	for n := range queueLength {
		slow.expect(fmt.Sprintf(`n{"n":%d}`, n))
	}
	slow.endsWith(errBroken)
}

func TestLimitCountsOpenFeedsOfOneUser(t *testing.T) {
	r := start(t)
	r.env.Settings.Load().Limits.MaxStreamsPerUser = 2
	first := r.follow("a", "b").expect(Ready)
	r.follow("a", "b").expect(Ready)
	r.follow("a", "b").endsWith(errTooMany)
	r.follow("other", "b").expect(Ready)
	first.cancel()
	first.endsWith(errBroken)
	r.follow("a", "b").expect(Ready)
	if subscriptions := r.env.Bus.NumSubscriptions(); subscriptions != 1 {
		t.Errorf("%d NATS subscriptions", subscriptions)
	}
}

func TestFeedEndsWhenNATSIsLostAndWorksWhenItIsBack(t *testing.T) {
	r := start(t)
	f := r.follow("a", "b").expect(Ready)
	r.server.Stop()
	f.endsWith(errBroken)
	r.follow("a", "b").endsWith(errBroken)
	r.server.Resume()
	for deadline := time.Now().Add(30 * time.Second); !r.env.Bus.IsConnected() && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	f = r.follow("a", "b").expect(Ready)
	r.publish("a", "b", 1)
	f.expect(`n{"n":1}`)
}

func TestFeedEndsWhenTheProcessFallsBehindNATS(t *testing.T) {
	r := start(t)
	f := r.follow("a", "b").expect(Ready)
	if err := r.sub.SetPendingLimits(2, -1); err != nil {
		t.Fatal(err)
	}
	r.mu.Lock() // stalls the dispatcher
	for n := range 10 {
		r.publish("a", "somebody", n)
	}
	_ = r.env.Bus.Flush()
	r.mu.Unlock()
	f.endsWith(errBroken)
}

func TestFeedPingsAndDoesNotOutliveItsKey(t *testing.T) {
	r := start(t)
	r.ping = time.Millisecond
	f := r.follow("a", "b").expect(`ready{"userId":"b","at":`).expect(`ping{"at":`)
	r.signedOut.Store(true)
	f.endsWith(errNoKey)
}

func TestFeedEndsWhenItsKeyMovesToAnotherTenant(t *testing.T) {
	r := start(t)
	r.ping = time.Millisecond
	tenants := []string{"a", "b"}
	err := r.Follow(t.Context(), func() (keys.User, error) {
		defer func() { tenants = tenants[1:] }()
		return keys.User{Tenant: tenants[0], ID: "ada"}, nil
	}, func(event Event) error {
		if event.Kind != Ready {
			t.Errorf("the feed went on with %s", event.Kind)
			return errors.New("enough")
		}
		return nil
	})
	if !errors.Is(err, errBroken) {
		t.Errorf("ended with %v", err)
	}
}
