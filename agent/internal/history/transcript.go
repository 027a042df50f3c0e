package history

import (
	"strings"

	"github.com/patchbay/patchbay/internal/clip"
	"github.com/patchbay/patchbay/llm"
)

// transcript writes as many of the first messages as fit in room bytes, and at
// least one, for a model that is to summarise them. As text they suit any model,
// with or without tools. It never parts a call from its reply.
func transcript(messages []llm.Message, room int) (text string, covered int) {
	var b strings.Builder
	for covered < len(messages) {
		end := covered + 1
		for end < len(messages) && messages[end].Role == llm.RoleTool {
			end++
		}
		entry := describe(messages[covered:end], min(room/16, 2000))
		if covered > 0 && b.Len()+len(entry) > room {
			break
		}
		b.WriteString(shortened(entry, room))
		covered = end
	}
	return "<conversation>\n" + b.String() + "</conversation>", covered
}

// describe gives each tool's arguments and result at most toolRoom bytes.
func describe(messages []llm.Message, toolRoom int) string {
	var b strings.Builder
	for _, m := range messages {
		for _, p := range m.Parts {
			switch {
			case p.ToolCall != nil:
				b.WriteString("assistant calls " + p.ToolCall.Name + " " + shortened(p.ToolCall.Arguments, toolRoom))
			case p.ToolResult != nil && p.ToolResult.IsError:
				b.WriteString("tool fails: " + shortened(p.ToolResult.Text(), toolRoom))
			case p.ToolResult != nil:
				b.WriteString("tool: " + shortened(p.ToolResult.Text(), toolRoom))
			case p.Type == llm.PartText:
				b.WriteString(string(m.Role) + ": " + p.Text)
			case p.Type == llm.PartDocument && p.MIMEType != "application/pdf":
				b.WriteString(string(m.Role) + " attaches " + p.Name + ": " + shortened(string(p.Data), 4*toolRoom))
			case p.Data != nil:
				b.WriteString(string(m.Role) + " attaches " + strings.TrimSpace(p.MIMEType+" "+p.Name))
			default:
				continue
			}
			b.WriteByte('\n')
		}
	}
	return b.String()
}

// shortened leaves out the middle of a text that is longer than room.
func shortened(text string, room int) string {
	if len(text) <= room {
		return text
	}
	return clip.Prefix(text, room*3/4) + " […] " + text[len(clip.Prefix(text, len(text)-room/4)):]
}
