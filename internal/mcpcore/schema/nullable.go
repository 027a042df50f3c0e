package schema

import "slices"

// admitNulls rewrites OpenAPI's "nullable": true in JSON Schema's own words,
// throughout a decoded schema. Servers made from an OpenAPI document keep that
// keyword, and both send null and take it.
func admitNulls(value any) {
	if list, ok := value.([]any); ok {
		for _, element := range list {
			admitNulls(element)
		}
	}
	s, _ := value.(map[string]any)
	for keyword, member := range s {
		switch keyword {
		case "const", "enum", "default", "example", "examples": // values, not schemas
		case "properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions":
			named, _ := member.(map[string]any)
			for _, sub := range named {
				admitNulls(sub)
			}
		default:
			admitNulls(member)
		}
	}
	if isNullable(s) {
		admitNullBeside(s, "$ref", "allOf", "anyOf", "oneOf")
		admitNullAmong(s)
	} else if branches, _ := s["oneOf"].([]any); slices.ContainsFunc(branches, isNullable) && s["anyOf"] == nil {
		admitNullBeside(s, "oneOf") // or null would fail just because two branches take it
	}
}

func isNullable(schema any) bool {
	s, _ := schema.(map[string]any)
	return s["nullable"] == true
}

// admitNullAmong adds null to the types and values that s lists.
func admitNullAmong(s map[string]any) {
	if name, ok := s["type"].(string); ok {
		s["type"] = []any{name}
	}
	if only, ok := s["const"]; ok && s["enum"] == nil {
		s["enum"] = []any{only}
		delete(s, "const")
	}
	for keyword, null := range map[string]any{"type": "null", "enum": nil} {
		if list, ok := s[keyword].([]any); ok && !slices.Contains(list, null) {
			s[keyword] = append(list, null)
		}
	}
}

// admitNullBeside makes null an alternative to what the keywords demand.
func admitNullBeside(s map[string]any, keywords ...string) {
	demands := map[string]any{}
	for _, keyword := range keywords {
		if member, ok := s[keyword]; ok {
			demands[keyword] = member
			delete(s, keyword)
		}
	}
	if len(demands) > 0 {
		s["anyOf"] = []any{demands, map[string]any{"type": "null"}}
	}
}
