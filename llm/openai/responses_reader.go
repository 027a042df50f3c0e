package openai

import (
	"bytes"
	"cmp"

	goopenai "github.com/sashabaranov/go-openai"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/llm/internal/wire"
)

// A responsesReader reads the events of the Responses API. Text is taken as it
// streams; calls and reasoning are taken from the finished items.
type responsesReader struct {
	*call
	content
	items        [][]byte
	textStreamed bool
	whole        bool
}

func (r *responsesReader) event(event []byte) error {
	switch goopenai.ResponseStreamEventType(wire.Text(event, "type")) {
	case goopenai.ResponseStreamEventOutputTextDelta:
		r.textStreamed = true
		return r.addText(wire.Text(event, "delta"))
	case goopenai.ResponseStreamEventRefusalDelta:
		r.Out.Stop, r.textStreamed = llm.StopRefusal, true
		return r.addText(wire.Text(event, "delta"))
	case goopenai.ResponseStreamEventReasoningSummaryTextDelta, goopenai.ResponseStreamEventReasoningTextDelta:
		r.Out.ShowReasoning(wire.Text(event, "delta"))
	case goopenai.ResponseStreamEventFunctionArgumentsDelta:
		r.Out.Started = true
	case goopenai.ResponseStreamEventOutputItemDone:
		r.items = append(r.items, codec.Get(event, "item"))
		return wire.CheckPieces(len(r.items))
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
	if wire.IsError(response) {
		return r.Service.EventError(response)
	}
	return &llm.Error{Message: "the response failed, and the service gave no reason"}
}

func (r *responsesReader) final(response []byte, status goopenai.ResponseStatus) error {
	switch cmp.Or(goopenai.ResponseStatus(wire.Text(response, "status")), status) {
	case goopenai.ResponseStatusCompleted:
	case goopenai.ResponseStatusIncomplete:
		if err := r.Out.Finish(wire.Text(response, "incomplete_details", "reason")); err != nil || r.Out.Stop == "" {
			return cmp.Or(err, wire.ErrCut)
		}
	default:
		return r.failure(response)
	}
	usage := codec.Get(response, "usage")
	r.Out.Model = wire.Text(response, "model")
	r.Out.Usage = llm.Usage{
		InputTokens:     wire.Count(usage, "input_tokens"),
		OutputTokens:    wire.Count(usage, "output_tokens"),
		CachedTokens:    wire.Count(usage, "input_tokens_details", "cached_tokens"),
		ReasoningTokens: wire.Count(usage, "output_tokens_details", "reasoning_tokens"),
	}

	// Some services list the items only as they finish, and some only at the end.
	var listed [][]byte
	for item := range codec.Elements(codec.Get(response, "output")) {
		listed = append(listed, item)
		if err := wire.CheckPieces(len(listed)); err != nil {
			return err
		}
	}
	if len(listed) > len(r.items) {
		r.items = listed
	}
	for _, item := range r.items {
		if err := r.item(item); err != nil {
			return err
		}
	}
	r.HTTP.Done, r.whole = true, true
	return r.flush()
}

func (r *responsesReader) item(item []byte) error {
	switch wire.Text(item, "type") {
	case "message":
		// The phase tells the model later that this was a remark on the way, and not its answer.
		if phase := wire.Text(item, "phase"); phase != "" {
			r.Out.Reasoning = append(r.Out.Reasoning, append(codec.AppendString([]byte(`{"type":"message","phase":`), phase), '}'))
		}
		if !r.textStreamed {
			return r.addContent(codec.Get(item, "content"))
		}
	case "image_generation_call":
		if image, ok := wire.DecodeMedia("image/"+cmp.Or(wire.Text(item, "output_format"), "png"), wire.Text(item, "result")); ok {
			r.Out.Media = append(r.Out.Media, image)
		}
	case "function_call":
		r.Out.Calls = append(r.Out.Calls, llm.ToolCall{
			ID: wire.Text(item, "call_id"), Name: wire.Text(item, "name"), Arguments: wire.Arguments(codec.Get(item, "arguments")),
		})
	case "reasoning":
		// An item with nothing but its id refers to storage, which is turned off.
		if wire.Text(item, "encrypted_content") != "" || len(codec.Get(item, "content")) > len("null") {
			r.Out.Reasoning = append(r.Out.Reasoning, bytes.Clone(item))
		}
	}
	return nil
}
