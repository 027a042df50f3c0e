package openai

import (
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
