package openai

import (
	"fmt"

	goopenai "github.com/sashabaranov/go-openai"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/llm/internal/wire"
)

// minOutputTokens is the lowest limit that the Responses API takes.
const minOutputTokens = 16

// responses sends the request to the Responses API and reads the answer. Nothing
// is stored at the service: the conversation carries the reasoning, encrypted.
func (c *call) responses() error {
	if hasAudio(c.Messages) {
		return wire.Unsupported("the Responses API takes no audio: use Chat Completions")
	}
	req := goopenai.CreateResponseRequest{Instructions: c.Request.System, Store: new(false)}
	if c.Request.MaxTokens > 0 {
		req.MaxOutputTokens = max(c.Request.MaxTokens, minOutputTokens)
	}
	if !c.Quirks.Has(noEncryptedReasoning) {
		req.Include = []goopenai.ResponseInclude{goopenai.ResponseIncludeReasoningEncryptedContent}
	}
	if c.effort() != "" {
		req.Reasoning = &goopenai.ResponseReasoning{Effort: c.effort()}
	}
	if _, err := c.client().CreateResponseStream(c.HTTP.Context(), req); err != nil {
		return err
	}
	r := &responsesReader{call: c, content: content{out: c.Out}}
	if err := c.HTTP.Receive(r.event); err != nil || r.whole {
		return err
	}
	return wire.ErrCut
}

func (c *call) appendInput(b []byte) []byte {
	if c.output.Schema != nil { // the library's type cannot say that it is not strict
		b = fmt.Appendf(b, `,"text":{"format":{"type":"json_schema","name":%q,"strict":%t,"schema":%s}}`, outputName, c.output.Strict, c.output.Schema)
	}
	b = append(b, `,"input":[`...)
	for _, m := range c.Messages {
		switch m.Role {
		case llm.RoleUser:
			b = appendUser(b, m, appendInputPart)
		case llm.RoleAssistant:
			b = c.appendOutputItems(b, m)
		case llm.RoleTool:
			for _, p := range m.Parts {
				b = codec.AppendString(wire.Open(b, `{"type":"function_call_output","call_id":`), p.ToolResult.CallID)
				b = append(wire.AppendText(b, "output", replyText(p.ToolResult)), '}')
			}
		}
	}
	return append(b, ']')
}

func appendInputPart(b []byte, p llm.Part) []byte {
	switch p.Type {
	case llm.PartImage:
		b = appendDataURL(wire.Open(b, `{"type":"input_image","detail":"auto"`), "image_url", p)
	case llm.PartDocument:
		b = appendFile(wire.Open(b, `{"type":"input_file"`), p)
	default:
		b = codec.AppendString(wire.Open(b, `{"type":"input_text","text":`), p.Text)
	}
	return append(b, '}')
}

// appendOutputItems appends an assistant's message as the items that it came in.
func (c *call) appendOutputItems(b []byte, m llm.Message) []byte {
	phase := ""
	for _, item := range c.reasoning(m) {
		if wire.Text(item, "type") == "message" {
			phase = wire.Text(item, "phase")
		} else {
			b = codec.AppendRaw(codec.AppendComma(b), item)
		}
	}
	if said := m.Text(); said != "" {
		if b = codec.AppendString(wire.Open(b, `{"role":"assistant","content":`), said); phase != "" {
			b = wire.AppendText(b, "phase", phase)
		}
		b = append(b, '}')
	}
	for _, p := range m.Parts {
		if p.ToolCall != nil {
			name, arguments := c.PastCall(p.ToolCall)
			b = codec.AppendString(wire.Open(b, `{"type":"function_call","call_id":`), p.ToolCall.ID)
			b = append(wire.AppendText(wire.AppendText(b, "name", name), "arguments", arguments), '}')
		}
	}
	return b
}
