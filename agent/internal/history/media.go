package history

import (
	"slices"

	"github.com/patchbay/patchbay/llm"
)

// WithoutMedia returns messages with a note in place of each image, audio or PDF,
// except in the user's last: to answer that without it would hide the failure.
func WithoutMedia(messages []llm.Message) []llm.Message {
	messages = slices.Clone(messages)
	spared := false
	for i, m := range slices.Backward(messages) {
		if m.Role == llm.RoleUser && !spared {
			spared = true
		} else {
			messages[i].Parts = noteMedia(m.Parts)
		}
	}
	return messages
}

func noteMedia(parts []llm.Part) []llm.Part {
	parts = slices.Clone(parts)
	for i, p := range parts {
		switch {
		case p.Type == llm.PartImage, p.Type == llm.PartAudio, p.Type == llm.PartDocument && p.MIMEType == "application/pdf":
			parts[i] = llm.Text("[" + string(p.Type) + " left out: the model does not take it]")
		case p.ToolResult != nil:
			result := *p.ToolResult
			result.Parts = noteMedia(result.Parts)
			parts[i] = result.Part()
		}
	}
	return parts
}
