package main

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/patchbay/patchbay/examples/chat/internal/styled"
	"github.com/patchbay/patchbay/llm"
)

// samplingUsage counts the tokens that each server has spent.
type samplingUsage struct {
	mu       sync.Mutex
	byServer map[string]llm.Usage
}

func (s *samplingUsage) add(server string, u llm.Usage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byServer == nil {
		s.byServer = map[string]llm.Usage{}
	}
	s.byServer[server] = s.byServer[server].Add(u)
}

func (s *samplingUsage) snapshot() map[string]llm.Usage {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.byServer)
}

func (c *chat) showUsage(context.Context, string) error {
	var rows [][]styled.Text
	add := func(what string, u llm.Usage) {
		rows = append(rows, []styled.Text{
			styled.Bold.Line(what), styled.Plain.Linef("%d tokens in", u.InputTokens), styled.Plain.Linef("%d out", u.OutputTokens),
			styled.Dim.Linef("%d cached, %d reasoning", u.CachedTokens, u.ReasoningTokens),
		})
	}
	add("last turn", c.lastTurn)
	add("conversation", c.conversation.Usage)
	sampled := c.sampled.snapshot()
	for _, server := range slices.Sorted(maps.Keys(sampled)) {
		add("sampling by "+server, sampled[server])
	}
	c.ui.Print(styled.Columns(rows, c.ui.Width())...)
	return nil
}
