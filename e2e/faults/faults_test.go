// Package faults_test runs agents, pages, back ends and lease holders against real processes while it breaks those,
// and then checks the promises of docs/guarantees.md against what the clients saw.
package faults_test

import (
	"cmp"
	"flag"
	"math/rand/v2"
	"regexp"
	"runtime/debug"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postern/postern/e2e/internal/rig"
)

var (
	long       = flag.Bool("long", false, "also run the long round, and take the guards out")
	seed       = flag.Uint64("seed", 0, "repeat a round's faults; by default 1, and random for the long round")
	only       = flag.String("only", "", "inject only the faults that match this pattern")
	faultGoal  = flag.Int("faults", 1000, "the fewest faults of the long round, half on each shape")
	answerGoal = flag.Int64("operations", 3_000_000, "the fewest answered operations of the long round, over both shapes")
	timeLimit  = flag.Duration("within", time.Hour, "end the faults of the long round after this long, check what there is, and fail if that was too little")
)

func TestMain(m *testing.M) { rig.Main(m) }

var shapes = map[string]func(*testing.T, plan) *system{"single": startSingle, "cluster": startCluster}

// plan is what a round does.
type plan struct {
	seed   uint64
	binary string
	// skewed is the same program with a clock that can be set, or "".
	skewed string
	// thorough runs two replicas of every service, and has some faults outlast a replica's lease.
	thorough bool
	only     *regexp.Regexp
	// Each fault lasts up to longest. After each wave of them, calm calls must succeed.
	longest time.Duration
	calm    int64
	// enough is asked after each wave. Every fault in the deck is injected at least once, unless it says so sooner.
	enough func(*round) bool
	// settle is how long the audit log gets to catch up.
	settle time.Duration
}

func shortPlan(t *testing.T) plan {
	return plan{
		seed: cmp.Or(*seed, 1), binary: rig.Binary(t), only: regexp.MustCompile(*only), longest: 800 * time.Millisecond, calm: 150,
		settle: rig.Patience, enough: func(r *round) bool { return r.decks > 0 && r.tally.covered() },
	}
}

func TestShortRound(t *testing.T) { onBothShapes(t, shortPlan(t)) }

func TestLongRound(t *testing.T) {
	needLong(t)
	// The clients share the processors with Postern, and keep all that they saw.
	defer debug.SetGCPercent(debug.SetGCPercent(300))
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(6 << 30))
	p := shortPlan(t)
	p.seed, p.skewed, p.thorough = cmp.Or(*seed, rand.Uint64N(1e9)+1), buildSkewed(t), true
	p.longest, p.settle, p.enough = 1500*time.Millisecond, 5*time.Minute, new(progress).enough
	onBothShapes(t, p)
}

// progress is what the two shapes of a long round share.
type progress struct {
	answered atomic.Int64
	violated atomic.Bool
}

// enough gives each shape half of the faults. The single binary, where an operation costs far less,
// makes up the operations: it spreads those that are missing over the calm between the waves that it has left.
func (p *progress) enough(r *round) bool {
	missing, faultsLeft := *answerGoal-p.answered.Add(r.tally.newlyAnswered()), int64((*faultGoal+1)/2-r.faults)
	if r.found.count() > 0 {
		p.violated.Store(true)
	}
	done := faultsLeft <= 0 && r.decks > 0 && r.tally.covered()
	if r.system.cluster == nil {
		const faultsInAWave, mostCalm = 2, 15_000
		r.calm, done = min(max(missing/max(faultsLeft/faultsInAWave, 1), 150), mostCalm), done && missing <= 0
	}
	late := !done && time.Since(r.began) > *timeLimit
	if late {
		r.t.Errorf("after %v, %d faults and %d operations are still missing", *timeLimit, max(faultsLeft, 0), max(missing, 0))
	}
	return done || late || p.violated.Load()
}

func needLong(t *testing.T) {
	if !*long {
		t.Skip("run `make faults` for this")
	}
}

func onBothShapes(t *testing.T, p plan) {
	for name, start := range shapes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var found findings
			// Registered first, so that it comes last, after the processes' output.
			t.Cleanup(func() {
				if t.Failed() {
					t.Logf("\n%sTo repeat these faults, add -seed=%d.", &found, p.seed)
				}
			})
			t.Logf("seed %d", p.seed)
			r := play(t, p, start(t, p), &found)
			r.checkStream()
			if t.Log(r.figures()); found.String() != "" {
				t.Fail()
			}
		})
	}
}
