package tasks

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern/postern/internal/wire"
	"github.com/postern/postern/services/continuity/internal/store"
)

// MaxBytes bounds a route's body, and an envelope however it comes.
const MaxBytes = 256 << 10

const envelopeVersion = 2

// The statuses of a task.
const (
	active    = "active"
	suspended = "suspended"
	done      = "done"
)

// parseEnvelope returns a task with an id, a status, a goal and a checkpoint.
func parseEnvelope(text string) (*store.Task, error) {
	if len(text) > MaxBytes {
		return nil, ErrInvalidState.New("The envelope is larger than %d KiB.", MaxBytes>>10)
	}
	var e struct {
		Version   wire.Raw `json:"version"`
		SessionID string   `json:"sessionId"`
		Revision  wire.Raw `json:"revision"`
		Status    string   `json:"status"`
		Summary   wire.Raw `json:"summary"`
		Messages  wire.Raw `json:"messages"`
		Events    wire.Raw `json:"events"`
		Goal      wire.Raw `json:"goal"`
	}
	raw := wire.Raw(text)
	if err := wire.Decode(raw, &e); err != nil {
		return nil, ErrInvalidState.New("The envelope %v.", err)
	}
	version, _ := wire.Integer(e.Version)
	switch {
	case version != envelopeVersion:
		return nil, ErrInvalidState.New("The envelope's version must be %d.", envelopeVersion)
	case e.Revision.Kind() != '0':
		return nil, ErrInvalidState.New("The envelope's revision must be a number.")
	case e.Status != active && e.Status != suspended && e.Status != done:
		return nil, ErrInvalidState.New("The envelope's status must be %q, %q or %q.", active, suspended, done)
	case e.Summary.Kind() != '"':
		return nil, ErrInvalidState.New("The envelope's summary must be a string.")
	case e.Messages.Kind() != '[' || e.Events.Kind() != '[':
		return nil, ErrInvalidState.New("The envelope's messages and events must be lists.")
	}
	task := &store.Task{ID: e.SessionID, Status: e.Status, Checkpoint: wire.Encode(raw)}
	if e.Goal.Kind() == '"' {
		task.Goal = e.Goal
	}
	return task, checkID("The envelope's sessionId", task.ID)
}

type member struct {
	name  string
	value any // nil removes the member
}

// envelope writes the checkpoint with the server's own fields set. Each keeps its place if the owner sent it,
// and every other member is copied byte for byte.
func envelope(t *store.Task) (string, error) {
	ours := []member{
		{"sessionId", t.ID}, {"revision", t.Revision}, {"status", t.Status}, {"updatedAt", t.UpdatedAt},
		{"ownerId", t.Lease.OwnerID}, {"leaseId", t.Lease.ID}, {"leaseExpiresAt", t.Lease.ExpiresAt},
	}
	if t.Lease.ID == "" {
		ours[4].value, ours[5].value, ours[6].value = nil, nil, nil
	}
	out := append(make([]byte, 0, len(t.Checkpoint)+256), '{')
	write := func(m member) {
		if m.value != nil {
			out = append(append(append(wire.AppendString(out, m.name), ':'), wire.Encode(m.value)...), ',')
		}
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(t.Checkpoint), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if _, err := decoder.ReadToken(); err != nil {
		return "", err
	}
	for decoder.PeekKind() != '}' {
		key, err := decoder.ReadValue()
		if err != nil {
			return "", err
		}
		name, _ := wire.String(key)
		start := decoder.InputOffset() - int64(len(key))
		if err := decoder.SkipValue(); err != nil {
			return "", err
		}
		if i := slices.IndexFunc(ours, func(m member) bool { return m.name == name }); i >= 0 {
			write(ours[i])
			ours[i].value = nil
		} else {
			out = append(append(out, t.Checkpoint[start:decoder.InputOffset()]...), ',')
		}
	}
	for _, m := range ours {
		write(m)
	}
	out[len(out)-1] = '}'
	return string(out), nil
}
