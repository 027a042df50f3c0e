package script

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
)

// A schema is written out to this depth and this many subschemas, with about
// this many bytes copied from it. The rest is unknown: references could make it endless.
const (
	typeDepth = 16
	typeNodes = 1000
	typeBytes = 32 << 10
	unknown   = "unknown"
)

var identifier = regexp.MustCompile(`^[A-Za-z_$][A-Za-z0-9_$]*$`)

// typeOf gives a JSON Schema as a TypeScript type, for a model to read. If said
// is not nil, it collects the members' comments, and none is written twice.
func typeOf(schema []byte, said map[string]bool) string {
	if codec.Valid(schema, codec.DefaultMaxDepth) != nil {
		return unknown
	}
	w := typeWriter{root: schema, open: []string{"#"}, said: said}
	return w.write(schema, 0)
}

type typeWriter struct {
	root         []byte
	open         []string // the references that are being written
	said         map[string]bool
	nodes, bytes int
}

func (w *typeWriter) write(schema []byte, depth int) string {
	if w.nodes++; w.nodes > typeNodes || w.bytes > typeBytes || depth > typeDepth {
		return unknown
	}
	k := keywordsOf(schema)
	if value := k["const"]; value != nil {
		return w.copy(value)
	}
	if values := slices.Collect(codec.Elements(k["enum"])); len(values) > 0 {
		return union(values, w.copy)
	}
	below := func(schema []byte) string { return w.write(schema, depth+1) }
	all := []string{
		w.reference(codec.Unquote(k["$ref"]), depth),
		union(k.types(), func(name string) string { return w.named(name, k, depth) }),
		union(slices.Collect(codec.Elements(k["anyOf"])), below),
		union(slices.Collect(codec.Elements(k["oneOf"])), below),
	}
	for part := range codec.Elements(k["allOf"]) {
		all = append(all, below(part))
	}
	text := intersection(all)
	if string(k["nullable"]) == "true" && text != unknown {
		text += " | null"
	}
	return text
}

func (w *typeWriter) copy(value []byte) string {
	w.bytes += len(value)
	return string(codec.AppendRaw(nil, value))
}

func (w *typeWriter) reference(ref string, depth int) string {
	pointer, err := url.PathUnescape(ref)
	if err != nil || !strings.HasPrefix(pointer, "#/") || slices.Contains(w.open, ref) {
		return unknown
	}
	target := w.root
	for token := range strings.SplitSeq(pointer[2:], "/") {
		if i, err := strconv.Atoi(token); err == nil && codec.IsArray(target) {
			elements := slices.Collect(codec.Elements(target))
			if i < 0 || i >= len(elements) {
				return unknown
			}
			target = elements[i]
		} else {
			target = codec.Get(target, strings.ReplaceAll(strings.ReplaceAll(token, "~1", "/"), "~0", "~"))
		}
	}
	w.open = append(w.open, ref)
	defer func() { w.open = w.open[:len(w.open)-1] }()
	return w.write(target, depth+1)
}

func (w *typeWriter) named(name string, k keywords, depth int) string {
	switch name {
	case "string", "number", "boolean", "null":
		return name
	case "integer":
		return "number"
	case "object":
		return w.object(k, depth)
	case "array":
		return w.array(k, depth)
	}
	return unknown
}

func (w *typeWriter) array(k keywords, depth int) string {
	tuple := k["prefixItems"]
	if codec.IsArray(k["items"]) { // draft 7
		tuple = k["items"]
	}
	if tuple == nil {
		return group(w.write(k["items"], depth+1)) + "[]"
	}
	var items []string
	for item := range codec.Elements(tuple) {
		items = append(items, w.write(item, depth+1))
	}
	return "[" + strings.Join(items, ", ") + "]"
}

func (w *typeWriter) object(k keywords, depth int) string {
	required := map[string]bool{}
	for name := range codec.Elements(k["required"]) {
		required[codec.Unquote(name)] = true
	}
	var members []string
	for name, schema := range codec.Members(k["properties"]) {
		if w.nodes > typeNodes || w.bytes > typeBytes {
			members = append(members, "[more: string]: unknown")
			break
		}
		member := key(string(name))
		if !required[string(name)] {
			member += "?"
		}
		remark := comment(keywordsOf(schema).remarks())
		if w.said[remark+member] {
			remark = ""
		} else if w.said != nil {
			w.said[remark+member] = true
		}
		w.bytes += len(member) + len(remark)
		members = append(members, remark+member+": "+w.write(schema, depth+1))
	}
	if others := k["additionalProperties"]; codec.IsObject(others) || k["properties"] == nil && string(others) != "false" {
		members = append(members, "[key: string]: "+w.write(others, depth+1))
	}
	return "{" + strings.Join(members, "; ") + "}"
}

// keywords are the members of one schema.
type keywords map[string][]byte

func keywordsOf(schema []byte) keywords {
	k := keywords{}
	for name, value := range codec.Members(schema) {
		k[string(name)] = value
	}
	return k
}

func (k keywords) types() (names []string) {
	for name := range codec.Elements(k["type"]) {
		names = append(names, codec.Unquote(name))
	}
	switch {
	case codec.IsString(k["type"]):
		return []string{codec.Unquote(k["type"])}
	case names == nil && k["properties"] != nil:
		return []string{"object"}
	case names == nil && k["items"] != nil:
		return []string{"array"}
	}
	return names
}

// remarks says in words what a type cannot.
func (k keywords) remarks() string {
	text := codec.Unquote(k["description"])
	for _, name := range []string{"default", "format", "pattern", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minItems", "maxItems", "maxLength"} {
		if value := k[name]; !codec.IsNull(value) {
			text += " @" + name + " " + string(value)
		}
	}
	return text
}

func union[T any](choices []T, write func(T) string) string {
	var types []string
	seen := map[string]bool{}
	for _, choice := range choices {
		if t := write(choice); !seen[t] {
			types, seen[t] = append(types, t), true
		}
	}
	if seen[unknown] {
		return unknown
	}
	return cmp.Or(strings.Join(types, " | "), unknown)
}

func intersection(types []string) string {
	types = slices.DeleteFunc(types, func(t string) bool { return t == unknown })
	if len(types) > 1 {
		for i, t := range types {
			types[i] = group(t)
		}
	}
	return cmp.Or(strings.Join(types, " & "), unknown)
}

// group puts in brackets what might be a union or an intersection.
func group(t string) string {
	if strings.Contains(t, " | ") || strings.Contains(t, " & ") {
		return "(" + t + ")"
	}
	return t
}

func key(name string) string {
	if identifier.MatchString(name) {
		return name
	}
	return string(codec.AppendString(nil, name))
}

// comment puts a server's text on one line, in a comment that it cannot close.
func comment(text string) string {
	if text = strings.Join(strings.Fields(text), " "); text == "" {
		return ""
	}
	return "/** " + strings.ReplaceAll(text, "*/", `*\/`) + " */ "
}
