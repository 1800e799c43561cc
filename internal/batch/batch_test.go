package batch_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postern/postern/internal/batch"
)

func TestALateCallerNeverJoinsABatchThatHasBegun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var batches [][]int
		b := batch.New(2, time.Minute, func(_ context.Context, in []int) ([]int, error) {
			batches = append(batches, in)
			time.Sleep(time.Second)
			return in, nil
		})
		for i := range 4 {
			go func() {
				if got, err := b.Do(t.Context(), i); got != i || err != nil {
					t.Errorf("%d got %d, %v", i, got, err)
				}
			}()
			synctest.Wait()
		}
		time.Sleep(time.Minute)
		synctest.Wait()
		if want := [][]int{{0}, {1, 2}, {3}}; !slices.EqualFunc(batches, want, slices.Equal) {
			t.Errorf("batches %v, want %v", batches, want)
		}
	})
}

func TestAStalledBatchFailsThoseBehindItInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		defer close(release)
		b := batch.New(2, time.Second, func(_ context.Context, in []int) ([]int, error) {
			<-release
			return in, nil
		})
		go b.Do(t.Context(), 0) //nolint:errcheck // only there to stall
		synctest.Wait()
		if _, err := b.Do(t.Context(), 1); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	})
}
