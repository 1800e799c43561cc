package host

import (
	"bytes"
	"context"
	"slices"

	"github.com/postern/postern/internal/wire"
)

// The bounds of an answer's "after".
const (
	maxAfterCapabilities = 8
	maxAfterRecords      = 12
)

// observation is how things stood at one moment. It is all text, so an action cannot change it.
type observation struct {
	capabilities []capability
	records      []wire.Raw
	state        wire.Raw
}

// observe returns nil if it fails: "after" is a courtesy, and a fault in it must not hide an invoke's outcome.
func (s *Session) observe(ctx context.Context) *observation {
	seen, err := guarded(func() (*observation, error) {
		now, err := s.view().snapshot(ctx)
		if err != nil {
			return nil, err
		}
		records, err := recordsOf(now.rows)
		return &observation{now.capabilities, records, now.state}, err
	})
	if err != nil {
		s.host.report(ctx, err)
		return nil
	}
	return seen
}

// changes returns what is new since before, or nil if nothing is or it would take more than room bytes.
func (s *Session) changes(ctx context.Context, before *observation, room int) wire.Raw {
	if before == nil || s.open.Err() != nil {
		return nil
	}
	now := s.observe(ctx)
	if now == nil {
		return nil
	}
	old := make(map[string]bool, len(before.records))
	for _, record := range before.records {
		old[string(record)] = true
	}
	records := slices.DeleteFunc(now.records, func(record wire.Raw) bool { return old[string(record)] })
	if bytes.Equal(now.state, before.state) {
		now.state = nil
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.known == nil {
		s.known = idsOf(before.capabilities)
	}
	fresh := slices.DeleteFunc(now.capabilities, func(c capability) bool { return s.known[c.ID] })
	told := first(fresh, maxAfterCapabilities)
	after := wire.Encode(struct {
		Capabilities        []capability `json:"capabilities,omitempty"`
		CapabilitiesOmitted int          `json:"capabilitiesOmitted,omitzero"`
		Records             []wire.Raw   `json:"records,omitempty"`
		RecordsOmitted      int          `json:"recordsOmitted,omitzero"`
		State               wire.Raw     `json:"state,omitzero"`
	}{told, len(fresh) - len(told), first(records, maxAfterRecords), max(len(records)-maxAfterRecords, 0), now.state})
	if string(after) == "{}" || len(after) > room {
		return nil
	}
	for _, c := range told {
		s.known[c.ID] = true
	}
	return after
}
