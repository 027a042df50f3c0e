// Package anthropic is an [llm.Provider] for Claude, through Anthropic's Messages
// API. It also serves other services that speak that API, such as llama.cpp.
//
//	model, err := anthropic.New(anthropic.Options{Model: "claude-sonnet-5-5"}) // reads ANTHROPIC_API_KEY
//	if err != nil {
//		return err
//	}
//	resp, err := model.Generate(ctx, &llm.Request{Messages: []llm.Message{llm.User("Hello")}}, nil)
//
// Prompts are cached by default: the tools, the system prompt and the history
// are each marked, so a later step of a turn pays in full only for what is new.
// Thinking comes back as a reasoning part of the message. Keep that part in the
// history, and the provider sends it back as it came.
//
// The newest models cannot be made to call a tool. Once one has refused that, the
// provider asks it for the tool in words.
//
// Its key in [llm.Request.VendorFields] is "anthropic".
package anthropic
