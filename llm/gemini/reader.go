package gemini

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/llm/internal/wire"
)

// A reader reads the chunks of one answer. Each holds whole parts.
type reader struct {
	*wire.Call
	layout wire.Layout
}

func read(c *wire.Call) error {
	r := &reader{Call: c}
	err := c.HTTP.Receive(r.chunk)
	if err == nil && !c.Out.Finished {
		return wire.ErrCut
	}
	return errors.Join(err, r.layout.SaveTo(c.Out))
}

func (r *reader) chunk(chunk []byte) error {
	var candidates []byte
	for name, value := range codec.Members(chunk) {
		switch string(name) {
		case "candidates":
			candidates = value
		case "modelVersion":
			r.Out.Model = codec.Unquote(value)
		case "usageMetadata":
			r.Out.Usage = cmp.Or(usage(value), r.Out.Usage)
		case "promptFeedback":
			if reason := wire.Text(value, "blockReason"); reason != "" {
				return &llm.Error{Kind: llm.KindFiltered, Message: fmt.Sprintf("the service blocked the prompt for the reason %.200q", reason)}
			}
		}
	}
	for candidate := range codec.Elements(candidates) {
		for part := range codec.Elements(codec.Get(candidate, "content", "parts")) {
			if err := cmp.Or(r.part(part), wire.CheckPieces(len(r.layout.Pieces))); err != nil {
				return err
			}
		}
		return r.Out.Finish(wire.Text(candidate, "finishReason")) // only one was asked for
	}
	return nil
}

func usage(counts []byte) llm.Usage {
	thoughts := wire.Count(counts, "thoughtsTokenCount")
	return llm.Usage{
		InputTokens:     wire.Count(counts, "promptTokenCount") + wire.Count(counts, "toolUsePromptTokenCount"),
		OutputTokens:    wire.Count(counts, "candidatesTokenCount") + thoughts,
		CachedTokens:    wire.Count(counts, "cachedContentTokenCount"),
		ReasoningTokens: thoughts,
	}
}

func (r *reader) part(part []byte) error {
	var signature, text, call, media []byte
	var thought, ranThere bool
	for name, value := range codec.Members(part) {
		switch string(name) {
		case "text":
			text = value
		case "functionCall":
			call = value
		case "inlineData":
			media = value
		case "thought":
			thought = string(value) == "true"
		case "thoughtSignature":
			if codec.Unquote(value) != "" {
				signature = value
			}
		case "executableCode", "codeExecutionResult", "toolCall", "toolResponse":
			ranThere = !codec.IsNull(value)
		}
	}
	said := codec.Unquote(text)
	decoded, isMedia := wire.DecodeMedia(wire.Text(media, "mimeType"), wire.Text(media, "data"))
	switch {
	case codec.IsObject(call):
		arguments := cmp.Or(wire.Arguments(codec.Get(call, "args")), "{}")
		r.Out.Calls, r.Out.Started = append(r.Out.Calls, llm.ToolCall{ID: wire.Text(call, "id"), Name: wire.Text(call, "name"), Arguments: arguments}), true
		r.layout.Add(wire.Piece{Type: llm.PartToolCall, Data: signature})
	case isMedia && !thought:
		r.Out.Media, r.Out.Started = append(r.Out.Media, decoded), true
		r.layout.Add(wire.Piece{Type: decoded.Type, Data: signature})
	case codec.IsString(text) && !thought:
		r.layout.Add(wire.Piece{Type: llm.PartText, Bytes: len(said), Data: signature})
		return r.Out.AddText(said)
	default:
		// A thought, the work of a tool that the service runs itself, or a part of
		// an unknown kind.
		if r.Out.ShowReasoning(said); signature != nil || ranThere {
			r.layout.Add(wire.Piece{Type: llm.PartReasoning, Data: part})
		}
	}
	return nil
}
