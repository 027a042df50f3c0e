package agent

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/patchbay/patchbay/agent/internal/history"
	"github.com/patchbay/patchbay/agent/internal/state"
	"github.com/patchbay/patchbay/llm"
)

// Compaction keeps a long conversation within [Limits].ContextTokens without
// forgetting how it began. Near that budget the old tool results are left out, and
// if that is not enough, a model summarises the old turns. The summary is stored in
// the [Conversation] and carried forward, and the messages stay whole.
//
// If a summary fails, a [CompactionFailed] event says why, and for the rest of the
// turn the oldest history is left out instead.
type Compaction struct {
	// Provider writes the summaries. The default is the turn's own model.
	Provider llm.Provider
	// Instructions is added to the request for a summary, to say what it must keep.
	Instructions string
}

// Compact summarises all of conv now, whether or not the Agent has a [Compaction].
// Later turns send the summary in place of these messages.
func (a *Agent) Compact(ctx context.Context, conv *Conversation) error {
	if conv == nil {
		return nil
	}
	if err := conv.Validate(); err != nil {
		return err
	}
	s := &state.Turn{Memory: history.Revised(state.Memory(conv.Memory), conv.Messages)}
	l, err := a.newLoop(s, nil, nil)
	if err != nil {
		return err
	}
	err = guard("a model's hook", func() error {
		return l.model.compactor(l.model.window()).SummarizeUpTo(ctx, conv.Messages, &s.Memory)
	})
	conv.Usage, conv.Memory = conv.Usage.Add(s.Usage), Memory(s.Memory)
	return err
}

// compact makes the history smaller, if it is near the room that it has.
func (a *asker) compact(ctx context.Context, room int) error {
	if a.agent.opts.Compaction == nil || room <= 0 {
		return nil
	}
	memory := &a.state.Memory
	before := *memory
	err := a.compactor(room).Compact(ctx, a.state.Messages, memory)
	switch {
	case memory.Summarized != before.Summarized:
		a.emit(Event{Kind: Compacted, Text: memory.Summary})
	case memory.Cleared != before.Cleared:
		a.emit(Event{Kind: Compacted})
	}
	if err != nil && ctx.Err() == nil {
		a.noSummaries = true
		a.emit(Event{Kind: CompactionFailed, Text: err.Error()})
	}
	return ctx.Err()
}

func (a *asker) compactor(room int) history.Compactor {
	c, provider := history.Compactor{Window: a.window(), Room: room}, a.provider
	if opts := a.agent.opts.Compaction; opts != nil {
		if c.Focus = opts.Instructions; opts.Provider != nil {
			provider = opts.Provider
		}
	}
	if !a.noSummaries {
		c.Summarize = func(ctx context.Context, req *llm.Request) (string, error) {
			summary, err := a.summarize(ctx, provider, req)
			if err != nil {
				return "", fmt.Errorf("agent: summarising the conversation: %w", err)
			}
			return summary, nil
		}
	}
	return c
}

func (a *asker) summarize(ctx context.Context, p llm.Provider, req *llm.Request) (string, error) {
	size := history.TextTokens(len(req.System)) + history.Tokens(req.Messages...)
	if err := a.afford(req, size); err != nil {
		return "", err
	}
	res, err := a.generate(ctx, p, req, func(llm.Delta) {})
	if err != nil {
		return "", err
	}
	a.count(res, size)
	summary := strings.TrimSpace(res.Message.Text())
	if summary == "" || res.StopReason == llm.StopRefusal || res.StopReason == llm.StopMaxTokens {
		return "", errors.New("the model gave no whole summary (stop reason: " + string(res.StopReason) + ")")
	}
	return summary, nil
}
