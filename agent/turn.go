package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
)

// A turn is the loop of one Run or Resume. It stays on the caller's goroutine.
type turn struct {
	*Agent
	*state
	onEvent func(Event)
	journal *journal // nil until the turn is in the store
	fail    context.CancelCauseFunc
	omitted map[string]bool

	// What the provider's refusals have shown the model to take.
	contextTokens int
	textOnly      bool
	searchOnly    bool // not even the tools' definitions
}

// run takes steps until the turn ends or waits, and records that in the store.
func (t *turn) run(ctx context.Context) (*Result, error) {
	ctx, t.fail = context.WithCancelCause(ctx)
	defer t.fail(nil)
	stop := t.journal.keepAlive(ctx, t.fail)
	err := guard("a turn", func() error { return t.loop(ctx) })
	stop()
	if cause := context.Cause(ctx); err != nil && cause != nil {
		err = cause
	}

	// A limit would only be met again. After another failure a stored turn can
	// be tried anew.
	_, limited := errors.AsType[*mcp.LimitError](err)
	next := interrupted
	switch {
	case err == nil && t.waiting():
		next = suspended
	case err == nil || limited || t.Text != "":
		next = finished
	}
	if t.journal == nil {
		if next != suspended {
			return t.result(""), err
		}
		t.journal = t.newJournal(rand.Text())
	}
	if saveErr := t.journal.save(ctx, next, t.state); saveErr != nil {
		if !errors.Is(err, saveErr) {
			err = errors.Join(err, saveErr)
		}
		if !t.Resumed {
			next = finished // it never reached the store
		}
	}
	if next == finished {
		return t.result(""), err
	}
	return t.result(t.journal.id), err
}

func (t *turn) loop(ctx context.Context) error {
	for {
		if len(t.Calls) > 0 {
			if err := t.runCalls(ctx); err != nil || t.waiting() {
				return err
			}
			t.Messages, t.Calls = append(t.Messages, t.replies()), nil
		}
		if err := t.step(ctx); err != nil || len(t.Calls) == 0 {
			return err
		}
	}
}

// step asks the model once, and adds its message and calls to the state.
func (t *turn) step(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if t.Steps >= t.opts.Limits.Steps {
		return overLimit("agent steps in a turn", t.opts.Limits.Steps)
	}
	offer, err := t.currentOffer(ctx, t.searchOnly)
	if err != nil {
		return err
	}
	res, size, err := t.ask(ctx, offer)
	if err != nil {
		return err
	}

	t.StopReason, t.Usage = res.StopReason, t.Usage.Add(res.Usage)
	if t.Spent += res.Usage.Total(); res.Usage.Total() == 0 {
		t.Spent += size + tokens(res.Message)
	}
	message := wellFormed(res.Message)
	calls := message.ToolCalls()
	for i, call := range calls {
		t.Calls = append(t.Calls, t.plan(call, i, res.StopReason == llm.StopMaxTokens && i == len(calls)-1))
	}
	if len(calls) == 0 {
		t.Text = message.Text()
	}
	if len(calls) > 0 || t.Text != "" { // providers refuse an empty message in the history
		t.Messages = append(t.Messages, message)
	}

	t.emit(Event{Kind: Usage, Usage: res.Usage})
	for _, o := range res.Omitted {
		if !t.omitted[o.Name] {
			if t.omitted == nil {
				t.omitted = map[string]bool{}
			}
			t.omitted[o.Name] = true
			tool, _ := t.session.Tool(o.Name) // one that has gone since has no name to report
			t.emit(Event{Kind: ToolOmitted, Call: Call{Name: tool.QualifiedName, Tool: tool}, Text: fmt.Sprint(o.Err)})
		}
	}
	return context.Cause(ctx)
}

// wellFormed returns m as a valid assistant message, whatever a provider made.
func wellFormed(m llm.Message) llm.Message {
	out := llm.Message{Role: llm.RoleAssistant}
	ids := map[string]bool{"": true}
	for _, p := range m.Parts {
		if p.Type == llm.PartToolResult || p.Type == llm.PartToolCall && p.ToolCall == nil {
			continue
		}
		if p.Type == llm.PartToolCall {
			call := *p.ToolCall
			if ids[call.ID] {
				call.ID = "call_" + rand.Text()
			}
			ids[call.ID], p.ToolCall = true, &call
		}
		out.Parts = append(out.Parts, p)
	}
	return out
}

func (t *turn) emit(e Event) {
	if t.onEvent == nil {
		return
	}
	if err := guard("the event handler", func() error { t.onEvent(e); return nil }); err != nil {
		t.onEvent = nil
		t.fail(err)
	}
}

func overLimit(limit string, most int) error {
	return fmt.Errorf("agent: %w", &mcp.LimitError{Limit: limit, Max: int64(most)})
}
