package toolschema

import "testing"

func TestRepairOutput(t *testing.T) {
	for _, tt := range []struct {
		schema, want string
		strict       bool
	}{
		{`{"properties":{"a":{"$ref":"#/$defs/a","description":"d"}},"required":["a"],"$defs":{"a":{"type":"string","format":"date","maxLength":10}}}`,
			`{"type":"object","properties":{"a":{"$ref":"#/$defs/a"}},"required":["a"],"additionalProperties":false,` +
				`"$defs":{"a":{"type":"string","description":"(maxLength: 10)","format":"date"}}}`, true},
		{`{"properties":{"a":{"type":"string"}}}`, `{"type":"object","properties":{"a":{"type":"string"}},"additionalProperties":false}`, false},
		{`{"type":"object","additionalProperties":{"type":"integer"}}`, `{"type":"object","properties":{},"additionalProperties":{"type":"integer"}}`, false},
		{`{"type":"array"}`, `{"type":"array","items":{}}`, false},
	} {
		if got, err := RepairOutput([]byte(tt.schema), OpenAI); err != nil || string(got.Schema) != tt.want || got.Strict != tt.strict {
			t.Errorf("%s: got %s, %v, %v", tt.schema, got.Schema, got.Strict, err)
		}
	}
}
