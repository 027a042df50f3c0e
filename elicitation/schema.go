package elicitation

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/patchbay/patchbay/mcp"
)

// No person fills in more than this, and the bounds keep parsing cheap.
const (
	maxSchemaBytes = 1 << 20
	maxFields      = 256
	maxOptions     = 4096
	maxIndirection = 8
	maxReadBytes   = 8 << 20 // references let every field read the whole schema again
)

// ParseForm reads a request in form mode. [Handler.Handle] calls it; use it
// directly to show a question that was stored.
//
// Beyond the protocol's flat schemas it understands what schema generators
// make of them: nullable types, local references and options that are not
// strings. An optional field that it cannot represent is left out, and a
// required one is an [*mcp.Error]. A default that breaks its own field's rules
// is dropped.
func ParseForm(req *Request) (*Form, error) {
	if req == nil || req.Params == nil {
		return nil, invalid("no parameters")
	}
	form := &Form{Request: *req, Message: req.Params.Message, Fields: []Field{}, defaults: map[string]any{}}
	raw := req.Params.RequestedSchema
	if len(raw) == 0 {
		return form, nil
	}
	if len(raw) > maxSchemaBytes {
		return nil, tooLarge("bytes in a form's schema", maxSchemaBytes)
	}
	var root rootSchema
	if err := json.Unmarshal(raw, &root); err != nil {
		return nil, invalid("requestedSchema: %v", err)
	}
	if root.Type != "" && root.Type != "object" {
		return nil, invalid("requestedSchema is not an object schema")
	}
	if len(root.Properties) > maxFields {
		return nil, tooLarge("fields in a form", maxFields)
	}
	for _, p := range root.Properties {
		required := slices.Contains(root.Required, p.name)
		field, err := root.field(p)
		switch {
		case root.read > maxReadBytes:
			return nil, tooLarge("bytes read of a form's schema, through its references", maxReadBytes)
		case len(field.Options) > maxOptions:
			return nil, tooLarge("options in a form field", maxOptions)
		case err != nil && required:
			return nil, invalid("required field %q: %v", p.name, err)
		case err == nil && !slices.ContainsFunc(form.Fields, func(f Field) bool { return f.Name == p.name }):
			field.Required, form.defaults[p.name] = required, field.Default
			form.Fields = append(form.Fields, field)
		}
	}
	return form, nil
}

func tooLarge(limit string, most int64) error {
	err := &mcp.LimitError{Limit: limit, Max: most}
	return &refusal{wire: invalid("%v", err), limit: err}
}

// refusal is both the error for the server and the limit that caused it.
type refusal struct{ wire, limit error }

func (r *refusal) Error() string   { return r.wire.Error() }
func (r *refusal) Unwrap() []error { return []error{r.wire, r.limit} }

type rootSchema struct {
	Type        string                     `json:"type"`
	Properties  properties                 `json:"properties"`
	Required    []string                   `json:"required"`
	Defs        map[string]json.RawMessage `json:"$defs"`
	Definitions map[string]json.RawMessage `json:"definitions"`

	read int // the bytes that resolve has been given
}

type property struct {
	name   string
	schema json.RawMessage
}

// properties keeps an object's members in order, as a map would not.
type properties []property

func (ps *properties) UnmarshalJSON(data []byte) error {
	dec := json.NewDecoder(bytes.NewReader(data))
	if open, err := dec.Token(); err != nil || open != nil && open != json.Delim('{') {
		return errors.New("properties is not an object")
	}
	for dec.More() {
		name, err := dec.Token()
		if err != nil {
			return err
		}
		p := property{name: fmt.Sprint(name)}
		if err := dec.Decode(&p.schema); err != nil {
			return err
		}
		*ps = append(*ps, p)
	}
	return nil
}

// node is the schema of a field, of its items, or of one option.
type node struct {
	Ref                                 string `json:"$ref"`
	Type                                json.RawMessage
	Title, Description, Format, Pattern string
	Default, Const, Items               json.RawMessage
	Enum, OneOf, AnyOf, AllOf           []json.RawMessage
	EnumNames                           []string

	Minimum, Maximum, ExclusiveMinimum, ExclusiveMaximum *float64
	MinLength, MaxLength, MinItems, MaxItems             *float64
}

// typeName returns the node's one type besides null, or "".
func (n *node) typeName() string {
	if names, ok := decodeAs[[]string](n.Type); ok {
		return strings.Join(slices.DeleteFunc(names, func(s string) bool { return s == "null" }), " or ")
	}
	name, _ := decodeAs[string](n.Type)
	return name
}

// resolve decodes a schema, looking through a local reference and through a
// union or intersection with one real member. Outer keywords win over inner.
func (r *rootSchema) resolve(raw json.RawMessage, depth int) (node, error) {
	var n node
	if r.read += len(raw); r.read > maxReadBytes {
		return n, errors.New("it is too costly to read")
	}
	if err := json.Unmarshal(raw, &n); err != nil {
		return n, errors.New("its schema is malformed")
	}
	members := slices.DeleteFunc(slices.Concat(n.OneOf, n.AnyOf, n.AllOf), func(m json.RawMessage) bool {
		member, _ := decodeAs[node](m)
		return member.typeName() == "null"
	})
	var inner json.RawMessage
	if name, ok := strings.CutPrefix(n.Ref, "#/$defs/"); ok {
		inner = r.Defs[name]
	} else if name, ok := strings.CutPrefix(n.Ref, "#/definitions/"); ok {
		inner = r.Definitions[name]
	} else if len(members) == 1 {
		if only, _ := decodeAs[node](members[0]); only.Const == nil {
			inner = members[0]
		}
	}
	if inner == nil {
		n.OneOf = members
		return n, nil
	}
	if depth == maxIndirection {
		return n, errors.New("its schema refers to itself or nests too deeply")
	}
	n, err := r.resolve(inner, depth+1)
	if err != nil {
		return n, err
	}
	options := n.OneOf
	n.OneOf = nil // or decoding would write into options
	err = json.Unmarshal(raw, &n)
	n.OneOf = options
	return n, err
}

func (r *rootSchema) field(p property) (Field, error) {
	n, err := r.resolve(p.schema, 0)
	if err != nil {
		return Field{}, err
	}
	f := Field{Name: p.name, Title: cmp.Or(n.Title, p.name), Description: n.Description, Options: n.options()}
	switch name := n.typeName(); {
	case name == "array":
		items, err := r.resolve(n.Items, 0)
		if err != nil {
			return f, err
		}
		f.Kind, f.Options, f.Min, f.Max = MultiChoice, items.options(), n.MinItems, n.MaxItems
		if len(f.Options) == 0 && items.typeName() != "string" {
			return f, errors.New("its items are neither options nor text")
		}
	case len(f.Options) > 0:
		f.Kind = Choice
	case name == "string":
		f.Kind, f.Format, f.Pattern, f.Min, f.Max = Text, n.Format, n.Pattern, n.MinLength, n.MaxLength
	case name == "number" || name == "integer":
		f.Kind = Kind(name)
		f.Min = cmp.Or(inclusive(n.ExclusiveMinimum, f.Kind, +1), n.Minimum)
		f.Max = cmp.Or(inclusive(n.ExclusiveMaximum, f.Kind, -1), n.Maximum)
	case name == "boolean":
		f.Kind = Boolean
	default:
		return f, fmt.Errorf("a form cannot hold type %q", name)
	}
	if value, ok := f.decode(n.Default); ok && len(f.Options) <= maxOptions && f.Check(value) == nil {
		f.Default = value
	}
	return f, nil
}

// inclusive returns the first value beyond an exclusive bound.
func inclusive(bound *float64, kind Kind, sign float64) *float64 {
	switch {
	case bound == nil:
		return nil
	case kind == Integer:
		return new(sign * (math.Floor(sign**bound) + 1))
	}
	return new(math.Nextafter(*bound, sign*math.MaxFloat64))
}

func (n *node) options() []Option {
	var options []Option
	add := func(raw json.RawMessage, title string) {
		if value, ok := scalar(raw); ok {
			o := Option{Value: value, Title: cmp.Or(title, value)}
			if raw[0] != '"' {
				o.literal = value
			}
			options = append(options, o)
		}
	}
	add(n.Const, "")
	for i, raw := range n.Enum {
		if i < len(n.EnumNames) {
			add(raw, n.EnumNames[i])
		} else {
			add(raw, "")
		}
	}
	for _, raw := range n.OneOf {
		member, _ := decodeAs[node](raw)
		add(member.Const, member.Title)
		for _, value := range member.Enum {
			add(value, "")
		}
	}
	return options
}
