package toolargs

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
)

const nullSchema = `{"required":["must"],"$defs":{"P":{"properties":{"x":{"type":"integer"},"kid":{"$ref":"#/$defs/P"}},"type":"object"},"L":{"$ref":"#/$defs/L"}},
	"allOf":[{"properties":{"both":{"type":"string"}}}],"properties":{
	"must":{"type":"string"},"opt":{"type":"string"},"enum":{"enum":["a"]},"ref":{"$ref":"#/$defs/P"},"same":{"$ref":"#/allOf/0/properties/both"},
	"listed":{"type":["string","null"]},"union":{"anyOf":[{"$ref":"#/$defs/P"},{"type":"null"}]},"free":{},"loop":{"$ref":"#/$defs/L"},
	"list":{"type":"array","items":{"$ref":"#/$defs/P"}},"pair":{"prefixItems":[{},{"$ref":"#/$defs/P"}]},"map":{"additionalProperties":{"type":"string"}}}}`

func TestDropNulls(t *testing.T) {
	for args, want := range map[string]string{
		`{"opt":null,"enum":null,"ref":null,"both":null,"same":null,"n":9007199254740993}`: `{"n":9007199254740993}`,
		`{"must":null,"listed":null,"union":null,"free":null,"loop":null,"unknown":null}`:  "",
		`{"opt":"null","free":{"x":null}}`:                                                 "",
		`{"union":{"x":null,"kid":{"x":1e400,"kid":null}}}`:                                `{"union":{"kid":{"x":1e400}}}`,
		`{"list":[{"x":null},null],"pair":[{"x":null},{"x":null}],"map":{"a":null}}`:       `{"list":[{},null],"pair":[{"x":null},{}],"map":{}}`,
	} {
		if want == "" {
			want = args
		}
		if got := Repair([]byte(args), []byte(nullSchema)); string(got) != want {
			t.Errorf("%s became %s, want %s", args, got, want)
		}
	}
}

func TestRepairGivesUpOnArgumentsThatAreBothDeepAndLarge(t *testing.T) {
	const schema = `{"properties":{"kid":{"$ref":"#"},"x":{"type":"integer"}}}`
	for depth, repaired := range map[int]bool{50: true, 500: false} {
		args := strings.Repeat(`{"kid":`, depth) + `{"x":null,"pad":"` + strings.Repeat("a", 1<<20) + `"}` + strings.Repeat("}", depth)
		if got := Repair([]byte(args), []byte(schema)); (string(got) != args) != repaired || !json.Valid(got) {
			t.Errorf("at depth %d: repaired is not %t", depth, repaired)
		}
	}
}

func FuzzRepair(f *testing.F) {
	f.Add(`{"list":[{"x":null}],"opt":null}`, nullSchema)
	f.Add(`{"a":{"a":null}}`, `{"anyOf":[{"$ref":"#"},{"$ref":"#"},{"$ref":"#"}],"properties":{"a":{"$ref":"#"}}}`)
	f.Fuzz(func(t *testing.T, args, schema string) {
		if codec.Valid([]byte(args), 64) != nil || codec.Valid([]byte(schema), 64) != nil {
			return
		}
		if got := Repair([]byte(args), []byte(schema)); !json.Valid(got) {
			t.Errorf("got %s", got)
		}
	})
}

func TestStringsAreConvertedWhereTheSchemaHasOneReading(t *testing.T) {
	const schema = `{"$defs":{"N":{"type":"integer"}},"properties":{"n":{"$ref":"#/$defs/N"},"f":{"type":"number"},"b":{"type":"boolean"},"s":{"type":"string"},
		"either":{"type":["integer","string"]},"maybe":{"anyOf":[{"type":"integer"},{"type":"null"}]},"level":{"enum":[1,2]},"free":{},"api":{"type":"string","nullable":true},
		"list":{"type":"array","items":{"$ref":"#/$defs/N"}},"o":{"type":"object","properties":{"n":{"$ref":"#/$defs/N"}}}}}`
	for args, want := range map[string]string{
		`{"n":"9007199254740993","f":"-1.50","b":"True","maybe":"5","level":"2"}`: `{"n":9007199254740993,"f":-1.50,"b":true,"maybe":5,"level":2}`,
		`{"list":"[1,\"2\"]","o":"{\"n\":\"3\"}","b":"false"}`:                    `{"list":[1,2],"o":{"n":3},"b":false}`,
		`{"o":" {}"}`: `{"o":{}}`,
		`{"s": "5", "either": "5", "free": "5", "unknown": "5", "api": null}`: "",
		`{"n":"007","f":"12px","b":"1","list":"1","maybe":""}`:                "",
		`{"o":"{\"n\":1,\"n\":2}","n":"[1]","s":5}`:                           "",
	} {
		if want == "" {
			want = args
		}
		if got := Repair([]byte(args), []byte(schema)); string(got) != want {
			t.Errorf("%s became %s, want %s", args, got, want)
		}
	}
}

func TestRead(t *testing.T) {
	for text, want := range map[string]string{``: `{}`, ` {"a":1} `: `{"a":1}`, `"{\"a\":1}"`: `{"a":1}`, `"a"`: "", `{"a":`: "", `{"a":1,"a":2}`: ""} {
		if got, err := Read([]byte(text)); string(got) != want || (err != nil) != (want == "") {
			t.Errorf("%s gave %s, %v", text, got, err)
		}
	}
}
