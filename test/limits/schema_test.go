package limits

import (
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/internal/mcpcore/schema"
	"github.com/patchbay/patchbay/mcp"
)

func validate(text, instance string) error {
	s, err := schema.Compile([]byte(text))
	if err != nil {
		return err
	}
	return s.Validate([]byte(instance))
}

func TestSchemaDefaults(t *testing.T) {
	// This keyword takes a value off the path that checks raw bytes.
	const full = `{"not":{"const":"x"},"unevaluatedProperties":false}`
	try(t,
		trial{"subschemas", 10_000, 9_990, 100_000, func(_ *testing.T, n int) error {
			return validate(`{"properties":{`+series(`"%x":{}`, n)+`}}`, `{}`)
		}},
		trial{"path of a subschema", 4 * kib, 4*kib - 20, 512 * kib, func(_ *testing.T, n int) error {
			return validate(`{"properties":{"`+text(n)+`":{}}}`, `{}`)
		}},
		trial{"size of a schema's patterns", 100_000, 99, 2000, func(_ *testing.T, n int) error {
			return validate(`{"not":{"pattern":"(?:`+text(n)+`){1000}"}}`, `"y"`)
		}},
		trial{"JSON values", 500_000, 499_999, 2_000_000, func(_ *testing.T, n int) error {
			return validate(full, `[`+strings.Repeat("null,", n-1)+`null]`)
		}},
		trial{"JSON nesting", 1024, 1024, 1_000_000, func(_ *testing.T, n int) error { return validate(full, nested(n)) }},
		trial{"digits", 1000, 1000, 1_000_000, func(_ *testing.T, n int) error {
			return validate(`{"multipleOf":7}`, strings.Repeat("7", n))
		}},
		trial{"validation steps", 200_000 + 16, 14, 60, func(_ *testing.T, n int) error {
			defs := `"d0":true`
			for i := range n {
				ref := `{"$ref":"#/$defs/d` + strconv.Itoa(i) + `"}`
				defs += `,"d` + strconv.Itoa(i+1) + `":{"allOf":[` + ref + `,` + ref + `]}`
			}
			return validate(`{"unevaluatedItems":false,"$defs":{`+defs+`},"$ref":"#/$defs/d`+strconv.Itoa(n)+`"}`, `1`)
		}},
	)
}

func TestViolationsInOneError(t *testing.T) {
	for _, wrong := range []int{20, 10_000} {
		e, ok := errors.AsType[*mcp.ValidationError](validate(`{"items":{"type":"string"}}`, `[`+series("%d", wrong)+`]`))
		if !ok || len(e.Violations) != 20 {
			t.Errorf("%d wrong items gave %.200v", wrong, e)
		}
	}
}
