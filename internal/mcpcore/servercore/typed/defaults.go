package typed

import (
	"bytes"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
)

// Defaults are the values that a schema promises for what is left out. A Go type
// would otherwise turn each of those into its zero. Nil means that there are none.
type Defaults struct {
	own     []byte               // an object of the members that have one
	members map[string]*Defaults // for what lies within a member
	items   *Defaults
}

// DefaultsOf finds the defaults under a schema's properties and items, at any
// depth. It follows no reference, and enters no alternative.
func DefaultsOf(schema []byte) *Defaults {
	if codec.Valid(schema, codec.DefaultMaxDepth) != nil {
		return nil
	}
	return defaultsOf(schema)
}

func defaultsOf(schema []byte) *Defaults {
	if !codec.IsObject(schema) || !bytes.Contains(schema, []byte(`"default"`)) {
		return nil
	}
	d := &Defaults{own: []byte{'{'}, members: map[string]*Defaults{}, items: defaultsOf(codec.Get(schema, "items"))}
	for name, property := range codec.Members(codec.Get(schema, "properties")) {
		if value := codec.Get(property, "default"); !codec.IsNull(value) {
			d.own = append(appendName(d.own, name), value...)
		}
		d.members[string(name)] = defaultsOf(property)
	}
	d.own = append(d.own, '}')
	return d
}

// Apply returns a valid JSON value with what it lacks filled in.
func (d *Defaults) Apply(value []byte) []byte {
	if d == nil {
		return value
	}
	return d.append(nil, value)
}

func (d *Defaults) append(dst, value []byte) []byte {
	switch {
	case d != nil && codec.IsArray(value):
		dst = append(dst, '[')
		for element := range codec.Elements(value) {
			dst = d.items.append(codec.AppendComma(dst), element)
		}
		return append(dst, ']')
	case d != nil && codec.IsObject(value):
		dst = append(dst, '{')
		for name, member := range codec.Members(value) {
			dst = d.members[string(name)].append(appendName(dst, name), member)
		}
		for name, member := range codec.Members(d.own) {
			if codec.Get(value, string(name)) == nil {
				dst = d.members[string(name)].append(appendName(dst, name), member)
			}
		}
		return append(dst, '}')
	}
	return append(dst, value...)
}

func appendName(object, name []byte) []byte {
	return append(codec.AppendString(codec.AppendComma(object), string(name)), ':')
}
