package bus_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/bus"
	"github.com/postern/postern/internal/events"
)

// NATS calls a stream broken from when its folder is made until it is open.
func TestStreamThatIsBeingMadeIsNotTakenForBroken(t *testing.T) {
	for name, giveUp := range map[string]bool{"its caller waits": false, "its caller gives up": true} {
		t.Run(name, func(t *testing.T) {
			dir, log := t.TempDir(), must(os.Create(filepath.Join(t.TempDir(), "log")))
			defer log.Close()
			b := must(bus.Open(bus.Config{Dir: dir}, slog.New(slog.NewTextHandler(log, nil))))
			defer b.Close()
			check(t, b.EnsureStream(t.Context(), events.Delegation, time.Hour))

			for i := range 20 {
				family := events.Family{Service: fmt.Sprint("family", i), Stream: fmt.Sprint("STREAM", i)}
				ctx, cancel := context.WithCancel(t.Context())
				made := make(chan error, 1)
				go func() { made <- b.EnsureStream(ctx, family, time.Hour) }()
				for folder := filepath.Join(dir, "nats", "jetstream", "*", "streams", family.Stream); len(made) == 0 && must(filepath.Glob(folder)) == nil; {
					time.Sleep(20 * time.Microsecond)
				}
				if giveUp {
					cancel()
				}
				check(t, b.EnsureStream(t.Context(), events.Delegation, time.Hour))
				if err := <-made; !giveUp {
					check(t, err)
				}
				cancel()
				if logged := string(must(os.ReadFile(log.Name()))); strings.Contains(logged, "opened its streams again") {
					t.Fatal(logged)
				}
			}
		})
	}
}
