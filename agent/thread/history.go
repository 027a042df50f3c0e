package thread

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/agent/internal/history"
	"github.com/patchbay/patchbay/agent/internal/journal"
	"github.com/patchbay/patchbay/agent/internal/state"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/store"
)

// Rewind takes back one of the user's messages and all that came after it, so
// that it can be sent again or in other words. It undoes no tool's work, and the
// store keeps what was taken back until the thread is deleted.
//
// It fails with [ErrBusy] while a turn is running, and with [store.ErrNotFound]
// if the thread has no such message.
func (t *Threads) Rewind(ctx context.Context, key Key, messageID string) error {
	var abandoned Job
	_, err := t.change(ctx, key, whole, func(c *change) error {
		m := &c.meta
		message, ok := c.find(messageID)
		switch {
		case !ok:
			return fmt.Errorf("thread: message %.80q: %w", messageID, store.ErrNotFound)
		case m.held() || m.status() == Running:
			return errBusy
		}
		abandoned = c.abandon()
		next := following(c.turn)
		next.Messages = next.Messages[:message.index]
		next.Memory = remembered(next.Memory, next.Messages)
		c.draft.setTurn(next)
		c.draft.add(entry{Rewound: messageID, Cursor: c.draft.advance(1)}, nil)
		m.release(Done, nil)
		m.Turn, m.Open = "", false
		return nil
	})
	if err == nil {
		t.dismiss(ctx, abandoned)
	}
	return err
}

// remembered returns what of m is about the messages that are left.
func remembered(m state.Memory, left []llm.Message) state.Memory {
	m = history.Revised(m, left)
	calls := map[string]bool{}
	for _, message := range left {
		for _, call := range message.ToolCalls() {
			calls[call.ID] = true
		}
	}
	m.Kept = maps.Clone(m.Kept)
	maps.DeleteFunc(m.Kept, func(id, _ string) bool { return !calls[id] })
	return m
}

// Import makes a thread of a conversation that a program has kept itself, or
// fails with [ErrExists]. If the conversation's last turn is suspended in the
// same store, for the same user, the thread takes it over with its ID and
// questions, and [agent.Agent.Resume] no longer can. While that turn is being
// resumed, Import fails with [ErrBusy].
func (t *Threads) Import(ctx context.Context, key Key, conv *agent.Conversation) error {
	if conv == nil {
		conv = new(agent.Conversation)
	}
	if err := conv.Validate(); err != nil {
		return err
	}
	if _, err := t.Stat(ctx, key); !errors.Is(err, store.ErrNotFound) {
		return cmp.Or(err, ErrExists)
	}
	turn, open, err := t.adopt(ctx, key.User, conv)
	if err != nil {
		return err
	}
	kept := map[string][]byte{}
	for _, name := range turn.Memory.Kept {
		if item, err := t.store.Get(ctx, journal.ResultsOf(key.User)+name); err == nil {
			kept[resultPrefix+name] = item.Value
		} else if !errors.Is(err, store.ErrNotFound) {
			return fmt.Errorf("thread: %w", err)
		}
	}
	_, err = t.change(ctx, key, wholeOrNew, func(c *change) error {
		if c.exists() {
			return ErrExists
		}
		c.retell(turn)
		c.draft.add(entry{}, kept)
		status := Done
		if open {
			status, c.meta.Turn, c.meta.Open = Interrupted, conv.Suspended, true
		}
		if open && turn.Waiting() {
			status = Waiting
		}
		c.meta.release(status, nil)
		c.draft.report(statusChange(status, nil))
		return nil
	})
	return err
}

// adopt returns the state of conv's last turn, and whether that can go on. It
// ends the stored turn first, so that its calls cannot run in two places.
func (t *Threads) adopt(ctx context.Context, user string, conv *agent.Conversation) (turn *state.Turn, open bool, err error) {
	own := &state.Turn{Messages: conv.Messages, Earlier: conv.Usage, Memory: history.Revised(state.Memory(conv.Memory), conv.Messages)}
	if conv.Suspended == "" {
		return own, false, nil
	}
	stored := journal.NewTurn(t.store, user, conv.Suspended)
	switch turn, err = stored.Load(ctx); {
	case errors.Is(err, store.ErrNotFound):
		return own, false, nil
	case err == nil && validate(turn) != nil:
		err = store.ErrDamaged
	case err == nil && stored.Busy():
		return nil, false, errBusy
	case err == nil && stored.Status() != state.Finished:
		open, err = true, stored.Save(context.WithoutCancel(ctx), state.Finished, turn, 0, 7*24*time.Hour)
	}
	if errors.Is(err, store.ErrConflict) {
		return nil, false, errBusy
	} else if err != nil {
		return nil, false, fmt.Errorf("thread: the suspended turn %q: %w", conv.Suspended, err)
	}
	return turn, open, nil
}

// retell stores a turn's messages with the updates that they would have had.
func (c *change) retell(turn *state.Turn) {
	event := func(e agent.Event) { c.draft.report(Update{Kind: AgentEvent, Event: e}) }
	calls := map[string]agent.Call{}
	for _, m := range turn.Messages {
		var id string
		if m.Role == llm.RoleUser {
			id, c.meta.Title = rand.Text(), cmp.Or(c.meta.Title, titleOf(m))
		}
		c.draft.addMessage(id, m)
		if m.Role == llm.RoleAssistant {
			if text := m.Text(); text != "" {
				event(agent.Event{Kind: agent.Text, Text: text})
			}
			event(agent.Event{Kind: agent.Usage})
		}
		for _, call := range m.ToolCalls() {
			shown := agent.Call{ID: call.ID, Name: call.Name}
			if json.Valid([]byte(call.Arguments)) {
				shown.Arguments = json.RawMessage(call.Arguments)
			}
			calls[call.ID] = shown
		}
		for _, p := range m.Parts {
			if p.Type == llm.PartToolResult && p.ToolResult != nil {
				event(agent.Event{Kind: agent.ToolStarted, Call: calls[p.ToolResult.CallID]})
				event(agent.Event{Kind: agent.ToolFinished, Call: calls[p.ToolResult.CallID], Result: resultOf(p.ToolResult)})
			}
		}
	}
	c.draft.setTurn(turn)
}

// resultOf makes a result of the text that a model was shown.
func resultOf(reply *llm.ToolResult) client.Result {
	text := llm.Message{Parts: reply.Parts}.Text()
	r := client.Result{Outcome: client.OK, Value: &mcp.CallToolResult{Content: []mcp.Content{{Type: mcp.ContentText, Text: text}}, IsError: reply.IsError}}
	if reply.IsError {
		r.Outcome, r.Err = client.ToolError, errors.New(text)
	}
	return r
}
