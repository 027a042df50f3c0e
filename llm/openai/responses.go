package openai

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	goopenai "github.com/sashabaranov/go-openai"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/llm"
)

// minOutputTokens is the lowest limit that the Responses API takes.
const minOutputTokens = 16

// responses sends the request to the Responses API and reads the answer. Nothing
// is stored at the service: the conversation carries the reasoning, encrypted.
func (c *call) responses(x *exchange) error {
	if hasAudio(c.messages) {
		return errors.New("the Responses API takes no audio: use Chat Completions")
	}
	req := goopenai.CreateResponseRequest{Model: c.opts.Model, Instructions: c.req.System, Input: c.responsesInput(), Store: new(false)}
	if c.req.MaxTokens > 0 {
		req.MaxOutputTokens = max(c.req.MaxTokens, minOutputTokens)
	}
	if !c.quirks.has(noEncryptedReasoning) {
		req.Include = []goopenai.ResponseInclude{goopenai.ResponseIncludeReasoningEncryptedContent}
	}
	if c.opts.ReasoningEffort != "" {
		req.Reasoning = &goopenai.ResponseReasoning{Effort: c.opts.ReasoningEffort}
	}
	c.setTools(x)
	if err := c.setTemperature(x); err != nil {
		return err
	}
	stream, err := c.client(x).CreateResponseStream(x.ctx, req)
	if err != nil {
		return err
	}
	r := &responsesReader{call: c}
	switch err := x.receive(stream.RecvRaw, r.event); {
	case errors.Is(err, errFinalEvent):
		x.stream.done = true
		return nil
	case err != nil:
		return err
	}
	return fmt.Errorf("%w: the stream ended before the model did", llm.ErrIncomplete)
}

type functionCallItem struct {
	Type      string `json:"type"`
	CallID    string `json:"call_id"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

func (c *call) responsesInput() []any {
	input := []any{}
	for _, m := range c.messages {
		switch m.Role {
		case llm.RoleUser:
			input = append(input, responsesUser(m))
		case llm.RoleAssistant:
			phase := ""
			for _, item := range c.reasoning(m) {
				if text(item, "type") == "message" {
					phase = text(item, "phase")
				} else {
					input = append(input, item)
				}
			}
			if said := m.Text(); said != "" {
				input = append(input, goopenai.ResponseInputMessage{Role: string(m.Role), Content: said, Phase: phase})
			}
			for _, tc := range m.ToolCalls() {
				item := functionCallItem{Type: "function_call", CallID: tc.ID}
				item.Name, item.Arguments = c.pastCall(tc)
				input = append(input, item)
			}
		case llm.RoleTool:
			result := m.Parts[0].ToolResult
			input = append(input, goopenai.ResponseFunctionCallOutput{Type: "function_call_output", CallID: result.CallID, Output: result.Text()})
		}
	}
	return input
}

func responsesUser(m llm.Message) goopenai.ResponseInputMessage {
	if onlyText(m) {
		return goopenai.ResponseInputMessage{Role: string(m.Role), Content: m.Text()}
	}
	var parts []any
	for _, p := range m.Parts {
		if p.Type == llm.PartImage {
			parts = append(parts, goopenai.ResponseInputImage{Type: "input_image", Detail: "auto", ImageURL: imageURL(p)})
		} else {
			parts = append(parts, goopenai.ResponseInputText{Type: "input_text", Text: p.Text})
		}
	}
	return goopenai.ResponseInputMessage{Role: string(m.Role), Content: parts}
}

// errFinalEvent ends the reading of a response that is whole.
var errFinalEvent = errors.New("final event")

// A responsesReader reads the events of the Responses API. Text is taken as it
// streams; calls and reasoning are taken from the finished items.
type responsesReader struct {
	*call
	items [][]byte
}

func (r *responsesReader) event(event []byte) error {
	switch goopenai.ResponseStreamEventType(text(event, "type")) {
	case goopenai.ResponseStreamEventOutputTextDelta:
		return r.out.addText(text(event, "delta"))
	case goopenai.ResponseStreamEventRefusalDelta:
		r.out.stop = llm.StopRefusal
		return r.out.addText(text(event, "delta"))
	case goopenai.ResponseStreamEventReasoningSummaryTextDelta, goopenai.ResponseStreamEventReasoningTextDelta:
		r.out.showReasoning(text(event, "delta"))
	case goopenai.ResponseStreamEventFunctionArgumentsDelta:
		r.out.started = true
	case goopenai.ResponseStreamEventOutputItemDone:
		r.items = append(r.items, bytes.Clone(codec.Get(event, "item")))
	case goopenai.ResponseStreamEventFailed:
		return r.failure(codec.Get(event, "response"))
	case goopenai.ResponseStreamEventCompleted:
		return r.final(codec.Get(event, "response"), goopenai.ResponseStatusCompleted)
	case goopenai.ResponseStreamEventIncomplete:
		return r.final(codec.Get(event, "response"), goopenai.ResponseStatusIncomplete)
	case "":
		if codec.IsArray(codec.Get(event, "output")) { // a plain reply
			return r.final(event, goopenai.ResponseStatusCompleted)
		}
	}
	return nil
}

func (r *responsesReader) failure(response []byte) error {
	if isError(response) {
		return r.serviceError(response)
	}
	return &llm.Error{Message: "the response failed, and the service gave no reason"}
}

func (r *responsesReader) final(response []byte, status goopenai.ResponseStatus) error {
	switch cmp.Or(goopenai.ResponseStatus(text(response, "status")), status) {
	case goopenai.ResponseStatusCompleted:
	case goopenai.ResponseStatusIncomplete:
		switch reason := text(response, "incomplete_details", "reason"); reason {
		case "max_output_tokens", "max_tokens":
			r.out.stop = llm.StopMaxTokens
		case "content_filter":
			r.out.stop = llm.StopRefusal
		default:
			return fmt.Errorf("%w: the service gave the reason %q", llm.ErrIncomplete, r.tidy(reason))
		}
	default:
		return r.failure(response)
	}
	usage := codec.Get(response, "usage")
	r.out.model = text(response, "model")
	r.out.usage = llm.Usage{
		InputTokens:     count(usage, "input_tokens"),
		OutputTokens:    count(usage, "output_tokens"),
		CachedTokens:    count(usage, "input_tokens_details", "cached_tokens"),
		ReasoningTokens: count(usage, "output_tokens_details", "reasoning_tokens"),
	}

	// Some services list the items only as they finish, and some only at the end.
	var listed [][]byte
	for item := range codec.Elements(codec.Get(response, "output")) {
		listed = append(listed, item)
	}
	if len(listed) > len(r.items) {
		r.items = listed
	}
	streamed := r.out.text.Len() > 0
	for _, item := range r.items {
		if err := r.item(item, streamed); err != nil {
			return err
		}
	}
	return errFinalEvent
}

func (r *responsesReader) item(item []byte, textStreamed bool) error {
	switch text(item, "type") {
	case "message":
		// The phase tells the model later that this was a remark on the way, and not its answer.
		if phase := text(item, "phase"); phase != "" {
			r.out.reasoning = append(r.out.reasoning, append(codec.AppendString([]byte(`{"type":"message","phase":`), phase), '}'))
		}
		if !textStreamed {
			return r.out.addText(contentText(codec.Get(item, "content")))
		}
	case "function_call":
		r.out.calls = append(r.out.calls, llm.ToolCall{
			ID: text(item, "call_id"), Name: text(item, "name"), Arguments: argumentText(codec.Get(item, "arguments")),
		})
	case "reasoning":
		// An item with nothing but its id refers to storage, which is turned off.
		if text(item, "encrypted_content") != "" || len(codec.Get(item, "content")) > len("null") {
			r.out.reasoning = append(r.out.reasoning, bytes.Clone(item))
		}
	}
	return nil
}
