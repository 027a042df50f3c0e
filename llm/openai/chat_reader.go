package openai

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/llm"
)

// A chatReader reads the chunks of Chat Completions. It reads the raw JSON,
// because the library's types drop or refuse what other services send.
type chatReader struct {
	*call
	assembler assembler
	opaque    opaqueMembers
	hadChoice bool
	finished  bool
}

func (r *chatReader) chunk(chunk []byte) error {
	r.out.model = cmp.Or(text(chunk, "model"), r.out.model)
	if usage := codec.Get(chunk, "usage"); codec.IsObject(usage) {
		in := count(usage, "prompt_tokens")
		r.out.usage = llm.Usage{
			InputTokens: in,
			// Gemini counts thinking in the total alone.
			OutputTokens:    max(count(usage, "completion_tokens"), count(usage, "total_tokens")-in),
			CachedTokens:    count(usage, "prompt_tokens_details", "cached_tokens"),
			ReasoningTokens: count(usage, "completion_tokens_details", "reasoning_tokens"),
		}
	}
	for choice := range codec.Elements(codec.Get(chunk, "choices")) {
		return r.choice(choice) // only one was asked for
	}
	return nil
}

func (r *chatReader) choice(choice []byte) error {
	if isError(choice) {
		return r.serviceError(choice)
	}
	r.hadChoice = true
	delta, whole := codec.Get(choice, "delta"), false
	if !codec.IsObject(delta) {
		delta, whole = codec.Get(choice, "message"), true
	}
	r.opaque.add(delta)
	r.out.showReasoning(cmp.Or(text(delta, "reasoning_content"), text(delta, "reasoning")))
	for fragment := range codec.Elements(codec.Get(delta, "tool_calls")) {
		r.out.started = true
		r.assembler.add(fragment, whole, r.offered.names)
	}
	if err := r.out.addText(contentText(codec.Get(delta, "content"))); err != nil {
		return err
	}
	if refusal := text(delta, "refusal"); refusal != "" {
		r.out.stop = llm.StopRefusal
		if err := r.out.addText(refusal); err != nil {
			return err
		}
	}

	switch reason := text(choice, "finish_reason"); reason {
	case "", "null":
		return nil
	case "length", "max_tokens", "model_length":
		r.out.stop = llm.StopMaxTokens
	case "content_filter", "refusal":
		r.out.stop = llm.StopRefusal
	case "error", "abort", "insufficient_system_resource":
		return fmt.Errorf("%w: the service gave the reason %q", llm.ErrIncomplete, reason)
	case "stop":
		// Only some services say that it was a stop sequence.
		if len(r.req.Stop) > 0 && (text(choice, "stop_reason") != "" || text(choice, "native_finish_reason") == "stop_sequence") {
			r.out.stop = llm.StopSequence
		}
	}
	r.finished = true
	return nil
}

// complete tells a whole answer from a cut one, once the stream has ended
// cleanly. Some services send no finish reason and some no [DONE]; a stream with
// neither was cut.
func (r *chatReader) complete(done bool) error {
	switch {
	case !r.hadChoice:
		return fmt.Errorf("%w: the reply holds no answer", llm.ErrIncomplete)
	case r.finished:
		if !done && r.out.stop == "" && r.assembler.awaitsArguments() {
			return fmt.Errorf("%w: the stream ended inside a tool call", llm.ErrIncomplete)
		}
	case !done:
		return fmt.Errorf("%w: the stream ended before the model did", llm.ErrIncomplete)
	}
	return nil
}

// finish moves the tool calls and the reasoning into the answer.
func (r *chatReader) finish() error {
	kept := chatReasoning{Message: r.opaque.members()}
	signed := false
	for _, p := range r.assembler.calls {
		r.out.calls = append(r.out.calls, llm.ToolCall{ID: p.id, Name: p.name, Arguments: string(p.arguments)})
		kept.Calls = append(kept.Calls, p.extra)
		signed = signed || p.extra != nil
	}
	if !signed {
		if kept.Calls = nil; len(kept.Message) == 0 {
			return nil
		}
	}
	data, err := json.Marshal(kept)
	r.out.reasoning = append(r.out.reasoning, data)
	return err
}

// contentText reads content that is a string or a list of parts.
func contentText(content []byte) string {
	var joined []byte
	for part := range codec.Elements(content) {
		if kind := text(part, "type"); kind == "text" || kind == "output_text" || kind == "refusal" {
			joined = append(joined, cmp.Or(text(part, "text"), text(part, "refusal"))...)
		}
	}
	return codec.Unquote(content) + string(joined)
}

// opaqueMembers gathers the members of a message that must go back with it.
type opaqueMembers struct {
	top     fragments
	details []*fragments // OpenRouter's reasoning_details
	lastKey string       // of the last of them
}

func (o *opaqueMembers) add(delta []byte) {
	for name, value := range codec.Members(delta) {
		switch string(name) {
		case "reasoning_content", "reasoning":
			o.top.add(string(name), value, true)
		case "extra_content", "encrypted_content":
			o.top.add(string(name), value, false)
		case "reasoning_details":
			for detail := range codec.Elements(value) {
				o.addDetail(detail)
			}
		}
	}
}

// addDetail joins the pieces of one block, whose signature covers all of its text.
func (o *opaqueMembers) addDetail(detail []byte) {
	kind := text(detail, "type")
	key := kind + "/" + string(codec.Get(detail, "index"))
	if key != o.lastKey || kind == "reasoning.encrypted" {
		o.details, o.lastKey = append(o.details, &fragments{}), key
	}
	for name, value := range codec.Members(detail) {
		o.details[len(o.details)-1].add(string(name), value, string(name) == "text" || string(name) == "summary")
	}
}

func (o *opaqueMembers) members() map[string]json.RawMessage {
	members := o.top.members()
	if len(o.details) > 0 {
		var blocks []map[string]json.RawMessage
		for _, d := range o.details {
			blocks = append(blocks, d.members())
		}
		members["reasoning_details"], _ = json.Marshal(blocks) // every value was checked on arrival
	}
	return members
}

// fragments is an object whose members arrive in pieces.
type fragments struct {
	texts  map[string][]byte
	values map[string]json.RawMessage
}

// add appends to a string member if join is set, and otherwise replaces the member.
func (f *fragments) add(name string, value []byte, join bool) {
	if f.texts == nil {
		f.texts, f.values = map[string][]byte{}, map[string]json.RawMessage{}
	}
	switch {
	case codec.IsNull(value) || string(value) == `""`:
	case join && codec.IsString(value):
		f.texts[name] = append(f.texts[name], codec.Unquote(value)...)
	default:
		f.values[name] = bytes.Clone(value)
	}
}

func (f *fragments) members() map[string]json.RawMessage {
	members := map[string]json.RawMessage{}
	for name, value := range f.values {
		members[name] = value
	}
	for name, joined := range f.texts {
		members[name] = codec.AppendString(nil, string(joined))
	}
	return members
}
