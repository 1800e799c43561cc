// Package filewatch notices that files have changed. It compares their content, so an editor's rename and
// Kubernetes' swap of a linked folder count like any write.
package filewatch

import (
	"context"
	"crypto/sha256"
	"log/slog"
	"os"
	"time"
)

const interval = 500 * time.Millisecond

// Set is files that are applied together.
type Set struct {
	// Name says in the log what they hold.
	Name  string
	Paths []string
	// Apply reads them. If it fails, it must have changed nothing.
	Apply func() error

	applied, seen string
}

// Watcher applies each Set when it changes.
type Watcher struct {
	log  *slog.Logger
	sets []*Set
}

// New notes what the files hold now. Call it before first reading them, so that no change falls between.
func New(log *slog.Logger, sets ...Set) *Watcher {
	w := &Watcher{log: log}
	for _, set := range sets {
		if set.Paths[0] != "" {
			set.applied = set.digest()
			w.sets = append(w.sets, &set)
		}
	}
	return w
}

// Run watches until ctx ends. A signal applies every Set at once.
func (w *Watcher) Run(ctx context.Context, signals <-chan os.Signal) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			w.look(ctx, false)
		case <-signals:
			w.look(ctx, true)
		case <-ctx.Done():
			return
		}
	}
}

func (w *Watcher) look(ctx context.Context, force bool) {
	for _, set := range w.sets {
		now := set.digest()
		// A file that is being written may be valid and yet lack half its tenants, so it must be the same twice.
		settled := now == set.seen && now != set.applied
		if set.seen = now; !settled && !force {
			continue
		}
		set.applied = now
		if err := set.Apply(); err != nil {
			w.log.ErrorContext(ctx, "not reloaded: the former settings stay", "what", set.Name, "error", err)
		} else {
			w.log.InfoContext(ctx, "reloaded", "what", set.Name)
		}
	}
}

func (s *Set) digest() string {
	sum := sha256.New()
	for _, path := range s.Paths {
		// Only a regular file can be read twice: a pipe, such as a shell's <(…), would block or come back empty.
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			content, _ := os.ReadFile(path) // Apply says what is wrong
			sum.Write(content)
		}
	}
	return string(sum.Sum(nil))
}
