package main

import (
	"fmt"
	"strings"

	"github.com/patchbay/patchbay/llm"
)

// The work of one step.
const (
	chunks      = 200
	calls       = 3
	tools       = 100
	chunkText   = " word"
	closingText = "Done."
	question    = "Which of these orders have not been paid?"
	arguments   = `{"query":"unpaid orders","limit":5}`
	toolSchema  = `{"type":"object","properties":{"query":{"type":"string","description":"What to look for"},` +
		`"limit":{"type":"integer","minimum":1,"maximum":100,"description":"How many records to return"},` +
		`"tags":{"type":"array","items":{"type":"string"},"description":"Tags that each record must have"}},"required":["query"]}`
)

// toolName is the name on the server, and alias the one that the model is shown.
func toolName(i int) string { return fmt.Sprintf("tool_%03d", i) }
func alias(i int) string    { return "s__" + toolName(i) }

func description(i int) string {
	return fmt.Sprintf("Looks up the records of collection %d that match a query, and returns the newest first.", i)
}

// toolResult is JSON as text, as tools mostly return it. The mark lets the model
// count the results of this turn.
func toolResult(mark string) string {
	const record = `{"id":48213,"status":"shipped","total":129.5,"paid":false,"items":["sku-1182","sku-77410"],"note":"Leave it at the door"},`
	return `{"orders":[` + strings.Repeat(record, 4) + `null],"source":"` + mark + `"}`
}

// history returns so many messages, an even number: turns with a tool call, after
// one without if the number needs it.
func history(messages int) (all []llm.Message) {
	answer := llm.Assistant(strings.Repeat("Order 48213 was shipped on Monday, and its invoice is \"open\".\n", 6))
	if messages%4 != 0 {
		all = append(all, llm.User(question), answer)
	}
	for i := 0; len(all) < messages; i++ {
		call := llm.ToolCall{ID: fmt.Sprintf("call_%d", i), Name: alias(i % tools), Arguments: arguments}
		reply := llm.ToolResult{CallID: call.ID, Parts: []llm.Part{llm.Text(toolResult("history"))}}
		all = append(all, llm.User(question), llm.Message{Role: llm.RoleAssistant, Parts: []llm.Part{call.Part()}},
			llm.Message{Role: llm.RoleTool, Parts: []llm.Part{reply.Part()}}, answer)
	}
	return all
}
