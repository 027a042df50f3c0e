package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/patchbay/patchbay/agent/internal/history"
	"github.com/patchbay/patchbay/agent/internal/state"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/session"
)

var (
	// ErrNoAnswer means that the model ended its turn with neither text nor an image.
	// [Result].StopReason may say why.
	ErrNoAnswer = errors.New("agent: the model gave no answer")

	// ErrCallAsText means that the model's whole answer, which is in [Result].Text, is
	// a tool call written as text. Such a call never runs.
	ErrCallAsText = errors.New("agent: the model wrote a tool call as text, which was not run; " +
		"its server may lack tool calling, or the chat template for it")
)

// A Turn is one message of the user, and how it is to be answered.
type Turn struct {
	// Conversation gains the turn. If it is nil, a new one starts.
	Conversation *Conversation

	// Input is the user's message. One without parts adds nothing, so that the model
	// goes on from where a failed turn stopped; an answer that broke off there is
	// dropped and asked for again.
	Input llm.Message

	// OnEvent, if set, gets the turn's events in order, on the caller's goroutine.
	// While it is busy tools keep running, and only the latest progress of each is kept.
	OnEvent func(Event)

	// System and Provider, if set, take the place of the Agent's. A Provider cannot be
	// stored: after a suspension the turn has that of the Agent that resumes it.
	System   string
	Provider llm.Provider

	// Tools, unless it is nil, lists the only tools that the model is offered and may
	// call: by name, by alias, or by a pattern as in a policy, such as "fs:read*".
	Tools []string

	// Limits takes the place of the Agent's, field by field, except for Retention and Lease.
	Limits Limits
}

// Result is how a turn ended, or where it stands.
type Result struct {
	// Text is the model's final answer. It is empty if the turn failed or was
	// suspended before that, and if the answer is only an image, which is then in
	// the conversation's last message.
	Text string
	// StopReason says why the model last stopped. [llm.StopMaxTokens] means that
	// Text is cut short.
	StopReason llm.StopReason
	// Model is the one that took the last step, as its provider names it. With
	// [llm.Fallback] it tells which one answered.
	Model string

	// Steps and Usage count the whole turn, across suspensions. Usage includes
	// sub-agents and summaries.
	Steps int
	Usage llm.Usage

	// Conversation includes this turn. From Run, it is the one that was given.
	Conversation *Conversation

	// Suspension is set if the turn is not over, and waits in the store.
	Suspension *Suspension
}

// resultOf describes a turn as it stands. The id is empty if it cannot go on.
func resultOf(s *state.Turn, id string) *Result {
	conv := &Conversation{Messages: s.History(), Usage: s.Earlier.Add(s.Usage), Suspended: id, Memory: Memory(s.Memory)}
	res := &Result{Text: s.Text, StopReason: s.StopReason, Model: s.Model, Steps: s.Steps, Usage: s.Usage, Conversation: conv}
	if id != "" {
		res.Suspension = &Suspension{ID: id, Questions: questionsOf(s)}
	}
	return res
}

// Run is [Agent.Do] with the Turn's Conversation, Input and OnEvent.
func (a *Agent) Run(ctx context.Context, conv *Conversation, input llm.Message, onEvent func(Event)) (*Result, error) {
	return a.Do(ctx, Turn{Conversation: conv, Input: input, OnEvent: onEvent})
}

// Do adds the user's message to the conversation and takes a turn.
//
// A failed tool does not fail the turn: the model reads the error. Do fails when
// ctx ends, the provider or the store fails, a limit is reached, or the model gives
// no answer. Even then the Result is not nil, the conversation is valid, and no
// call is still running.
//
// If the conversation's last turn is suspended, Do abandons it, and the calls that
// waited never run; it fails with [ErrBusy] while that turn is being resumed. If
// that turn went on elsewhere, the messages are first replaced by that turn's.
func (a *Agent) Do(ctx context.Context, t Turn) (*Result, error) { return a.do(ctx, t, nil) }

// do takes a turn, which ends with a value if want is set.
func (a *Agent) do(ctx context.Context, t Turn, want *wanted) (*Result, error) {
	ctx, driver := state.TakeDriver(ctx)
	conv := t.Conversation
	if conv == nil {
		conv = new(Conversation)
	}
	return a.hooked(ctx, &Result{Conversation: conv}, func(ctx context.Context) (*Result, error) {
		if driver == nil {
			if err := a.abandon(ctx, conv); err != nil {
				return nil, err
			}
		}
		s, err := t.begin(conv)
		if err != nil {
			return nil, err
		}
		if want != nil {
			s.Settings.Answer, s.Settings.Boxed = want.schema, want.boxed
		}
		l, err := a.newLoop(s, driver, t.OnEvent)
		if err != nil {
			return nil, err
		}
		if want != nil {
			l.want = want
		}
		if t.Provider != nil {
			l.model.provider = t.Provider
		}
		if err := l.save(ctx, state.Running); err != nil {
			return nil, err
		}
		res, err := l.run(ctx)
		*conv, res.Conversation = *res.Conversation, conv
		return res, err
	})
}

// begin returns the state in which t starts.
func (t Turn) begin(conv *Conversation) (s *state.Turn, err error) {
	if err := (session.Policy{Allow: t.Tools}).Validate(); err != nil {
		return nil, fmt.Errorf("agent: the turn's tools: %w", err)
	}
	messages := slices.Clip(conv.Messages)
	if last := len(messages) - 1; len(t.Input.Parts) == 0 && last > 0 && brokeOff(messages[last]) {
		// Providers refuse a history that ends with the model, or continue its very text.
		messages = slices.Clip(messages[:last])
	}
	s = &state.Turn{
		Messages: messages, Earlier: conv.Usage, Memory: history.Revised(state.Memory(conv.Memory), messages),
		Settings: state.Settings{System: t.System, Tools: slices.Clone(t.Tools)},
	}
	if len(t.Input.Parts) > 0 {
		s.Messages = append(messages, t.Input)
	}
	if len(s.Messages) == 0 {
		return nil, errors.New("agent: there is no message to answer")
	}
	if t.Limits != (Limits{}) {
		if s.Settings.Limits, err = json.Marshal(t.Limits); err != nil {
			return nil, err
		}
	}
	return s, (&Conversation{Messages: s.Messages}).Validate()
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
