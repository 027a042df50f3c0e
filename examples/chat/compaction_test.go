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

func TestCompactOnRequest(t *testing.T) {
	u := newUser(t)
	inOrder(t, u.chat(0, "/compact\nthe early words\n/compact\n/compact\n"), "nothing new", "nothing new", "Compacted 2 messages", "Noted.")
	u.chat(0, "later\n", "--continue")
	if inOrder(t, u.model.request(), "summary of the earlier conversation", "later"); strings.Contains(u.model.request(), "early words") {
		t.Errorf("the model still reads %s", u.model.request())
	}
}
