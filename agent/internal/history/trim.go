// Package history fits a conversation into a model's window. It counts tokens,
// trims, and compacts, and never changes the messages that it is given.
package history

import (
	"slices"

	"github.com/patchbay/patchbay/internal/clip"
	"github.com/patchbay/patchbay/llm"
)

// Tokens are estimated, since every model counts differently. The figures err
// on the high side for English and fit JSON and CJK text.
const (
	BytesPerToken = 3
	partTokens    = 8
	mediaTokens   = 1500
)

// TextTokens estimates the tokens of so many bytes of text.
func TextTokens(bytes int) int { return (bytes + BytesPerToken - 1) / BytesPerToken }

// Tokens estimates the tokens of messages.
func Tokens(messages ...llm.Message) (n int) {
	for _, m := range messages {
		n += tokensOfParts(m.Parts)
	}
	return n
}

func tokensOfParts(parts []llm.Part) (n int) {
	for i := range parts {
		p := &parts[i]
		n += partTokens + TextTokens(len(p.Text))
		switch {
		case p.ToolCall != nil:
			n += TextTokens(len(p.ToolCall.Name) + len(p.ToolCall.Arguments))
		case p.ToolResult != nil:
			n += tokensOfParts(p.ToolResult.Parts)
		case p.Reasoning != nil:
			n += TextTokens(len(p.Reasoning.Data))
		case p.Type == llm.PartDocument && p.MIMEType != "application/pdf":
			n += TextTokens(len(p.Data))
		case p.Data != nil:
			n += max(mediaTokens, len(p.Data)/256) // so that a request's bytes are bounded too
		}
	}
	return n
}

// Trim returns as much of a valid history as fits the budget, still valid, and
// does not change its argument. It gives up, in this order: earlier turns, the
// results of this turn's earlier steps, those steps, and the ends of the latest
// results. It fails if even the user's last message and latest calls do not fit.
func Trim(messages []llm.Message, budget int) (kept []llm.Message, ok bool) {
	over := Tokens(messages...) - budget
	if over <= 0 {
		return messages, true
	}
	if budget <= 0 {
		return nil, false
	}

	// Dropping in quarters of the budget keeps the start of the history the same
	// for many requests, which is what a prompt cache needs.
	quarter := budget/4 + 1
	want := (over + quarter - 1) / quarter * quarter
	start, dropped, seen := 0, 0, 0
	for i, m := range messages {
		if m.Role == llm.RoleUser && dropped < want {
			start, dropped = i, seen
		}
		seen += Tokens(m)
	}
	kept, over = slices.Clone(messages[start:]), over-dropped

	latest := len(kept) - 1
	for latest > 0 && kept[latest].Role == llm.RoleTool {
		latest--
	}
	slack := 0
	if over > 0 {
		slack = want - dropped - over // this turn gives way in the same quarters
	}
	for i := 1; i < latest && over+slack > 0; i++ {
		over -= shorten(&kept[i], 0)
	}
	// What the latest results can give up is counted on, so that one large
	// result does not cost the model its memory of the calls that it made.
	first, spare := 1, max(Tokens(kept[latest+1:]...)-budget/2, 0)
	if over <= spare {
		slack = 0
	}
	for first < latest && (over+slack > spare || kept[first].Role == llm.RoleTool) {
		over -= Tokens(kept[first])
		first++
	}
	kept = slices.Delete(kept, 1, first)

	results := kept[latest+2-first:]
	for room := budget * BytesPerToken; over > 0 && room > 0; {
		room = room * 3 / 4
		for i := range results {
			over -= shorten(&results[i], room)
		}
	}
	if over > 0 && first < latest {
		return Trim(slices.Delete(kept, 1, len(kept)-len(results)-1), budget)
	}
	return kept, over <= 0
}

// shorten cuts each tool result of m to about room bytes, in a copy of its
// parts, and returns the tokens saved.
func shorten(m *llm.Message, room int) int {
	const mark = "\n[cut to fit the limit on context tokens]"
	before := Tokens(*m)
	m.Parts = slices.Clone(m.Parts)
	for i, p := range m.Parts {
		if p.ToolResult == nil || tokensOfParts(p.ToolResult.Parts) <= partTokens+TextTokens(room+len(mark)) {
			continue
		}
		short := *p.ToolResult
		short.Parts = []llm.Part{llm.Text(clip.Prefix(short.Text(), room) + mark)}
		m.Parts[i] = short.Part()
	}
	return before - Tokens(*m)
}
