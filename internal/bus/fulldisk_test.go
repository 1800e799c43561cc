//go:build unix

package bus_test

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/postern/postern/internal/events"
)

// A file-size limit of 0 stands in for the full disk. It binds a whole process, so the test runs in one of its own.
func TestStreamTakesEventsAgainAfterAFullDisk(t *testing.T) {
	if os.Getenv("POSTERN_TEST_ALONE") == "" {
		alone := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		alone.Env = append(os.Environ(), "POSTERN_TEST_ALONE=1")
		if out, err := alone.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	r, family := embedded(t), events.Delegation
	var room syscall.Rlimit
	check(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &room))
	r.publish(family, "read")
	r.resume("acme", family, 2)
	connected := r.login("acme")

	for range 2 {
		want, event := r.publish(family, "before")["acme"], family.New("acme", "ann", "during", []byte("{}"))
		check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Max: room.Max}))
		for began := time.Now(); r.EnsureStream(t.Context(), family, time.Hour) == nil; {
			if time.Since(began) > patience {
				t.Fatal("the stream is said to be ready on a full disk")
			}
			ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond) // the server does not answer a write that fails
			if r.Store(ctx, event) == nil {
				t.Fatal("a full disk took an event")
			}
			cancel()
		}
		check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &room))

		check(t, r.EnsureStream(t.Context(), family, time.Hour))
		check(t, r.Store(t.Context(), event))
		if got := r.resume("acme", family, 3); !slices.Equal(got, append(want, event.Subject)) {
			t.Fatalf("the consumer got %q, want %q and then %q", got, want, event.Subject)
		}
		check(t, connected.Flush())
	}
	check(t, r.Admit(consumers()[:1]))
	r.resume("acme", family, len(r.publish(family, "reloaded")["acme"]))
}
