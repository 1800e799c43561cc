// Package room bounds the memory that peers can tie up, all together, by being slow or by being many.
package room

import (
	"container/list"
	"errors"
	"io"
	"sync"
)

// Free is how many bytes of each claim are not counted. So a small message never waits for room, nor takes a lock.
const Free = 16 << 10

// share is the part of what is left that one owner may keep.
const share = 4

// ErrFull means that a claim got no room, or lost it to a newer one.
var ErrFull = errors.New("too much data is on its way at once")

// Room is a number of bytes. When they run out, the claim that has waited longest for its peer loses them.
type Room struct {
	mu      sync.Mutex
	left    int
	waiting list.List // of *Claim, oldest first
	unkept  int       // left, and what the waiting claims hold
	kept    map[string]int
}

// New returns an empty Room.
func New(size int) *Room { return &Room{left: size, unkept: size, kept: map[string]int{}} }

// Claim is the room for one message. One goroutine at a time may use it.
type Claim struct {
	room      *Room
	interrupt func()
	size      int

	// The Room's mu guards these.
	held  int
	place *list.Element
	owner *string // once kept
	lost  bool
}

// Claim starts an empty claim. interrupt must end the wait for the peer, without blocking. It is not called after Keep or Release.
func (r *Room) Claim(interrupt func()) *Claim { return &Claim{room: r, interrupt: interrupt} }

// Grow adds bytes to the claim.
func (c *Claim) Grow(n int) error {
	if c.size += n; c.size <= Free {
		return nil
	}
	r := c.room
	r.mu.Lock()
	defer r.mu.Unlock()
	if c.lost {
		return ErrFull
	}
	if c.place == nil {
		c.place = r.waiting.PushBack(c)
	}
	r.left -= c.size - Free - c.held
	c.held = c.size - Free
	for r.left < 0 {
		oldest := r.waiting.Front().Value.(*Claim)
		if oldest.vacate(); oldest == c {
			return ErrFull
		}
		oldest.interrupt()
	}
	return nil
}

// Keep ends the wait for the peer: the message is whole, and nothing takes its room until Release.
// It refuses an owner who would keep more than a share of what nobody keeps, so that some is left for others.
func (c *Claim) Keep(owner string) error {
	if c.size <= Free {
		return nil
	}
	r := c.room
	r.mu.Lock()
	defer r.mu.Unlock()
	if c.lost || r.kept[owner]+c.held > r.unkept/share {
		c.vacate()
		return ErrFull
	}
	r.waiting.Remove(c.place)
	c.place, c.owner = nil, &owner
	r.kept[owner] += c.held
	r.unkept -= c.held
	return nil
}

// Release gives the room back.
func (c *Claim) Release() {
	if c.size > Free {
		c.room.mu.Lock()
		defer c.room.mu.Unlock()
		c.vacate()
	}
}

func (c *Claim) vacate() {
	r := c.room
	if c.place != nil {
		r.waiting.Remove(c.place)
	}
	if c.owner != nil {
		r.unkept += c.held
		if r.kept[*c.owner] -= c.held; r.kept[*c.owner] == 0 {
			delete(r.kept, *c.owner)
		}
	}
	r.left += c.held
	c.held, c.place, c.owner, c.lost = 0, nil, nil, true
}

// Reader grows a claim by what is read.
type Reader struct {
	From  io.Reader
	Claim *Claim
}

func (r Reader) Read(into []byte) (int, error) {
	n, err := r.From.Read(into)
	if full := r.Claim.Grow(n); full != nil {
		return 0, full
	}
	return n, err
}
