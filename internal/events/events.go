// Package events names and wraps the events that consumers read from NATS.
package events

import (
	"fmt"
	"strings"
	"time"

	"github.com/postern/postern/internal/token"
	"github.com/postern/postern/internal/wire"
)

// Family is one service's events.
type Family struct {
	// Service is the second token of each subject.
	Service string
	// Stream is the JetStream stream that keeps them, or "" if none does.
	Stream string
}

// The families.
var (
	Delegation = Family{Service: "delegation", Stream: "POSTERN_DELEGATION"}
	Surface    = Family{Service: "surface", Stream: "POSTERN_SURFACE"}
	Continuity = Family{Service: "continuity"}

	Families = []Family{Delegation, Surface, Continuity}
)

// Prefix starts every subject and every CloudEvents type of the family.
func (f Family) Prefix() string { return "postern." + f.Service + ".v1." }

// Subject is postern.<service>.v1.<tenant>.<user>.<kind>. The kind may be a wildcard; the ids cannot be.
func (f Family) Subject(tenant, user, kind string) string {
	return f.Prefix() + Escape(tenant) + "." + Escape(user) + "." + kind
}

// Escape makes an id one subject token: each byte outside A-Za-z0-9_- becomes %XX.
func Escape(id string) string {
	var out strings.Builder
	for _, c := range []byte(id) {
		if 'A' <= c && c <= 'Z' || 'a' <= c && c <= 'z' || '0' <= c && c <= '9' || c == '_' || c == '-' {
			out.WriteByte(c)
		} else {
			fmt.Fprintf(&out, "%%%02X", c)
		}
	}
	return out.String()
}

// CloudEvent is a structured CloudEvents 1.0 event.
type CloudEvent struct {
	SpecVersion string    `json:"specversion"`
	ID          string    `json:"id"`
	Source      string    `json:"source"`
	Type        string    `json:"type"`
	Time        time.Time `json:"time"`
	ContentType string    `json:"datacontenttype"`
	Data        wire.Raw  `json:"data"`
}

// Message is an event ready for NATS.
type Message struct {
	ID      string
	Subject string
	Body    []byte
}

// New wraps data, a JSON object, as an event of this kind for one user.
func (f Family) New(tenant, user, kind string, data wire.Raw) Message {
	event := CloudEvent{
		SpecVersion: "1.0", ID: token.ID("ev"), Source: "/postern/" + f.Service + "/" + Escape(tenant), Type: f.Prefix() + kind,
		Time: time.Now().UTC().Truncate(time.Millisecond), ContentType: "application/json", Data: data,
	}
	return Message{ID: event.ID, Subject: f.Subject(tenant, user, kind), Body: wire.Encode(event)}
}
