package openai

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/llm/internal/wire"
)

// An assembler puts streamed tool calls together. Services leave out the index
// or the id, count from 1, give every call the same index or id, or repeat the
// name in every fragment, so no one field can be trusted to tell calls apart.
type assembler struct {
	calls   []*partialCall
	byIndex map[string]*partialCall
	byID    map[string]*partialCall
}

type partialCall struct {
	id, name  string
	arguments []byte
	extra     json.RawMessage
}

// add takes one entry of tool_calls. With whole set it is a complete call.
// The keys of offered are the names of the request's tools.
func (a *assembler) add(fragment []byte, whole bool, offered map[string]string) {
	id, name := wire.Text(fragment, "id"), wire.Text(fragment, "function", "name")
	arguments := wire.Arguments(codec.Get(fragment, "function", "arguments"))
	index := codec.Get(fragment, "index")
	if codec.IsNull(index) {
		index = nil
	}

	p := a.find(string(index), id)
	if p != nil && name != "" && name != p.name && (id == "" || id == p.id) && len(p.arguments) == 0 && startsName(offered, p.name+name) {
		name, p.name = "", p.name+name // the name itself comes in pieces
	}
	if whole || p == nil || p.endedBy(id, name, arguments) {
		if id == "" && name == "" && arguments == "" {
			return
		}
		p = &partialCall{}
		a.calls = append(a.calls, p)
	}
	p.id, p.name = cmp.Or(p.id, id), cmp.Or(p.name, name)
	if string(p.arguments) == "{}" && strings.HasPrefix(arguments, "{") {
		p.arguments = nil // that was a placeholder
	}
	p.arguments = append(p.arguments, arguments...)
	if extra := codec.Get(fragment, "extra_content"); !codec.IsNull(extra) {
		p.extra = bytes.Clone(extra)
	}
	if a.byIndex == nil {
		a.byIndex, a.byID = map[string]*partialCall{}, map[string]*partialCall{}
	}
	a.byIndex[string(index)], a.byID[id] = p, p
}

// find returns the call that a fragment most likely continues, or nil.
func (a *assembler) find(index, id string) *partialCall {
	switch {
	case index != "":
		p := a.byIndex[index]
		if p != nil && id != "" && id != p.id && a.byID[id] != nil {
			return a.byID[id]
		}
		return p
	case id != "" && a.byID[id] != nil:
		return a.byID[id]
	case len(a.calls) > 0:
		return a.calls[len(a.calls)-1]
	}
	return nil
}

// endedBy reports whether a fragment starts a call other than p.
func (p *partialCall) endedBy(id, name, arguments string) bool {
	switch {
	case name == "" || p.name == "":
		return false
	case name != p.name || id != "" && p.id != "" && id != p.id:
		return true
	}
	// The same tool again: only a second object after a finished one is a second call.
	return strings.HasPrefix(arguments, "{") && bytes.HasSuffix(p.arguments, []byte("}")) && json.Valid(p.arguments)
}

// awaitsArguments reports whether the last call has no complete arguments yet.
func (a *assembler) awaitsArguments() bool {
	return len(a.calls) > 0 && !json.Valid(a.calls[len(a.calls)-1].arguments)
}

func startsName(offered map[string]string, prefix string) bool {
	for name := range offered {
		if strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return false
}
