package toolschema

import (
	"cmp"
	"slices"
	"strings"
)

// merge adds the rules of from to n, for a value that must meet both. Where
// they disagree n wins, which can only allow more.
func merge(n, from *node) {
	if len(n.types) == 0 {
		n.types = from.types
	}
	if len(n.enum) == 0 {
		n.enum = from.enum
	}
	if len(n.anyOf) == 0 {
		n.anyOf = from.anyOf
	}
	for keyword, raw := range from.keywords {
		if _, ok := n.keywords[keyword]; !ok {
			n.set(keyword, raw)
		}
	}
	if len(n.properties) == 0 && !n.closed && n.additional == nil {
		n.closed, n.additional = from.closed, from.additional
	}
	n.description = cmp.Or(n.description, from.description)
	n.ref = cmp.Or(n.ref, from.ref)
	n.items = cmp.Or(n.items, from.items)
	n.unresolved = n.unresolved || from.unresolved
	if len(from.required) > 0 {
		n.required = uniqueStrings(append(n.required, from.required...))
	}
	if len(from.properties) == 0 {
		return
	}
	own := byName(n.properties)
	for _, p := range from.properties {
		if schema, ok := own[p.name]; ok {
			merge(schema, p.schema)
		} else {
			n.properties = append(n.properties, p)
		}
	}
}

func byName(properties []property) map[string]*node {
	m := make(map[string]*node, len(properties))
	for _, p := range properties {
		m[p.name] = p.schema
	}
	return m
}

// either returns a node that allows what any of the choices allows.
func either(choices []*node) *node {
	if len(choices) > 1 {
		choices = unique(choices, func(n *node) string { return string(n.append(nil)) })
	}
	if len(choices) == 1 {
		return choices[0]
	}
	return &node{anyOf: choices}
}

// flatten replaces the alternatives of an object by the union of their
// properties. It requires what all of them require, and says the rest in words.
func flatten(n *node) {
	if len(n.anyOf) == 0 {
		return
	}
	var (
		names, forms []string
		variants     = map[string][]*node{}
		requiredBy   = map[string]int{}
		branches     []*node
	)
	for _, branch := range n.anyOf {
		if flatten(branch); !branch.allows("object") {
			continue
		}
		branches = append(branches, branch)
		for _, p := range branch.properties {
			names = append(names, p.name)
			variants[p.name] = append(variants[p.name], p.schema)
		}
		for _, name := range branch.required {
			requiredBy[name]++
		}
		forms = append(forms, strings.Join(branch.required, " and "))
	}
	if len(branches) == 0 {
		n.types, n.anyOf = n.anyOf[0].types, nil
		return
	}
	n.anyOf = nil
	union := &node{types: []string{"object"}}
	own := byName(n.properties)
	for _, name := range uniqueStrings(names) {
		// A branch that narrows a shared property does so for itself alone.
		if _, shared := own[name]; !shared || len(variants[name]) == len(branches) {
			union.properties = append(union.properties, property{name, either(variants[name])})
		}
	}
	for _, name := range branches[0].required {
		if requiredBy[name] == len(branches) {
			union.required = append(union.required, name)
		}
	}
	merge(n, union)
	if forms = uniqueStrings(forms); len(forms) > 1 && !slices.Contains(forms, "") {
		n.hint("give " + strings.Join(forms, ", or "))
	}
}
