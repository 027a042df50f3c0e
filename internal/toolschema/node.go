package toolschema

import (
	"bytes"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// A node is a schema, reduced to what providers understand.
type node struct {
	types       []string // empty for any type
	description string
	enum        [][]byte
	keywords    map[string][]byte // those that hold no schema, as JSON
	properties  []property
	required    []string
	closed      bool  // additionalProperties is false
	additional  *node // additionalProperties is a schema
	items       *node
	anyOf       []*node
	ref         string
	defs        []property
	unresolved  bool // stands for a reference that leads nowhere
}

type property struct {
	name   string
	schema *node
}

func (n *node) is(typ string) bool     { return slices.Contains(n.types, typ) }
func (n *node) allows(typ string) bool { return len(n.types) == 0 || n.is(typ) }

func (n *node) set(keyword string, raw []byte) {
	if n.keywords == nil {
		n.keywords = map[string][]byte{}
	}
	n.keywords[keyword] = raw
}

// hint tells the model in words what the dialect has no keyword for.
func (n *node) hint(text string) {
	if n.description != "" {
		n.description += " "
	}
	n.description += "(" + text + ")"
}

// demote turns a keyword into a hint.
func (n *node) demote(keyword string) {
	if raw, ok := n.keywords[keyword]; ok {
		n.hint(keyword + ": " + string(raw))
		delete(n.keywords, keyword)
	}
}

// demoteAll turns each keyword into a hint, except those for which keep, which
// may be nil, is true. A title or a default of null tells the model nothing.
func (n *node) demoteAll(keep func(keyword, raw string) bool) {
	for _, keyword := range slices.Sorted(maps.Keys(n.keywords)) {
		raw := string(n.keywords[keyword])
		switch {
		case keyword == "title", keyword == "default" && raw == "null":
			delete(n.keywords, keyword)
		case keep == nil || !keep(keyword, raw):
			n.demote(keyword)
		}
	}
}

// walk visits n and every schema within it.
func (n *node) walk(visit func(*node)) {
	if n == nil {
		return
	}
	visit(n)
	for _, p := range slices.Concat(n.properties, n.defs) {
		p.schema.walk(visit)
	}
	for _, child := range append([]*node{n.items, n.additional}, n.anyOf...) {
		child.walk(visit)
	}
}

func (n *node) append(b []byte) []byte {
	b = append(b, '{')
	if n.ref != "" {
		b = appendString(appendName(b, "$ref"), n.ref)
	}
	if len(n.types) == 1 {
		b = appendString(appendName(b, "type"), n.types[0])
	} else {
		b = appendList(b, "type", n.types, appendString)
	}
	if n.description != "" {
		b = appendString(appendName(b, "description"), n.description)
	}
	b = appendList(b, "enum", n.enum, appendRaw)
	for _, keyword := range slices.Sorted(maps.Keys(n.keywords)) {
		b = appendRaw(appendName(b, keyword), n.keywords[keyword])
	}
	if n.is("object") {
		b = appendProperties(appendName(b, "properties"), n.properties)
		b = appendList(b, "required", n.required, appendString)
		if n.closed {
			b = append(appendName(b, "additionalProperties"), "false"...)
		} else if n.additional != nil {
			b = n.additional.append(appendName(b, "additionalProperties"))
			if start, empty := bytes.CutSuffix(b, []byte("{}")); empty {
				b = append(start, "true"...)
			}
		}
	}
	if n.is("array") {
		if b = appendName(b, "items"); n.items == nil {
			b = append(b, "{}"...)
		} else {
			b = n.items.append(b)
		}
	}
	b = appendList(b, "anyOf", n.anyOf, func(b []byte, branch *node) []byte { return branch.append(b) })
	if len(n.defs) > 0 {
		b = appendProperties(appendName(b, "$defs"), n.defs)
	}
	return append(b, '}')
}

func appendProperties(b []byte, properties []property) []byte {
	b = append(b, '{')
	for _, p := range properties {
		b = p.schema.append(appendName(b, p.name))
	}
	return append(b, '}')
}

// appendList appends a member that holds a list, unless the list is empty.
func appendList[T any](b []byte, name string, list []T, appendOne func([]byte, T) []byte) []byte {
	if len(list) == 0 {
		return b
	}
	b = append(appendName(b, name), '[')
	for _, element := range list {
		b = append(appendOne(b, element), ',')
	}
	b[len(b)-1] = ']'
	return b
}

func appendName(b []byte, name string) []byte {
	if b[len(b)-1] != '{' {
		b = append(b, ',')
	}
	return append(appendString(b, name), ':')
}

func appendString(b []byte, s string) []byte {
	b, _ = jsontext.AppendQuote(b, s) // invalid UTF-8 is reported, but also replaced
	return b
}

func appendRaw(b, raw []byte) []byte { return append(b, raw...) }

func compact(raw []byte) []byte {
	v := jsontext.Value(bytes.Clone(raw))
	_ = v.Compact() // raw has been parsed already
	return v
}

// unique drops the elements whose key has been seen before.
func unique[T any](list []T, key func(T) string) []T {
	seen := make(map[string]bool, len(list))
	return slices.DeleteFunc(list, func(element T) bool {
		k := key(element)
		repeated := seen[k]
		seen[k] = true
		return repeated
	})
}

func uniqueStrings(list []string) []string {
	return unique(list, func(s string) string { return s })
}
