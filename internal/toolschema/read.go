package toolschema

import (
	"bytes"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

// A reader turns a parsed schema into nodes.
type reader struct {
	doc     value
	dialect Dialect
	levels  int // how many references may be inlined within one another
	budget  int // bytes that may still be produced; reading stops below zero

	inlining []string          // the references being inlined
	names    map[string]string // the name in $defs of each reference that is kept
	taken    map[string]bool   // those names
	kept     []string          // those references, in order of discovery
}

func (r *reader) readRoot() *node {
	r.names, r.taken = map[string]string{}, map[string]bool{}
	root := r.read(r.doc, true)
	for i := 0; i < len(r.kept); i++ { // reading a definition may find more
		target, _ := r.doc.resolve(r.kept[i])
		root.defs = append(root.defs, property{r.names[r.kept[i]], r.read(target, false)})
	}
	return root
}

// read reads one schema. With open set, the caller needs to see its properties,
// so a reference here is inlined in every dialect.
func (r *reader) read(v value, open bool) *node {
	n := &node{}
	if r.budget -= 16; r.budget < 0 {
		return n
	}
	if v.kind == '"' { // a type's name in place of a schema
		n.types = readTypes(v)
		return n
	}
	r.readKeywords(n, v)
	r.readObject(n, v)
	r.readArray(n, v)
	for _, keyword := range []string{"anyOf", "oneOf"} {
		if branches := v.members[keyword].elements; len(branches) > 0 {
			merge(n, &node{anyOf: r.readAll(branches, open)})
		}
	}
	parts := v.members["allOf"].elements
	for _, part := range r.readAll(parts[:min(len(parts), maxParts)], true) {
		merge(n, part)
	}
	if ref := v.members["$ref"]; ref.kind == '"' {
		merge(n, r.follow(ref.text, open || len(n.properties) > 0))
	}
	inferTypes(n)
	if r.dialect == Portable && !open && len(n.properties) == 0 && len(n.anyOf) == 0 && n.is("object") && n.additional == nil {
		// A grammar takes empty properties to mean that only {} is allowed.
		n.additional = &node{}
	}
	return n
}

func (r *reader) readAll(list []value, open bool) []*node {
	var nodes []*node
	for _, v := range list {
		if r.budget >= 0 && v.kind != 'f' {
			nodes = append(nodes, r.read(v, open))
		}
	}
	return nodes
}

func (r *reader) readKeywords(n *node, v value) {
	n.types = readTypes(v.members["type"])
	if v.members["nullable"].kind == 't' && !n.allows("null") {
		n.types = append(n.types, "null")
	}
	n.description = v.members["description"].text
	for _, choice := range v.members["enum"].elements {
		n.enum = append(n.enum, compact(choice.raw))
	}
	if only, ok := v.members["const"]; ok {
		n.enum = [][]byte{compact(only.raw)}
	}
	n.enum = unique(n.enum, func(raw []byte) string { return string(raw) })
	for _, keyword := range []string{"type", "description", "enum", "const", "required", "$ref"} {
		r.budget -= len(v.members[keyword].raw)
	}
	r.budget -= len(v.names)
	for _, keyword := range v.names {
		if member := v.members[keyword]; wellFormed(keyword, member) {
			n.set(keyword, compact(member.raw))
			r.budget -= len(member.raw)
		}
	}
	// Draft 4 marks a bound as exclusive with a flag beside it.
	for bound, exclusive := range map[string]string{"minimum": "exclusiveMinimum", "maximum": "exclusiveMaximum"} {
		if raw, ok := n.keywords[bound]; ok && v.members[exclusive].kind == 't' {
			n.set(exclusive, raw)
			delete(n.keywords, bound)
		}
	}
	if !r.safePattern(v.members["pattern"].text) {
		n.demote("pattern")
	}
}

// wellFormed reports whether keyword is one that holds no schema, and v is fit for it.
func wellFormed(keyword string, v value) bool {
	switch keyword {
	case "title", "format", "pattern":
		return v.kind == '"'
	case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum":
		return v.kind == '0'
	case "multipleOf":
		return v.kind == '0' && bytes.ContainsAny(v.raw, "123456789") && !bytes.ContainsAny(v.raw, "-eE")
	case "minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties":
		return v.kind == '0' && !bytes.ContainsAny(v.raw, "-.eE")
	case "uniqueItems", "deprecated":
		return v.kind == 't' || v.kind == 'f'
	case "examples":
		return v.kind == '['
	}
	return keyword == "default"
}

// safePattern reports whether providers' regular expression engines, which all
// differ, can be trusted to take the pattern.
func (r *reader) safePattern(pattern string) bool {
	if pattern == "" || strings.Contains(pattern, `\p`) || strings.Contains(pattern, `\P`) || strings.Contains(pattern, "(?<") {
		return false
	}
	if r.dialect == Portable && (pattern[0] != '^' || !strings.HasSuffix(pattern, "$")) {
		return false
	}
	_, err := regexp.Compile(pattern)
	return err == nil
}

func readTypes(v value) []string {
	var types []string
	for _, t := range append([]value{v}, v.elements...) {
		switch name := strings.ToLower(t.text); name {
		case "object", "array", "string", "number", "integer", "boolean", "null":
			types = append(types, name)
		}
	}
	return uniqueStrings(types)
}

func (r *reader) readObject(n *node, v value) {
	for _, name := range v.members["required"].elements {
		if name.kind == '"' {
			n.required = append(n.required, name.text)
		}
	}
	properties := v.members["properties"]
	for _, name := range properties.names {
		p := properties.members[name]
		if r.budget -= 1 + len(name); r.budget < 0 {
			return
		}
		if p.kind == 'f' {
			continue
		}
		n.properties = append(n.properties, property{name, r.read(p, false)})
		if p.members["required"].kind == 't' { // draft 3
			n.required = append(n.required, name)
		}
	}
	n.required = uniqueStrings(n.required)
	if _, ok := v.members["patternProperties"]; ok {
		return // it is dropped, and the names that it matches must stay allowed
	}
	switch additional := v.members["additionalProperties"]; additional.kind {
	case 'f':
		n.closed = true
	case '{', 't':
		n.additional = r.read(additional, false)
	}
}

func (r *reader) readArray(n *node, v value) {
	items := v.members["items"]
	// A tuple becomes a list of any of its members.
	members := slices.Concat(v.members["prefixItems"].elements, items.elements)
	if items.kind == '{' || items.kind == '"' {
		members = append(members, items)
	}
	if len(members) > 0 {
		n.items = either(r.readAll(members, false))
	}
}

// follow returns what stands for a reference: a new one into $defs, its target,
// or where inlining has to end, the target's type alone.
func (r *reader) follow(ref string, open bool) *node {
	r.budget -= len(r.doc.members["$defs"].names) / 16 // resolving may search them
	target, ok := r.doc.resolve(ref)
	if !ok {
		return &node{unresolved: true}
	}
	if !open && (r.dialect == OpenAI || r.dialect == Anthropic) {
		return &node{ref: "#/$defs/" + r.keep(ref)}
	}
	// A recursive type is shown twice, so that the model sees it recur.
	first := slices.Index(r.inlining, ref)
	if len(r.inlining) >= r.levels || first >= 0 && slices.Contains(r.inlining[first+1:], ref) {
		r.budget -= len(target.members["type"].raw)
		return &node{types: readTypes(target.members["type"])}
	}
	r.inlining = append(r.inlining, ref)
	defer func() { r.inlining = r.inlining[:len(r.inlining)-1] }()
	return r.read(target, open)
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9_.-]`)

// keep returns the name in $defs for the target of ref.
func (r *reader) keep(ref string) string {
	name, ok := r.names[ref]
	if ok {
		return name
	}
	name = notInName.ReplaceAllString(path.Base(ref), "_")
	for r.taken[name] {
		name = fmt.Sprintf("%s_%d", name, len(r.kept))
	}
	r.names[ref], r.taken[name], r.kept = name, true, append(r.kept, ref)
	return name
}

// inferTypes gives a node that names no type the one that its keywords imply.
func inferTypes(n *node) {
	switch {
	case len(n.types) > 0:
	case len(n.properties) > 0 || len(n.required) > 0 || n.additional != nil:
		n.types = []string{"object"}
	case n.items != nil:
		n.types = []string{"array"}
	default:
		for _, choice := range n.enum {
			n.types = append(n.types, typeOf(choice))
		}
		n.types = uniqueStrings(n.types)
	}
}

func typeOf(raw []byte) string {
	switch raw[0] {
	case '{':
		return "object"
	case '[':
		return "array"
	case '"':
		return "string"
	case 't', 'f':
		return "boolean"
	case 'n':
		return "null"
	}
	return "number"
}
