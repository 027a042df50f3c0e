package history_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/agent/internal/history"
	"github.com/patchbay/patchbay/llm"
)

func messagesOf(t *rapid.T) (messages []llm.Message) {
	text := func() string { return strings.Repeat("é", rapid.IntRange(1, 2000).Draw(t, "size")) }
	for turn := range rapid.IntRange(1, 4).Draw(t, "turns") {
		messages = append(messages, llm.User(fmt.Sprint("question ", turn)))
		for step := range rapid.IntRange(0, 12).Draw(t, "steps") {
			calls, replies := llm.Message{Role: llm.RoleAssistant}, llm.Message{Role: llm.RoleTool}
			for i := range rapid.IntRange(1, 3).Draw(t, "calls") {
				id := fmt.Sprint(turn, step, i)
				calls.Parts = append(calls.Parts, llm.ToolCall{ID: id, Name: "t", Arguments: "{}"}.Part())
				replies.Parts = append(replies.Parts, llm.ToolResult{CallID: id, Parts: []llm.Part{llm.Text(text())}}.Part())
			}
			messages = append(messages, calls, replies)
		}
	}
	return messages
}

func TestTrimFitsAndStaysValid(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		messages, budget := messagesOf(t), rapid.IntRange(200, 20_000).Draw(t, "budget")
		before := history.Tokens(messages...)
		kept, ok := history.Trim(messages, budget)
		if err := (&agent.Conversation{Messages: kept}).Validate(); !ok || err != nil || history.Tokens(kept...) > budget || kept[0].Role != llm.RoleUser {
			t.Fatalf("ok %v, %d tokens, %v", ok, history.Tokens(kept...), err)
		}
		if history.Tokens(messages...) != before {
			t.Fatal("the history was changed")
		}
		for _, role := range []llm.Role{llm.RoleUser, llm.RoleAssistant} {
			for _, m := range slices.Backward(messages) {
				if m.Role == role && !slices.ContainsFunc(kept, func(k llm.Message) bool { return reflect.DeepEqual(k, m) }) {
					t.Fatalf("the latest %s message is gone", role)
				}
				if m.Role != llm.RoleTool && (m.Role == role || m.Role == llm.RoleUser) {
					break
				}
			}
		}
	})
}

func TestTrimMovesItsCutRarely(t *testing.T) {
	var messages []llm.Message
	starts := map[string]bool{}
	for i := range 400 {
		messages = append(messages, llm.User(fmt.Sprintf("question %03d", i)))
		kept, _ := history.Trim(messages, 2000)
		starts[kept[0].Text()] = true
		messages = append(messages, llm.Assistant("an answer"))
	}
	if len(starts) < 2 || len(starts) > 20 {
		t.Errorf("400 requests began in %d ways", len(starts))
	}
}
