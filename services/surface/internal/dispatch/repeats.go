package dispatch

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/postern/postern/internal/fault"
	"github.com/postern/postern/internal/token"
	"github.com/postern/postern/internal/wire"
	"github.com/postern/postern/services/surface/internal/errcode"
	"github.com/postern/postern/services/surface/internal/store"
)

// A host that gives no request id sends a call again when its answer was lost. It also sends the same call twice on purpose.
// So a write is on record, under a digest of the call, from before it is sent until its answer has been delivered.
const (
	// repeatWindow is how long after its answer was lost a call counts as a repeat.
	repeatWindow = time.Minute
	// answerWithin is how long a replica has to note what became of an answer. One that takes longer has stopped.
	answerWithin = MaxWait + 2*time.Second
)

// Intent is a write that is on record. Delivered must be told how it ended.
type Intent struct {
	store.Write
	// Repeat means that RequestID is that of the same call, whose answer never reached the caller.
	Repeat bool
}

// Intend gives a write its id. If the same call is under way, it waits to see whether that one's answer is delivered.
func (d *Dispatcher) Intend(ctx context.Context, caller Caller, tool string, arguments wire.Raw) (Intent, *fault.Error) {
	// Part of a SHA-256 cannot be extended, so the key may simply come first.
	digest := sha256.Sum256(slices.Concat(d.Store.DigestKey, wire.Quote(caller.session.ID), wire.Quote(tool), wire.Sorted(arguments)))
	fresh := store.Write{Digest: base64.RawURLEncoding.EncodeToString(digest[:15]), SessionID: caller.session.ID, RequestID: token.ID("req")}
	for looks := 0; ; looks++ {
		intent, twin, err := d.intend(context.WithoutCancel(ctx), fresh)
		switch {
		case err != nil:
			d.Delivered(intent, false) // it may be on record all the same
			return Intent{}, d.unguarded(ctx, err)
		case intent.RequestID != "":
			return intent, nil
		case ctx.Err() != nil && twin != "":
			// The twin keeps its record, and this call can only tell how that one stands.
			return Intent{Write: store.Write{RequestID: twin}, Repeat: true}, nil
		case looks == 0:
			_ = d.Journal.Flush(ctx) // the twin's delivery may be in this replica's memory
		case looks == 1:
			// Waiting costs queries, and comes before the session's own limit.
			if refusal := d.take(ctx, "This session", "twin/"+caller.session.ID, caller.tenant.RateLimit); refusal != nil {
				return Intent{}, refusal
			}
		default:
			time.Sleep(min(time.Duration(looks)*10*time.Millisecond, time.Second/4))
		}
	}
}

// intend tries once. If the Intent is empty, twin is the id of the call that stands in the way, if that is still there.
func (d *Dispatcher) intend(ctx context.Context, fresh store.Write) (intent Intent, twin string, _ error) {
	intent.Write = fresh
	if begun, err := d.Journal.Begin(ctx, fresh); begun || err != nil {
		return intent, "", err
	}
	earlier, err := d.Store.Unanswered(ctx, fresh.Digest)
	switch {
	case err != nil, earlier.RequestID == "", !earlier.Lost && !earlier.Orphaned && earlier.Age < answerWithin:
		return Intent{}, earlier.RequestID, err
	case earlier.Age <= repeatWindow, !earlier.Lost && earlier.Age <= answerWithin+repeatWindow:
		intent.RequestID, intent.Repeat = earlier.RequestID, true
	}
	if taken, err := d.Store.ReplaceWrite(ctx, intent.Write, earlier); taken || err != nil {
		return intent, "", err
	}
	return Intent{}, earlier.RequestID, nil
}

var errTakenOver = errors.New("another request for the same call is under way")

// Renew gives a new id to a repeat whose first call came to nothing.
func (d *Dispatcher) Renew(ctx context.Context, intent Intent) (Intent, *fault.Error) {
	renewed := Intent{Write: intent.Write}
	renewed.RequestID = token.ID("req")
	renamed, err := d.Store.RenameWrite(context.WithoutCancel(ctx), intent.Write, renewed.RequestID)
	if err != nil {
		d.Delivered(renewed, false)
		return intent, d.unguarded(ctx, err)
	}
	if !renamed {
		return intent, d.unguarded(ctx, errTakenOver)
	}
	return renewed, nil
}

func (d *Dispatcher) unguarded(ctx context.Context, err error) *fault.Error {
	return fault.Public(ctx, d.Env.Log, fmt.Errorf("tell a call from a repeat: %w", err), errcode.ReplayGuardUnavailable)
}

// Delivered notes whether a write's outcome was handed to its caller.
func (d *Dispatcher) Delivered(intent Intent, delivered bool) {
	if intent.Digest != "" {
		d.Journal.Note(store.Changes{Deliveries: []store.Delivery{{Write: intent.Write, Lost: !delivered}}})
	}
}
