// Package llm describes language models without tying a program to one vendor:
// messages that are plain data, and [Provider], the one method that a model must
// have. Packages llm/openai, llm/anthropic and llm/gemini implement Provider, and
// llm/models picks one by name. Package mcptest has a scripted one for tests.
//
//	req := &llm.Request{System: "Be brief.", Messages: []llm.Message{llm.User("Name three rivers.")}}
//	resp, err := model.Generate(ctx, req, func(d llm.Delta) { fmt.Print(d.Text) })
//
// # Going on
//
// Append resp.Message to the messages as it is, with its reasoning parts. If it
// calls tools, answer each call in one message after it. Package agent runs this
// loop for you.
//
//	replies := llm.Message{Role: llm.RoleTool}
//	for _, call := range resp.Message.ToolCalls() {
//		result := llm.ToolResult{CallID: call.ID, Parts: []llm.Part{llm.Text(run(call))}}
//		replies.Parts = append(replies.Parts, result.Part())
//	}
//	req.Messages = append(req.Messages, resp.Message, replies)
//
// The next request may go to any provider, also between a call and its result.
//
// # Failures
//
// [KindOf] says what can be done about an error. [Fallback] joins several
// providers, and moves on when one is down or out of quota:
//
//	model := llm.Fallback(claude, backup)
package llm
