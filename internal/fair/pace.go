package fair

import (
	"runtime"
	"runtime/metrics"
	"time"
)

// Rates are in requests a tick, for each processor.
const (
	slowest = 0.05
	fastest = 20.0
	faster  = 0.01
	slower  = 0.85
	// crowded is how many goroutines may wait for each processor.
	crowded = 0.5
)

// pace is a rate that creeps up while the processors keep up, and falls when goroutines queue for them.
// Work that waits for a database or a page leaves them idle, and so is not slowed.
type pace struct {
	rate, credit float64
	at           time.Time
	processors   float64
	// backlog returns how many goroutines wait to run.
	backlog func() uint64
}

func newPace() pace {
	sample := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	return pace{rate: 1, processors: float64(runtime.GOMAXPROCS(0)), backlog: func() uint64 {
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}}
}

func (p *pace) adjust() {
	if float64(p.backlog()) > crowded*p.processors {
		p.rate = max(p.rate*slower, slowest)
	} else {
		p.rate = min(p.rate+faster, fastest)
	}
}

// take reports whether a request may start. Little unused credit is kept, so a late tick brings no burst.
func (p *pace) take(now time.Time) bool {
	if perTick := p.rate * p.processors; now.After(p.at) {
		p.credit, p.at = min(p.credit+perTick*float64(now.Sub(p.at))/float64(tick), 1+1.25*perTick), now
	}
	if p.credit < 1 {
		return false
	}
	p.credit--
	return true
}
