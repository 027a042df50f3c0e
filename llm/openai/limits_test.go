package openai

import (
	"fmt"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/llm"
)

func TestAzureGetsTheStartOfALongDescription(t *testing.T) {
	for length, want := range map[int]int{1024: 1024, 100_000: 1023} {
		e := serve(t, ok(events(fragment(`"id":"1"`, "a", "{}"), done)))
		generate(t, e.provider(t, Options{Preset: Azure, APIKey: "k"}), &llm.Request{Tools: []llm.Tool{{Name: "a", Description: strings.Repeat("é", length)}}})
		if got := strings.Count(string(e.last().body), "é"); got != want {
			t.Errorf("of %d characters %d were sent", length, got)
		}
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
