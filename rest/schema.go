package rest

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// An inputSchema is the top level of a tool's schema. The rest stays raw, so that
// properties keep their order and numbers their digits.
type inputSchema struct {
	Dialect     string         `json:"$schema,omitzero"`
	Type        jsontext.Value `json:"type,omitzero"`
	Properties  jsontext.Value `json:"properties,omitzero"`
	Required    []string       `json:"required,omitzero"`
	Additional  jsontext.Value `json:"additionalProperties,omitzero"`
	Unevaluated jsontext.Value `json:"unevaluatedProperties,omitzero"`
	Other       jsontext.Value `json:",embed"`
}

// closedSchema returns the schema to serve for a declared one: it requires the
// path's variables, and refuses what is not declared. Placed names the other
// arguments that the tool refers to.
func closedSchema(declared json.RawMessage, variables, placed []string) (json.RawMessage, error) {
	s := inputSchema{Type: jsontext.Value(`"object"`), Properties: jsontext.Value(`{}`), Other: jsontext.Value(`{}`)}
	var properties, other map[string]jsontext.Value
	if len(declared) > 0 && string(declared) != "null" {
		if err := jsonv2.Unmarshal(declared, &s); err != nil {
			return nil, fmt.Errorf("input schema: %w", err)
		}
	}
	if jsonv2.Unmarshal(s.Properties, &properties) != nil || jsonv2.Unmarshal(s.Other, &other) != nil {
		return nil, errors.New(`input schema: "properties" is not an object`)
	}
	for _, name := range slices.Concat(variables, placed) {
		if properties[name] == nil {
			return nil, fmt.Errorf(`%q is not among the "properties" of its input schema`, name)
		}
	}
	for _, name := range variables {
		if !slices.Contains(s.Required, name) {
			s.Required = append(s.Required, name)
		}
	}

	// additionalProperties does not see what these keywords declare.
	composed := slices.ContainsFunc([]string{"$ref", "allOf", "anyOf", "oneOf", "if", "dependentSchemas"},
		func(keyword string) bool { return other[keyword] != nil })
	oldDraft := strings.Contains(s.Dialect, "draft-0") // which lacks unevaluatedProperties
	switch {
	case oldDraft && (other["$ref"] != nil || composed && s.Additional == nil):
		return nil, errors.New(`input schema: in its draft, undeclared arguments cannot be told from those of a subschema; leave out "$schema"`)
	case s.Additional != nil, s.Unevaluated != nil && !oldDraft:
	case composed:
		s.Unevaluated = jsontext.Value("false")
	default:
		s.Additional = jsontext.Value("false")
	}
	return jsonv2.Marshal(s)
}
