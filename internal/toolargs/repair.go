package toolargs

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
)

// Repair mends the two slips that models make most, at any depth of args, which
// is valid JSON.
//
// It removes a null member that the schema has as optional and not nullable:
// models write it for "not given", and servers refuse it. It replaces a string
// with the number, boolean, array or object that the string spells, where the
// schema allows that and allows no string. Every other value keeps its bytes.
func Repair(args, schema []byte) []byte {
	if !suspect(args) || codec.Valid(schema, codec.DefaultMaxDepth) != nil {
		return args
	}
	d := repairer{root: schema, work: 64<<20 + 8*len(args)}
	if out := d.append(nil, args, [][]byte{schema}); d.changed && d.work > 0 {
		return out
	}
	return args
}

// suspect reports whether value may hold something to repair. Most arguments do
// not, and their schema is never read.
func suspect(value []byte) bool {
	for rest := value; ; {
		_, after, found := bytes.Cut(rest, []byte{'"'})
		if !found || len(after) == 0 {
			return bytes.Contains(value, []byte("null"))
		}
		word, _, _ := bytes.Cut(after, []byte{'"'})
		if strings.IndexByte(`-0123456789[{\ `, after[0]) >= 0 || bytes.EqualFold(word, []byte("true")) || bytes.EqualFold(word, []byte("false")) {
			return true
		}
		rest = after
	}
}

type repairer struct {
	root    []byte
	changed bool
	// work is how many bytes may still be read. It ends cycles, and schemas or
	// arguments built to be costly. Validation then has the last word.
	work int
}

// append copies value, which any of the schemas may describe.
func (d *repairer) append(dst, value []byte, schemas [][]byte) []byte {
	if d.work -= len(value); d.work <= 0 { // each level reads all that is below it
		return dst // which is of no use now
	}
	if len(schemas) == 0 || !suspect(value) {
		return append(dst, value...)
	}
	if inner := spelled(value); inner != nil && !d.anyAllows(schemas, "string") && d.anyAllows(schemas, typeOf(inner)) {
		value, d.changed = inner, true
	}
	if !codec.IsObject(value) && !codec.IsArray(value) {
		return append(dst, value...)
	}
	var all []branch
	for _, s := range schemas {
		all = d.branches(all, s, len(schemas) == 1, 0)
	}
	if codec.IsArray(value) {
		dst = append(dst, '[')
		i := 0
		for element := range codec.Elements(value) {
			dst = d.append(codec.AppendComma(dst), element, d.itemSchemas(all, i))
			i++
		}
		return append(dst, ']')
	}
	dst = append(dst, '{')
	for name, member := range codec.Members(value) {
		inner, optional := d.memberSchemas(all, string(name))
		if codec.IsNull(member) && optional && !d.anyAllows(inner, "null") {
			d.changed = true
			continue
		}
		dst = append(codec.AppendString(codec.AppendComma(dst), string(name)), ':')
		dst = d.append(dst, member, inner)
	}
	return append(dst, '}')
}

// spelled returns the JSON inside a string, or nil if value is no such string.
func spelled(value []byte) []byte {
	if !codec.IsString(value) {
		return nil
	}
	inner := bytes.TrimSpace(codec.UnquoteBytes(value))
	if s := string(inner); s == "True" || s == "False" { // as Python writes them
		return bytes.ToLower(inner)
	}
	if codec.IsString(inner) || check(inner) != nil {
		return nil
	}
	return inner
}

// typeOf names the type of a value as JSON Schema does. Whether a number is an
// integer is left to validation.
func typeOf(value []byte) string {
	switch value[0] {
	case '"':
		return "string"
	case '{':
		return "object"
	case '[':
		return "array"
	case 't', 'f':
		return "boolean"
	case 'n':
		return "null"
	}
	return "number"
}

// A branch is a schema that applies to a value for certain, or as one of several.
type branch struct {
	schema  []byte
	certain bool
}

const (
	maxSchemaDepth = 32
	visitCost      = 512 // in units of work, however small the schema
)

func (d *repairer) branches(all []branch, schema []byte, certain bool, depth int) []branch {
	if d.work -= visitCost; schema == nil || depth > maxSchemaDepth || d.work <= 0 {
		return all
	}
	all = d.branches(append(all, branch{schema, certain}), d.target(schema), certain, depth+1)
	for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
		for member := range codec.Elements(d.get(schema, keyword)) {
			all = d.branches(all, member, certain && keyword == "allOf", depth+1)
		}
	}
	return all
}

func (d *repairer) memberSchemas(all []branch, name string) (schemas [][]byte, optional bool) {
	required := false
	for _, b := range all {
		needed := has(d.get(b.schema, "required"), func(v []byte) bool { return codec.Unquote(v) == name })
		required = required || needed && b.certain
		s := d.get(b.schema, "properties", name)
		if rest := d.get(b.schema, "additionalProperties"); s == nil && codec.IsObject(rest) && d.get(b.schema, "patternProperties") == nil {
			s = rest
		}
		if s != nil {
			schemas, optional = append(schemas, s), optional || !needed
		}
	}
	return schemas, optional && !required
}

func (d *repairer) itemSchemas(all []branch, i int) (schemas [][]byte) {
	for _, b := range all {
		items := d.get(b.schema, "items")
		tuple := d.get(b.schema, "prefixItems")
		if codec.IsArray(items) {
			tuple, items = items, nil
		}
		if members := slices.Collect(codec.Elements(tuple)); i < len(members) {
			items = members[i]
		}
		if items != nil {
			schemas = append(schemas, items)
		}
	}
	return schemas
}

func (d *repairer) anyAllows(schemas [][]byte, kind string) bool {
	return slices.ContainsFunc(schemas, func(s []byte) bool { return d.allows(s, kind, 0) })
}

// allows reports whether schema allows values of a kind that typeOf names, and
// says yes when in doubt.
func (d *repairer) allows(schema []byte, kind string, depth int) bool {
	if d.work -= visitCost; !codec.IsObject(schema) || depth > maxSchemaDepth || d.work <= 0 {
		return string(schema) != "false"
	}
	if kind == "null" && string(d.get(schema, "nullable")) == "true" { // OpenAPI's way to say so
		return true
	}
	names := func(v []byte) bool {
		name := codec.Unquote(v)
		return name == kind || name == "integer" && kind == "number"
	}
	is := func(v []byte) bool { return typeOf(v) == kind }
	allows := func(s []byte) bool { return d.allows(s, kind, depth+1) }
	for keyword, value := range codec.Members(schema) {
		ok := true
		switch string(keyword) {
		case "type":
			ok = names(value) || has(value, names)
		case "enum":
			ok = has(value, is)
		case "const":
			ok = is(value)
		case "anyOf", "oneOf":
			ok = has(value, allows)
		case "allOf":
			ok = !has(value, func(s []byte) bool { return !allows(s) })
		}
		if !ok {
			return false
		}
	}
	return allows(d.target(schema))
}

// target returns what the schema's $ref points to within the document, or nil.
func (d *repairer) target(schema []byte) []byte {
	pointer, local := strings.CutPrefix(codec.Unquote(d.get(schema, "$ref")), "#")
	if !local || pointer != "" && pointer[0] != '/' {
		return nil
	}
	at := d.root
	for _, token := range strings.Split(pointer, "/")[1:] {
		members := slices.Collect(codec.Elements(at))
		at = d.get(at, strings.ReplaceAll(strings.ReplaceAll(token, "~1", "/"), "~0", "~"))
		if i, err := strconv.Atoi(token); err == nil && 0 <= i && i < len(members) {
			at = members[i]
		}
	}
	return at
}

func (d *repairer) get(schema []byte, path ...string) []byte {
	if d.work -= len(schema); d.work <= 0 {
		return nil
	}
	return codec.Get(schema, path...)
}

func has(array []byte, match func([]byte) bool) bool {
	for element := range codec.Elements(array) {
		if match(element) {
			return true
		}
	}
	return false
}
