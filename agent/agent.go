// Package agent gives a model the tools of a Session.
//
// [Agent.Run] takes one turn of a [Conversation]: it asks the model, runs the
// tools that the model calls, gives it their results, and repeats until the
// model answers. With a store, a turn that needs a person can be suspended, and
// [Agent.Resume] finishes it later in any process.
package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/session"
	"github.com/patchbay/patchbay/store"
)

// Options configure an [Agent]. Only Provider is required.
type Options struct {
	Provider llm.Provider

	// System is the system prompt. Servers' instructions follow it.
	System string

	// Approve decides on a call before it runs. It returns nil to allow it,
	// [client.ErrSuspend] to leave the question in the store, or any other error
	// to refuse, which the model reads. It is called on the goroutine of Run, for
	// each of a step's calls in order, before any of them starts.
	//
	// It sees every call. For a tool whose NeedsApproval is set, its yes is the
	// approval that policy demands, and the Session's Approver is not asked. If it
	// is nil, the Session alone decides; its Approver may suspend in the same way.
	Approve func(context.Context, Call) error

	// Store keeps suspended turns. Without one no turn can be suspended.
	Store store.Store

	// Media lists the MIME types of tool results that the model takes besides
	// text; it gets a note in place of the others. Nil means PNG, JPEG, GIF and
	// WebP. An empty list suits a model that reads only text.
	Media []string

	Limits Limits
	Hooks  Hooks
}

// An Agent runs turns over one Session. It is safe for concurrent use with
// different conversations, and needs no closing.
type Agent struct {
	session *session.Session
	opts    Options
	offer   atomic.Pointer[offer]
}

// New returns an Agent that uses the tools of s.
func New(s *session.Session, opts Options) (*Agent, error) {
	if s == nil || opts.Provider == nil {
		return nil, errors.New("agent: a Session and a Provider are required")
	}
	budget := s.ToolBudget()
	opts.Limits.Tools = cmp.Or(opts.Limits.Tools, budget.Count)
	opts.Limits.ToolBytes = cmp.Or(opts.Limits.ToolBytes, budget.Bytes)
	var err error
	if opts.Limits, err = opts.Limits.withDefaults(); err != nil {
		return nil, err
	}
	if opts.Media = slices.Clone(opts.Media); opts.Media == nil {
		opts.Media = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}
	}
	return &Agent{session: s, opts: opts}, nil
}

// Result is how a turn ended, or where it stands.
type Result struct {
	// Text is the model's final answer. It is empty if the turn failed or was
	// suspended before that.
	Text string
	// StopReason says why the model last stopped. [llm.StopMaxTokens] means that
	// Text is cut short.
	StopReason llm.StopReason

	// Steps and Usage count the whole turn, across suspensions.
	Steps int
	Usage llm.Usage

	// Conversation includes this turn. From Run, it is the one that was given.
	Conversation *Conversation

	// Suspension is set if the turn is not over, and waits in the store.
	Suspension *Suspension
}

// Run adds the user's message to conv and takes a turn. A message without parts
// adds nothing, so that the model goes on from where a failed turn stopped; an
// answer that broke off there is dropped and asked for again. A nil conv starts
// a new conversation.
//
// If onEvent is not nil it gets the turn's events in order, on the caller's
// goroutine. While it is busy tools keep running, and only the latest progress
// of each is kept.
//
// A failed tool does not fail the turn: the model reads the error. Run fails
// when ctx ends, the provider or the store fails, or a limit is reached. Even
// then the Result is not nil, conv is valid, and no call is still running.
//
// If conv's last turn is suspended, Run abandons it, and the calls that waited
// never run; it fails with [ErrBusy] while that turn is being resumed. If that
// turn went on elsewhere, conv's messages are first replaced by the turn's.
func (a *Agent) Run(ctx context.Context, conv *Conversation, input llm.Message, onEvent func(Event)) (*Result, error) {
	if conv == nil {
		conv = new(Conversation)
	}
	return a.hooked(ctx, &Result{Conversation: conv}, func(ctx context.Context) (*Result, error) {
		if err := a.abandon(ctx, conv); err != nil {
			return nil, err
		}
		next := Conversation{Messages: slices.Clip(conv.Messages)}
		if len(input.Parts) > 0 {
			next.Messages = append(next.Messages, input)
		} else if last := len(next.Messages) - 1; last > 0 && brokeOff(next.Messages[last]) {
			// Providers refuse a history that ends with the model, or continue its very text.
			next.Messages = slices.Clip(next.Messages[:last])
		}
		if len(next.Messages) == 0 {
			return nil, errors.New("agent: there is no message to answer")
		}
		if err := next.Validate(); err != nil {
			return nil, err
		}
		t := &turn{Agent: a, onEvent: onEvent, state: &state{Messages: next.Messages, Earlier: conv.Usage}}
		res, err := t.run(ctx)
		*conv, res.Conversation = *res.Conversation, conv
		return res, err
	})
}

// hooked runs body inside the Turn hook. If body has no result, unbegun stands in.
func (a *Agent) hooked(ctx context.Context, unbegun *Result, body func(context.Context) (*Result, error)) (*Result, error) {
	res := unbegun
	err := guard("a turn's hook", func() (err error) {
		var end func(*Result, error)
		if a.opts.Hooks.Turn != nil {
			ctx, end = a.opts.Hooks.Turn(ctx)
		}
		got, err := body(ctx)
		if got != nil {
			res = got
		}
		if end != nil {
			end(res, err)
		}
		return err
	})
	return res, err
}

// guard turns a panic in the user's code into an error.
func guard(what string, f func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("agent: panic in %s: %v", what, p)
		}
	}()
	return f()
}
