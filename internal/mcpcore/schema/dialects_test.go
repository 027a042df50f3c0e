package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/mcp"
)

func wantVerdicts(t *testing.T, schema string, valid, invalid []string) {
	t.Helper()
	s, err := Compile([]byte(schema))
	if err != nil {
		t.Fatalf("%s: %v", schema, err)
	}
	for want, instances := range map[bool][]string{true: valid, false: invalid} {
		for _, instance := range instances {
			if err := s.Validate([]byte(instance)); (err == nil) != want {
				t.Errorf("%s: %s: got %v", schema, instance, err)
			}
		}
	}
}

func TestOpenAPINullable(t *testing.T) {
	const defs = `"$defs":{"o":{"type":"object","required":["a"]}}`
	for _, c := range []struct{ schema, valid, invalid string }{
		{`"type":"string","nullable":true,"minLength":2`, `null "ab"`, `"a" []`},
		{`"type":["string","null"],"nullable":true`, `null`, `1`},
		{`"type":"string","nullable":false`, `"a"`, `null`},
		{`"type":"string","enum":["a"],"nullable":true`, `null "a"`, `"b"`},
		{`"const":{"nullable":true,"type":"x"},"nullable":true`, `null {"nullable":true,"type":"x"}`, `{}`},
		{`"$ref":"#/$defs/o","nullable":true,` + defs, `null {"a":1}`, `{}`},
		{`"allOf":[{"$ref":"#/$defs/o"}],"nullable":true,` + defs, `null {"a":1}`, `{} 1`},
		{`"oneOf":[{"type":"string","nullable":true},{"type":"integer","nullable":true}]`, `null 1`, `true`},
		{`"items":{"$ref":"#/components/schemas/s"},"components":{"schemas":{"s":{"type":"string","nullable":true}}}`, `[null]`, `[1]`},
		{`"properties":{"default":{"type":"string","nullable":true},"nullable":true,"allOf":{"type":"string"}}`, `{"default":null}`, `{"allOf":null}`},
	} {
		for _, draft := range []string{"", `"$schema":"http://json-schema.org/draft-07/schema#",`} {
			wantVerdicts(t, "{"+draft+c.schema+"}", strings.Fields(c.valid), strings.Fields(c.invalid))
		}
	}
}

func TestAValueIsRefusedOnlyByBothReadings(t *testing.T) {
	for _, c := range []struct{ expr, yes, no string }{
		{`^\w+$`, "café 名前 नमस्ते", "a-b é! 😀"},
		{`^[\w-.]+$`, "é-é.é", "é/"},
		{`^\d{2}$`, "42 ٤٢", "٤ é2"},
		{`^[^\W\d]+$`, "été", "é1 é٤ é-"},
		{`^\W$`, "é -", "a"}, // ECMAScript's reading counts as well
		{`^\D$`, "٤ é", "4"},
		{`^\bé\b`, "é é-", "éa"},
		{`é\Ba`, "éa", "é-a"},
		{`^(?=.*\d)\w+$`, "é٤", "éé"},
		{`^\\w$`, `\w`, "é"},
	} {
		quote := func(words string) (quoted []string) {
			for word := range strings.FieldsSeq(words) {
				quoted = append(quoted, `"`+strings.ReplaceAll(word, `\`, `\\`)+`"`)
			}
			return quoted
		}
		wantVerdicts(t, fmt.Sprintf(`{"pattern":%s}`, strconv.Quote(c.expr)), quote(c.yes), quote(c.no))
	}
	wantVerdicts(t, `{"patternProperties":{"^\\w+$":{"type":"integer"}},"additionalProperties":false}`, []string{`{"caf\u00e9":1}`}, []string{`{"é":""}`, `{"é!":1}`})

	s, _ := Compile([]byte(`{"items":{"pattern":"^\\w+$"}}`))
	if err := fmt.Sprint(s.Validate([]byte(`["é","!"]`))); strings.Contains(err, "/0") || !strings.Contains(err, `/1`) || !strings.Contains(err, `^\w+$`) {
		t.Errorf("want the second item alone, and the pattern as written: %s", err)
	}
}

// FuzzUnicodeReading checks that the two readings of a pattern agree on ASCII text,
// which is why Validate tries the second only for other text.
func FuzzUnicodeReading(f *testing.F) {
	parts := strings.Fields(`^ \w + \b [\d-x] \D $ [^\W\d] \B \\w \W \d [\w.] * ? | ( ) a`)
	f.Add([]byte{0, 1, 2, 3, 4, 5, 6}, "a_1-z")
	f.Add([]byte{7, 8, 9}, `a\w`)
	f.Fuzz(func(t *testing.T, picks []byte, text string) {
		expr := ""
		for _, pick := range picks[:min(len(picks), 16)] {
			expr += parts[int(pick)%len(parts)]
		}
		raw, _ := json.Marshal(map[string]string{"pattern": expr})
		instance, _ := json.Marshal(text)
		s, err := Compile(raw)
		if err != nil || s.second() == nil || mayLeaveASCII(instance) {
			return
		}
		first, second := s.validateFully(instance), s.second().validateFully(instance)
		if costly := errors.As(errors.Join(first, second), new(*mcp.LimitError)); !costly && (first == nil) != (second == nil) {
			t.Errorf("%q on %q: %v, but as %q: %v", expr, text, first, inUnicode(expr), second)
		}
	})
}
