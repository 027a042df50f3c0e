package main

import (
	"strings"
	"testing"
)

func TestAnotherModelGoesOnWithTheConversation(t *testing.T) {
	t.Parallel()
	first, second := newModel(t), newModel(t)
	input := "/model\none\n/model small\ntwo\n/model anthropic:x\n/model large " + second.flags[1] + "\nthree\n"
	stdout, stderr := pipe(t, 0, input, first.flags...)
	inOrder(t, stdout, "as/typed", "small", "large")
	inOrder(t, stderr, "ANTHROPIC_API_KEY") // the URL of the first model is not for another API
	inOrder(t, first.request(), `"model":"small"`, "one", "two")
	inOrder(t, second.request(), `"model":"large"`, "one", "two", "three")

	stdout, _ = pipe(t, 0, "/model late "+first.flags[1]+"\nsay Here now.\n")
	inOrder(t, stdout, "Here now.")
}

func TestSystemReplacesTheChatsOwnPrompt(t *testing.T) {
	t.Parallel()
	model := newModel(t)
	pipe(t, 0, "hi\n", model.with("--system", "Speak in verse.")...)
	if inOrder(t, model.request(), `"system"`, "Speak in verse.", "hi"); strings.Contains(model.request(), systemPrompt) {
		t.Errorf("the request was %s", model.request())
	}
}
