package schema

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/patchbay/patchbay/mcp"
)

func TestViolations(t *testing.T) {
	for _, c := range []struct{ schema, instance, want string }{
		{orderSchema, `{"id":7,"lines":[{"n":0}],"state":"x"}`, "/id type,/lines/0/n minimum,/state enum"},
		{orderSchema, `{"id":"abc","x":1}`, " required, additionalProperties"},
		{orderSchema, `{"id":"abc","lines":[{}],"note":1}`, "/note anyOf"},
		{`{"anyOf":[{"type":"null"},{"properties":{"a/b":{"const":1}}}]}`, `{"a/b":2}`, "/a~1b const"},
		{`{"properties":{"a":{"type":"string"}}}`, `{"a":1,"a":"x"}`, "/a type"},
		{`{"properties":{"a":{"type":"string"}}}`, `{"a":"x","\u0061":1}`, "/a type"},
		{`{"properties":{"a":{"type":"string"}}}`, `{"a":"x","a":"y"}`, ""},
		{`{"maximum":9007199254740992}`, `9007199254740993`, " maximum"},
		{`{"$schema":"http://json-schema.org/draft-07/schema#","format":"regex","minProperties":0}`, `"("`, ""},
		{`{"pattern":"^x"}`, `"secret"`, " pattern"},
	} {
		var got []string
		err := mustCompile(t, c.schema).Validate([]byte(c.instance))
		if failure, ok := errors.AsType[*mcp.ValidationError](err); ok {
			for _, v := range failure.Violations {
				got = append(got, v.Path+" "+v.Keyword)
			}
		}
		if strings.Join(got, ",") != c.want || (err == nil) != (c.want == "") || strings.Contains(fmt.Sprint(err), "secret") {
			t.Errorf("%s: got %v, want %q", c.instance, err, c.want)
		}
	}
}

func TestRefusedSchemas(t *testing.T) {
	file := filepath.Join(t.TempDir(), "s.json")
	if err := os.WriteFile(file, []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	for raw, want := range map[string]string{
		`{"$ref":"file://` + filepath.ToSlash(file) + `"}`: "not loaded",
		`{"$schema":"urn:example:dialect"}`:                "unsupported dialect",
		`{"allOf":[{"$ref":"#"}]}`:                         "refers to itself",
		`{"type":"text"}`:                                  "at /type",
		`{"pattern":"("}`:                                  "at /pattern",
		`{"type":`:                                         "EOF",
	} {
		if _, err := Compile([]byte(raw)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", raw, err, want)
		}
	}
}

// doubling returns a schema in which each of n definitions applies the next one twice.
func doubling(keyword string, n int, last string) string {
	var defs strings.Builder
	for i := range n {
		fmt.Fprintf(&defs, `"d%d":{%q:[{"$ref":"#/$defs/d%[3]d"},{"$ref":"#/$defs/d%[3]d"}]},`, i, keyword, i+1)
	}
	return fmt.Sprintf(`{"$ref":"#/$defs/d0","$defs":{%s"d%d":%s}}`, &defs, n, last)
}

func nest(open, core, end string, n int) string {
	return strings.Repeat(open, n) + core + strings.Repeat(end, n)
}

func list(element string, n int) string {
	return "[" + strings.Repeat(element+",", n-1) + element + "]"
}

func TestLimits(t *testing.T) {
	const hidden = `{"$id":"urn:a","$ref":"urn:b","$defs":{
		"h":{"$dynamicAnchor":"x","items":{"allOf":[{"$ref":"#/$defs/h"},{"$ref":"#/$defs/h"}]}},
		"b":{"$id":"urn:b","$dynamicRef":"#x","$defs":{"x":{"$dynamicAnchor":"x"}}}}}`
	text := func(n int) string { return `"` + strings.Repeat("a", n) + `!"` }
	for name, c := range map[string]struct{ schema, instance, limit string }{
		"allOf nest":      {doubling("allOf", 50, `true`), `1`, "validation steps"},
		"anyOf nest":      {doubling("anyOf", 50, `{"type":"string"}`), `1`, "validation steps"},
		"small nest":      {doubling("allOf", 10, `{"maxProperties":1}`), `1`, ""},
		"dynamic anchor":  {hidden, nest("[", "", "]", 60), "validation steps"},
		"long chain":      {doubling("allOf", 500, `true`), `1`, "schema depth"},
		"deep":            {nest(`{"items":`, "true", "}", 100_000), `1`, "nesting"},
		"fairly deep":     {nest(`{"items":`, "true", "}", maxSchemaDepth-1), `1`, ""},
		"wide":            {`{"anyOf":` + list("{}", 100_000) + `}`, `1`, "subschemas"},
		"large":           {`{"title":` + text(8<<20) + `}`, `1`, "schema bytes"},
		"fairly large":    {`{"title":` + text(maxSchemaBytes-20) + `}`, `1`, ""},
		"huge bound":      {`{"minimum":1e999999999}`, `1`, "exponent"},
		"huge number":     {`{"type":"integer"}`, `1e99999999999999999999`, "exponent"},
		"long number":     {`{"multipleOf":7}`, strings.Repeat("7", 1<<20), "digits"},
		"large number":    {`{"type":"integer"}`, `1e1000`, ""},
		"many values":     {`{"items":{"type":"string"}}`, list("0", 2*maxValues), "JSON values"},
		"many good":       {`{"items":{"type":"integer"}}`, list("0", 2*maxValues), ""},
		"number enum":     {`{"items":{"enum":` + list("1", 5000) + `}}`, list("2", 5000), "validation steps"},
		"large pattern":   {`{"pattern":"(` + strings.Repeat("ab", 500) + `){1000}"}`, `1`, "patterns"},
		"costly pattern":  {`{"pattern":"(a?){1000}b"}`, text(1 << 20), "pattern matching steps"},
		"long text":       {`{"pattern":"^[a-z]*!$"}`, text(1 << 18), ""},
		"backtracking":    {`{"pattern":"^(a+)+\\1$"}`, text(64), "backtracking"},
		"linear matching": {`{"not":{"pattern":"^(a+)+$"}}`, text(64), ""},
	} {
		t.Run(name, func(t *testing.T) {
			s, err := Compile([]byte(c.schema))
			if err == nil {
				err = s.Validate([]byte(c.instance))
			}
			limit, ok := errors.AsType[*mcp.LimitError](err)
			if c.limit == "" && err != nil || c.limit != "" && (!ok || !strings.Contains(limit.Limit, c.limit)) {
				t.Errorf("got %v, want the limit %q", err, c.limit)
			}
		})
	}
}

func TestPatternsMeanWhatECMAScriptSays(t *testing.T) {
	for _, c := range []struct {
		expr, yes, no string
		backtracks    bool
	}{
		{`^a$`, "a", "a\n", false},
		{`^.$`, "😀", "\r", false},
		{`^\s\S$`, "\u00a0x", " \ufeff", false},
		{`^[\s\S][^]$`, "\n\n", "\n", false},
		{`^[\w-.]+$`, "a-b.c", "é", false},
		{`^[\s-x]$`, "-", "a", false},
		{`^\d$`, "7", "٧", false},
		{`^[\u4e00-\u9fa5]\ud83d\ude00\u{41}$`, "中😀A", "a😀A", false},
		{`^\cJ[\b]$`, "\n\b", "Jb", false},
		{`^\p{Letter}\p{Script=Greek}$`, "éα", "éa", false},
		{`^[[:a]$`, "[", "b", false},
		{`a[]|b`, "b", "a", false},
		{`^(?!\.)(?!.*\.\.)[a-z.]+@x$`, "a.b@x", "a..b@x", false},
		{`^(?=.*[)|])(?=a|b).{2}$`, "a)", "c)", false},
		{`^(?!a).|z`, "az", "a", true},
		{`^(.)\1\s\d$`, "aa\u00a01", "aa 1\n", true},
		{`(?<!x)y`, "y", "xy", true},
	} {
		p, err := compilePattern(c.expr, maxPatternsSize)
		if err != nil {
			t.Errorf("%s: %v", c.expr, err)
		} else if !p.MatchString(c.yes) || p.MatchString(c.no) || (p.backtracker != nil) != c.backtracks {
			t.Errorf("%s: matches %q: %v; matches %q: %v; backtracks: %v", c.expr, c.yes, p.MatchString(c.yes), c.no, p.MatchString(c.no), p.backtracker != nil)
		}
	}
}

func TestConcurrentUse(t *testing.T) {
	cache := NewCache(2)
	raw := []byte(`{"maxProperties":1,"pattern":"^1"}`)
	first, _ := cache.Compile(raw)
	var wg sync.WaitGroup
	for i := range 16 {
		wg.Go(func() {
			s, err := cache.Compile(raw)
			if err != nil || s != first {
				t.Errorf("not the cached schema: %v", err)
				return
			}
			text := strconv.Itoa(i)
			for range 50 {
				if err := s.Validate([]byte(strconv.Quote(text))); (err == nil) != (text[0] == '1') {
					t.Errorf("%s: %v", text, err)
				}
			}
		})
	}
	wg.Wait()
}
