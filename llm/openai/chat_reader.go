package openai

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/llm/internal/wire"
)

// A chatReader reads the chunks of Chat Completions. It reads the raw JSON,
// because the library's types drop or refuse what other services send. An answer
// has hundreds of chunks, so it walks each object once.
type chatReader struct {
	*call
	content
	assembler assembler
	opaque    opaqueMembers
	hadChoice bool
}

func (r *chatReader) chunk(chunk []byte) error {
	var choices []byte
	for name, value := range codec.Members(chunk) {
		switch string(name) {
		case "choices":
			choices = value
		case "model":
			if codec.IsString(value) && string(codec.UnquoteBytes(value)) != r.Out.Model {
				r.Out.Model = cmp.Or(codec.Unquote(value), r.Out.Model)
			}
		case "usage":
			if codec.IsObject(value) {
				r.Out.Usage = chatUsage(value)
			}
		}
	}
	for choice := range codec.Elements(choices) {
		return r.choice(choice) // only one was asked for
	}
	return nil
}

func chatUsage(usage []byte) llm.Usage {
	in := wire.Count(usage, "prompt_tokens")
	return llm.Usage{
		InputTokens: in,
		// Gemini counts thinking in the total alone.
		OutputTokens:    max(wire.Count(usage, "completion_tokens"), wire.Count(usage, "total_tokens")-in),
		CachedTokens:    wire.Count(usage, "prompt_tokens_details", "cached_tokens"),
		ReasoningTokens: wire.Count(usage, "completion_tokens_details", "reasoning_tokens"),
	}
}

func (r *chatReader) choice(choice []byte) error {
	if wire.IsError(choice) {
		return r.Service.EventError(choice)
	}
	r.hadChoice = true
	var delta, reason []byte
	for name, value := range codec.Members(choice) {
		switch string(name) {
		case "delta":
			delta = value
		case "finish_reason":
			reason = value
		}
	}
	whole := !codec.IsObject(delta)
	if whole {
		delta = codec.Get(choice, "message")
	}
	if err := r.delta(delta, whole); err != nil || !codec.IsString(reason) {
		return err
	}
	return r.finishReason(codec.Unquote(reason), choice)
}

func (r *chatReader) delta(delta []byte, whole bool) error {
	var said []byte
	var reasoning, refusal string
	for name, value := range codec.Members(delta) {
		switch string(name) {
		case "content":
			said = value
		case "refusal":
			refusal = codec.Unquote(value)
		case "reasoning_content":
			reasoning = cmp.Or(codec.Unquote(value), reasoning)
		case "reasoning":
			reasoning = cmp.Or(reasoning, codec.Unquote(value))
		case "images":
			for image := range codec.Elements(value) {
				r.addImage(image)
			}
		case "tool_calls":
			for fragment := range codec.Elements(value) {
				r.Out.Started = true
				r.assembler.add(fragment, whole, r.Tools.Names)
				if err := wire.CheckPieces(len(r.assembler.calls)); err != nil {
					return err
				}
			}
		}
		if err := r.opaque.add(name, value); err != nil {
			return err
		}
	}
	r.Out.ShowReasoning(reasoning)
	if err := r.addContent(said); err != nil || refusal == "" {
		return err
	}
	r.Out.Stop = llm.StopRefusal
	return r.addText(refusal)
}

func (r *chatReader) finishReason(reason string, choice []byte) error {
	// A relay may call the end normal, and tell the truth beside it.
	switch native := wire.Text(choice, "native_finish_reason"); {
	case reason != "stop":
	case strings.HasPrefix(native, "MALFORMED"):
		reason = native
	case len(r.Request.Stop) > 0 && (wire.Text(choice, "stop_reason") != "" || native == "stop_sequence"):
		reason = "stop_sequence"
	}
	return r.Out.Finish(reason)
}

// complete tells a whole answer from a cut one, once the stream has ended
// cleanly. Some services send no finish reason and some no [DONE]; a stream with
// neither was cut.
func (r *chatReader) complete() error {
	switch done := r.HTTP.Done; {
	case !r.hadChoice:
		return fmt.Errorf("%w: the reply holds no answer", llm.ErrIncomplete)
	case r.Out.Finished:
		if !done && r.Out.Stop == "" && r.assembler.awaitsArguments() {
			return fmt.Errorf("%w: the stream ended inside a tool call", llm.ErrIncomplete)
		}
	case !done:
		return wire.ErrCut
	}
	return r.flush()
}

// finish moves the tool calls and the reasoning into the answer.
func (r *chatReader) finish() error {
	kept := chatReasoning{Message: r.opaque.members()}
	signed := false
	for _, p := range r.assembler.calls {
		r.Out.Calls = append(r.Out.Calls, llm.ToolCall{ID: p.id, Name: p.name, Arguments: string(p.arguments)})
		kept.Calls = append(kept.Calls, p.extra)
		signed = signed || p.extra != nil
	}
	if len(r.Out.Calls) > 0 { // a model needs its think element back only to go on with the same task
		kept.Think = r.thought.String()
	}
	if !signed {
		if kept.Calls = nil; len(kept.Message) == 0 && kept.Think == "" {
			return nil
		}
	}
	data, err := json.Marshal(kept)
	r.Out.Reasoning = append(r.Out.Reasoning, data)
	return err
}
