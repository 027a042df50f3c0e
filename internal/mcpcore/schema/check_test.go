package schema

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/mcp"
)

const (
	orderSchema = `{"type":"object","required":["id","lines"],"additionalProperties":false,
		"$defs":{"line":{"type":"object","properties":{"n":{"type":"integer","minimum":1},"price":{"type":"number","exclusiveMinimum":0}}}},
		"properties":{"id":{"type":"string","minLength":3,"format":"uuid"},"state":{"enum":["open","paid"]},
		"note":{"anyOf":[{"type":"string"},{"type":"null"}]},"tags":{"type":"array","uniqueItems":true},
		"lines":{"type":"array","minItems":1,"items":{"$ref":"#/$defs/line"}}}}`
	order = `{"id":"A-17","state":"paid","note":"two\nlines","tags":["a","b"],"lines":[{"n":1,"price":9.95}]}`
)

func mustCompile(tb testing.TB, raw string) *Schema {
	tb.Helper()
	s, err := Compile([]byte(raw))
	if err != nil {
		tb.Fatal(err)
	}
	return s
}

func TestSimpleSchemaDoesNotAllocate(t *testing.T) {
	s, instance := mustCompile(t, orderSchema), []byte(order)
	if n := testing.AllocsPerRun(100, func() {
		if err := s.Validate(instance); err != nil {
			t.Fatal(err)
		}
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkValidate(b *testing.B) {
	s, instance := mustCompile(b, orderSchema), []byte(order)
	for name, validate := range map[string]func([]byte) error{"raw": s.Validate, "full": s.validateFully} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := validate(instance); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// disagreement describes how the raw check contradicts the full validator.
func disagreement(s *Schema, instance []byte) string {
	quick, full := s.rule.check(instance), s.validateFully(instance)
	if _, limited := errors.AsType[*mcp.LimitError](full); limited {
		return ""
	}
	if _, ok := errors.AsType[*mcp.ValidationError](full); full != nil && !ok || quick == verdictOf(full != nil) {
		return fmt.Sprintf("the raw check says %d and the validator %v", quick, full)
	}
	return ""
}

func pick(t *rapid.T, choices string) string {
	return rapid.SampledFrom(strings.Fields(choices)).Draw(t, "")
}

func several(t *rapid.T, least, most int, one func() string) string {
	parts := make([]string, rapid.IntRange(least, most).Draw(t, ""))
	for i := range parts {
		parts[i] = one()
	}
	return strings.Join(parts, " , ")
}

const (
	someNumbers = `0 -0 1 1.0 2 -1 0.1 0.10000000000000001 1.5 1e0 1e400 1e-400 9007199254740992 9007199254740993`
	someStrings = `"a" "\u0061" "b" "ab" "" "é" "\ud83d\ude00" "\ud83d" "\ufffd"` + " \"\xff\" \"\xe2\x82\""
)

func anInstance(t *rapid.T, depth int) string {
	switch kind := pick(t, "{ { [ s n o"); {
	case depth > 0 && kind == "{":
		return "{" + several(t, 0, 3, func() string { return pick(t, someStrings) + " : " + anInstance(t, depth-1) }) + "}"
	case depth > 0 && kind == "[":
		return "[" + several(t, 0, 3, func() string { return anInstance(t, depth-1) }) + "]"
	case kind == "s":
		return pick(t, someStrings)
	case kind == "o":
		return pick(t, "null true false")
	}
	return pick(t, someNumbers)
}

func aSchema(t *rapid.T, depth int) string {
	if depth == 0 {
		return pick(t, `true false {"type":"string"} {"type":"integer"} {"minimum":1} {"$ref":"#"}`)
	}
	sub := func() string { return aSchema(t, depth-1) }
	return "{" + several(t, 1, 3, func() string {
		keyword := pick(t, `properties additionalProperties required type anyOf oneOf allOf not items prefixItems additionalItems propertyNames
			enum const minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength minItems maxItems pattern uniqueItems maxProperties`)
		value := "true"
		switch keyword {
		case "properties":
			value = "{" + several(t, 1, 3, func() string { return pick(t, someStrings) + ":" + sub() }) + "}"
		case "additionalProperties", "not", "items", "additionalItems", "propertyNames":
			value = sub()
		case "anyOf", "oneOf", "allOf", "prefixItems":
			value = "[" + several(t, 1, 3, sub) + "]"
		case "required":
			value = "[" + pick(t, someStrings) + "]"
		case "type":
			value = pick(t, `"object" "array" "string" "number" "integer" "boolean" ["null","integer"]`)
		case "enum":
			value = "[" + several(t, 1, 3, func() string { return anInstance(t, 1) }) + "]"
		case "const":
			value = anInstance(t, 1)
		case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum":
			value = pick(t, someNumbers)
		case "multipleOf":
			value = pick(t, "2 0.5 1.5 1e30")
		case "minLength", "maxLength", "minItems", "maxItems", "maxProperties":
			value = pick(t, "0 1 2")
		case "pattern":
			value = pick(t, `"a" "^.$" "^(?!a)"`)
		}
		return `"` + keyword + `":` + value
	}) + "}"
}

func TestRawCheckAgreesWithValidator(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 5 {
			raw := pick(t, `{ {"$schema":"http://json-schema.org/draft-07/schema#",`) + aSchema(t, rapid.IntRange(1, 3).Draw(t, ""))[1:]
			s, err := Compile([]byte(raw))
			for i := 0; err == nil && i < 20; i++ {
				instance := anInstance(t, 2)
				if d := disagreement(s, []byte(instance)); d != "" {
					t.Fatalf("%s\nschema %s\ninstance %s", d, raw, instance)
				}
			}
		}
	})
}

func FuzzValidate(f *testing.F) {
	f.Add(orderSchema, order)
	f.Add(`{"not":{"additionalProperties":{"pattern":"^(?=a)\\S[^]"}}}`, `{"a":"ab","\u0061":1}`)
	f.Fuzz(func(t *testing.T, raw, instance string) {
		data := []byte(strings.TrimSpace(instance))
		if s, err := Compile([]byte(raw)); err == nil && codec.Valid(data, codec.DefaultMaxDepth) == nil {
			if d := disagreement(s, data); d != "" {
				t.Fatal(d)
			}
		}
	})
}
