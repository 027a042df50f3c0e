package openai

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	goopenai "github.com/sashabaranov/go-openai"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/llm/internal/wire"
)

// unsignedCall is what Gemini accepts in place of a thought signature, for a
// call that it did not make itself.
const unsignedCall = `{"google":{"thought_signature":"skip_thought_signature_validator"}}`

// outputName names the output schema, as both APIs require.
const outputName = "answer"

// chat sends the request to Chat Completions and reads the answer.
func (c *call) chat() error {
	req := goopenai.ChatCompletionRequest{ReasoningEffort: c.effort()}
	if c.Quirks.Has(useMaxCompletionTokens) {
		req.MaxCompletionTokens = c.Request.MaxTokens
	} else {
		req.MaxTokens = c.Request.MaxTokens //nolint:staticcheck // the only name that many services know
	}
	if !c.Quirks.Has(noStreamOptions) {
		req.StreamOptions = &goopenai.StreamOptions{IncludeUsage: true}
	}
	if !c.Quirks.Has(noStop) {
		req.Stop = c.Stops(4)
	}
	if c.output.Schema != nil {
		req.ResponseFormat = &goopenai.ChatCompletionResponseFormat{
			Type:       goopenai.ChatCompletionResponseFormatTypeJSONSchema,
			JSONSchema: &goopenai.ChatCompletionResponseFormatJSONSchema{Name: outputName, Schema: json.RawMessage(c.output.Schema), Strict: c.output.Strict},
		}
	}
	if _, err := c.client().CreateChatCompletionStream(c.HTTP.Context(), req); err != nil {
		return err
	}
	r := &chatReader{call: c, content: content{out: c.Out}}
	err := c.HTTP.Receive(r.chunk)
	if err == nil {
		err = r.complete()
	}
	return errors.Join(err, r.finish())
}

func (c *call) appendMessages(b []byte) []byte {
	b = append(b, `,"messages":[`...)
	if c.Request.System != "" {
		b = append(codec.AppendString(append(b, `{"role":"system","content":`...), c.Request.System), '}')
	}
	for _, m := range c.Messages {
		switch m.Role {
		case llm.RoleUser:
			b = appendUser(b, m, appendChatPart)
		case llm.RoleAssistant:
			b = c.appendChatAssistant(b, m)
		case llm.RoleTool:
			for _, p := range m.Parts {
				b = codec.AppendString(wire.Open(b, `{"role":"tool","tool_call_id":`), p.ToolResult.CallID)
				b = append(wire.AppendText(b, "content", replyText(p.ToolResult)), '}')
			}
		}
	}
	return append(b, ']')
}

func appendChatPart(b []byte, p llm.Part) []byte {
	switch p.Type {
	case llm.PartImage:
		return append(appendDataURL(wire.Open(b, `{"type":"image_url","image_url":{`), "url", p), "}}"...)
	case llm.PartAudio:
		b = wire.AppendData(wire.Open(b, `{"type":"input_audio","input_audio":{`), "data", "", p.Data)
		return append(wire.AppendText(b, "format", strings.TrimPrefix(wire.MediaType(p), "audio/")), "}}"...)
	case llm.PartDocument:
		return append(appendFile(wire.Open(b, `{"type":"file","file":{`), p), "}}"...)
	}
	return append(codec.AppendString(wire.Open(b, `{"type":"text","text":`), p.Text), '}')
}

func (c *call) appendChatAssistant(b []byte, m llm.Message) []byte {
	var kept []byte // a chatReasoning
	for _, data := range c.reasoning(m) {
		kept = data
	}
	said := m.Text()
	if thought := wire.Text(kept, "think"); thought != "" {
		said = thinkOpen + thought + thinkClose + "\n\n" + said
	}
	if b = wire.Open(b, `{"role":"assistant","content":`); said == "" {
		b = append(b, "null"...)
	} else {
		b = codec.AppendString(b, said)
	}
	if members := codec.Get(kept, "message"); codec.IsObject(members) {
		b = codec.AppendMembers(b, members)
	}
	if c.Quirks.Has(needsReasoning) && codec.Get(kept, "message", "reasoning_content") == nil {
		b = wire.AppendText(b, "reasoning_content", " ") // an empty one counts as missing
	}
	extras, calls := slices.Collect(codec.Elements(codec.Get(kept, "calls"))), 0
	for _, p := range m.Parts {
		if p.ToolCall == nil {
			continue
		}
		if calls == 0 {
			b = append(b, `,"tool_calls":[`...)
		}
		name, arguments := c.PastCall(p.ToolCall)
		b = codec.AppendString(wire.Open(b, `{"id":`), p.ToolCall.ID)
		b = codec.AppendString(append(b, `,"type":"function","function":{"name":`...), name)
		b = append(wire.AppendText(b, "arguments", arguments), '}')
		if calls < len(extras) && !codec.IsNull(extras[calls]) {
			b = codec.AppendRaw(wire.AppendName(b, "extra_content"), extras[calls])
		} else if calls == 0 && c.Quirks.Has(signCalls) {
			b = append(wire.AppendName(b, "extra_content"), unsignedCall...)
		}
		b, calls = append(b, '}'), calls+1
	}
	if calls > 0 {
		b = append(b, ']')
	}
	return append(b, '}')
}
