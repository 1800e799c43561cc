package outbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/postern/postern/internal/config"
)

// recheckInterval is how soon a stream or a consumer that was lost on the server is made again.
const recheckInterval = time.Minute

// sendStream waits for each acknowledgement, since an event must not overtake one that failed.
func (o *Outbox) sendStream(ctx context.Context, rows []row) (int, error) {
	for i, r := range rows {
		if !o.streamReady.Load() {
			if err := o.ensureStream(ctx); err != nil {
				return i, err
			}
		}
		if err := o.env.Bus.Store(ctx, r.Message); err != nil {
			o.streamReady.Store(false) // the stream may be gone
			return i, fmt.Errorf("publish to %s: %w", o.family.Stream, err)
		}
	}
	return len(rows), nil
}

func (o *Outbox) ensureStream(ctx context.Context) error {
	err := o.env.Bus.EnsureStream(ctx, o.family, o.env.Settings.Load().Limits.EventRetention.Duration())
	if err == nil {
		o.streamReady.Store(true)
	}
	return err
}

// tend keeps the stream and its consumers as the settings say. It runs beside the relay, so that a fault here holds up no event.
func (o *Outbox) tend(ctx context.Context) {
	var applied *config.Settings
	var at time.Time
	var reconnects uint64
	o.env.Every(ctx, pollInterval, "prepare the stream "+o.family.Stream, func(ctx context.Context) error {
		settings, now := o.env.Settings.Load(), o.env.Bus.Stats().Reconnects
		if settings == applied && now == reconnects && time.Since(at) < recheckInterval {
			return nil
		}
		// With no deadline in ctx, each request has the client's own.
		if err := o.ensureStream(ctx); err != nil {
			return err
		}
		var failed error
		for _, consumer := range settings.Consumers() {
			failed = errors.Join(failed, o.env.Bus.EnsureDurable(ctx, o.family, consumer))
		}
		if failed == nil {
			applied, at, reconnects = settings, time.Now(), now
		}
		return failed
	})
}
