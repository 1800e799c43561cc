package faults_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/postern/postern/e2e/internal/cluster"
)

// pastLease outlasts a replica's lease, the heartbeat that then buries it, and a database timeout.
const pastLease = 13 * time.Second

type fault struct {
	kind string
	// target is what it takes hold of, and also what else it needs to itself. No two faults of a wave share any.
	target     string
	also       []string
	start, end func()
	long       bool
}

func (f fault) clashes(other fault) bool {
	held := append([]string{f.target}, f.also...)
	return slices.ContainsFunc(append([]string{other.target}, other.also...), func(needed string) bool { return slices.Contains(held, needed) })
}

// deck is one of each fault, shuffled.
func (r *round) deck(random *rand.Rand) []fault {
	s := r.system
	oneOf := func(ids []string) string { return ids[random.IntN(len(ids))] }
	kill := func(what, id string) fault {
		return fault{kind: "kill " + what, target: id, start: func() { r.kill(id) }, end: func() { s.Launch(id) }}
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
		deck = append(deck, kill("postern", front.id), kill("postern", front.id), pause("postern", front.id))
		if p := s.disk.power; p != nil {
			deck = append(deck, fault{
				kind: powerCut, target: front.id, also: []string{"disk"},
				start: func() { r.kill(front.id); s.disk.must(p.cut()) }, end: func() { s.disk.must(p.restore()); s.Launch(front.id) },
			})
		}
		lasting = []fault{pause("postern", front.id)}
	} else {
		between := func(from, to string) []fault {
			id := oneOf(c.IDs(from))
			return breaks("to "+to, id+" to "+to, c.Link(id, to))
		}
		for _, service := range append([]string{"nats"}, services...) {
			deck = append(deck, kill(service, oneOf(c.IDs(service))), pause(service, oneOf(c.IDs(service))))
		}
		// A primary that stops in good order waits for its standby, and a pause stalls the standby's link too.
		restart := fault{kind: "restart postgres", target: "postgres", also: []string{"standby"}, start: func() { c.Stop("postgres") }, end: func() { c.Launch("postgres") }}
		// PgBouncer waits for the open transactions, which another fault may hold up. So its time is limited, as a supervisor would.
		drain := fault{
			kind: "restart pooler", target: "pooler",
			start: func() { c.Process("pooler").Signal(os.Interrupt) }, end: func() { c.Kill("pooler"); c.Launch("pooler") },
		}
		paused := pause("postgres", "postgres")
		paused.also = []string{"standby"}
		replication := c.Link("standby", "postgres")
		stalled := fault{kind: "stall standby", target: "standby", start: replication.Stall, end: replication.Mend}
		apart := oneOf(c.IDs("nats"))
		partition := fault{kind: "partition nats", target: apart, also: []string{"routes"}, start: func() { c.Partition(apart) }, end: func() { c.Rejoin(apart) }}
		silent := partition
		silent.kind, silent.start = "partition nats silently", func() { c.StallRoutes(apart) }
		deck = append(deck, kill("postgres", "postgres"), paused, restart, stalled, kill("pooler", "pooler"), drain, partition)
		deck = slices.Concat(deck, r.failovers(), between(oneOf(services), "postgres"), between("surface", "nats"), between("surface", "delegation"))
		news := c.Link(front.id, "nats")
		deck = append(deck, fault{
			kind: "move pages while a replica has no NATS", target: front.id + " to nats",
			start: func() { news.Cut(); r.moving.Store(true) }, end: func() { r.moving.Store(false); news.Mend() },
		})
		lasting = []fault{
			pause("surface", oneOf(c.IDs("surface"))), partition, between("surface", "postgres")[1], stalled,
			kill("postgres", "postgres"), silent, between("surface", "nats")[1],
		}
		for _, service := range services {
			if id, hours := oneOf(c.IDs(service)), []int{-30, -3, 3, 30}[random.IntN(4)]; r.skewed != "" {
				deck = append(deck, fault{kind: "skew clock of " + service, target: id, start: func() { s.Kill(id) }, end: func() { r.launchSkewed(id, hours) }})
			}
		}
	}
	// The single binary's deck is small, and a long fault there stops everything.
	if r.thorough && (s.cluster != nil || r.decks%16 == 0) {
		f := lasting[r.decks%len(lasting)]
		f.kind, f.long = f.kind+", past the lease", true
		deck = append(deck, f)
	}
	random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
	return slices.DeleteFunc(deck, func(f fault) bool { return !r.only.MatchString(f.kind) })
}

// failovers lose the primary. Before the second, the standby hears nothing for a while and the waits for it are cancelled,
// so that the primary shows commits which the failover then undoes.
func (r *round) failovers() []fault {
	c, needs := r.system.cluster, []string{"standby", "disk"}
	var stop func()
	return []fault{
		{kind: "fail over", target: "postgres", also: needs, start: func() { c.Kill("postgres") }, end: c.FailOver},
		{
			kind: "fail over, losing unconfirmed commits", target: "postgres", also: needs,
			start: func() {
				c.Link("standby", "postgres").Stall()
				stop = cluster.CutWaitsShort(r.t, c.PostgresURL("postgres"))
			},
			end: func() { stop(); c.FailOver() },
		},
	}
}

// injectFaults deals waves of faults until the plan has had enough. It reports whether the system came back after each.
func (r *round) injectFaults() bool {
	random := rand.New(rand.NewPCG(r.seed, 1<<32))
	var deck []fault
	for waves := 0; r.recovered(); waves++ {
		if r.enough(r) {
			r.system.dueInStream = r.expected.dueInStream()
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
			if len(wave) == 3 || slices.ContainsFunc(wave, f.clashes) {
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
	r.t.Logf("at %v, %d faults, %d answered%s", time.Since(r.began).Round(time.Millisecond), r.faults, counts.succeeded+counts.refused, story)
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
