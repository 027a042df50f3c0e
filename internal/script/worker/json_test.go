package worker

import (
	"encoding/json"
	"reflect"
	"testing"
	"unicode/utf8"

	"github.com/dop251/goja"
)

// FuzzJSON compares a script's JSON with that of encoding/json.
func FuzzJSON(f *testing.F) {
	for _, text := range []string{`{"a":[1,-2.5e3,null,true],"__proto__":"é\n"}`, `9007199254740993`, `[1,]`, `{"a":1}}`, ``} {
		f.Add(text)
	}
	vm := goja.New()
	j := newExactJSON(vm)
	f.Fuzz(func(t *testing.T, text string) {
		var written string
		failed := vm.Try(func() { written = j.stringify(j.parse(text), goja.Undefined()) })
		if (failed == nil) != json.Valid([]byte(text)) {
			t.Fatalf("%q: %v", text, failed)
		}
		var want, got any
		if utf8.ValidString(text) && json.Unmarshal([]byte(text), &want) == nil && (json.Unmarshal([]byte(written), &got) != nil || !reflect.DeepEqual(got, want)) {
			t.Errorf("%q became %q", text, written)
		}
	})
}
