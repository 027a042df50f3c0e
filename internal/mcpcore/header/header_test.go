package header

import (
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestEncode(t *testing.T) {
	for value, want := range map[string]string{
		"eu north/1":    "eu north/1",
		"":              "",
		"é":             "=?base64?w6k=?=",
		" a":            "=?base64?IGE=?=",
		"a\r\nb":        "=?base64?YQ0KYg==?=",
		"=?base64?YQ?=": "=?base64?PT9iYXNlNjQ/WVE/PQ==?=",
		"=?BASE64?YQ?=": "=?BASE64?YQ?=",
	} {
		if got := Encode(value); got != want {
			t.Errorf("Encode(%q) = %q, want %q", value, got, want)
		}
	}
	for _, bad := range []string{"é", "a\x00", "=?base64?YQ?=", "=?base64?!!!!?=", "=?base64?="} {
		if got, err := Decode(bad); err == nil {
			t.Errorf("Decode(%q) = %q", bad, got)
		}
	}
}

func FuzzEncode(f *testing.F) {
	for _, seed := range []string{"a", "=?base64?=", "\ta ", "\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		encoded := Encode(value)
		// HTTP drops the white space around a value.
		if got, err := Decode(strings.TrimSpace(encoded)); err != nil || got != value {
			t.Fatalf("%q became %q and then %q, %v", value, encoded, got, err)
		}
	})
}

func TestInvalidAnnotations(t *testing.T) {
	const good = `{"type":"string","x-mcp-header":"A"}`
	for name, schema := range map[string]string{
		"empty":        `{"properties":{"a":{"type":"string","x-mcp-header":""}}}`,
		"not a token":  `{"properties":{"a":{"type":"string","x-mcp-header":"a b"}}}`,
		"not a string": `{"properties":{"a":{"type":"string","x-mcp-header":1}}}`,
		"number":       `{"properties":{"a":{"type":"number","x-mcp-header":"A"}}}`,
		"only null":    `{"properties":{"a":{"type":"null","x-mcp-header":"A"}}}`,
		"escaped":      `{"properties":{"a":{"type":"object","\u0078-mcp-header":"A"}}}`,
		"twice":        `{"properties":{"a":` + good + `,"b":{"type":"string","x-mcp-header":"a"}}}`,
		"root":         good,
		"items":        `{"properties":{"a":{"items":{"properties":{"b":` + good + `}}}}}`,
		"anyOf":        `{"anyOf":[{"properties":{"a":` + good + `}}]}`,
		"definitions":  `{"$defs":{"a":` + good + `}}`,
	} {
		if _, err := Params([]byte(schema)); err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
	// Here the keyword is only a name or data.
	set, err := Params([]byte(`{"properties":{"x-mcp-header":{"default":{"x-mcp-header":""}}}}`))
	if err != nil || len(set) != 0 {
		t.Errorf("got %v, %v", set, err)
	}
}

func TestValuesAndCheck(t *testing.T) {
	set, err := Params([]byte(`{"properties":{
		"absent":{"type":"string","x-mcp-header":"Absent"},
		"count":{"type":"integer","x-mcp-header":"count"},
		"deep":{"properties":{"city":{"type":"string","x-mcp-header":"City"},"on":{"type":"boolean","x-mcp-header":"On"}}},
		"none":{"type":["string","null"],"x-mcp-header":"None"}}}`))
	if err != nil {
		t.Fatal(err)
	}
	args := []byte(`{"count":-4.2e1,"deep":{"city":"\u00e9","on":false},"none":null}`)
	got, err := set.Values(args)
	want := []Field{{"Mcp-Param-Count", "-42"}, {"Mcp-Param-City", "=?base64?w6k=?="}, {"Mcp-Param-On", "false"}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Fatal(err, diff)
	}
	for _, bad := range []string{`{"count":9007199254740992}`, `{"count":1.5}`, `{"count":[]}`} {
		if _, err := set.Values([]byte(bad)); err == nil {
			t.Errorf("Values(%s) succeeded", bad)
		}
	}
	for _, test := range []struct {
		name   string
		values []string
		ok     bool
	}{
		{"Mcp-Param-Count", []string{"-42.0"}, true},
		{"Mcp-Param-Unknown", []string{"x"}, true},
		{"Mcp-Param-Count", []string{"42"}, false},
		{"Mcp-Param-Count", []string{"-42", "1"}, false},
		{"Mcp-Param-On", nil, false},
		{"Mcp-Param-City", []string{"é"}, false},
		{"Mcp-Param-None", []string{"x"}, false},
	} {
		h := http.Header{}
		for _, field := range want {
			h.Set(field.Name, field.Value)
		}
		h[test.name] = test.values
		if err := set.Check(args, h); (err == nil) != test.ok {
			t.Errorf("%s: %q: %v", test.name, test.values, err)
		}
	}
}
