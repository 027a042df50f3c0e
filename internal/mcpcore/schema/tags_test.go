package schema

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
)

func TestInferHonoursTags(t *testing.T) {
	type line struct {
		Unit *string `json:"unit" enum:"kg, lb"`
	}
	type order struct {
		Kind  string   `json:"kind" enum:"card,bank" default:"card"`
		Flags []string `json:"flags,omitempty" enum:"gift,rush"`
		Count int      `json:"count" default:"1"`
		Size  *int     `json:"size,omitempty" enum:"1,2"`
		Lines []line   `json:"lines,omitempty"`
		Note  string   `json:"note,omitempty"`
	}
	raw, err := Infer[order]()
	if err != nil || string(codec.Get(raw, "properties", "count", "default")) != "1" {
		t.Fatalf("%s, %v", raw, err)
	}
	s, err := Compile(raw)
	if err != nil {
		t.Fatal(err)
	}
	for args, valid := range map[string]bool{
		`{}`: true,
		`{"kind":"bank","flags":["gift"],"lines":[{"unit":null},{"unit":"lb"}],"size":2,"note":"any"}`: true,
		`{"size":3}`:               false,
		`{"kind":"banana"}`:        false,
		`{"flags":["banana"]}`:     false,
		`{"lines":[{"unit":"t"}]}`: false,
	} {
		if err := s.Validate([]byte(args)); (err == nil) != valid {
			t.Errorf("%s: %v", args, err)
		}
	}
	if raw, err = InferOutput[order](); err != nil || bytes.Contains(raw, []byte("enum")) {
		t.Errorf("as output: %s, %v", raw, err)
	}
	if _, err := Infer[struct {
		Kind string `jsonschema:"enum=a,enum=b"`
	}](); !strings.Contains(fmt.Sprint(err), `field Kind`) {
		t.Errorf("another library's tag: %v", err)
	}
	if _, err := Infer[struct {
		N int `enum:"1,many"`
	}](); err == nil {
		t.Error("a choice of the wrong type was accepted")
	}
	if _, err := Infer[struct {
		N int `default:"many"`
	}](); err == nil {
		t.Error("a default of the wrong type was accepted")
	}
}
