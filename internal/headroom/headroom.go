// Package headroom fits the garbage that Go's collector allows to how fast it is made.
// With Go's fixed share, a small heap under load is collected many times a second, and a large idle one takes twice its size.
package headroom

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// The bounds of GOGC, and Go's own.
	least, usual, most = 40, 100, 400
	// small is the heap up to which the pause between collections is the aim. A larger one takes longer to mark, and gets longer pauses.
	small = 96 << 20
	// pause is the time between collections, for each processor that shares their cost.
	pause = time.Second
	// slight is the heap within which memory is cheaper than time, so that the pauses are some times longer.
	slight, longer = 64 << 20, 4
	// roomy is the heap past which it grows no further than it would by Go's own rule.
	roomy = 160 << 20
	// spacious is that heap during a burst, when each collection is felt by tenants that have no part in it.
	spacious = 320 << 20
)

// Adapt sets GOGC anew after each collection, until stop is called.
func Adapt() (stop func()) {
	stopped := make(chan struct{})
	go adapt(stopped)
	return func() { stopped <- struct{}{} }
}

var burst = make(chan struct{}, 1)

// Widen says that a burst of work has come. A collection that was timed for a quiet process would start too late for it,
// and then stop everything that allocates until it is done. Until the burst is over, collections are as rare as memory allows.
func Widen() {
	select {
	case burst <- struct{}{}:
	default:
	}
}

func adapt(stopped <-chan struct{}) {
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}, {Name: "/gc/gomemlimit:bytes"}}
	figure := func(i int) float64 { return float64(samples[i].Value.Uint64()) }
	metrics.Read(samples)
	collected := make(chan struct{}, 1)
	for set := usual; ; {
		allocated, since := figure(0), time.Now()
		runtime.AddCleanup(new(*byte), func(c chan struct{}) { c <- struct{}{} }, collected)
		floor := least
		for widen, running := burst, true; running; {
			select {
			case <-stopped:
				return
			case <-widen:
				if widen, floor = nil, widest(spacious, figure(1), figure(2)); set < floor {
					set = floor
					debug.SetGCPercent(set)
				}
			case <-collected:
				running = false
			}
		}
		metrics.Read(samples)
		rate := (figure(0) - allocated) / max(time.Since(since), time.Millisecond).Seconds() / float64(runtime.GOMAXPROCS(0))
		if next := max(floor, percent(rate, figure(1), figure(2))); next != set {
			set = next
			debug.SetGCPercent(set)
		}
	}
}

// percent is the GOGC for a live heap, when each processor allocates rate bytes a second, under GOMEMLIMIT.
func percent(rate, live, limit float64) int {
	live = max(live, 1)
	wanted := 100 * rate * pause.Seconds() / min(live, small)
	wanted = max(wanted, min(longer*wanted, 100*(slight/live-1)))
	// In steps of ten, since each change stops the world for a moment.
	return int(max(min(wanted, float64(widest(roomy, live, limit))), least)) / 10 * 10
}

// widest is the highest GOGC that keeps a heap within a size, and no lower than Go's own.
func widest(size, live, limit float64) int {
	// The limit does not count SQLite's memory or the program's, so speed alone is no reason to come near it.
	return int(min(max(100*(min(size, limit/3)/max(live, 1)-1), usual), most)) / 10 * 10
}
