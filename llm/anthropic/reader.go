package anthropic

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/llm/internal/wire"
)

// A reader reads the events of one answer. Text and thinking are shown as they
// come; all else is taken from the blocks at the end.
type reader struct {
	*wire.Call
	blocks  []*block
	byIndex map[string]*block
	whole   bool

	// Tokens of the prompt, which the service counts apart.
	fresh, written, cached int
}

// A block is a content block, as far as it has arrived.
type block struct {
	kind      string
	start     []byte // as it was announced
	textBytes int
	thinking  []byte
	signature []byte
	input     []byte
}

func read(c *wire.Call) error {
	r := &reader{Call: c, byIndex: map[string]*block{}}
	err := c.HTTP.Receive(r.event)
	if err == nil && !r.whole {
		return wire.ErrCut
	}
	return errors.Join(err, r.finish())
}

func (r *reader) event(event []byte) error {
	switch wire.Text(event, "type") {
	case "content_block_delta":
		return r.delta(string(codec.Get(event, "index")), codec.Get(event, "delta"))
	case "content_block_start":
		b, err := r.start(codec.Get(event, "content_block"))
		r.byIndex[string(codec.Get(event, "index"))] = b
		return err
	case "message_start":
		return r.message(codec.Get(event, "message"))
	case "message_delta":
		r.count(codec.Get(event, "usage"))
		return r.Out.Finish(wire.Text(event, "delta", "stop_reason"))
	case "message_stop":
		r.whole, r.HTTP.Done = true, true
	case "message": // a plain reply
		r.whole = true
		return r.message(event)
	}
	return nil
}

// delta takes more of the block at index. Some relays do not announce a block of
// text. A call that was not announced has no name, so the answer is not whole.
func (r *reader) delta(index string, delta []byte) (err error) {
	if r.byIndex[index] == nil {
		kind := strings.TrimSuffix(wire.Text(delta, "type"), "_delta")
		if kind == "input_json" {
			return fmt.Errorf("%w: the start of a tool call is missing", llm.ErrIncomplete)
		}
		if r.byIndex[index], err = r.start(append(wire.AppendText([]byte("{"), "type", kind), '}')); err != nil {
			return err
		}
	}
	return r.add(r.byIndex[index], delta)
}

func (r *reader) message(message []byte) error {
	r.Out.Model = wire.Text(message, "model")
	r.count(codec.Get(message, "usage"))
	for content := range codec.Elements(codec.Get(message, "content")) {
		if _, err := r.start(content); err != nil {
			return err
		}
	}
	return r.Out.Finish(wire.Text(message, "stop_reason"))
}

func (r *reader) start(content []byte) (*block, error) {
	b := &block{kind: wire.Text(content, "type"), start: content}
	r.blocks = append(r.blocks, b)
	if err := wire.CheckPieces(len(r.blocks)); err != nil {
		return b, err
	}
	return b, r.add(b, content) // a delta's members have the names of the block's
}

// add takes more of a block. What is not known here is passed over.
func (r *reader) add(b *block, delta []byte) error {
	switch b.kind {
	case "text":
		text := wire.Text(delta, "text")
		b.textBytes += len(text)
		return r.Out.AddText(text)
	case "thinking":
		thought := wire.Text(delta, "thinking")
		b.thinking, b.signature = append(b.thinking, thought...), append(b.signature, wire.Text(delta, "signature")...)
		r.Out.ShowReasoning(thought)
	default:
		b.input = append(b.input, wire.Text(delta, "partial_json")...)
		r.Out.Started = r.Out.Started || len(b.input) > 0
	}
	return nil
}

// count takes the usage so far. A later event may repeat, raise or leave out a count.
func (r *reader) count(usage []byte) {
	r.fresh = cmp.Or(wire.Count(usage, "input_tokens"), r.fresh)
	r.written = cmp.Or(wire.Count(usage, "cache_creation_input_tokens"), r.written)
	r.cached = cmp.Or(wire.Count(usage, "cache_read_input_tokens"), r.cached)
	r.Out.Usage = llm.Usage{
		InputTokens:     r.fresh + r.written + r.cached,
		CachedTokens:    r.cached,
		OutputTokens:    cmp.Or(wire.Count(usage, "output_tokens"), r.Out.Usage.OutputTokens),
		ReasoningTokens: cmp.Or(wire.Count(usage, "output_tokens_details", "thinking_tokens"), r.Out.Usage.ReasoningTokens),
	}
}

// finish moves the calls, and the blocks that must go back, into the answer.
func (r *reader) finish() error {
	var layout wire.Layout
	for i, b := range r.blocks {
		cut := i == len(r.blocks)-1 && r.Out.Stop != "" && r.Out.Stop != llm.StopPaused
		switch b.kind {
		case "text":
			layout.Add(wire.Piece{Type: llm.PartText, Bytes: b.textBytes})
		case "tool_use":
			r.Out.Calls = append(r.Out.Calls, llm.ToolCall{ID: wire.Text(b.start, "id"), Name: wire.Text(b.start, "name"), Arguments: b.arguments(cut)})
			layout.Add(wire.Piece{Type: llm.PartToolCall})
		default:
			if data := b.replayable(cut); data != nil {
				layout.Add(wire.Piece{Type: llm.PartReasoning, Data: data})
			}
		}
	}
	return layout.SaveTo(r.Out)
}

// arguments returns the input of a call. A streamed call is announced with {},
// which must not pass for the arguments of one that was cut off.
func (b *block) arguments(cut bool) string {
	announced := cmp.Or(wire.Arguments(codec.Get(b.start, "input")), "{}")
	if len(b.input) > 0 || cut && announced == "{}" {
		return string(b.input)
	}
	return announced
}

// replayable returns a block that the service wants back, or nil for one that it
// would refuse or that is of an unknown kind.
func (b *block) replayable(cut bool) []byte {
	switch {
	case b.kind == "thinking" && (len(b.signature) > 0 || !cut):
		data := wire.AppendText([]byte(`{"type":"thinking"`), "thinking", string(b.thinking))
		return append(wire.AppendText(data, "signature", string(b.signature)), '}')
	case b.kind == "redacted_thinking", strings.HasSuffix(b.kind, "_tool_result"):
		return b.start
	case strings.HasSuffix(b.kind, "_tool_use") && !cut: // a tool that the service runs itself
		input, err := llm.ToolCall{Arguments: b.arguments(false)}.Input()
		if err != nil {
			return nil
		}
		data := append([]byte(`{"input":`), input...)
		for name, value := range codec.Members(b.start) {
			if string(name) != "input" {
				data = append(wire.AppendName(data, string(name)), value...)
			}
		}
		return append(data, '}')
	}
	return nil
}
