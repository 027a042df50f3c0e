package header

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
)

const keyword = "x-mcp-header"

// Set is the arguments of one tool that are mirrored in headers. The zero Set
// has none, and costs nothing to use.
type Set []param

type param struct {
	header string   // canonical, with its prefix
	path   []string // of property names, from the root of the arguments
}

// Params finds the x-mcp-header annotations of a tool's input schema. An error
// means that they break the protocol's rules, which makes the tool invalid.
func Params(inputSchema []byte) (Set, error) {
	// Only a \u escape could spell the keyword in another way.
	if !bytes.Contains(inputSchema, []byte(keyword)) && !bytes.Contains(inputSchema, []byte(`\u00`)) {
		return nil, nil
	}
	var schema any
	decoder := json.NewDecoder(bytes.NewReader(inputSchema))
	decoder.UseNumber()
	if err := decoder.Decode(&schema); err != nil {
		return nil, fmt.Errorf("input schema: %w", err)
	}
	var set Set
	if err := set.collect(schema, nil, true); err != nil {
		return nil, err
	}
	return set, nil
}

// collect walks the subschemas of node. It is reachable if only "properties"
// lead to it from the root.
func (s *Set) collect(node any, path []string, reachable bool) error {
	if list, ok := node.([]any); ok {
		for _, item := range list {
			if err := s.collect(item, path, false); err != nil {
				return err
			}
		}
	}
	schema, _ := node.(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(schema)) {
		var err error
		switch key {
		case keyword:
			if err = s.add(schema, path, reachable); err != nil {
				err = fmt.Errorf("%s at %q: %w", keyword, "/"+strings.Join(path, "/"), err)
			}
		case "properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions":
			named, _ := schema[key].(map[string]any)
			for _, name := range slices.Sorted(maps.Keys(named)) {
				if err := s.collect(named[name], append(path, name), reachable && key == "properties"); err != nil {
					return err
				}
			}
		case "items", "prefixItems", "additionalItems", "unevaluatedItems", "contains",
			"additionalProperties", "unevaluatedProperties", "propertyNames", "contentSchema",
			"allOf", "anyOf", "oneOf", "not", "if", "then", "else":
			err = s.collect(schema[key], path, false)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Set) add(schema map[string]any, path []string, reachable bool) error {
	name, _ := schema[keyword].(string)
	p := param{header: http.CanonicalHeaderKey(ParamPrefix + name), path: slices.Clone(path)}
	switch {
	case !reachable || len(path) == 0:
		return errors.New(`it is allowed only on a property that "properties" alone lead to`)
	case !IsToken(name):
		return fmt.Errorf("%q cannot be part of a header's name", name)
	case !primitive(schema["type"]):
		return errors.New("the property's type must be string, integer or boolean")
	case slices.ContainsFunc(*s, func(q param) bool { return q.header == p.header }):
		return fmt.Errorf("%q is used twice", name)
	}
	*s = append(*s, p)
	return nil
}

// primitive reports whether a "type" allows some value that a header can carry,
// and no other but null.
func primitive(types any) bool {
	list, ok := types.([]any)
	if !ok {
		list = []any{types}
	}
	found := false
	for _, t := range list {
		switch name, _ := t.(string); name {
		case "string", "integer", "boolean":
			found = true
		case "null":
		default:
			return false
		}
	}
	return found
}
