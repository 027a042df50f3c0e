package main

import (
	"strings"
	"testing"
)

func TestLongConversationIsCompacted(t *testing.T) {
	model := newModel(t)
	input := strings.Repeat(strings.Repeat("word ", 400)+"\n", 8)
	_, stderr := pipe(t, 0, input, model.with("--context-tokens", "4000")...)
	if last := model.request(); !strings.Contains(last, "summary of the earlier conversation") || len(last) > 4000*4 || !strings.Contains(stderr, "shortened") {
		t.Errorf("the last request has %d bytes, and the chat wrote %s", len(last), stderr)
	}
	pipe(t, exitUsage, "", model.with("--context-tokens", "0")...)
}
