package openai

import (
	"cmp"
	"slices"
	"strings"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/toolschema"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/llm/internal/wire"
)

func (c *call) historyRules() wire.HistoryRules {
	return wire.HistoryRules{
		Place: c.place, LegalID: c.legalID, NoForcedTool: c.Quirks.Has(noForcedTool),
		UniqueIDs: c.api == Responses || c.Quirks.Has(shortCallIDs) || c.Service.Tools.Dialect == toolschema.Anthropic,
	}
}

// place says where media can go. In both APIs only a user's message holds any.
func (c *call) place(p llm.Part, role llm.Role) wire.Place {
	var takes bool
	switch {
	case role != llm.RoleUser && c.Quirks.Has(noToolMedia):
	case p.Type == llm.PartDocument:
		takes = wire.Is(p, wire.PDF) && c.opts.Preset != Anthropic && c.Service.Tools.Dialect != toolschema.Ollama
	case role == llm.RoleUser:
		takes = true // the service judges it
	case p.Type == llm.PartImage:
		takes = wire.IsCommonImage(p)
	default:
		model := strings.ToLower(c.opts.Model)
		hears := strings.Contains(model, "audio") || strings.Contains(model, "gemini")
		takes = hears && c.api == ChatCompletions && wire.Is(p, "audio/wav", "audio/mp3")
	}
	if takes {
		return wire.UserMessage
	}
	return wire.Nowhere
}

// legalID reports whether the service takes a call id.
func (c *call) legalID(id string) bool {
	switch {
	case c.Quirks.Has(shortCallIDs):
		return len(id) == 9 && wire.IsName(id) && !strings.ContainsAny(id, "_-")
	case c.Service.Tools.Dialect == toolschema.Anthropic:
		return wire.IsName(id)
	case c.opts.Preset == Compatible && strings.Contains(id, "__thought__"):
		return true // LiteLLM carries Gemini's signature in the id
	case c.api == Responses:
		return len(id) <= 64
	}
	return len(id) <= 40
}

// alternate returns messages for a service that wants the user and the assistant
// to take turns. A user's messages in a row become one, and a short message
// bridges each other gap.
func alternate(messages []llm.Message) []llm.Message {
	out := make([]llm.Message, 0, len(messages))
	previous := llm.RoleAssistant // so that the user begins
	for _, m := range messages {
		switch {
		case m.Role == llm.RoleUser && previous == llm.RoleUser:
			last := &out[len(out)-1]
			last.Parts = append(last.Parts, m.Parts...)
			continue
		case m.Role == llm.RoleUser && previous == llm.RoleTool:
			out = append(out, llm.Assistant("I have the tools' replies."))
		case m.Role == llm.RoleAssistant && previous == llm.RoleAssistant:
			out = append(out, llm.User("Go on."))
		}
		m.Parts = slices.Clip(m.Parts) // so that adding to them makes a copy
		out, previous = append(out, m), m.Role
	}
	return out
}

// appendUser appends a user's message, whose content is a string unless it has media.
func appendUser(b []byte, m llm.Message, appendPart func([]byte, llm.Part) []byte) []byte {
	b = wire.Open(b, `{"role":"user","content":`)
	if !slices.ContainsFunc(m.Parts, func(p llm.Part) bool { return p.Type != llm.PartText }) {
		return append(codec.AppendString(b, m.Text()), '}')
	}
	b = append(b, '[')
	for _, p := range m.Parts {
		if p.Type != llm.PartText || p.Text != "" {
			b = appendPart(b, p)
		}
	}
	return append(b, "]}"...)
}

func appendDataURL(b []byte, name string, p llm.Part) []byte {
	return wire.AppendData(b, name, "data:"+wire.MediaType(p)+";base64,", p.Data)
}

func appendFile(b []byte, p llm.Part) []byte {
	return appendDataURL(wire.AppendText(b, "filename", cmp.Or(p.Name, "document.pdf")), "file_data", p)
}

// replyText returns the text of a tool's reply. Neither API has a flag for an error.
func replyText(r *llm.ToolResult) string {
	text := r.Text()
	if r.IsError && !strings.HasPrefix(text, "Error") {
		return "Error: " + text
	}
	return text
}

func hasAudio(messages []llm.Message) bool {
	return slices.ContainsFunc(messages, func(m llm.Message) bool {
		return m.Role == llm.RoleUser && slices.ContainsFunc(m.Parts, func(p llm.Part) bool { return p.Type == llm.PartAudio })
	})
}
