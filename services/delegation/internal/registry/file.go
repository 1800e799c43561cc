package registry

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	auditv1 "github.com/postern/postern/gen/postern/audit/v1"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/directory"
	"github.com/postern/postern/services/delegation/internal/store"
)

// A file removes a tenant in one of two ways. A reload that drops it removes it at once. A replica that starts without it
// may only have an older file, so it removes the tenant once no running replica names it. A tenant that is added later
// is in neither case, so a replica whose file lags does not touch it.

// changesPerCommit keeps a file that adds or drops thousands of tenants within a transaction's time.
const changesPerCommit = 200

// fileState is what this replica's file names, and what it has told the database. Tenants are kept with their generations.
type fileState struct {
	mu sync.Mutex
	// wanted is the newest file's tenants. told is false until the database has them.
	wanted map[string]bool
	told   bool
	// partial is true until the start of a process that has no file of the operator's is over.
	partial bool
	// named is as the database was last told. dropped has those of them that some file since has lacked.
	named   map[string]int64
	dropped map[string]bool
	// doubted are tenants of some file that this one lacks.
	doubted map[string]int64
	others  map[string]sighting
}

func idsOf(file *config.Settings) map[string]bool {
	ids := make(map[string]bool, len(file.Tenants))
	for _, tenant := range file.Tenants {
		ids[tenant.ID] = true
	}
	return ids
}

// start returns once each tenant that the file lacks is removed, or is named by a replica that has been seen to run.
// Without that wait, a crash and two quick restarts would hide a removal.
func (r *Registry) start(ctx context.Context, file *config.Settings) error {
	r.file.wanted, r.file.dropped, r.file.partial = idsOf(file), map[string]bool{}, file.Partial
	for logged := false; ; logged = true {
		if settled, err := r.tend(ctx); err != nil || settled {
			return err
		}
		if !logged {
			r.env.Log.InfoContext(ctx, "the file lacks tenants that another replica's names; waiting to see whether that replica still runs")
		}
		select {
		case <-time.After(beat / 4):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (r *Registry) reload(ctx context.Context, file *config.Settings) {
	f, wanted := &r.file, idsOf(file)
	f.mu.Lock()
	for id := range f.named {
		if !wanted[id] {
			f.dropped[id] = true
		}
	}
	f.wanted, f.told = wanted, f.told && maps.Equal(wanted, f.wanted)
	told := f.told
	f.mu.Unlock()
	if told {
		return
	}
	if _, err := r.tend(ctx); err != nil {
		r.env.Log.ErrorContext(ctx, "the database has yet to learn which tenants the file names; that will be retried", "error", err)
	}
}

// Run answers the other processes, keeps the database in step with the file, and finishes removals, until ctx ends.
func (r *Registry) Run(ctx context.Context) {
	if answers, err := directory.Answer(r.env.Bus, r.Changes); err == nil {
		defer func() { _ = answers.Unsubscribe() }()
	}
	directory.Announce(r.env.Bus) // to those who have been waiting for this service
	var removals sync.WaitGroup
	removals.Go(func() { r.env.OnTenants(ctx, "finish removing tenants", r.finishRemovals) })
	r.env.Every(ctx, beat, "keep track of the file's tenants", func(ctx context.Context) error {
		_, err := r.tend(ctx)
		return err
	})
	removals.Wait()
	if r.env.DB.Shared() && r.env.DB.Trouble() == "" {
		// If this fails, the others notice the silence.
		_ = r.env.DB.Write(ctx, func(tx *database.Tx) error { return store.DropFile(tx, r.env.Replica) })
	}
}

// tend does what is due. settled is false while a doubted tenant is named by a replica that may be dead.
func (r *Registry) tend(ctx context.Context) (settled bool, err error) {
	f := &r.file
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.told && len(f.named) > 0 && r.env.DB.Shared() {
		present, err := store.TouchFile(ctx, r.env.DB, r.env.Replica)
		if err != nil {
			f.others = nil // they may be cut off too
			return false, err
		}
		f.told = present
	}
	// Doubts come first, since the newest file may name one of these tenants again.
	if settled, err = r.judge(ctx); err != nil || f.told {
		return settled, err
	}
	if err := r.tell(ctx); err != nil {
		return false, err
	}
	return r.judge(ctx)
}

// tell removes the dropped tenants, and then claims those that the file has begun to name.
func (r *Registry) tell(ctx context.Context) error {
	f := &r.file
	for ids := range slices.Chunk(slices.Sorted(maps.Keys(f.dropped)), changesPerCommit) {
		if err := r.write(ctx, func(tx *database.Tx) error { return r.removeFromFile(ctx, tx, ids, f.named) }); err != nil {
			return err
		}
		r.spread(ctx)
	}
	var all map[string]store.Tenant
	for more := true; more; {
		var changes int
		err := r.write(ctx, func(tx *database.Tx) (err error) {
			if all, err = store.AllTenants(tx); err != nil {
				return err
			}
			if err := f.checkPartial(all); err != nil {
				return err
			}
			if changes, err = r.claim(ctx, tx, all); err != nil || !r.env.DB.Shared() {
				return err
			}
			return store.SaveFile(tx, r.env.Replica, slices.Collect(maps.Keys(f.wanted)))
		})
		if err != nil {
			return err
		}
		if more = changes == changesPerCommit; changes > 0 {
			r.spread(ctx)
		}
	}
	named, doubted := map[string]int64{}, map[string]int64{}
	for id := range f.wanted {
		if generation, kept := f.named[id]; kept && !f.dropped[id] {
			named[id] = generation
		} else {
			named[id] = all[id].Generation
		}
	}
	for id, tenant := range all {
		was, inDoubt := f.doubted[id]
		// A dropped tenant that is still there was added again by another replica, which may have gone since.
		if tenant.Source == store.FromFile && !f.wanted[id] && (f.named == nil || f.dropped[id] || inDoubt && was == tenant.Generation) {
			doubted[id] = tenant.Generation
		}
	}
	f.named, f.doubted, f.dropped, f.told, f.partial = named, doubted, map[string]bool{}, true, false
	return nil
}

// checkPartial keeps a forgotten --config from ending every token for good.
func (f *fileState) checkPartial(all map[string]store.Tenant) error {
	if !f.partial {
		return nil
	}
	var lacking []string
	for id, tenant := range all {
		if tenant.Source == store.FromFile && !f.wanted[id] {
			lacking = append(lacking, id)
		}
	}
	if len(lacking) == 0 {
		return nil
	}
	return fmt.Errorf("this database has tenants from a file, such as %q, and starting without that file would end their tokens for good. "+
		"Run `postern serve` with the file in --config or POSTERN_CONFIG, or use another database or --data-dir. "+
		"To remove those tenants, give it a file that holds `tenants: []`", slices.Min(lacking))
}

// claim makes the file the owner of the tenants that it has begun to name. It returns how many of them it had to change.
func (r *Registry) claim(ctx context.Context, tx *database.Tx, all map[string]store.Tenant) (changes int, err error) {
	var added []string
	for id := range r.file.wanted {
		known, exists := all[id]
		_, named := r.file.named[id]
		if !exists {
			added = append(added, id)
		}
		if !exists || known.Source == store.FromFile || named && !r.file.dropped[id] || changes == changesPerCommit {
			continue
		}
		tenant, err := store.LockTenant(tx, id)
		if err != nil {
			return 0, err
		}
		if tenant.Ending != "" {
			return 0, errEnding
		}
		events := []*auditv1.Event{{Type: "tenant.created"}}
		if tenant.Source == store.FromAPI {
			events = append([]*auditv1.Event{{Type: "tenant.updated", Reason: byFile}}, keyEvents(tenant.Keys, nil)...)
			tx.AfterCommit(func() {
				r.env.Log.WarnContext(ctx, "the file now names a stored tenant, whose stored entry and keys are dropped", "tenant", id)
			})
		}
		if err := r.dropEntry(tx, &tenant); err != nil {
			return 0, err
		}
		tenant.Source = store.FromFile
		if err := r.save(ctx, tx, &tenant, byFile, events...); err != nil {
			return 0, err
		}
		changes++
	}
	return changes, store.AddFromFile(tx, added)
}

// removeFromFile removes those of the tenants that a file still owns, and that are still in these generations.
func (r *Registry) removeFromFile(ctx context.Context, tx *database.Tx, ids []string, generations map[string]int64) error {
	for _, id := range ids {
		tenant, err := store.LockTenant(tx, id)
		if err != nil {
			return err
		}
		if tenant.Source != store.FromFile || tenant.Generation != generations[id] {
			continue
		}
		if err := r.remove(ctx, tx, &tenant, byFile); err != nil {
			return err
		}
		tx.AfterCommit(func() {
			r.env.Log.WarnContext(ctx, "the file no longer names a tenant, so its tokens are ended for good", "tenant", id)
		})
	}
	return nil
}
