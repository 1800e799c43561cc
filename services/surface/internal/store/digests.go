package store

import (
	"maps"
	"sync"
	"time"
)

// maxQueued bounds the writes that wait for a commit while the disk is full.
const maxQueued = 4096

// digests has every digest that the table of unanswered writes may have. Only the one process of a SQLite file can know that.
// A write whose digest is not among them has no twin, so its row can go with a later commit: at the latest, that of its reservation.
type digests struct {
	// committing keeps a reservation or a delivery from overtaking the commit that has taken its write.
	committing sync.Mutex

	mu     sync.Mutex
	known  map[string]digestUse
	queued []Write
}

type digestUse struct {
	at time.Time
	// twinned means that the table decides who has it. It then stays known until its row must have been purged.
	twinned bool
}

// BeginLater reports whether a write is sure to have no twin, and if so has the next Reserve or Apply put it on record.
func (s *Store) BeginLater(w Write) bool {
	d := &s.digests
	if s.db.Shared() {
		return false
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	_, twinned := d.known[w.Digest]
	twinned = twinned || len(d.queued) >= maxQueued
	if d.known[w.Digest] = (digestUse{time.Now(), twinned}); !twinned {
		d.queued = append(d.queued, w)
	}
	return !twinned
}

// withQueued runs a commit, which must start by beginning the writes that were queued.
func (s *Store) withQueued(deliveries []Delivery, commit func(queued []Write) error) error {
	if !s.db.Shared() {
		s.digests.committing.Lock()
		defer s.digests.committing.Unlock()
	}
	queued := s.digests.take()
	err := commit(queued)
	s.digests.settle(queued, deliveries, err)
	return err
}

func (d *digests) take() (queued []Write) {
	d.mu.Lock()
	defer d.mu.Unlock()
	queued, d.queued = d.queued, nil
	return queued
}

// settle follows the commit that took queued.
func (d *digests) settle(queued []Write, deliveries []Delivery, failure error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if failure != nil {
		d.queued = append(queued, d.queued...)
		return
	}
	for _, delivery := range deliveries {
		if use, ok := d.known[delivery.Digest]; delivery.Lost && ok {
			d.known[delivery.Digest] = digestUse{time.Now(), use.twinned}
		} else if !use.twinned {
			delete(d.known, delivery.Digest)
		}
	}
}

// forget follows a purge that began at the given time.
func (d *digests) forget(purged time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	maps.DeleteFunc(d.known, func(_ string, use digestUse) bool { return purged.Sub(use.at) > keepUnanswered+time.Minute })
}
