package openai

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/patchbay/patchbay/llm"
)

// arrange puts the messages into the shape that both APIs take. Only a user
// message holds media, and a tool message is one result with one text. Media
// from elsewhere leaves a note, and follows in one user message after all the
// replies, since nothing may stand between a call and its reply.
func (c *call) arrange() ([]llm.Message, error) {
	var (
		out   []llm.Message
		moved []llm.Part
	)
	flush := func() {
		if len(moved) > 0 {
			out, moved = append(out, llm.Message{Role: llm.RoleUser, Parts: moved}), nil
		}
	}
	// asText returns the text of parts, with a note for each image or sound.
	asText := func(parts []llm.Part, source string) string {
		var lines []string
		for _, p := range parts {
			switch {
			case p.Type == llm.PartText:
				lines = append(lines, p.Text)
			case p.Type != llm.PartImage && p.Type != llm.PartAudio:
			case c.canShow(p):
				lines = append(lines, fmt.Sprintf("[%s (%.60s): see the next user message]", p.Type, p.MIMEType))
				moved = append(moved, llm.Text(fmt.Sprintf("The %s from %s:", p.Type, source)), p)
			default:
				lines = append(lines, fmt.Sprintf("[%s (%.60s, %d bytes): this model cannot take it]", p.Type, p.MIMEType, len(p.Data)))
			}
		}
		return strings.Join(lines, "\n")
	}

	for i, m := range c.req.Messages {
		if err := check(m); err != nil {
			return nil, fmt.Errorf("message %d: %w", i, err)
		}
		switch m.Role {
		case llm.RoleUser:
			flush()
			out = append(out, m)
		case llm.RoleAssistant:
			flush()
			said := asText(m.Parts, "the assistant's message")
			if said == "" && len(m.ToolCalls()) == 0 {
				continue // services refuse an empty message, even one of their own
			}
			rest := slices.DeleteFunc(slices.Clone(m.Parts), func(p llm.Part) bool { return p.ToolCall == nil && p.Reasoning == nil })
			out = append(out, llm.Message{Role: m.Role, Parts: append(rest, llm.Text(said))})
		case llm.RoleTool:
			for _, p := range m.Parts {
				reply := asText(p.ToolResult.Parts, "tool call "+p.ToolResult.CallID)
				if p.ToolResult.IsError && !strings.HasPrefix(reply, "Error") {
					reply = "Error: " + reply // neither API has a flag for it
				}
				result := llm.ToolResult{CallID: p.ToolResult.CallID, Parts: []llm.Part{llm.Text(reply)}}
				out = append(out, llm.Message{Role: m.Role, Parts: []llm.Part{result.Part()}})
			}
		}
	}
	flush()
	return out, nil
}

// check refuses a message with a part that could only be dropped.
func check(m llm.Message) error {
	if m.Role != llm.RoleUser && m.Role != llm.RoleAssistant && m.Role != llm.RoleTool {
		return fmt.Errorf("unknown role %q", m.Role)
	}
	for _, p := range m.Parts {
		var ok bool
		switch p.Type {
		case llm.PartText, llm.PartImage, llm.PartAudio:
			ok = m.Role != llm.RoleTool
		case llm.PartToolCall:
			ok = m.Role == llm.RoleAssistant && p.ToolCall != nil
		case llm.PartReasoning:
			ok = m.Role == llm.RoleAssistant
		case llm.PartToolResult:
			ok = m.Role == llm.RoleTool && p.ToolResult != nil
		}
		if !ok {
			return fmt.Errorf("a part of type %q is empty, or does not belong in a message of role %q", p.Type, m.Role)
		}
	}
	return nil
}

// canShow reports whether media from a tool is safe to send. It stays in the
// history, where something that the model refuses would fail every later turn.
func (c *call) canShow(p llm.Part) bool {
	if c.quirks.has(noToolMedia) || len(p.Data) == 0 {
		return false
	}
	if p.Type == llm.PartImage {
		return slices.Contains([]string{"png", "jpeg", "gif", "webp"}, format(p))
	}
	model := strings.ToLower(c.opts.Model)
	hears := strings.Contains(model, "audio") || strings.Contains(model, "gemini")
	return hears && c.api == ChatCompletions && (format(p) == "wav" || format(p) == "mp3")
}

// format returns the usual short name for the MIME type of p.
func format(p llm.Part) string {
	mediaType, _, _ := strings.Cut(strings.ToLower(p.MIMEType), ";")
	_, subtype, _ := strings.Cut(mediaType, "/")
	switch subtype = strings.TrimPrefix(strings.TrimSpace(subtype), "x-"); subtype {
	case "jpg":
		return "jpeg"
	case "mpeg":
		return "mp3"
	case "wave", "vnd.wave":
		return "wav"
	}
	return subtype
}

func imageURL(p llm.Part) string {
	return "data:image/" + format(p) + ";base64," + base64.StdEncoding.EncodeToString(p.Data)
}

func hasAudio(messages []llm.Message) bool {
	return slices.ContainsFunc(messages, func(m llm.Message) bool {
		return m.Role == llm.RoleUser && slices.ContainsFunc(m.Parts, func(p llm.Part) bool { return p.Type == llm.PartAudio })
	})
}

func onlyText(m llm.Message) bool {
	return !slices.ContainsFunc(m.Parts, func(p llm.Part) bool { return p.Type != llm.PartText })
}
