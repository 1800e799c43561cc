package headroom

import (
	"math"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"
	"time"
)

func TestHeadroomFollowsTheRateWithinItsBounds(t *testing.T) {
	const mib, none = 1 << 20, math.MaxInt64 >> 20
	for name, c := range map[string]struct {
		rate, live, limit float64
		want              int
	}{
		"idle":                      {0, 500, none, least},
		"no heap":                   {0, 0, none, least},
		"a small heap under load":   {75, 25, none, 300},
		"a small heap, half busy":   {8, 16, none, 200},
		"a middling one, as busy":   {16, 40, none, 60},
		"a tiny heap under load":    {75, 5, none, most},
		"a large heap, half busy":   {48, 500, none, 50},
		"a large heap under load":   {900, 500, none, usual},
		"a middling heap, flooded":  {900, 64, none, 150},
		"under load in little room": {75, 25, 100, usual},
	} {
		if got := percent(c.rate*mib, c.live*mib, c.limit*mib); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestABurstGetsRoomWithinTheLimit(t *testing.T) {
	const mib = 1 << 20
	for _, c := range []struct{ live, limit, want float64 }{{80, math.MaxInt32, 300}, {80, 600, 150}, {80, 200, usual}, {500, math.MaxInt32, usual}} {
		if got := widest(spacious, c.live*mib, c.limit*mib); got != int(c.want) {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

var garbage []byte

func TestTheCollectorIsSetAgainAndAgain(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(usual))
	defer Adapt()()
	deadline := time.Now().Add(time.Minute)
	until := func(want uint64, work func()) {
		for gogc := []metrics.Sample{{Name: "/gc/gogc:percent"}}; ; work() {
			if metrics.Read(gogc); gogc[0].Value.Uint64() == want {
				return
			}
			if time.Now().After(deadline) {
				t.Fatalf("GOGC is %d, not %d", gogc[0].Value.Uint64(), want)
			}
		}
	}
	// Few processors share the cost, so that a slow machine allocates fast enough.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	until(most, func() { garbage = make([]byte, 1<<20); runtime.Gosched() })
	until(least, func() { time.Sleep(20 * time.Millisecond); runtime.GC() })
	until(most, func() { Widen(); runtime.Gosched() })
	runtime.KeepAlive(garbage)
}
