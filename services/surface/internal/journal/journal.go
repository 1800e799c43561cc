// Package journal writes down what happens to calls. Only a reservation, and some beginnings of writes, wait for the disk;
// everything else is gathered for a moment, and then written together, in a transaction that holds up no reservation on PostgreSQL.
package journal

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"go.opentelemetry.io/otel/metric"

	auditv1 "github.com/postern/postern/gen/postern/audit/v1"
	"github.com/postern/postern/internal/batch"
	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/outbox"
	"github.com/postern/postern/services/surface/internal/envelope"
	"github.com/postern/postern/services/surface/internal/store"
)

const (
	// linger is how long a change waits for others.
	linger = 10 * time.Millisecond
	// busyLinger is that time once busyEndings calls or connections have ended, since more will follow.
	busyLinger  = 150 * time.Millisecond
	busyEndings = 3
	// maxBehind is how long a change may be unwritten before reservations wait for it.
	maxBehind = time.Second
	// foldFor is the longest run of refusals that becomes one event.
	foldFor = time.Second
	// maxDeliveries bounds those that wait through an outage. An answer of which nothing is noted counts as lost.
	maxDeliveries = 20_000
)

// Journal is one replica's.
type Journal struct {
	store   *store.Store
	log     *slog.Logger
	dropped metric.Int64Counter
	commits *batch.Batcher[ask, bool]
	flushes *batch.Batcher[struct{}, struct{}]
	wake    chan struct{}

	mu      sync.Mutex
	changes store.Changes
	since   time.Time // of the oldest change
	then    []func()  // to call once the changes are written
	// releases counts those that are not yet written, also while they are being.
	releases int
	runs     map[run]*auditv1.Event
	held     held
	lost     int64
}

// ask is a reservation, or the beginning of a write.
type ask struct {
	reservation *store.Reservation
	write       *store.Write
}

type run struct{ session, code string }

// New returns a Journal. dropped counts the events that it had no room for.
func New(s *store.Store, log *slog.Logger, dropped metric.Int64Counter) *Journal {
	j := &Journal{store: s, log: log, dropped: dropped, wake: make(chan struct{}, 1), runs: map[run]*auditv1.Event{}}
	j.commits, j.flushes = batch.New(512, database.Timeout, j.commit), batch.New(512, database.Timeout, j.flush)
	return j
}

// Reserve durably writes an invoke's row. It reports false if the id is taken or the epoch has passed.
func (j *Journal) Reserve(ctx context.Context, reservation store.Reservation) (bool, error) {
	made, err := j.commits.Do(ctx, ask{reservation: &reservation})
	if err != nil {
		// The commit may have happened all the same.
		j.Note(store.Changes{Released: []string{reservation.Intent.GetId()}})
	}
	return made, err
}

// Begin puts a write on record. It reports false if one with its digest is there.
func (j *Journal) Begin(ctx context.Context, write store.Write) (bool, error) {
	if j.store.BeginLater(write) {
		return true, nil
	}
	return j.commits.Do(ctx, ask{write: &write})
}

// Note queues changes. They are retried until they are written, and then is called after that. It must not block.
func (j *Journal) Note(changes store.Changes, then ...func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.then = append(j.then, then...)
	changes.Events = j.held.admit(changes.Events, func() {
		j.lost++
		j.dropped.Add(context.Background(), 1)
	})
	if len(j.changes.Deliveries) >= maxDeliveries {
		changes.Deliveries = nil
	}
	if j.changes.Len() == 0 {
		j.since = time.Now()
		j.nudge()
	}
	j.changes.Append(changes)
	j.releases += len(changes.Released)
}

// Audit queues one event.
func (j *Journal) Audit(ctx context.Context, event *auditv1.Event) {
	j.Note(store.Changes{Events: []*auditv1.Event{outbox.Stamp(ctx, event)}})
}

// Fold queues an event that stands for all of its session and code within a second, so that a flood cannot fill the log.
func (j *Journal) Fold(ctx context.Context, event *auditv1.Event) {
	j.mu.Lock()
	defer j.mu.Unlock()
	key := run{event.GetSessionId(), event.GetCode()}
	if first := j.runs[key]; first != nil {
		first.Count = max(first.GetCount(), 1) + 1
		// It names only what all of them have in common.
		if first.GetMethod() != event.GetMethod() {
			first.Method = envelope.Unknown
		}
		if first.GetCapability() != event.GetCapability() {
			first.Capability = ""
		}
		if first.GetRecord() != event.GetRecord() || first.GetCapability() == "" {
			first.Record = ""
		}
		return
	}
	j.runs[key] = outbox.Stamp(ctx, event)
}

func (j *Journal) endRuns() {
	j.mu.Lock()
	var ended store.Changes
	for _, event := range j.runs {
		ended.Events = append(ended.Events, event)
	}
	clear(j.runs)
	lost := j.lost
	j.lost = 0
	j.mu.Unlock()
	if j.Note(ended); lost > 0 {
		j.log.Error("audit events were dropped while the database was away; no invoke that was sent is among them", "count", lost)
	}
}

func (j *Journal) commit(ctx context.Context, asked []ask) ([]bool, error) {
	if j.behind() {
		if err := j.Flush(ctx); err != nil {
			return nil, err
		}
	}
	var reservations []store.Reservation
	var writes []store.Write
	for _, a := range asked {
		if a.reservation != nil {
			reservations = append(reservations, *a.reservation)
		} else {
			writes = append(writes, *a.write)
		}
	}
	begun, made, err := j.store.Reserve(ctx, writes, reservations)
	if err != nil {
		return nil, err
	}
	results := make([]bool, len(asked))
	for i, a := range asked {
		if a.reservation != nil {
			results[i], made = made[0], made[1:]
		} else {
			results[i], begun = begun[0], begun[1:]
		}
	}
	return results, nil
}

// behind reports whether changes must be written before another reservation is: it may need the id that one of them frees,
// and calls must stop when their endings cannot be written.
func (j *Journal) behind() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.releases > 0 || j.changes.Len() > 0 && time.Since(j.since) > maxBehind
}

func (j *Journal) flush(ctx context.Context, waiting []struct{}) ([]struct{}, error) {
	j.mu.Lock()
	changes, since, then := j.changes, j.since, j.then
	j.changes, j.then = store.Changes{}, nil
	if j.mu.Unlock(); changes.Len() == 0 {
		return waiting, nil
	}
	err := j.store.Apply(ctx, changes)
	j.mu.Lock()
	if err != nil {
		defer j.mu.Unlock()
		changes.Append(j.changes)
		j.changes, j.since, j.then = changes, since, append(then, j.then...)
		return nil, err
	}
	j.held.release(changes.Events)
	j.releases -= len(changes.Released)
	j.mu.Unlock()
	for _, written := range then {
		written()
	}
	return waiting, nil
}

// Flush returns once everything noted so far is written.
func (j *Journal) Flush(ctx context.Context) error {
	_, err := j.flushes.Do(ctx, struct{}{})
	return err
}

// Run writes the changes as they fall due, until ctx ends.
func (j *Journal) Run(ctx context.Context) {
	tick := time.NewTicker(foldFor)
	defer tick.Stop()
	for failing := false; ctx.Err() == nil; {
		wake := j.wake
		if failing {
			wake = nil
		}
		select {
		case <-wake:
		case <-tick.C:
			j.endRuns()
		case <-ctx.Done():
		}
		time.Sleep(linger)
		if !j.overdue() {
			continue
		}
		err := j.Flush(ctx)
		if err != nil && !failing {
			j.log.ErrorContext(ctx, "calls cannot be recorded; they are held in memory until the database is back", "error", err)
		}
		failing = err != nil
	}
	j.endRuns()
	if err := j.Flush(ctx); err != nil {
		j.log.ErrorContext(ctx, "the last calls were not recorded; their invokes will be recorded as unknown", "error", err)
	}
}

// overdue reports whether the oldest change has waited out its time. If it has yet to, a wake-up is left behind.
func (j *Journal) overdue() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.changes.Len() == 0 {
		return false
	}
	wait := linger
	if len(j.changes.Endings)+len(j.changes.Disconnects) >= busyEndings {
		wait = busyLinger
	}
	if time.Since(j.since) >= wait {
		return true
	}
	j.nudge()
	return false
}

func (j *Journal) nudge() {
	select {
	case j.wake <- struct{}{}:
	default:
	}
}
