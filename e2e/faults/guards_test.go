package faults_test

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/e2e/internal/rig"
)

// guard is something that a promise rests on, and an edit that takes it out.
type guard struct {
	name, shape    string
	file, old, new string
	// added goes into a new file beside that one.
	added string
	// Under faults that match this, the round must find this check broken.
	faults string
	breaks check
}

var guards = slices.Concat(callGuards, accountGuards, storageGuards, shortcutGuards)

func (g guard) removed(t *testing.T) rig.Sources {
	t.Helper()
	edited := rig.Sources{}
	edited.Replace(t, g.file, g.old, g.new)
	if g.added != "" {
		edited[strings.TrimSuffix(g.file, ".go")+"_unguarded.go"] = g.added
	}
	return edited
}

func TestEachGuardIsWhereItsEditExpectsIt(t *testing.T) {
	for _, g := range guards {
		g.removed(t)
	}
}

func TestWithoutAGuardTheRoundFails(t *testing.T) {
	needLong(t)
	for _, g := range guards {
		t.Run(g.name, func(t *testing.T) {
			var found findings
			p := plan{
				seed: cmp.Or(*seed, 1), binary: g.removed(t).Build(t), only: regexp.MustCompile(g.faults), longest: 800 * time.Millisecond, calm: 500,
				// Some checks come only at the end. Far longer than the single binary needs, so that late is not taken for lost.
				settle: 20 * time.Second,
				enough: func(r *round) bool { return found.count(g.breaks) > 0 || r.faults >= 30 },
			}
			s := shapes[g.shape](t, p)
			if g.faults == powerCut {
				if s.disk.power == nil {
					t.Skip("the power cannot be cut here")
				}
				// Otherwise the cut takes even the tables, and the round ends before it has looked for any answer's work.
				s.disk.must(run("sync", "--file-system", s.disk.dir()))
			}
			r := play(t, p, s, &found)
			r.checkStream()
			if found.count(g.breaks) == 0 {
				t.Fatalf("seed %d: the round did not notice. It should have found it false that %s.\n%s", p.seed, g.breaks, &found)
			}
			t.Logf("found %d times in %d faults; the first findings:\n%.700s", found.count(g.breaks), r.faults, &found)
		})
	}
}
