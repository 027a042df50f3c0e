package openai

import (
	"encoding/json"
	"errors"
	"strings"

	goopenai "github.com/sashabaranov/go-openai"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/llm"
)

// chatMessage stands in for the library's type, which drops empty content and
// has no place for audio or signatures.
type chatMessage struct {
	Role       string         `json:"role"`
	Content    any            `json:"content"` // a string, []chatPart or nil
	ToolCalls  []chatToolCall `json:"tool_calls,omitzero"`
	ToolCallID string         `json:"tool_call_id,omitzero"`

	Reasoning map[string]json.RawMessage `json:",embed"`
}

type chatPart struct {
	Type  string                        `json:"type"`
	Text  string                        `json:"text,omitzero"`
	Image *goopenai.ChatMessageImageURL `json:"image_url,omitzero"`
	Audio *chatAudio                    `json:"input_audio,omitzero"`
}

type chatAudio struct {
	Data   []byte `json:"data"`
	Format string `json:"format"`
}

type chatToolCall struct {
	ID       string                `json:"id"`
	Type     goopenai.ToolType     `json:"type"`
	Function goopenai.FunctionCall `json:"function"`
	Extra    json.RawMessage       `json:"extra_content,omitzero"`
}

// chatReasoning is the data of a reasoning part from Chat Completions. It is
// saved with conversations, so its fields must keep their meaning.
type chatReasoning struct {
	Message map[string]json.RawMessage `json:"message,omitempty"` // members of the message
	Calls   []json.RawMessage          `json:"calls,omitempty"`   // extra_content of each tool call, or null
}

// unsignedCall is what Gemini accepts in place of a thought signature, for a
// call that it did not make itself.
const unsignedCall = `{"google":{"thought_signature":"skip_thought_signature_validator"}}`

// chat sends the request to Chat Completions and reads the answer.
func (c *call) chat(x *exchange) error {
	// The model goes in beneath the library, which would otherwise judge the
	// request by its name, even where the name means something else.
	req := goopenai.ChatCompletionRequest{ReasoningEffort: c.opts.ReasoningEffort}
	if c.quirks.has(useMaxCompletionTokens) {
		req.MaxCompletionTokens = c.req.MaxTokens
	} else {
		req.MaxTokens = c.req.MaxTokens //nolint:staticcheck // the only name that many services know
	}
	if !c.quirks.has(noStreamOptions) {
		req.StreamOptions = &goopenai.StreamOptions{IncludeUsage: true}
	}
	for _, stop := range c.req.Stop {
		// OpenAI takes four, and Anthropic none that is blank.
		if len(req.Stop) < 4 && strings.TrimSpace(stop) != "" && !c.quirks.has(noStop) {
			req.Stop = append(req.Stop, stop)
		}
	}
	c.setTools(x)
	if err := errors.Join(x.set("model", c.opts.Model), x.set("messages", c.chatMessages()), c.setTemperature(x)); err != nil {
		return err
	}
	stream, err := c.client(x).CreateChatCompletionStream(x.ctx, req)
	if err != nil {
		return err
	}
	r := &chatReader{call: c}
	err = x.receive(stream.RecvRaw, r.chunk)
	if err == nil {
		err = r.complete(x.stream.done)
	}
	return errors.Join(err, r.finish())
}

// setTemperature goes round the library, which omits a temperature of 0.
func (c *call) setTemperature(x *exchange) error {
	if c.req.Temperature == nil || c.quirks.has(noTemperature) {
		return nil
	}
	return x.set("temperature", min(max(*c.req.Temperature, 0), 2))
}

func (c *call) chatMessages() []chatMessage {
	messages := make([]chatMessage, 0, len(c.messages)+1)
	if c.req.System != "" {
		messages = append(messages, chatMessage{Role: goopenai.ChatMessageRoleSystem, Content: c.req.System})
	}
	for _, m := range c.messages {
		switch m.Role {
		case llm.RoleUser:
			messages = append(messages, chatUser(m))
		case llm.RoleAssistant:
			messages = append(messages, c.chatAssistant(m))
		case llm.RoleTool:
			result := m.Parts[0].ToolResult
			messages = append(messages, chatMessage{Role: goopenai.ChatMessageRoleTool, Content: result.Text(), ToolCallID: result.CallID})
		}
	}
	return messages
}

func chatUser(m llm.Message) chatMessage {
	if onlyText(m) {
		return chatMessage{Role: goopenai.ChatMessageRoleUser, Content: m.Text()}
	}
	var parts []chatPart
	for _, p := range m.Parts {
		switch {
		case p.Type == llm.PartImage:
			parts = append(parts, chatPart{Type: "image_url", Image: &goopenai.ChatMessageImageURL{URL: imageURL(p)}})
		case p.Type == llm.PartAudio:
			parts = append(parts, chatPart{Type: "input_audio", Audio: &chatAudio{Data: p.Data, Format: format(p)}})
		case p.Text != "":
			parts = append(parts, chatPart{Type: "text", Text: p.Text})
		}
	}
	return chatMessage{Role: goopenai.ChatMessageRoleUser, Content: parts}
}

func (c *call) chatAssistant(m llm.Message) chatMessage {
	var kept chatReasoning
	for _, data := range c.reasoning(m) {
		_ = codec.Unmarshal(data, &kept) // what cannot be read cannot be replayed
	}
	out := chatMessage{Role: goopenai.ChatMessageRoleAssistant, Reasoning: kept.Message}
	if said := m.Text(); said != "" {
		out.Content = said
	}
	for i, tc := range m.ToolCalls() {
		past := chatToolCall{ID: tc.ID, Type: goopenai.ToolTypeFunction}
		past.Function.Name, past.Function.Arguments = c.pastCall(tc)
		if i < len(kept.Calls) && !codec.IsNull(kept.Calls[i]) {
			past.Extra = kept.Calls[i]
		} else if i == 0 && c.opts.Preset == Gemini {
			past.Extra = json.RawMessage(unsignedCall)
		}
		out.ToolCalls = append(out.ToolCalls, past)
	}
	return out
}
