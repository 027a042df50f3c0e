// Package toolschema rewrites a tool's input schema into the subset of JSON
// Schema that a model provider accepts.
//
// One schema that a provider dislikes fails the whole request, so the copy is
// rebuilt from keywords known to be safe. It guides the model and no more: it
// may accept values that the original refuses, and arguments are validated
// against the original.
package toolschema

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/patchbay/patchbay/mcp"
)

// A Dialect is one provider's subset. In every dialect the root is a plain
// object, each object has properties and each array has items.
type Dialect int

// The dialects.
const (
	// Portable is for servers that turn a schema into a prompt or a grammar. It
	// has no references and only anchored patterns.
	Portable Dialect = iota
	// OpenAI keeps references, all of them into $defs.
	OpenAI
	// Anthropic is OpenAI with a rule for the names of the root's properties.
	Anthropic
	// Gemini is a subset of OpenAPI 3.0.
	Gemini
	// Ollama is Portable with bounds, formats, patterns and defaults in the
	// description, since Ollama discards their keywords.
	Ollama
)

const (
	maxBytes = 1 << 20
	maxDepth = 128
	maxParts = 64 // of one allOf; merging each costs as much as all before it
)

var errTooLarge = &mcp.LimitError{Limit: "bytes in a tool's schema", Max: maxBytes}

// Repair returns a copy of schema in the given dialect. The same input always
// gives the same bytes, and properties keep their order.
func Repair(schema []byte, dialect Dialect) ([]byte, error) {
	root, err := read(schema, dialect)
	if err != nil {
		return nil, err
	}
	if err := plainRoot(root, dialect); err != nil {
		return nil, err
	}
	switch dialect {
	case Gemini:
		root = toOpenAPI(root)
	case Ollama:
		root.walk(func(n *node) { n.demoteAll(nil) })
	}
	return root.append(nil), nil
}

// read parses a schema, and inlines or keeps its references as the dialect wants.
func read(schema []byte, dialect Dialect) (*node, error) {
	if dialect == Ollama {
		dialect = Portable
	}
	if len(schema) > maxBytes {
		return nil, errTooLarge
	}
	if s := bytes.TrimSpace(schema); len(s) == 0 || string(s) == "null" || string(s) == "true" {
		schema = []byte("{}")
	}
	doc, err := parse(schema)
	if err != nil {
		return nil, fmt.Errorf("reading the schema: %w", err)
	}
	if doc.kind != '{' {
		return nil, errors.New("the schema is not a JSON object")
	}
	// Inlining can grow a schema exponentially. Fewer levels of it lose detail
	// deep down, which is better than losing the tool.
	for _, levels := range []int{16, 4, 2, 1, 0} {
		r := &reader{doc: doc, dialect: dialect, levels: levels, budget: maxBytes}
		if root := r.readRoot(); r.budget >= 0 {
			return root, nil
		}
	}
	return nil, errTooLarge
}

var anthropicName = regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,64}$`)

// plainRoot makes root an object without alternatives.
func plainRoot(root *node, dialect Dialect) error {
	if root.unresolved && len(root.properties) == 0 {
		return errors.New("the schema refers to one that it does not contain")
	}
	flatten(root)
	if !root.allows("object") {
		return errors.New("the schema does not describe an object")
	}
	root.types, root.enum, root.items = []string{"object"}, nil, nil
	if dialect != Anthropic {
		return nil
	}
	for _, name := range root.required {
		if !anthropicName.MatchString(name) {
			return fmt.Errorf("the provider does not allow the name of the required property %q", name)
		}
	}
	root.properties = slices.DeleteFunc(root.properties, func(p property) bool { return !anthropicName.MatchString(p.name) })
	return nil
}
