package batch_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postern/postern/internal/batch"
	"github.com/postern/postern/internal/fair"
)

const trip = 3 * time.Millisecond

// overNetwork returns a Batcher whose runs take a trip on synctest's clock, and notes their sizes.
func overNetwork(sizes *[]int) *batch.Batcher[int, int] {
	return batch.New(1000, time.Minute, func(_ context.Context, in []int) ([]int, error) {
		*sizes = append(*sizes, len(in))
		time.Sleep(trip)
		return in, nil
	})
}

func TestCallersWhoKeepComingShareFewerTrips(t *testing.T) {
	for _, c := range []struct {
		apart time.Duration
		want  int
	}{
		{1500*time.Microsecond + 1, 2}, // too few to wait for
		{900*time.Microsecond + 1, 10}, // a trip, and a wait of two
		{300*time.Microsecond + 1, 16}, // enough before that
		{100*time.Microsecond + 1, 30}, // enough without a wait
	} {
		synctest.Test(t, func(t *testing.T) {
			var sizes []int
			var callers sync.WaitGroup
			b := overNetwork(&sizes)
			for range 600 {
				callers.Go(func() { _, _ = b.Do(t.Context(), 0) })
				time.Sleep(c.apart)
			}
			callers.Wait()
			if slices.Sort(sizes); sizes[len(sizes)/2] != c.want {
				t.Errorf("callers %v apart made batches of %v, want mostly %d", c.apart, sizes, c.want)
			}
		})
	}
}

func TestAFewCallersWhoAwaitTheirAnswersAreSeldomKeptForOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sizes []int
		var callers sync.WaitGroup
		b, began := overNetwork(&sizes), time.Now()
		for range 8 {
			callers.Go(func() {
				for range 1000 {
					_, _ = b.Do(t.Context(), 0)
				}
			})
		}
		callers.Wait()
		if took, running := time.Since(began), time.Duration(len(sizes))*trip; took > running*11/10 {
			t.Errorf("batches ran for %v of %v", running, took)
		}
	})
}

func TestNobodyIsKeptForOthersWhileATenantIsHeldBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sizes []int
		var callers sync.WaitGroup
		b, gate := overNetwork(&sizes), fair.NewGate()
		noisy, quiet := gate.For(t.Context(), "noisy"), gate.For(t.Context(), "quiet")
		_ = fair.Wait(quiet, fair.Agents)
		for range fair.MaxWaiting {
			callers.Go(func() { _ = fair.Wait(noisy, fair.Agents) })
		}
		synctest.Wait()
		for range 30 {
			callers.Go(func() { _, _ = b.Do(quiet, 0) })
			time.Sleep(900*time.Microsecond + 1)
		}
		callers.Wait()
		if slices.Max(sizes) != 4 {
			t.Errorf("batches of %v, want only those who came during a trip", sizes)
		}
		time.Sleep(time.Second) // for the gate's goroutine to end
	})
}
