package toolschema

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/patchbay/patchbay/internal/toolschema/schematest"
)

// randomSchema mixes keywords with no regard for sense. Each @ becomes a schema.
func randomSchema(r *rand.Rand, depth int) string {
	members := []string{
		`"type":"object"`, `"type":"array"`, `"type":["string","null"]`, `"type":["array","object","integer"]`, `"type":"null"`, `"type":"any"`,
		`"enum":[1,"a",null]`, `"enum":[]`, `"const":""`, `"required":["a","z","a"]`, `"required":true`, `"nullable":true`, `"description":"d"`,
		`"format":"uri"`, `"minimum":1`, `"exclusiveMinimum":true`, `"maxLength":-1`, `"default":null`, `"additionalProperties":false`,
		`"$ref":"#"`, `"$ref":"#/$defs/d"`, `"$ref":"#/properties/a"`, `"$ref":"#/anyOf/0"`, `"$ref":"#/gone"`,
	}
	if depth > 0 {
		members = append(members, strings.Fields(strings.Repeat(`"properties":{"a":@,"b":@} "properties":{"a":@,"c":false} "items":@ "items":[@,true]
			"anyOf":[@,@] "oneOf":[@,false] "allOf":[@,@] "additionalProperties":@ "$defs":{"d":@} `, 2))...)
	}
	var chosen []string
	for range r.IntN(5) {
		pieces := strings.Split(members[r.IntN(len(members))], "@")
		for i := range len(pieces) - 1 {
			pieces[i] += randomSchema(r, depth-1)
		}
		chosen = append(chosen, strings.Join(pieces, ""))
	}
	return "{" + strings.Join(chosen, ",") + "}"
}

func TestRandomSchemasComeOutValid(t *testing.T) {
	meta := jsonschema.NewCompiler().MustCompile("https://json-schema.org/draft/2020-12/schema") // built in
	r, repaired := rand.New(rand.NewPCG(1, 2)), 0
	for range 300 {
		in := randomSchema(r, 2)
		for dialect, provider := range rules {
			got, err := Repair([]byte(in), dialect)
			if err != nil {
				continue
			}
			repaired++
			decoded, err := jsonschema.UnmarshalJSON(bytes.NewReader(got))
			if err := errors.Join(err, meta.Validate(decoded), schematest.Check(got, provider)); err != nil {
				t.Fatalf("for %s: %v\n in: %s\nout: %s", provider, err, in, got)
			}
		}
	}
	if repaired < 600 {
		t.Errorf("only %d of 1200 were repaired", repaired)
	}
}
