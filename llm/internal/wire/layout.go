package wire

import (
	"encoding/json"
	"iter"
	"slices"
	"unicode/utf8"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/llm"
)

// A Layout records the pieces of an answer in the order in which they came.
// Anthropic and Gemini want an answer back as they sent it, with its thinking and
// signatures in place, whereas a message has one text and a list of calls. The
// layout is the data of the message's reasoning part, so it is saved with
// conversations.
type Layout struct {
	Version int     `json:"version"`
	Pieces  []Piece `json:"pieces"`
}

const layoutVersion = 1

// A Piece stands for the next bytes of the message's text, for its next call or
// its next media, or, with the type of reasoning, for a block of the vendor's.
type Piece struct {
	Type  llm.PartType    `json:"type"`
	Bytes int             `json:"bytes,omitzero"` // of text
	Data  json.RawMessage `json:"data,omitzero"`  // the block, or the signature of another piece
}

// Add appends a piece. Texts without a signature are joined.
func (l *Layout) Add(p Piece) {
	plainText := func(p Piece) bool { return p.Type == llm.PartText && p.Data == nil }
	switch last := len(l.Pieces) - 1; {
	case plainText(p) && p.Bytes == 0:
	case plainText(p) && last >= 0 && plainText(l.Pieces[last]):
		l.Pieces[last].Bytes += p.Bytes
	default:
		l.Pieces = append(l.Pieces, p)
	}
}

// SaveTo keeps the layout in the answer, if it holds anything that must go back.
func (l Layout) SaveTo(a *Answer) error {
	if !slices.ContainsFunc(l.Pieces, func(p Piece) bool { return p.Data != nil }) {
		return nil
	}
	l.Version = layoutVersion
	data, err := codec.Marshal(l)
	a.Reasoning = append(a.Reasoning, data)
	return err
}

// Layout returns the layout that this provider left in m, or an empty one.
func (c *Call) Layout(m llm.Message) Layout {
	for _, data := range c.Reasoning(m) {
		var l Layout
		if codec.Unmarshal(data, &l) == nil && l.Version == layoutVersion {
			return l
		}
	}
	return Layout{}
}

// Replay yields the parts of m in the layout's order, each with the data of its
// piece. The message has the last word, since a program may have edited it: what
// the layout does not account for follows at the end.
func (l Layout) Replay(m llm.Message) iter.Seq2[llm.Part, json.RawMessage] {
	return func(yield func(llm.Part, json.RawMessage) bool) {
		text, others := m.Text(), map[llm.PartType][]llm.Part{}
		for _, p := range m.Parts {
			others[p.Type] = append(others[p.Type], p)
		}
		for _, piece := range l.Pieces {
			part := llm.Part{Type: piece.Type}
			switch rest := others[piece.Type]; {
			case piece.Type == llm.PartReasoning:
			case piece.Type == llm.PartText:
				end := min(max(piece.Bytes, 0), len(text))
				for end < len(text) && !utf8.RuneStart(text[end]) {
					end++
				}
				part.Text, text = text[:end], text[end:]
			case len(rest) == 0:
				continue
			default:
				part, others[piece.Type] = rest[0], rest[1:]
			}
			if !yield(part, piece.Data) {
				return
			}
		}
		if text != "" && !yield(llm.Text(text), nil) {
			return
		}
		for _, p := range slices.Concat(others[llm.PartImage], others[llm.PartAudio], others[llm.PartDocument], others[llm.PartToolCall]) {
			if !yield(p, nil) {
				return
			}
		}
	}
}
