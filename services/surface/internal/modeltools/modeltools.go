// Package modeltools is the tools of /mcp/v2: what a model is offered, and what it is told. No envelope shows in either.
// Every call goes through the dispatcher, as it does on any other binding.
package modeltools

import (
	"context"
	"errors"
	"time"

	"github.com/postern/postern/internal/fault"
	"github.com/postern/postern/internal/mcptools"
	"github.com/postern/postern/internal/wire"
	"github.com/postern/postern/services/surface/internal/dispatch"
	"github.com/postern/postern/services/surface/internal/pages"
)

// Service is one replica's.
type Service struct {
	d *dispatch.Dispatcher
	// background runs a task that shutdown waits for, or reports false.
	background func(func()) bool
	catalogs   *cache[*catalog]
	sequences  sequences
}

// New returns a Service that already answers other replicas.
func New(d *dispatch.Dispatcher, background func(func()) bool) (*Service, error) {
	s := &Service{d: d, background: background, catalogs: newCache[*catalog](catalogBytes)}
	s.sequences = sequences{open: map[string]*sequence{}, held: map[string]int{}, ended: newCache[Result](endedBytes)}
	return s, d.Signals.Answer(s.answerReplica)
}

// Expire lets go of what has been kept long enough.
func (s *Service) Expire() {
	s.catalogs.expire()
	s.sequences.ended.expire()
}

// Request is one call of a tool.
type Request struct {
	Caller    dispatch.Caller
	Tool      string
	Arguments wire.Raw
	// Cancelled ends if the client gives the request up.
	Cancelled context.Context
}

// Result is what a model is told.
type Result struct {
	Text    string
	IsError bool
	// Open means that the call has yet to end.
	Open bool
	// Structured is set only for a tool that has an output schema.
	Structured wire.Raw `json:",omitzero"`
	// Files are those that the text names. Call turns the ones that a model can take into Attachments.
	Files       []File
	Attachments []Attachment `json:"-"`
	// Dead is set if the token has died meanwhile.
	Dead *fault.Error `json:"-"`
	// Delivered, if set, must be told whether the answer was handed to the client.
	Delivered func(bool) `json:"-"`
	// untold means that it does not say how the write ended, so that the same call is still a repeat.
	untold bool
}

// Call runs a tool, and answers within dispatch.MaxWait.
func (s *Service) Call(ctx context.Context, r Request) Result {
	ctx, cancel := context.WithTimeoutCause(ctx, dispatch.MaxWait, pages.ErrWaitOver)
	defer cancel()
	var result Result
	if own := s.own(r.Tool); own == nil {
		result = s.invoke(ctx, r)
	} else if arguments, err := mcptools.Arguments(r.Tool, withoutHostKey(r.Arguments)); err != nil {
		result = Result{IsError: true, Text: failure{code: "INVALID_PARAMS", cause: err.Error(), executed: "no"}.text(r.Caller)}
	} else {
		result = own(ctx, r, arguments)
	}
	if !errors.Is(ctx.Err(), context.Canceled) {
		s.attach(context.WithoutCancel(ctx), r.Caller, &result)
	}
	return result
}

func (s *Service) own(tool string) func(context.Context, Request, wire.Object) Result {
	switch tool {
	case mcptools.Look:
		return s.look
	case mcptools.Find:
		return s.find
	case mcptools.Do:
		return s.do
	case mcptools.Wait:
		return s.wait
	case mcptools.Cancel:
		return s.cancel
	}
	return nil
}

// hostKey is an argument that Gemini CLI adds to every tool for its own scheduling, and then passes on.
const hostKey = "wait_for_previous"

func withoutHostKey(arguments wire.Raw) wire.Raw {
	if members := object(arguments); members.Get(hostKey) != nil {
		return members.With(hostKey, nil).Raw()
	}
	return arguments
}

// left is the time until ctx ends, for a wait.
func left(ctx context.Context) dispatch.Wait {
	deadline, _ := ctx.Deadline()
	return dispatch.Wait{Ms: time.Until(deadline).Milliseconds()}
}
