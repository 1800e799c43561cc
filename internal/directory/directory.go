// Package directory keeps a process's settings up to date: its file, and the tenants that the delegation service stores.
// It asks that service what has changed since its own version, each second and whenever NATS says that something has.
package directory

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	tenantv1 "github.com/postern/postern/gen/postern/tenant/v1"
	"github.com/postern/postern/internal/batch"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/fault"
)

const (
	// askTimeout bounds one question to the owner.
	askTimeout = 5 * time.Second
	// turnTimeout bounds a read of all changes, with its wait for the read before.
	turnTimeout = time.Minute
	maxSharing  = 10_000
)

// Source answers a ListChanges.
type Source func(context.Context, *tenantv1.ListChangesRequest) (*tenantv1.ListChangesResponse, error)

// Directory is one process's.
type Directory struct {
	// Settings is the file together with what is stored.
	Settings config.Live

	log     *slog.Logger
	source  Source
	onFile  func(context.Context, *config.Settings)
	reads   *batch.Batcher[struct{}, struct{}]
	version int64 // of stored; only the running read uses it
	// life ends with Run, so that an owner which does not answer cannot hold up the end of the process.
	life    context.Context
	end     context.CancelFunc
	changed atomic.Pointer[chan struct{}]
	// expected means that the file alone is known not to be the whole truth.
	loaded, expected, failing atomic.Bool

	mu     sync.Mutex
	file   *config.Settings
	stored config.Stored
}

// New returns a Directory that has only the file. Own or Follow gives it the rest, and must come before any other use.
func New(file *config.Settings, log *slog.Logger) *Directory {
	d := &Directory{log: log, file: file}
	d.Settings.Store(file)
	d.changed.Store(new(make(chan struct{})))
	d.expected.Store(!file.FileOnly())
	d.life, d.end = context.WithCancel(context.Background())
	d.reads = batch.New(maxSharing, turnTimeout, func(ctx context.Context, callers []struct{}) ([]struct{}, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(d.life, cancel)()
		err := d.read(ctx)
		d.failing.Store(err != nil)
		return callers, err
	})
	return d
}

// Own is for the process that stores the tenants. onFile is told of each later file.
func (d *Directory) Own(source Source, onFile func(context.Context, *config.Settings)) {
	d.source, d.onFile = source, onFile
}

// Follow is for every other process.
func (d *Directory) Follow(source Source) { d.source = source }

// File returns the settings of the file alone.
func (d *Directory) File() *config.Settings {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.file
}

// SetFile replaces the file.
func (d *Directory) SetFile(ctx context.Context, file *config.Settings) {
	d.publish(func() { d.file = file })
	if d.onFile != nil {
		d.onFile(ctx, file)
	}
}

func (d *Directory) publish(change func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change()
	d.Settings.Store(d.file.With(d.stored))
	close(*d.changed.Swap(new(make(chan struct{}))))
}

// Changed returns a channel that closes at the next change. Take it before reading the settings.
func (d *Directory) Changed() <-chan struct{} { return *d.changed.Load() }

// Ready reports whether the settings can be answered from: the stored tenants were read once, or nothing suggests that there are any.
func (d *Directory) Ready() bool { return d.loaded.Load() || !d.expected.Load() }

// InUse reports whether the gateway works with stored tenants. If not, no request waits for their owner.
func (d *Directory) InUse() bool { return !d.Settings.Load().FileOnly() }

// Refresh returns once the settings have every change that was made before it was called. Concurrent calls share one read.
func (d *Directory) Refresh(ctx context.Context) error {
	_, err := d.reads.Do(ctx, struct{}{})
	return err
}

// TryRefresh is Refresh for a caller that can do with what is known. It does not wait for an owner that has stopped answering.
func (d *Directory) TryRefresh(ctx context.Context) {
	if !d.failing.Load() {
		_ = d.Refresh(ctx)
	}
}

// Holder is Settings.Holder, after a Refresh if the tenant is a stored one or may be a new one.
// What is known will not do, since it may be that the tenant was removed a moment ago.
func (d *Directory) Holder(ctx context.Context, id string, generation int64) (*config.Tenant, error) {
	if id != "" && d.InUse() && !d.Settings.Load().Names(id) {
		if err := d.Refresh(ctx); err != nil {
			return nil, &fault.Outage{What: "The tenant cannot be checked, since the delegation service or its database does not answer.", Cause: err}
		}
	}
	return d.Settings.Load().Holder(id, generation), nil
}

var errOwnersDatabase = errors.New("the delegation service cannot read its database")

func (d *Directory) read(ctx context.Context) error {
	since, anew, changes := d.version, false, map[string]config.Change{}
	for more := true; more; {
		asking, cancel := context.WithTimeout(ctx, askTimeout)
		answer, err := d.source(asking, &tenantv1.ListChangesRequest{Since: since})
		cancel()
		switch {
		case err != nil:
			return err
		case answer.GetUnavailable():
			return errOwnersDatabase
		case answer.GetVersion() < since: // the database was restored
			since, anew, changes = 0, true, map[string]config.Change{}
			continue
		}
		for _, change := range answer.GetChanges() {
			since, changes[change.GetId()] = change.GetVersion(), d.decode(ctx, change)
		}
		if more = answer.GetMore(); more {
			d.expected.Store(true)
		}
	}
	if d.version = since; anew || len(changes) > 0 {
		d.publish(func() {
			if anew {
				d.stored = config.Stored{}
			}
			d.stored = d.stored.With(changes)
		})
	}
	d.loaded.Store(true)
	return nil
}

func (d *Directory) decode(ctx context.Context, change *tenantv1.Change) config.Change {
	decoded := config.Change{Removed: change.GetRemoved(), Version: change.GetVersion(), Generation: change.GetGeneration(), Created: change.GetCreated()}
	if change.GetEntry() != "" {
		var err error
		if decoded.Tenant, err = config.Restore([]byte(change.GetEntry())); err != nil {
			d.log.ErrorContext(ctx, "a stored tenant is not served, since this version cannot read its entry", "tenant", change.GetId(), "error", err)
		}
	}
	return decoded
}
