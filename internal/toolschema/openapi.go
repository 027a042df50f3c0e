package toolschema

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
)

// toOpenAPI rewrites a node without references for Gemini, which wants one type
// on each node, a flag in place of the null type, only strings in an enum, and
// nothing beside anyOf.
func toOpenAPI(n *node) *node {
	var branches []*node
	nullable := false
	for _, branch := range split(n) {
		if branch.is("null") {
			nullable = true
		} else {
			branches = append(branches, branch)
		}
	}
	if len(branches) == 0 {
		branches = []*node{{types: []string{"string"}, description: n.description}}
		branches[0].hint("must be null")
	}
	for i, branch := range branches {
		if i > 0 && branch.description == n.description {
			branch.description = "" // once is enough
		}
		restrict(branch)
		if nullable {
			branch.set("nullable", []byte("true"))
		}
	}
	return either(branches)
}

// split returns the alternatives of n, each with a single type.
func split(n *node) []*node {
	if len(n.anyOf) > 0 && len(n.properties) > 0 {
		flatten(n)
	}
	var branches []*node
	if len(n.anyOf) > 0 {
		first := slices.IndexFunc(n.anyOf, func(b *node) bool { return len(b.types) != 1 || !b.is("null") })
		for i, branch := range n.anyOf {
			shared := &node{types: n.types}
			// The rest goes to one branch only. A copy in each would let nested
			// alternatives grow exponentially.
			if i == first {
				shared = &node{types: n.types, description: n.description, keywords: n.keywords, enum: n.enum, items: n.items}
			}
			merge(branch, shared)
			branches = append(branches, split(branch)...)
		}
		return branches
	}
	types := n.types
	if len(types) == 0 {
		types = []string{"string", "number", "boolean", "object"}
	}
	for _, typ := range types {
		branch := &node{types: []string{typ}, description: n.description, keywords: maps.Clone(n.keywords)}
		switch typ {
		case "object":
			branch.properties, branch.required = n.properties, n.required
		case "array":
			branch.items = n.items
		}
		for _, choice := range n.enum {
			if t := typeOf(choice); t == typ || t == "number" && typ == "integer" {
				branch.enum = append(branch.enum, choice)
			}
		}
		branches = append(branches, branch)
	}
	return branches
}

// restrict rewrites the keywords and children of a node with a single type.
func restrict(n *node) {
	if len(n.enum) > 0 && (!n.is("string") || slices.ContainsFunc(n.enum, func(raw []byte) bool { return string(raw) == `""` })) {
		// The type stays, so that the model's arguments need no translating back.
		n.hint("one of: " + string(bytes.Join(n.enum, []byte(", "))))
		n.enum = nil
	}
	n.demoteAll(func(keyword, raw string) bool { return inOpenAPI(n.types[0], keyword, raw) })
	for i, p := range n.properties {
		n.properties[i].schema = toOpenAPI(p.schema)
	}
	declared := byName(n.properties)
	for _, name := range n.required {
		if declared[name] == nil {
			n.properties = append(n.properties, property{name, toOpenAPI(&node{})})
		}
	}
	if n.is("array") {
		n.items = toOpenAPI(cmp.Or(n.items, &node{}))
	}
}

func inOpenAPI(typ, keyword, raw string) bool {
	switch keyword {
	case "minimum", "maximum":
		return typ == "number" || typ == "integer"
	case "minLength", "maxLength", "pattern":
		return typ == "string"
	case "minItems", "maxItems":
		return typ == "array"
	case "format":
		return typ == "string" && raw == `"date-time"`
	}
	return false
}
