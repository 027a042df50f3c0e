package agent

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/patchbay/patchbay/agent/internal/state"
	"github.com/patchbay/patchbay/agent/internal/textcall"
	"github.com/patchbay/patchbay/agent/internal/tool"
	"github.com/patchbay/patchbay/llm"
)

// A loop takes the steps of one Do or Resume: it asks the model and runs the
// model's calls, by turns.
type loop struct {
	*scope
	menu     menu
	model    asker
	want     *wanted     // the value that the turn must end with, if any
	lease    *storedTurn // the Agent's own hold on the stored turn, if it has one
	answered bool
}

func (a *Agent) newLoop(s *state.Turn, driver *state.Driver, onEvent func(Event)) (*loop, error) {
	sc, err := a.newScope(s, driver, onEvent)
	if err != nil {
		return nil, err
	}
	l := &loop{scope: sc, menu: newMenu(sc), answered: s.Text != ""}
	l.model = asker{scope: sc, menu: &l.menu, provider: a.opts.Provider}
	if s.Settings.Answer != nil {
		l.want = &wanted{schema: s.Settings.Answer, boxed: s.Settings.Boxed}
	}
	return l, nil
}

// run takes steps until the turn ends or waits, and records that in the store.
func (l *loop) run(ctx context.Context) (*Result, error) {
	ctx, l.fail = context.WithCancelCause(ctx)
	defer l.fail(nil)
	if l.want != nil {
		l.menu.final = l.want.tool()
	}
	stop := l.lease.keepAlive(ctx, l.fail)
	err := guard("a turn", func() error { return l.steps(ctx) })
	stop()
	if cause := context.Cause(ctx); err != nil && cause != nil {
		err = cause
	}

	// A limit would only be met again. After another failure a stored turn can
	// be tried anew.
	_, limited := errors.AsType[limitError](err)
	next := state.Interrupted
	switch {
	case err == nil && l.state.Waiting():
		next = state.Suspended
	case err == nil || limited || l.answered:
		next = state.Finished
	}
	stored := l.driver.Journal != nil
	if !stored {
		if next != state.Suspended {
			return resultOf(l.state, ""), err
		}
		l.hold(l.agent.newStoredTurn(rand.Text()))
	}
	if saveErr := l.save(ctx, next); saveErr != nil {
		if !errors.Is(err, saveErr) {
			err = errors.Join(err, saveErr)
		}
		if !stored {
			next = state.Finished // it never reached the store
		}
	}
	if next == state.Finished {
		return resultOf(l.state, ""), err
	}
	return resultOf(l.state, l.driver.ID), err
}

// hold has the turn stored in the Agent's own journal.
func (l *loop) hold(j *storedTurn) { l.lease, l.driver.Journal, l.driver.ID = j, j, j.id }

func (l *loop) steps(ctx context.Context) (err error) {
	for !l.answered {
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case l.paused():
			return state.ErrPaused
		case len(l.state.Calls) == 0:
			err = l.step(ctx)
		default:
			if err = l.runCalls(ctx); l.state.Waiting() {
				return err
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// step asks the model once, and adds its message and calls to the state.
func (l *loop) step(ctx context.Context) error {
	s := l.state
	if s.Steps >= l.limits.Steps {
		return overLimit("agent steps in a turn", l.limits.Steps)
	}
	res, err := l.model.ask(ctx, l.want.choice(s))
	if err != nil {
		return err
	}
	s.StopReason, s.Model = res.StopReason, res.Model
	message := wellFormed(res.Message, s.Memory.Kept)
	calls := message.ToolCalls()
	for i, call := range calls {
		s.Calls = append(s.Calls, plan(l.menu.offer, call, res.StopReason == llm.StopMaxTokens && i == len(calls)-1))
		if c := s.Calls[i]; i >= l.limits.Calls && c.Failure == "" {
			c.Refuse(overLimit("tool calls in a step", l.limits.Calls))
		}
	}
	goesOn := res.StopReason == llm.StopPaused && len(message.Parts) > 0 // once it is sent this message
	if len(calls) > 0 || goesOn || hasContent(message) {                 // providers refuse an empty message in the history
		s.Messages = append(s.Messages, message)
	}
	switch {
	case len(calls) == 0 && !goesOn:
		err = l.conclude(message)
	case len(calls) == 0 || l.approve != nil: // a person may take long; otherwise the calls are stored at once
		err = l.save(ctx, state.Running)
	}
	if cause := context.Cause(ctx); cause != nil {
		return cause
	}
	return err
}

// conclude deals with a message in which the model calls nothing.
func (l *loop) conclude(m llm.Message) (err error) {
	text := m.Text()
	switch {
	case !hasContent(m):
		return fmt.Errorf("%w (stop reason: %s)", ErrNoAnswer, l.state.StopReason)
	case l.want != nil:
		l.answered, err = l.want.reviewText(l.scope, text)
		return err
	}
	l.state.Text, l.answered = text, true
	if offer := l.menu.offer; len(offer.Shown) > 0 && textcall.Is(text, func(name string) bool { return isTool(offer, name) }) {
		return ErrCallAsText
	}
	return nil
}

func isTool(offer *tool.Offer, name string) bool {
	_, unknown := offer.Resolve(name)
	return unknown == nil || offer.Meant(name) != ""
}

// runCalls takes the step's calls as far as they can go without a person who is
// not here. Once all have ended, their replies join the messages.
func (l *loop) runCalls(ctx context.Context) (err error) {
	s := l.state
	if l.menu.offer == nil {
		if err := l.menu.refresh(ctx); err != nil {
			return err
		}
	}
	if err := (&dispatcher{scope: l.scope, offer: l.menu.offer}).run(ctx); err != nil || s.Waiting() {
		return err
	}
	calls := s.Calls
	s.Messages, s.Calls = append(s.Messages, s.Replies()), nil
	if l.want != nil {
		l.answered, err = l.want.reviewCalls(l.scope, calls)
	}
	return err
}

func hasContent(m llm.Message) bool {
	return slices.ContainsFunc(m.Parts, func(p llm.Part) bool {
		return len(p.Data) > 0 || p.Type == llm.PartText && strings.TrimSpace(p.Text) != ""
	})
}

// wellFormed returns m as a valid assistant message that JSON can hold, whatever a
// provider made. No call gets the ID under which an earlier result is kept.
func wellFormed(m llm.Message, kept map[string]string) llm.Message {
	out := llm.Message{Role: llm.RoleAssistant}
	ids := map[string]bool{"": true}
	for _, p := range m.Parts {
		if p.Type == llm.PartToolResult || p.Type == llm.PartToolCall && p.ToolCall == nil ||
			p.Reasoning != nil && p.Reasoning.Data != nil && !json.Valid(p.Reasoning.Data) {
			continue
		}
		if p.Type == llm.PartToolCall {
			call := *p.ToolCall
			if ids[call.ID] || kept[call.ID] != "" || !utf8.ValidString(call.ID) {
				call.ID = "call_" + rand.Text()
			}
			ids[call.ID], p.ToolCall = true, &call
		}
		out.Parts = append(out.Parts, p)
	}
	return out
}
