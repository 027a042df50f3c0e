package schema

import (
	"encoding/json"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
)

type tree struct {
	Name     string `json:"name"`
	Children []tree `json:"children,omitempty"`
	Parent   *tree  `json:"parent"`
}

type Base struct{ ID int }

type Paging struct{ Page int }

type Named struct{ X int }

type everything struct {
	Base
	*Paging
	Named    `json:"named"`
	When     time.Time
	Address  netip.Addr
	Data     []byte
	Raw      json.RawMessage
	MaybeRaw *json.RawMessage
	Any      any   `jsonschema:"whatever"`
	Count    int64 `json:"count,string"`
	ByID     map[int]tree
	Skipped  func() `json:"-"`
}

func inferred[T any](t *testing.T, good T, bad ...string) string {
	t.Helper()
	raw, err := Infer[T]()
	if err != nil {
		t.Fatal(err)
	}
	s := mustCompile(t, string(raw))
	data, err := codec.Marshal(good)
	if err == nil {
		err = s.Validate(data)
	}
	if err != nil {
		t.Errorf("%s under %s: %v", data, raw, err)
	}
	for _, instance := range bad {
		if s.Validate([]byte(instance)) == nil {
			t.Errorf("%s passes %s", instance, raw)
		}
	}
	return string(raw)
}

func TestInfer(t *testing.T) {
	type input struct {
		Text string `json:"text" jsonschema:"what to say"`
		Any  any    `json:"any,omitempty"`
	}
	const want = `{"type":"object","properties":{"text":{"type":"string","description":"what to say"},"any":{}},"required":["text"],"additionalProperties":false}`
	if got := inferred(t, &input{}, `{}`, `null`); got != want {
		t.Errorf("got %s", got)
	}
	inferred(t, tree{Children: []tree{{Parent: &tree{}}}}, `null`, `{"name":"","parent":{"name":1,"parent":null}}`, `{"name":"","parent":null,"children":[null]}`)
	raw := json.RawMessage(`[1]`)
	inferred(t, everything{Data: []byte{1}, Raw: raw, MaybeRaw: &raw, ByID: map[int]tree{1: {}}}, `{}`)
	inferred(t, everything{Paging: &Paging{}})
	inferred(t, map[string]any{"a": 1}, `[]`)
	inferred(t, struct{}{}, `{"a":1}`)
	if _, err := Infer[struct{ C chan int }](); err == nil || !strings.Contains(err.Error(), "chan int") {
		t.Errorf("a channel gives %v", err)
	}
}

func TestInferFollowsTheEncoderAmongFieldsOfOneName(t *testing.T) {
	type Deep struct{ Base }
	type Near struct{ ID string }
	type Tagged struct {
		Key bool `json:"ID,string"`
	}
	inferred(t, struct {
		Deep
		Near
	}{}, `{"ID":1}`)
	inferred(t, struct {
		Base
		Near
	}{}, `{"ID":1}`, `{"ID":""}`)
	inferred(t, struct {
		Base
		Tagged
	}{}, `{"ID":1}`, `{"ID":true}`)
}
