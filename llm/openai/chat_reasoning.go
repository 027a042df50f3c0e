package openai

import (
	"bytes"
	"encoding/json"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/llm/internal/wire"
)

// chatReasoning is the data of a reasoning part from Chat Completions. It is
// saved with conversations, so its fields must keep their meaning.
type chatReasoning struct {
	Message map[string]json.RawMessage `json:"message,omitempty"` // members of the message
	Calls   []json.RawMessage          `json:"calls,omitempty"`   // extra_content of each tool call, or null
	Think   string                     `json:"think,omitempty"`   // the think element before the text
}

// opaqueMembers gathers the members of a message that must go back with it.
type opaqueMembers struct {
	top     fragments
	details []*fragments // OpenRouter's reasoning_details
	lastKey string       // of the last of them
}

// add takes one member of a delta, if it is of that sort.
func (o *opaqueMembers) add(name, value []byte) error {
	switch string(name) {
	case "reasoning_content", "reasoning":
		o.top.add(string(name), value, true)
	case "extra_content", "encrypted_content":
		o.top.add(string(name), value, false)
	case "reasoning_details":
		for detail := range codec.Elements(value) {
			o.addDetail(detail)
			if err := wire.CheckPieces(len(o.details)); err != nil {
				return err
			}
		}
	}
	return nil
}

// addDetail joins the pieces of one block, whose signature covers all of its text.
func (o *opaqueMembers) addDetail(detail []byte) {
	kind := wire.Text(detail, "type")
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
