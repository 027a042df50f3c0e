// Package llm describes language models without tying a program to one
// vendor: messages that are plain data, and [Provider], the one method that a
// model must have.
//
//	req := &llm.Request{System: "Be brief.", Messages: []llm.Message{llm.User("Name three rivers.")}}
//	resp, err := model.Generate(ctx, req, func(d llm.Delta) { fmt.Print(d.Text) })
//
// To go on, append resp.Message to the messages as it is, with its reasoning
// parts. The next request may go to any provider. [Fallback] joins several, and
// [KindOf] says what can be done about a failure.
//
// Packages llm/openai, llm/anthropic and llm/gemini implement Provider, and
// llm/models picks one by name. Package mcptest has a scripted one for tests.
package llm
