package faults_test

import (
	"encoding/json"
	"log/slog"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/postern/postern/e2e/internal/rig"
	"github.com/postern/postern/internal/bus"
	"github.com/postern/postern/internal/events"
)

const kept check = "the stream has each acknowledged issue and revocation"

// dueInStream picks the back ends' issues and revocations from what the audit log is yet to show.
func (e *expectations) dueInStream() map[event]bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	due := map[event]bool{}
	for wanted := range e.missing {
		if (wanted.Type == "delegation.issued" || wanted.Type == "delegation.revoked") && wanted.CredentialID != "" && slices.Contains(users, user{wanted.TenantID, wanted.UserID}) {
			due[wanted] = true
		}
	}
	return due
}

// checkStream comes after a round, when the outboxes are empty. It ends the single binary, to open its NATS store.
func (r *round) checkStream() {
	s := r.system
	if len(s.dueInStream) == 0 || r.found.count(recovers, survives) > 0 {
		return
	}
	var config bus.Config
	if c := s.cluster; c != nil {
		config.URL = c.Env(s.posterns[0])["POSTERN_NATS_URL"]
	} else {
		s.Kill(s.posterns[0])
		config.Dir = s.Dir(s.posterns[0])
	}
	b, err := bus.Open(config, slog.New(slog.DiscardHandler))
	if err != nil {
		r.t.Fatal(err)
	}
	defer b.Close()
	// The stream may be choosing a leader.
	rig.Eventually(r.t, "the stream has been read", func() bool { return r.readStream(b.JetStream) == nil })
	for wanted := range s.dueInStream {
		r.found.add(kept, "it lacks %+v, and %d more", wanted, len(s.dueInStream)-1)
	}
}

func (r *round) readStream(js jetstream.JetStream) error {
	stream, err := js.Stream(r.t.Context(), events.Delegation.Stream)
	if err != nil {
		return err
	}
	reader, err := stream.OrderedConsumer(r.t.Context(), jetstream.OrderedConsumerConfig{})
	if err != nil {
		return err
	}
	messages, err := reader.Messages()
	if err != nil {
		return err
	}
	defer messages.Stop()
	for at := uint64(0); at < stream.CachedInfo().State.LastSeq && len(r.system.dueInStream) > 0; {
		message, err := messages.Next(jetstream.NextMaxWait(callTimeout))
		if err != nil {
			return err
		}
		meta, err := message.Metadata()
		if err != nil {
			return err
		}
		var body struct{ Data event }
		if err := json.Unmarshal(message.Data(), &body); err != nil {
			return err
		}
		subject := strings.Split(message.Subject(), ".") // postern.delegation.v1.tenant.user.kind
		delete(r.system.dueInStream, event{Type: "delegation." + subject[5], TenantID: subject[3], UserID: subject[4], CredentialID: body.Data.CredentialID})
		if at = meta.Sequence.Stream; meta.NumPending == 0 {
			break // the last ones may have been erased
		}
	}
	return nil
}
