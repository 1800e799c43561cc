package fair

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// queueUp starts count calls of wait, and returns how many have passed and how many were refused.
func queueUp(ctx context.Context, count int, wait func(context.Context) error) (passed, refused *atomic.Int64) {
	passed, refused = new(atomic.Int64), new(atomic.Int64)
	for range count {
		go func() {
			if err := wait(ctx); err == nil {
				passed.Add(1)
			} else if errors.Is(err, ErrBusy) {
				refused.Add(1)
			}
		}()
	}
	synctest.Wait()
	return passed, refused
}

func between(t *testing.T, what string, got *atomic.Int64, least, most int64) {
	t.Helper()
	if synctest.Wait(); got.Load() < least || got.Load() > most {
		t.Errorf("%s: %d, want from %d to %d", what, got.Load(), least, most)
	}
}

func TestPlacesAreKeptForOtherTenantsAndThenSharedEvenly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p Places
		p.Resize(8)
		ctx, giveUp := context.WithCancel(t.Context())
		take := func(ctx context.Context) error { return p.Take(ctx, Tenant(ctx)) }
		noisy, second := For(ctx, "noisy"), For(ctx, "second")
		ofNoisy, refused := queueUp(noisy, 6+MaxWaiting+3, take)
		between(t, "a lone tenant's places", ofNoisy, 6, 6)
		between(t, "refused", refused, 3, 3)
		ofSecond, _ := queueUp(second, 10, take)
		between(t, "a second tenant's", ofSecond, 1, 1)
		if err := p.Take(ctx, "third"); err != nil {
			t.Fatal(err)
		}
		p.Leave("third")
		for range 3 {
			p.Leave("noisy")
		}
		between(t, "the second tenant's, once the first is down to 3", ofSecond, 3, 3)
		between(t, "given to the first", ofNoisy, 6, 6)

		giveUp()
		synctest.Wait()
		if p.used != 6 || len(p.queues) != 0 || p.waiting.Len() != 0 {
			t.Errorf("those who gave up left %d places used and %d queues", p.used, len(p.queues))
		}
	})
}

// gateWith returns a context for each of two tenants, behind a gate whose two processors have this many goroutines waiting.
func gateWith(t *testing.T, backlog uint64) (noisy, quiet context.Context) {
	g := NewGate()
	g.pace.processors, g.pace.backlog = 2, func() uint64 { return backlog }
	return g.For(t.Context(), "noisy"), g.For(t.Context(), "quiet")
}

func call(ctx context.Context) error { return Wait(ctx, Agents) }

func TestALoneTenantNeverWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		noisy, quiet := gateWith(t, 100)
		_ = call(quiet)
		time.Sleep(company + time.Second)
		_ = call(For(noisy, Unproven("")))
		passed, _ := queueUp(noisy, 1000, call)
		between(t, "passed at once", passed, 1000, 1000)
	})
}

func TestAFloodWaitsOrIsRefusedWhileAnotherTenantPasses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		noisy, quiet := gateWith(t, 100)
		_ = call(quiet)
		const flood = MaxWaiting + 100
		passed, refused := queueUp(noisy, flood, call)
		between(t, "refused at once", refused, 90-littleBurst, 100-littleBurst)
		time.Sleep(time.Second)
		between(t, "passed in a second on busy processors", passed, 100, 400)

		few, _ := queueUp(quiet, littleBurst, call)
		between(t, "a few requests of another tenant, at once", few, littleBurst, littleBurst)
		key, _ := queueUp(noisy, 1, func(ctx context.Context) error { return Wait(ctx, Keys) })
		between(t, "a request with the flooding tenant's key, at once", key, 1, 1)
		behind, _ := queueUp(quiet, littleRate, call)
		time.Sleep(time.Second)
		between(t, "a short queue of the other tenant, a second later", behind, littleRate, littleRate)

		time.Sleep(3 * maxWait)
		between(t, "refused in the end", refused, flood-passed.Load(), flood-passed.Load())
		between(t, "passed in the end", passed, 500, 3000)
	})
}

func TestIdleProcessorsLetAFloodThrough(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		noisy, quiet := gateWith(t, 0)
		_ = call(quiet)
		passed, _ := queueUp(noisy, 5000, call)
		time.Sleep(time.Second)
		between(t, "passed in a second", passed, 5000, 5000)
	})
}

func TestOnlyRecentSecretsAreKnown(t *testing.T) {
	g := NewGate()
	ctx := g.For(t.Context(), "")
	for i := range 2*maxKnown + 1 {
		Proven(ctx, strconv.Itoa(i), "acme")
	}
	if first, recent := g.Owner("0"), g.Owner(strconv.Itoa(maxKnown+10)); first != "" || recent != "acme" {
		t.Errorf("the first is %q's and a recent one %q's", first, recent)
	}
}

func TestPagesWaitLongerThanCallsAndTheirEndsAreNeverRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		noisy, quiet := gateWith(t, 100)
		_ = call(quiet)
		const count = 2000
		connected, refused := queueUp(noisy, count, func(ctx context.Context) error { return Wait(ctx, Pages) })
		closed, skipped := queueUp(noisy, count, func(ctx context.Context) error { return Wait(ctx, Closes) })
		time.Sleep(pageWait)
		between(t, "pages refused in their time", refused, 0, 0)
		time.Sleep(2 * time.Second)
		between(t, "pages refused after it", refused, max(count-connected.Load(), 1), count-connected.Load())
		between(t, "ends that had their turn by then", closed, 100, count/2)
		time.Sleep(time.Minute)
		between(t, "ends that had it at last", closed, count, count)
		between(t, "ends that did not wait for it", skipped, 0, 0)
	})
}
