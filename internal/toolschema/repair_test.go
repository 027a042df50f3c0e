package toolschema

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/internal/toolschema/schematest"
	"github.com/patchbay/patchbay/mcp"
)

var rules = map[Dialect]string{Portable: "portable", OpenAI: "openai", Anthropic: "anthropic", Gemini: "gemini"}

// withX returns the schema of an object whose one property x has the given schema.
func withX(schema string) string { return `{"type":"object","properties":{"x":` + schema + `}}` }

var repairs = []struct {
	name     string
	dialect  Dialect
	in, want string
}{
	{"no schema", OpenAI, ``, `{"type":"object","properties":{}}`},
	{"object without properties", OpenAI, withX(`{"type":"object"}`), withX(`{"type":"object","properties":{}}`)},
	{"array without items", OpenAI, withX(`{"type":["array","null"]}`), withX(`{"type":["array","null"],"items":{}}`)},
	{"tuple", Anthropic, withX(`{"items":[{"type":"string"},{"type":"number"}]}`),
		withX(`{"type":"array","items":{"anyOf":[{"type":"string"},{"type":"number"}]}}`)},
	{"order and large numbers stay", OpenAI, `{"properties":{"z":{"type":"integer","maximum":9007199254740993},"a":true,"no":false}}`,
		`{"type":"object","properties":{"z":{"type":"integer","maximum":9007199254740993},"a":{}}}`},
	{"properties named like keywords", Gemini, `{"properties":{"$ref":{"type":"string"},"additionalProperties":{"type":"boolean"}}}`,
		`{"type":"object","properties":{"$ref":{"type":"string"},"additionalProperties":{"type":"boolean"}}}`},
	{"old drafts", Anthropic, withX(`{"type":"number","minimum":1,"exclusiveMinimum":true,"required":true,"title":null}`),
		`{"type":"object","properties":{"x":{"type":"number","exclusiveMinimum":1}},"required":["x"]}`},
	{"references move into $defs", OpenAI, `{"properties":{"x":{"$ref":"#/definitions/a~1b"}},"definitions":{"a/b":{"type":"array"},"unused":{}}}`,
		`{"type":"object","properties":{"x":{"$ref":"#/$defs/a_1b"}},"$defs":{"a_1b":{"type":"array","items":{}}}}`},
	{"reference at the root", Anthropic, `{"$ref":"#/$defs/in","$defs":{"in":` + withX(`{"type":"string"}`) + `}}`, withX(`{"type":"string"}`)},
	{"remote reference", OpenAI, withX(`{"$ref":"https://example.com/s","description":"d"}`), withX(`{"description":"d"}`)},
	{"recursion", Gemini, withX(`{"$ref":"#"}`), withX(withX(withX(`{"type":"object","properties":{}}`)))},
	{"additionalProperties", Gemini, `{"type":"object","additionalProperties":false,"$schema":"s"}`, `{"type":"object","properties":{}}`},
	{"number enum", Gemini, withX(`{"type":"integer","enum":[1,2]}`), withX(`{"type":"integer","description":"(one of: 1, 2)"}`)},
	{"const", Gemini, withX(`{"const":"a"}`), withX(`{"type":"string","enum":["a"]}`)},
	{"optional", Gemini, withX(`{"anyOf":[{"type":"null"},{"type":"string","format":"uri"}],"description":"d","default":null}`),
		withX(`{"type":"string","description":"d (format: \"uri\")","nullable":true}`)},
	{"several types", Gemini, withX(`{"type":["string","array"],"items":{"type":"string"},"description":"d"}`),
		withX(`{"anyOf":[{"type":"string","description":"d"},{"type":"array","items":{"type":"string"}}]}`)},
	{"allOf at the root", Anthropic, `{"allOf":[` + withX(`{"type":"string"}`) + `,{"properties":{"y":{}},"required":["y"]}]}`,
		`{"type":"object","properties":{"x":{"type":"string"},"y":{}},"required":["y"]}`},
	{"oneOf at the root", Anthropic,
		`{"oneOf":[{"properties":{"k":{"const":"a"},"a":{}},"required":["k","a"]},{"properties":{"k":{"const":"b"},"b":{}},"required":["k","b"]}]}`,
		`{"type":"object","description":"(give k and a, or k and b)","properties":{"k":{"anyOf":[{"type":"string","enum":["a"]},{"type":"string","enum":["b"]}]},"a":{},"b":{}},"required":["k"]}`},
	{"anyOf at the root", Anthropic, `{"properties":{"a":{},"b":{}},"anyOf":[{"required":["a"]},{"required":["b"]}]}`,
		`{"type":"object","description":"(give a, or b)","properties":{"a":{},"b":{}}}`},
	{"illegal optional name", Anthropic, `{"properties":{"$top":{},"x":{}}}`, withX(`{}`)},
	{"free-form object", Portable, withX(`{"type":"object"}`), withX(`{"type":"object","properties":{},"additionalProperties":true}`)},
	{"unanchored pattern", Portable, withX(`{"type":"string","pattern":"a+"}`), withX(`{"type":"string","description":"(pattern: \"a+\")"}`)},
}

func TestRepair(t *testing.T) {
	for _, tt := range repairs {
		t.Run(tt.name, func(t *testing.T) {
			got, err := Repair([]byte(tt.in), tt.dialect)
			if err != nil || string(got) != tt.want {
				t.Errorf("got  %s, %v\nwant %s", got, err, tt.want)
			}
		})
	}
}

func TestBeyondRepair(t *testing.T) {
	for in, want := range map[string]string{
		`{"type":`:                         "reading the schema",
		`[]`:                               "not a JSON object",
		`{"type":"string"}`:                "does not describe an object",
		`{"anyOf":[{"type":"string"}]}`:    "does not describe an object",
		`{"$ref":"https://example.com/s"}`: "does not contain",
		`{"required":["a b"]}`:             `"a b"`,
	} {
		if _, err := Repair([]byte(in), Anthropic); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", in, err, want)
		}
	}
}

func TestLimits(t *testing.T) {
	long := func(n int) string { return `{"description":"` + strings.Repeat("a", n) + `"}` }
	deep := func(n int) string { return strings.Repeat(`{"not":`, n) + "{}" + strings.Repeat("}", n) }
	for _, in := range []string{long(maxBytes - 100), deep(maxDepth)} {
		if _, err := Repair([]byte(in), Gemini); err != nil {
			t.Errorf("just under a limit: %v", err)
		}
	}
	for _, in := range []string{long(16 * maxBytes), deep(100_000)} {
		if _, err := Repair([]byte(in), Gemini); !errors.As(err, new(*mcp.LimitError)) {
			t.Errorf("over a limit: %v", err)
		}
	}
}

func TestExponentialReferencesLoseDepthNotTheTool(t *testing.T) {
	var defs []string
	for i := range 40 {
		defs = append(defs, fmt.Sprintf(`"d%d":{"type":"object","properties":{"a":%[2]s,"b":%[2]s,"c":%[2]s}}`, i, fmt.Sprintf(`{"$ref":"#/$defs/d%d"}`, i+1)))
	}
	got, err := Repair([]byte(`{"$ref":"#/$defs/d0","$defs":{`+strings.Join(defs, ",")+`}}`), Gemini)
	if err != nil || len(got) > maxBytes || !bytes.Contains(got, []byte(`"c":{"type":"object","properties":{"a"`)) {
		t.Fatalf("got %d bytes, %v", len(got), err)
	}
}

func TestCheckerFindsFaults(t *testing.T) {
	for schema, provider := range map[string]string{
		`{"type":"object"}`:                            "openai",
		withX(`{"type":"array"}`):                      "openai",
		withX(`{"$ref":"#/$defs/gone"}`):               "openai",
		`{"type":"object","properties":{},"oneOf":[]}`: "anthropic",
		withX(`{"type":"integer","enum":[1]}`):         "gemini",
		withX(`{"type":["string","null"]}`):            "gemini",
	} {
		if schematest.Check([]byte(schema), provider) == nil {
			t.Errorf("%s passes for %s", schema, provider)
		}
	}
}

func FuzzRepair(f *testing.F) {
	for _, tt := range repairs {
		f.Add([]byte(tt.in))
	}
	f.Fuzz(func(t *testing.T, in []byte) {
		original := bytes.Clone(in)
		for dialect, provider := range rules {
			got, err := Repair(in, dialect)
			if err != nil {
				continue
			}
			if err := schematest.Check(got, provider); err != nil {
				t.Fatalf("for %s, %s: %v", provider, got, err)
			}
			if again, _ := Repair(in, dialect); !bytes.Equal(got, again) || !bytes.Equal(in, original) {
				t.Fatalf("for %s, first %s and then %s", provider, got, again)
			}
		}
	})
}
