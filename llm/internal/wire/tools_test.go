package wire

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/llm"
)

func TestAnUnchangedToolIsNotRepairedAgain(t *testing.T) {
	var cache toolCache
	tool := llm.Tool{Name: "a", InputSchema: json.RawMessage(`{"properties":{"a_rather_long_property":{"type":"array"}}}`)}
	cache.get(tool)
	if allocs := testing.AllocsPerRun(10, func() { cache.get(tool) }); allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
	copy(tool.InputSchema[16:], "b")
	if e, _ := cache.get(tool); !bytes.Contains(e.members, []byte("b_rather")) {
		t.Errorf("after a change: %s", e.members)
	}
}

func TestToolCacheIsBounded(t *testing.T) {
	var cache toolCache
	description := strings.Repeat("x", 1<<19) // kept twice: as it came, and encoded
	for i := range 100 {
		cache.get(llm.Tool{Name: fmt.Sprint("t", i), Description: description})
		if kept := len(cache.entries); kept > 32 || i < 31 && kept != i+1 {
			t.Fatalf("%d of %d tools are kept", kept, i+1)
		}
	}
}
