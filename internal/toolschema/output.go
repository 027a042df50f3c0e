package toolschema

import "slices"

// An Output is a schema for a model's answer.
type Output struct {
	Schema []byte
	// Strict is set if every value has a type and every property is required,
	// without which OpenAI does not enforce a schema.
	Strict bool
}

// RepairOutput returns a copy of a schema for a model's answer. Services compile
// it to a grammar, so objects with properties are closed, and what a grammar
// cannot hold moves to the description. The root may be of any type.
func RepairOutput(schema []byte, dialect Dialect) (Output, error) {
	if dialect == Gemini {
		dialect = OpenAI // here Gemini takes JSON Schema
	}
	root, err := read(schema, dialect)
	if err != nil {
		return Output{}, err
	}
	strict := root.is("object") && len(root.anyOf) == 0
	root.walk(func(n *node) {
		n.demoteAll(inGrammar)
		if n.ref != "" {
			*n = node{ref: n.ref, defs: n.defs} // nothing may stand beside it
			return
		}
		if n.is("object") {
			n.closed = n.closed || len(n.properties) > 0 && n.additional == nil && len(n.anyOf) == 0
			optional := func(p property) bool { return !slices.Contains(n.required, p.name) }
			strict = strict && n.closed && len(n.required) == len(n.properties) && !slices.ContainsFunc(n.properties, optional)
		}
		strict = strict && len(n.types)+len(n.anyOf) > 0 && (!n.is("array") || n.items != nil)
	})
	return Output{Schema: root.append(nil), Strict: strict}, nil
}

func inGrammar(keyword, raw string) bool {
	formats := []string{`"date-time"`, `"time"`, `"date"`, `"duration"`, `"email"`, `"hostname"`, `"ipv4"`, `"ipv6"`, `"uuid"`}
	return keyword == "format" && slices.Contains(formats, raw)
}
