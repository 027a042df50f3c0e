package script

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/testenv"
	"github.com/patchbay/patchbay/mcp"
)

var types = map[string]string{
	``:                                  `unknown`,
	`true`:                              `unknown`,
	`{"type":"integer"}`:                `number`,
	`{"type":["string","null"]}`:        `string | null`,
	`{"type":"string","nullable":true}`: `string | null`,
	`{"type":"string","enum":["a",1]}`:  `"a" | 1`,
	`{"const":9007199254740993}`:        `9007199254740993`,
	`{"type":"array"}`:                  `unknown[]`,
	`{"items":{"anyOf":[{"type":"string"},{"type":"integer"},{"type":"number"}]}}`: `(string | number)[]`,
	`{"type":"array","prefixItems":[{"type":"string"},{"type":"boolean"}]}`:        `[string, boolean]`,
	`{"type":"array","items":[{"type":"string"}]}`:                                 `[string]`,
	`{"type":"object"}`:                                           `{[key: string]: unknown}`,
	`{"type":"object","properties":{}}`:                           `{}`,
	`{"type":"object","additionalProperties":{"type":"number"}}`:  `{[key: string]: number}`,
	`{"allOf":[{"properties":{"a":{}}},{"properties":{"b":{}}}]}`: `{a?: unknown} & {b?: unknown}`,
	`{"properties":{"z":{"type":"string","description":"ends */ not\nhere"},"a-b":{"type":"integer","default":5,"minimum":1}},"required":["z"]}`: `{/** ends *\/ not here */ z: string; /** @default 5 @minimum 1 */ "a-b"?: number}`,
	`{"$defs":{"a/b":{"properties":{"next":{"$ref":"#/$defs/a~1b"}}}},"properties":{"n":{"$ref":"#/$defs/a~1b"}}}`:                               `{n?: {next?: unknown}}`,
	`{"properties":{"a":{"anyOf":[{"type":"null"}]},"b":{"$ref":"#/properties/a/anyOf/0"},"c":{"$ref":"https://example.com/s"}}}`:                `{a?: null; b?: null; c?: unknown}`,
}

func TestTypes(t *testing.T) {
	for schema, want := range types {
		if got := typeOf([]byte(schema), nil); got != want {
			t.Errorf("%s\n got %s\nwant %s", schema, got, want)
		}
	}
}

func FuzzTypes(f *testing.F) {
	for schema := range types {
		f.Add(schema)
	}
	f.Fuzz(func(t *testing.T, schema string) {
		if got := typeOf([]byte(schema), nil); got == "" || strings.Contains(got, "\n") {
			t.Errorf("got %q", got)
		}
	})
}

func TestReferencesCannotMakeADeclarationHuge(t *testing.T) {
	var defs []string
	for i := range 40 {
		defs = append(defs, fmt.Sprintf(`"%d":{"properties":{"a":{"$ref":"#/$defs/%d","description":%[3]q},"b":{"$ref":"#/$defs/%[2]d"},"c":{"$ref":"#/$defs/%[2]d"}}}`, i, i+1, strings.Repeat("x", 1000)))
	}
	if got := typeOf([]byte(`{"$ref":"#/$defs/0","$defs":{`+strings.Join(defs, ",")+`}}`), nil); len(got) < typeBytes || len(got) > 2*typeBytes {
		t.Errorf("the type has %d bytes", len(got))
	}
}

func TestASmallCatalogueIsDeclaredWhole(t *testing.T) {
	defs := Definitions([]mcp.Tool{
		{Name: "shop__order", Description: "Find an order.", InputSchema: []byte(`{"properties":{"id":{"type":"integer"}},"required":["id"]}`), OutputSchema: []byte(`{"properties":{"total":{"type":"number","description":"In cents"}}}`)},
		{Name: "shop__last", InputSchema: []byte(`{"properties":{}}`), OutputSchema: []byte(`{"properties":{"total":{"type":"number","description":"In cents"}}}`)},
		{Name: "my-fs__list", Title: "List", InputSchema: []byte(`{"type":"object","properties":{}}`)},
	}, 0)
	const want = `declare const tools: {
/** Find an order. */ shop__order(args: {id: number}): Promise<{/** In cents */ total?: number}>;
shop__last(args: {}): Promise<{total?: number}>;
/** List */ "my-fs__list"(args: {}): Promise<unknown>;
};`
	if len(defs) != 1 || defs[0].Name != RunCode || !strings.HasSuffix(defs[0].Description, want) {
		t.Errorf("got %+v", defs)
	}
}

func TestEveryRealToolIsDeclaredWithItsArguments(t *testing.T) {
	var catalog map[string]struct{ Tools []mcp.Tool }
	if err := json.Unmarshal(must(os.ReadFile(testenv.Data(t, "livemcpbench", "catalog.json"))), &catalog); err != nil {
		t.Fatal(err)
	}
	tools := 0
	for _, server := range catalog {
		for _, tool := range server.Tools {
			declared := Declare([]mcp.Tool{tool})
			for name := range codec.Members(codec.Get(tool.InputSchema, "properties")) {
				if name := key(string(name)); !strings.Contains(declared, name+": ") && !strings.Contains(declared, name+"?: ") {
					t.Errorf("no %s in %s", name, declared)
				}
			}
			tools++
		}
	}
	if tools != 527 {
		t.Errorf("there are %d tools", tools)
	}
}
