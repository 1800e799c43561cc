package faults_test

import (
	"context"
	"fmt"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/postern/postern/e2e/internal/rig"
)

const (
	// unknown is the output of a write that got no definite answer. It may take effect at any later time, or never.
	unknown = "unknown"
	// maxUnknown ends a history, since each such write doubles the checker's work.
	maxUnknown = 4
)

// history is all that was done to one delegation or one task.
type history struct {
	name  string
	check check
	model porcupine.Model
	// reread looks at it once more, after all the faults.
	reread func(context.Context)

	mu       sync.Mutex
	ops      []porcupine.Operation
	unknowns int
}

// record adds a call that may have changed something, or seen something.
func (h *history) record(writes bool, answer reply, input, output any) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case answer.definite():
		h.ops = append(h.ops, porcupine.Operation{Input: input, Call: answer.began, Output: output, Return: answer.ended})
	case writes && !answer.unsent:
		h.ops = append(h.ops, porcupine.Operation{Input: input, Call: answer.began, Output: unknown, Return: math.MaxInt64})
		h.unknowns++
	}
}

func (h *history) murky() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.unknowns >= maxUnknown
}

// judge reports a history that the model cannot explain, or that the checker could not decide in time.
func (h *history) judge(found *findings, limit time.Duration) {
	verdict := porcupine.CheckOperationsTimeout(h.model, h.ops, limit)
	if verdict == porcupine.Ok {
		return
	}
	var text strings.Builder
	for _, op := range h.ops {
		fmt.Fprintf(&text, "\n  %v to %v: %+v → %+v", time.Duration(op.Call), time.Duration(op.Return), op.Input, op.Output)
	}
	found.add(h.check, "the checker's verdict on %s is %s:%s", h.name, verdict, &text)
}

type histories struct {
	mu   sync.Mutex
	all  []*history
	last []func(context.Context)
}

func (h *histories) add(one *history) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.all = append(h.all, one)
}

// atEnd has a read made after all the faults.
func (h *histories) atEnd(read func(context.Context)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.last = append(h.last, read)
}

// reread looks at everything that was acknowledged, now that it has been through every later crash.
func (r *round) reread() {
	reads := make(chan func(context.Context))
	var readers sync.WaitGroup
	for range 8 {
		readers.Go(func() {
			for read := range reads {
				if r.found.count(recovers) > 0 {
					continue
				}
				ctx, cancel := context.WithTimeout(r.open, rig.Patience)
				if read(ctx); ctx.Err() != nil {
					r.found.add(recovers, "a last read got no answer")
				}
				cancel()
			}
		})
	}
	for _, h := range r.histories.all {
		reads <- h.reread
	}
	for _, read := range r.histories.last {
		reads <- read
	}
	close(reads)
	readers.Wait()
}

func (r *round) checkHistories() {
	for _, h := range r.histories.all {
		h.judge(r.found, rig.Patience)
	}
}
