package agent

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
)

// dropNulls removes, at any depth, the null members of args that the schema has
// as optional and not nullable. Models write them for "not given", and servers
// refuse them. Every other value keeps its bytes. Both inputs are valid JSON.
func dropNulls(args, schema []byte) []byte {
	if !bytes.Contains(args, []byte("null")) {
		return args
	}
	d := nullDropper{root: schema, work: 64 << 20}
	if out := d.append(nil, args, [][]byte{schema}); d.work > 0 {
		return out
	}
	return args
}

type nullDropper struct {
	root []byte
	// work is how many bytes of schema may still be read. It ends cycles and
	// schemas built to be costly, and validation then has the last word.
	work int
}

// append copies value, which any of the schemas may describe.
func (d *nullDropper) append(dst, value []byte, schemas [][]byte) []byte {
	if !codec.IsObject(value) && !codec.IsArray(value) || !bytes.Contains(value, []byte("null")) || len(schemas) == 0 {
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
		if codec.IsNull(member) && optional && !slices.ContainsFunc(inner, func(s []byte) bool { return d.nullable(s, 0) }) {
			continue
		}
		dst = append(codec.AppendString(codec.AppendComma(dst), string(name)), ':')
		dst = d.append(dst, member, inner)
	}
	return append(dst, '}')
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

func (d *nullDropper) branches(all []branch, schema []byte, certain bool, depth int) []branch {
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

func (d *nullDropper) memberSchemas(all []branch, name string) (schemas [][]byte, optional bool) {
	required := false
	for _, b := range all {
		needed := has(d.get(b.schema, "required"), func(v []byte) bool { return codec.Unquote(v) == name })
		required = required || needed && b.certain
		s := d.get(b.schema, "properties", name)
		if rest := d.get(b.schema, "additionalProperties"); s == nil && codec.IsObject(rest) {
			s = rest
		}
		if s != nil {
			schemas, optional = append(schemas, s), optional || !needed
		}
	}
	return schemas, optional && !required
}

func (d *nullDropper) itemSchemas(all []branch, i int) (schemas [][]byte) {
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

// nullable reports whether schema allows null, and says yes when in doubt.
func (d *nullDropper) nullable(schema []byte, depth int) bool {
	if d.work -= visitCost; !codec.IsObject(schema) || depth > maxSchemaDepth || d.work <= 0 {
		return string(schema) != "false"
	}
	isNullType := func(v []byte) bool { return codec.Unquote(v) == "null" }
	allows := func(s []byte) bool { return d.nullable(s, depth+1) }
	for keyword, value := range codec.Members(schema) {
		ok := true
		switch string(keyword) {
		case "type":
			ok = isNullType(value) || has(value, isNullType)
		case "enum":
			ok = has(value, codec.IsNull)
		case "const":
			ok = codec.IsNull(value)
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
func (d *nullDropper) target(schema []byte) []byte {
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

func (d *nullDropper) get(schema []byte, path ...string) []byte {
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
