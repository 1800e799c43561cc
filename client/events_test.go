package client_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/crypto/bcrypt"

	"github.com/postern/postern/client"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/database/databasetest"
	"github.com/postern/postern/internal/node"
	"github.com/postern/postern/internal/node/nodetest"
)

func consumerConfig(t *testing.T) node.Config {
	c := nodetest.Config(t, databasetest.SQLite(t), "delegation")
	hash := must(bcrypt.GenerateFromPassword([]byte("password"), bcrypt.MinCost))
	c.Settings.Tenant("acme").Consumers = []*config.Consumer{{Name: "mailer", Tenant: "acme", User: config.EveryUser, Bcrypt: string(hash)}}
	c.Bus.Listen = "127.0.0.1:0"
	return c
}

// startMailer starts a gateway, and logs in as its consumer once that has its place in the stream.
func startMailer(t *testing.T) (*node.Node, *nats.Conn) {
	gateway := nodetest.Start(t, consumerConfig(t))
	awaitMailer(t, gateway, "the consumer has its place", func(*jetstream.ConsumerInfo) bool { return true })
	conn := must(nats.Connect(gateway.Bus.ListenAddr(), nats.UserInfo("mailer", "password")))
	t.Cleanup(conn.Close)
	return gateway, conn
}

func awaitMailer(t *testing.T, gateway *node.Node, what string, holds func(*jetstream.ConsumerInfo) bool) {
	t.Helper()
	nodetest.Eventually(t, what, func() bool {
		consumer, err := gateway.Bus.JetStream.Consumer(t.Context(), string(client.DelegationStream), "mailer")
		return err == nil && holds(consumer.CachedInfo())
	})
}

func issueTo(t *testing.T, gateway *node.Node, user string) {
	must(backendOf(gateway.URL, nil).User(user).Issue(t.Context(), client.IssueRequest{AgentID: "bot", Scope: []string{"read"}}))
}

func TestAConsumerResumesAndMissesNothing(t *testing.T) {
	gateway, conn := startMailer(t)

	const user = "zoë.* >"
	zoe := backendOf(gateway.URL, nil).User(user)
	issued := must(zoe.Issue(t.Context(), client.IssueRequest{AgentID: "bot", Scope: []string{"read"}}))
	must(zoe.Revoke(t.Context(), must(zoe.Rotate(t.Context(), issued.Token)).Token))

	var kinds []string
	broken := errors.New("the mail server is down")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	handle := func(_ context.Context, event client.Event) error {
		if event.UserID != user || event.TenantID != "acme" || event.Service != "delegation" || event.Time.IsZero() {
			t.Errorf("got %+v", event)
		}
		wantText(t, string(event.Data), issued.DelegationID)
		switch kinds = append(kinds, event.Kind); len(kinds) {
		case 2:
			return broken
		case 4:
			stop()
		}
		return nil
	}
	wantError(t, client.Consume(ctx, conn, client.DelegationStream, "mailer", handle), broken)
	wantError(t, client.Consume(ctx, conn, client.DelegationStream, "mailer", handle), nil)
	if !slices.Equal(kinds, []string{"issued", "rotated", "rotated", "revoked"}) {
		t.Errorf("got %v", kinds)
	}
}

func TestEventsKeepTheirOrderHoweverConsumeEnds(t *testing.T) {
	const count = 200
	broken, random := errors.New("the mail server is down"), rand.New(rand.NewPCG(1, 2))
	for name, end := range map[string]func(again bool, stop func()) error{
		"the handler fails": func(again bool, _ func()) error {
			if again {
				return nil
			}
			return broken
		},
		"it is stopped at any moment": func(_ bool, stop func()) error {
			time.AfterFunc(time.Duration(random.IntN(500))*time.Microsecond, stop)
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			gateway, conn := startMailer(t)
			for i := range count {
				issueTo(t, gateway, strconv.Itoa(i))
			}
			awaitMailer(t, gateway, "the events wait", func(info *jetstream.ConsumerInfo) bool { return info.NumPending == count })

			for next, last := 0, ""; next < count; {
				ctx, stop := context.WithCancel(t.Context())
				err := client.Consume(ctx, conn, client.DelegationStream, "mailer", func(_ context.Context, event client.Event) error {
					if event.UserID != strconv.Itoa(next) {
						t.Fatalf("got event %s before %d", event.UserID, next)
					}
					err := end(event.ID == last, stop)
					if last = event.ID; err == nil {
						next++
					}
					if next == count {
						stop()
					}
					return err
				})
				if stop(); err != nil {
					wantError(t, err, broken)
				}
			}
		})
	}
}

func TestAConsumerOutlivesARestartAndAStopWhileIdle(t *testing.T) {
	c := consumerConfig(t)
	gateway := nodetest.Start(t, c)
	c.Bus.Listen = gateway.Bus.ListenAddr()
	conn := must(nats.Connect(c.Bus.Listen, nats.UserInfo("mailer", "password"), nats.MaxReconnects(-1), nats.ReconnectWait(10*time.Millisecond)))
	defer conn.Close()
	waiting := func(pulls int) {
		awaitMailer(t, gateway, "the consumer is idle", func(info *jetstream.ConsumerInfo) bool {
			return info.NumWaiting >= pulls && info.NumAckPending == 0
		})
	}
	users, ended := make(chan string, 8), make(chan error, 1)
	consume := func() context.CancelFunc {
		ctx, stop := context.WithCancel(t.Context())
		go func() {
			ended <- client.Consume(ctx, conn, client.DelegationStream, "mailer", func(_ context.Context, event client.Event) error {
				users <- event.UserID
				return nil
			})
		}()
		return stop
	}
	expect := func(want string) {
		t.Helper()
		select {
		case got := <-users:
			if got != want {
				t.Fatalf("got the event of %s, want that of %s", got, want)
			}
		case err := <-ended:
			t.Fatalf("Consume ended with %v", err)
		}
	}

	waiting(0)
	stop := consume()
	waiting(1)
	gateway.Stop()
	gateway = nodetest.Start(t, c)
	issueTo(t, gateway, "first")
	expect("first")
	waiting(1)
	stop()
	wantError(t, <-ended, nil)

	// A pull left open would swallow an event, which would then come after later ones.
	issueTo(t, gateway, "second")
	issueTo(t, gateway, "third")
	defer consume()()
	expect("second")
	expect("third")
}

func TestConsumeEndsWithItsConnection(t *testing.T) {
	gateway, conn := startMailer(t)
	issueTo(t, gateway, "ann")
	wantError(t, client.Consume(t.Context(), conn, client.DelegationStream, "mailer", func(context.Context, client.Event) error {
		conn.Close()
		return nil
	}), nats.ErrConnectionClosed)
}

func TestOtherMessagesAreNotEvents(t *testing.T) {
	for subject, body := range map[string]string{
		"orders.created": `{"id":"1"}`, "postern.delegation.v1.acme.%zz.issued": `{"id":"1"}`, "postern.delegation.v1.acme.ada.issued": `[]`,
	} {
		if errOf(client.ParseEvent(subject, []byte(body))) == nil {
			t.Errorf("%s %s was accepted", subject, body)
		}
	}
}
