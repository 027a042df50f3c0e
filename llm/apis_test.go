package llm_test

import (
	"fmt"
	"testing"

	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/llm/anthropic"
	"github.com/patchbay/patchbay/llm/gemini"
	"github.com/patchbay/patchbay/llm/internal/wiretest"
	"github.com/patchbay/patchbay/llm/openai"
)

// An api is one wire format, for the tests that every provider must pass.
type api struct {
	name, vendor string
	open         func(s *wiretest.Service, attempts int) (llm.Provider, error)
	hello        wiretest.Reply
	// call returns an answer that calls the tool "look", with reasoning that holds SIGNED.
	call func(id string) wiretest.Reply
}

const key = "sk-SECRET"

func (a api) provider(t testing.TB, s *wiretest.Service, attempts int) llm.Provider {
	t.Helper()
	p, err := a.open(s, attempts)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func openAI(format openai.API) func(*wiretest.Service, int) (llm.Provider, error) {
	return func(s *wiretest.Service, attempts int) (llm.Provider, error) {
		return openai.New(openai.Options{API: format, Model: "m", APIKey: key, BaseURL: wiretest.URL, HTTPClient: s.Client(), Attempts: attempts})
	}
}

var apis = []api{
	{
		name: "chat", vendor: "openai", open: openAI(openai.ChatCompletions),
		hello: wiretest.Events(`{"choices":[{"delta":{"content":"hello"}}]}`, "[DONE]"),
		call: func(id string) wiretest.Reply {
			return wiretest.Events(fmt.Sprintf(`{"choices":[{"delta":{"reasoning_content":"SIGNED",`+
				`"tool_calls":[{"id":%q,"function":{"name":"look","arguments":"{}"}}]}}]}`, id), "[DONE]")
		},
	},
	{
		name: "responses", vendor: "openai", open: openAI(openai.Responses),
		hello: wiretest.Events(`{"type":"response.output_text.delta","delta":"hello"}`, `{"type":"response.completed"}`),
		call: func(id string) wiretest.Reply {
			return wiretest.Events(fmt.Sprintf(`{"type":"response.completed","response":{"output":[{"type":"reasoning","encrypted_content":"SIGNED"},`+
				`{"type":"function_call","call_id":%q,"name":"look","arguments":"{}"}]}}`, id))
		},
	},
	{
		name: "anthropic", vendor: "anthropic",
		open: func(s *wiretest.Service, attempts int) (llm.Provider, error) {
			return anthropic.New(anthropic.Options{APIKey: key, BaseURL: wiretest.URL, HTTPClient: s.Client(), Attempts: attempts})
		},
		hello: wiretest.Reply{Body: `{"type":"message","content":[{"type":"text","text":"hello"}],"stop_reason":"end_turn"}`},
		call: func(id string) wiretest.Reply {
			return wiretest.Reply{Body: fmt.Sprintf(`{"type":"message","stop_reason":"tool_use","content":[{"type":"thinking","thinking":"hm","signature":"SIGNED"},`+
				`{"type":"tool_use","id":%q,"name":"look","input":{}}]}`, id)}
		},
	},
	{
		name: "gemini", vendor: "gemini",
		open: func(s *wiretest.Service, attempts int) (llm.Provider, error) {
			return gemini.New(gemini.Options{APIKey: key, BaseURL: wiretest.URL, HTTPClient: s.Client(), Attempts: attempts})
		},
		hello: wiretest.Events(`{"candidates":[{"content":{"parts":[{"text":"hello"}]},"finishReason":"STOP"}]}`),
		call: func(id string) wiretest.Reply {
			return wiretest.Events(fmt.Sprintf(`{"candidates":[{"content":{"parts":[{"functionCall":{"id":%q,"name":"look"},"thoughtSignature":"SIGNED"}]},"finishReason":"STOP"}]}`, id))
		},
	},
}

func eachAPI(t *testing.T, test func(*testing.T, api)) {
	for _, a := range apis {
		t.Run(a.name, func(t *testing.T) { test(t, a) })
	}
}
