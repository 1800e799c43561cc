package modeltools

import (
	"context"
	"fmt"
	"strings"

	"github.com/postern/postern/internal/mcptools"
	"github.com/postern/postern/internal/wire"
	"github.com/postern/postern/services/surface/internal/dispatch"
	"github.com/postern/postern/services/surface/internal/envelope"
	"github.com/postern/postern/services/surface/internal/errcode"
)

type step struct {
	action string
	// listed means that the page offers it under that name.
	asks, listed bool
	request      envelope.Request
}

// stepID names a step from 1, or with 0 the question about them all. It is what keeps a repeat from running a step twice.
func stepID(id string, number int) string { return fmt.Sprintf("%s.%d", id, number) }

func (s *Service) do(ctx context.Context, r Request, arguments wire.Object) Result {
	given, id := wire.Objects(arguments.Get("steps")), arguments.Text("requestId")
	if len(given) == 0 || len(given) > mcptools.MaxSteps {
		return refused(r.Caller, errcode.InvalidRequest.New("steps has %d entries, and must have 1 to %d.", len(given), mcptools.MaxSteps))
	}
	if len(r.Arguments) > envelope.MaxBytes*9/10 {
		return refused(r.Caller, errcode.InvalidRequest.New("The steps are larger than %d KiB together. Send fewer at a time.", envelope.MaxBytes*9/10>>10))
	}
	if id != "" {
		if err := wire.CheckID(id, envelope.MaxID-4); err != nil {
			return refused(r.Caller, errcode.InvalidRequest.New("The requestId %v.", err))
		}
		return s.doAs(ctx, r, id, given, true)
	}
	intent, refusal := s.d.Intend(ctx, r.Caller, r.Tool, r.Arguments)
	if refusal != nil {
		return refused(r.Caller, refusal)
	}
	return s.owed(intent, s.doAs(ctx, r, intent.RequestID, given, intent.Repeat))
}

// doAs runs steps under an id, which may have been used.
func (s *Service) doAs(ctx context.Context, r Request, id string, given []wire.Object, perhapsUsed bool) Result {
	// A step that has been sent tells that this is a repeat. Another replica may still be driving the first.
	repeat := false
	for number := 1; number >= 0 && !repeat && perhapsUsed; number-- {
		status, refusal := s.d.Status(ctx, r.Caller, stepID(id, number), dispatch.Wait{})
		if repeat = status.State != envelope.NotFound; refusal != nil {
			return unanswered(id, refusal)
		}
	}
	steps, known, stopped := s.plan(ctx, r, id, given, repeat)
	if stopped != nil {
		return *stopped
	}
	result := s.startSequence(ctx, r, &sequence{id: id, steps: steps, known: known, repeat: repeat})
	if repeat && !result.Open {
		result.Text += "\nThese steps were sent before. Those that were sent then were not run again, even if their input now differs."
	}
	return result
}

// plan checks every step as far as the gateway can, so that a mistyped tool stops the sequence before any step has run.
// Of a repeat it refuses nothing, since some steps may have run already.
func (s *Service) plan(ctx context.Context, r Request, id string, given []wire.Object, repeat bool) ([]step, *catalog, *Result) {
	names := make([]string, len(given))
	for i, each := range given {
		names[i] = strings.TrimSpace(each.Text("action"))
	}
	known, _ := s.catalogWith(ctx, r.Caller, names...)
	steps := make([]step, len(given))
	for i, each := range given {
		t := known.resolve(names[i])
		steps[i] = step{names[i], t.asks, t.name != "", t.request(stepID(id, i+1), each.Get("input"))}
		refusal := r.Caller.Allows(steps[i].request)
		// An action that is not on offer yet may come to be through an earlier step, so only a near miss is refused.
		if known != nil && t.name == "" && (refusal != nil || i == 0 || known.nearest(names[i]) != "") {
			refusal = known.noSuchTool(names[i])
		}
		if refusal != nil && !repeat {
			return nil, nil, &Result{IsError: true, Text: fmt.Sprintf("STEP_FAILED: Step %d cannot be run, so no step was.\n%s", i+1, refused(r.Caller, refusal).Text)}
		}
	}
	return steps, known, nil
}
