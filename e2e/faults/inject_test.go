package faults_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/postern/postern/e2e/internal/cluster"
)

// pastLease outlasts a replica's lease, the heartbeat that then buries it, and a database timeout.
const pastLease = 13 * time.Second

type fault struct {
	kind string
	// target is what it takes hold of. No two faults of a wave have the same.
	target     string
	start, end func()
	long       bool
}

// deck is one of each fault, shuffled.
func (r *round) deck(random *rand.Rand) []fault {
	s := r.system
	oneOf := func(ids []string) string { return ids[random.IntN(len(ids))] }
	kill := func(what, id string) fault {
		return fault{kind: "kill " + what, target: id, start: func() { s.Kill(id) }, end: func() { s.Launch(id) }}
	}
	pause := func(what, id string) fault {
		return fault{kind: "pause " + what, target: id, start: func() { s.Pause(id) }, end: func() { s.Continue(id) }}
	}
	// A link is cut, which its ends notice; stalls, which they do not; or is slow.
	breaks := func(what, target string, link *cluster.Link) []fault {
		delay := time.Duration(5+random.IntN(100)) * time.Millisecond
		return []fault{
			{kind: "cut link " + what, target: target, start: link.Cut, end: link.Mend},
			{kind: "stall link " + what, target: target, start: link.Stall, end: link.Mend},
			{kind: "delay link " + what, target: target, start: func() { link.Delay(delay) }, end: link.Mend},
		}
	}
	front := s.doors["surface"][random.IntN(len(s.doors["surface"]))]
	deck := append(breaks("from clients", "clients to "+front.id, front.link), fault{
		kind: "drop sockets in mid-call", target: "clients", start: func() { r.hangingUp.Store(true) }, end: func() { r.hangingUp.Store(false) },
	})
	if s.disk.fillable() {
		deck = append(deck, fault{kind: "fill disk", target: "disk", start: s.disk.fill, end: s.disk.free})
	}
	var lasting []fault
	if c := s.cluster; c == nil {
		deck = append(deck, kill("postern", front.id), kill("postern", front.id), kill("postern", front.id), pause("postern", front.id))
		lasting = []fault{pause("postern", front.id)}
	} else {
		between := func(from, to string) []fault {
			id := oneOf(c.IDs(from))
			return breaks("to "+to, id+" to "+to, c.Link(id, to))
		}
		for _, service := range append([]string{"nats", "postgres"}, services...) {
			deck = append(deck, kill(service, oneOf(c.IDs(service))), pause(service, oneOf(c.IDs(service))))
		}
		deck = append(deck, fault{kind: "restart postgres", target: "postgres", start: func() { c.Stop("postgres") }, end: func() { c.Launch("postgres") }})
		deck = slices.Concat(deck, between(oneOf(services), "postgres"), between("surface", "nats"), between("surface", "delegation"))
		news := c.Link(front.id, "nats")
		deck = append(deck, fault{
			kind: "move pages while a replica has no NATS", target: front.id + " to nats",
			start: func() { news.Cut(); r.moving.Store(true) }, end: func() { r.moving.Store(false); news.Mend() },
		})
		lasting = []fault{pause("surface", oneOf(c.IDs("surface"))), between("surface", "postgres")[1], kill("postgres", "postgres"), between("surface", "nats")[1]}
		for _, service := range services {
			if id, hours := oneOf(c.IDs(service)), []int{-30, -3, 3, 30}[random.IntN(4)]; r.skewed != "" {
				deck = append(deck, fault{kind: "skew clock of " + service, target: id, start: func() { s.Kill(id) }, end: func() { r.launchSkewed(id, hours) }})
			}
		}
	}
	// The single binary's deck is small, and a long fault there stops everything.
	if r.thorough && (s.cluster != nil || r.decks%8 == 0) {
		for i := range min(2, len(lasting)) {
			f := lasting[(2*r.decks+i)%len(lasting)]
			f.kind, f.long = f.kind+", past the lease", true
			deck = append(deck, f)
		}
	}
	random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
	return slices.DeleteFunc(deck, func(f fault) bool { return !r.only.MatchString(f.kind) })
}

// injectFaults deals waves of faults until the plan has had enough. It reports whether the system came back after each.
func (r *round) injectFaults() bool {
	random := rand.New(rand.NewPCG(r.seed, 1<<32))
	var deck []fault
	for waves := 0; r.recovered(); waves++ {
		if r.enough(r) {
			return true
		}
		if waves > 1 && waves&(waves-1) == 0 {
			r.saveCheckpoints()
		}
		if len(deck) == 0 {
			if deck = r.deck(random); len(deck) == 0 {
				r.t.Fatalf("no fault matches %s", r.only)
			}
		}
		var wave []fault
		deck = slices.DeleteFunc(deck, func(f fault) bool {
			if len(wave) == 3 || slices.ContainsFunc(wave, func(other fault) bool { return other.target == f.target }) {
				return false
			}
			wave = append(wave, f)
			return true
		})
		if r.inject(wave, random); len(deck) == 0 {
			r.decks++
		}
	}
	return false
}

// inject lets a wave's faults overlap, and returns when all have ended.
func (r *round) inject(wave []fault, random *rand.Rand) {
	type step struct {
		at time.Duration
		do func()
	}
	var steps []step
	began, story := time.Now(), ""
	for _, f := range wave {
		at, lasts := time.Duration(random.Int64N(int64(r.longest/2))), r.longest/8+time.Duration(random.Int64N(int64(r.longest*7/8)))
		if f.long {
			lasts = pastLease
		}
		steps = append(steps, step{at, f.start}, step{at + lasts, f.end})
		story += fmt.Sprintf("; %s (%s) %d–%d ms", f.kind, f.target, at.Milliseconds(), (at + lasts).Milliseconds())
		r.faults++
		r.injected[f.kind]++
	}
	counts := r.tally.read()[total]
	r.t.Logf("at %v, %d answered%s", time.Since(r.began).Round(time.Millisecond), counts.succeeded+counts.refused, story)
	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
	for _, s := range steps {
		time.Sleep(time.Until(began.Add(s.at)))
		s.do()
	}
}

// revive restarts a process that a full disk has stopped, as a supervisor would. It reports false if any other has exited.
func (r *round) revive() bool {
	s := r.system
	if owner := s.Process(s.disk.owner); owner.Exited() && s.disk.strained == owner {
		r.t.Logf("%s exited on the full disk", s.disk.owner)
		s.Launch(s.disk.owner)
	}
	for _, id := range s.posterns {
		if process := s.Process(id); process.Exited() && s.disk.strained != process {
			output := process.Output()
			r.found.add(survives, "%s exited at %v:\n%s", id, time.Since(r.began), output[max(len(output)-1500, 0):])
			return false
		}
	}
	return true
}
