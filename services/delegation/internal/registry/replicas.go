package registry

import (
	"context"
	"time"

	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/services/delegation/internal/store"
)

// A tenant that this replica's file lacks stays for as long as another replica that runs names it.

const (
	// beat is how often a replica shows that it is running, and silence is how long it may fail to.
	beat    = time.Second
	silence = 10 * time.Second
)

// sighting is what this replica has seen of another's beats.
type sighting struct {
	seenAt int64
	since  time.Time
	// alive means that it has beaten while it was watched.
	alive bool
}

// judge removes the doubted tenants that no running replica names.
func (r *Registry) judge(ctx context.Context) (settled bool, err error) {
	f := &r.file
	for more := len(f.doubted) > 0; more; {
		var unnamed []string
		err := r.write(ctx, func(tx *database.Tx) error {
			held, err := r.held(tx)
			if err != nil {
				return err
			}
			unnamed, settled = nil, true
			for id := range f.doubted {
				if alive, named := held[id]; named {
					settled = settled && alive
				} else if len(unnamed) < changesPerCommit {
					unnamed = append(unnamed, id)
				}
			}
			return r.removeFromFile(ctx, tx, unnamed, f.doubted)
		})
		if err != nil {
			f.others = nil
			return false, err
		}
		for _, id := range unnamed {
			delete(f.doubted, id)
		}
		if more = len(unnamed) == changesPerCommit; len(unnamed) > 0 {
			r.spread(ctx)
		}
	}
	return settled || len(f.doubted) == 0, nil
}

// held returns the tenants that other replicas name, each with whether one of those is known to run. It forgets a silent replica.
func (r *Registry) held(tx *database.Tx) (map[string]bool, error) {
	files, err := store.OtherFiles(tx, r.env.Replica)
	if err != nil {
		return nil, err
	}
	held, others := map[string]bool{}, map[string]sighting{}
	for _, file := range files {
		seen, known := r.file.others[file.Replica]
		if !known || seen.seenAt != file.SeenAt {
			seen = sighting{seenAt: file.SeenAt, since: time.Now(), alive: known}
		}
		if time.Since(seen.since) > silence {
			if err := store.DropFile(tx, file.Replica); err != nil {
				return nil, err
			}
			continue
		}
		others[file.Replica] = seen
		for _, id := range file.Tenants {
			held[id] = held[id] || seen.alive
		}
	}
	r.file.others = others
	return held, nil
}
