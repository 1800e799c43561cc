package client_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/nats-io/nats.go"
	"golang.org/x/crypto/bcrypt"

	"github.com/postern/postern/client"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/database/databasetest"
	"github.com/postern/postern/internal/node/nodetest"
)

func TestAConsumerResumesAndMissesNothing(t *testing.T) {
	c := nodetest.Config(t, databasetest.SQLite(t), "delegation")
	hash := must(bcrypt.GenerateFromPassword([]byte("password"), bcrypt.MinCost))
	c.Settings.Tenant("acme").Consumers = []*config.Consumer{{Name: "mailer", Tenant: "acme", User: config.EveryUser, Bcrypt: string(hash)}}
	c.Bus.Listen = "127.0.0.1:0"
	gateway := nodetest.Start(t, c)
	conn := must(nats.Connect(gateway.Bus.ListenAddr(), nats.UserInfo("mailer", "password")))
	defer conn.Close()

	const user = "zoë.* >"
	zoe := backendOf(gateway.URL, nil).User(user)
	issued := must(zoe.Issue(t.Context(), client.IssueRequest{AgentID: "bot", Scope: []string{"read"}}))
	must(zoe.Revoke(t.Context(), must(zoe.Rotate(t.Context(), issued.Token)).Token))
	nodetest.Eventually(t, "the consumer has its place", func() bool {
		return errOf(gateway.Bus.JetStream.Consumer(t.Context(), string(client.DelegationStream), "mailer")) == nil
	})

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

func TestOtherMessagesAreNotEvents(t *testing.T) {
	for subject, body := range map[string]string{
		"orders.created": `{"id":"1"}`, "postern.delegation.v1.acme.%zz.issued": `{"id":"1"}`, "postern.delegation.v1.acme.ada.issued": `[]`,
	} {
		if errOf(client.ParseEvent(subject, []byte(body))) == nil {
			t.Errorf("%s %s was accepted", subject, body)
		}
	}
}
