package anthropic

import (
	"slices"
	"strings"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/llm/internal/wire"
)

// place says where media can go: anywhere but in the assistant's own messages.
func (r *request) place(p llm.Part, role llm.Role) wire.Place {
	switch {
	case !wire.IsCommonImage(p) && !wire.Is(p, wire.PDF), role != llm.RoleUser && r.Quirks.Has(noToolMedia):
		return wire.Nowhere
	case role == llm.RoleAssistant:
		return wire.UserMessage
	}
	return wire.InPlace
}

// legalID reports whether the service, and the clouds that resell it, take a call id.
func legalID(id string) bool { return len(id) <= 64 && wire.IsName(id) }

// usesOwnTool reports whether m holds a call of a tool that the service runs
// itself. An answer that was paused may have nothing else.
func (r *request) usesOwnTool(m llm.Message) bool {
	return slices.ContainsFunc(r.layout(m).Pieces, func(p wire.Piece) bool { return strings.HasSuffix(wire.Text(p.Data, "type"), "_tool_use") })
}

// appendMessages appends the history, with cache marks on the last two messages
// of the user's side. The last mark writes the cache. The one before it stands
// where the previous request ended, which the service finds by itself only
// within 20 blocks.
func (r *request) appendMessages(b []byte) []byte {
	runs := slices.Collect(wire.Runs(r.Messages))
	b = append(b, `,"messages":[`...)
	for i, run := range runs {
		if run[0].Role == llm.RoleAssistant {
			b = r.appendAssistant(wire.Open(b, `{"role":"assistant","content":[`), run)
		} else if b = appendUser(wire.Open(b, `{"role":"user","content":[`), run); i >= len(runs)-4 {
			b = r.mark(b)
		}
		b = append(b, "]}"...)
	}
	return append(b, ']')
}

func appendUser(b []byte, run []llm.Message) []byte {
	for _, m := range run {
		b = appendBlocks(b, m.Parts)
	}
	return notEmpty(b)
}

// notEmpty adds a block to an open list that has none.
func notEmpty(b []byte) []byte {
	if b[len(b)-1] == '[' {
		return appendText(b, wire.Blank)
	}
	return b
}

func appendBlocks(b []byte, parts []llm.Part) []byte {
	for _, p := range parts {
		switch p.Type {
		case llm.PartText:
			b = appendText(b, p.Text)
		case llm.PartImage, llm.PartDocument:
			b = appendMedia(b, p)
		case llm.PartToolResult:
			b = codec.AppendString(wire.Open(b, `{"type":"tool_result","tool_use_id":`), p.ToolResult.CallID)
			if p.ToolResult.IsError {
				b = append(b, `,"is_error":true`...)
			}
			b = append(notEmpty(appendBlocks(append(b, `,"content":[`...), p.ToolResult.Parts)), "]}"...)
		}
	}
	return b
}

// appendText appends a text block, unless it is blank, which the service refuses.
func appendText(b []byte, text string) []byte {
	if wire.IsBlank(text) {
		return b
	}
	return append(codec.AppendString(wire.Open(b, `{"type":"text","text":`), text), '}')
}

func appendMedia(b []byte, p llm.Part) []byte {
	if !wire.Is(p, wire.PDF) {
		b = wire.Open(b, `{"type":"image"`)
	} else if b = wire.Open(b, `{"type":"document"`); p.Name != "" {
		b = wire.AppendText(b, "title", p.Name)
	}
	b = wire.AppendText(append(b, `,"source":{"type":"base64"`...), "media_type", wire.MediaType(p))
	return append(wire.AppendData(b, "data", "", p.Data), "}}"...)
}

func (r *request) appendAssistant(b []byte, run []llm.Message) []byte {
	for _, m := range run {
		for p, block := range r.layout(m).Replay(m) {
			switch {
			case p.Type == llm.PartText:
				b = appendText(b, p.Text)
			case p.ToolCall != nil:
				name, arguments := r.PastCall(p.ToolCall)
				b = wire.AppendText(codec.AppendString(wire.Open(b, `{"type":"tool_use","id":`), p.ToolCall.ID), "name", name)
				b = append(codec.AppendRaw(wire.AppendName(b, "input"), []byte(arguments)), '}')
			case codec.IsObject(block):
				b = codec.AppendRaw(codec.AppendComma(b), block)
			}
		}
	}
	return b
}

func (r *request) layout(m llm.Message) wire.Layout {
	if r.Quirks.Has(noThinkingReplay) {
		return wire.Layout{}
	}
	return r.Layout(m)
}
