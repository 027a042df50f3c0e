package openai

import (
	"bytes"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/patchbay/patchbay/llm"
)

func TestParametersFitTheModel(t *testing.T) {
	const chat, responses = "/chat/completions", "/responses"
	for name, tt := range map[string]struct {
		opts Options
		uri  string
		want map[string]string
	}{
		"compatible": {Options{}, chat, map[string]string{
			"model": `"m"`, "temperature": "0", "max_tokens": "50", "max_completion_tokens": "", "tool_choice": `{"type":"function","function":{"name":"a"}}`,
			"tools":    `[{"type":"function","function":{"name":"a","description":"d","parameters":{"type":"object","properties":{}}}}]`,
			"messages": `[{"role":"system","content":"be brief"},{"role":"user","content":"hi"}]`,
		}},
		"a name that the library bans":   {Options{Model: "ada"}, chat, map[string]string{"model": `"ada"`}},
		"o3 at a base URL":               {Options{Model: "o3-local"}, chat, map[string]string{"model": `"o3-local"`, "max_tokens": "50", "temperature": ""}},
		"gpt-6 at a base URL":            {Options{Model: "gpt-6-sol"}, chat, map[string]string{"model": `"gpt-6-sol"`}},
		"gpt-4":                          {Options{Preset: OpenAI, Model: "gpt-4.1"}, chat, map[string]string{"max_tokens": "", "max_completion_tokens": "50", "temperature": "0"}},
		"gpt-5 through Chat Completions": {Options{Preset: OpenAI, Model: "gpt-5", API: ChatCompletions}, chat, map[string]string{"max_completion_tokens": "50", "temperature": "", "stop": ""}},
		"gpt-6 with tools": {Options{Preset: OpenAI, Model: "gpt-6-astra", ReasoningEffort: "low"}, responses, map[string]string{
			"max_output_tokens": "50", "temperature": "", "store": "false", "instructions": `"be brief"`, "reasoning": `{"effort":"low"}`,
			"include": `["reasoning.encrypted_content"]`, "tool_choice": `{"type":"function","name":"a"}`,
			"tools": `[{"type":"function","name":"a","description":"d","strict":false,"parameters":{"type":"object","properties":{}}}]`,
		}},
	} {
		t.Run(name, func(t *testing.T) {
			e := serve(t, hello)
			generate(t, e.provider(t, tt.opts), &llm.Request{
				System: "be brief", Messages: ask().Messages, MaxTokens: 50, Temperature: new(0.0), Stop: []string{"END"},
				Tools: []llm.Tool{{Name: "a", Description: "d"}}, ToolChoice: llm.ToolChoice{Name: "a"},
			})
			if e.last().uri != tt.uri {
				t.Errorf("asked %s", e.last().uri)
			}
			e.last().has(t, tt.want)
		})
	}
}

func TestWhatResponsesCannotTakeGoesToChat(t *testing.T) {
	e := serve(t, hello)
	p := e.provider(t, Options{Preset: OpenAI, Model: "gpt-5"})
	generate(t, p, &llm.Request{Messages: ask().Messages, MaxTokens: 5})
	e.last().has(t, map[string]string{"max_completion_tokens": "5"})

	media := &llm.Request{Messages: []llm.Message{{Role: llm.RoleUser, Parts: []llm.Part{llm.Image([]byte("png"), "image/png"), llm.Audio([]byte("mp3"), "audio/mpeg")}}}}
	generate(t, p, media)
	e.last().has(t, map[string]string{"messages": `[{"role":"user","content":[
		{"type":"image_url","image_url":{"url":"data:image/png;base64,cG5n"}},{"type":"input_audio","input_audio":{"data":"bXAz","format":"mp3"}}]}]`})
	if _, err := e.provider(t, Options{API: Responses}).Generate(t.Context(), media, nil); err == nil || !strings.Contains(err.Error(), "no audio") {
		t.Errorf("got %v", err)
	}
}

func TestARefusedParameterIsMended(t *testing.T) {
	for _, tt := range []struct {
		preset     Preset
		message    string
		want       map[string]string
		remembered bool
	}{
		{Compatible, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.", map[string]string{"max_tokens": "", "max_completion_tokens": "50"}, true},
		{Azure, "Unrecognized request argument supplied: max_completion_tokens", map[string]string{"max_tokens": "50", "max_completion_tokens": ""}, true},
		{Compatible, "unknown field stream_options", map[string]string{"stream_options": ""}, true},
		{Azure, "Function tools are not supported here. Please use /v1/responses.", map[string]string{"max_output_tokens": "50"}, true},
		{Azure, "Unsupported value: 'temperature' does not support 0.5", map[string]string{"temperature": ""}, false},
		{Azure, "Unsupported parameter: 'stop'", map[string]string{"stop": ""}, false},
	} {
		t.Run(tt.message, func(t *testing.T) {
			e := serve(t, reply(http.StatusBadRequest, `{"error":{"message":"`+tt.message+`"}}`), hello)
			p := e.provider(t, Options{Preset: tt.preset, Attempts: 1})
			req := &llm.Request{Messages: ask().Messages, MaxTokens: 50, Temperature: new(0.5), Stop: []string{"END"}}
			generate(t, p, req)
			e.last().has(t, tt.want)
			generate(t, p, req)
			if got := bytes.Equal(e.all()[1].body, e.last().body); got != tt.remembered {
				t.Errorf("remembered: %v", got)
			}
		})
	}
}

func withToolMedia() *llm.Request {
	calls := llm.Message{Role: llm.RoleAssistant, Parts: []llm.Part{
		llm.ToolCall{ID: "1", Name: "shot"}.Part(), llm.ToolCall{ID: "2", Name: "b", Arguments: `{"cut`}.Part(),
	}}
	return ask(llm.Message{Role: llm.RoleAssistant}, calls,
		results(llm.ToolResult{CallID: "1", Parts: []llm.Part{llm.Image([]byte("png"), "image/png"), llm.Image([]byte("<svg>"), "image/svg+xml")}}),
		results(llm.ToolResult{CallID: "2", Parts: []llm.Part{llm.Text("bad")}, IsError: true}))
}

func TestToolImagesFollowAllReplies(t *testing.T) {
	const note = `"[image (image/png): see the next user message]\n[image (image/svg+xml, 5 bytes): this model cannot take it]"`
	e := serve(t, hello)
	generate(t, e.provider(t, Options{}), withToolMedia())
	e.last().has(t, map[string]string{"messages": `[{"role":"user","content":"hi"},
		{"role":"assistant","content":null,"tool_calls":[
			{"id":"1","type":"function","function":{"name":"shot","arguments":"{}"}},{"id":"2","type":"function","function":{"name":"b","arguments":"{}"}}]},
		{"role":"tool","tool_call_id":"1","content":` + note + `},
		{"role":"tool","tool_call_id":"2","content":"Error: bad"},
		{"role":"user","content":[{"type":"text","text":"The image from tool call 1:"},{"type":"image_url","image_url":{"url":"data:image/png;base64,cG5n"}}]}]`})

	generate(t, e.provider(t, Options{API: Responses}), withToolMedia())
	e.last().has(t, map[string]string{"input": `[{"role":"user","content":"hi"},
		{"type":"function_call","call_id":"1","name":"shot","arguments":"{}"},{"type":"function_call","call_id":"2","name":"b","arguments":"{}"},
		{"type":"function_call_output","call_id":"1","output":` + note + `},
		{"type":"function_call_output","call_id":"2","output":"Error: bad"},
		{"role":"user","content":[{"type":"input_text","text":"The image from tool call 1:"},{"type":"input_image","detail":"auto","image_url":"data:image/png;base64,cG5n"}]}]`})
}

func TestAToolImageDoesNotBreakATextModel(t *testing.T) {
	e, req := serve(t, reply(http.StatusInternalServerError, `{"error":{"message":"image input is not supported"}}`), hello), withToolMedia()
	generate(t, e.provider(t, Options{}), req)
	if bytes.Contains(e.last().body, []byte("cG5n")) {
		t.Errorf("sent %s", e.last().body)
	}
	if diff := cmp.Diff(withToolMedia(), req); diff != "" {
		t.Errorf("the request changed:\n%s", diff)
	}
}

func TestMalformedRequestsAreNotSent(t *testing.T) {
	e := serve(t, hello)
	for want, req := range map[string]*llm.Request{
		`unknown role "system"`: ask(llm.Message{Role: "system"}),
		`type "tool_result"`:    ask(llm.Message{Role: llm.RoleTool, Parts: []llm.Part{{Type: llm.PartToolResult}}}),
		`must call "gone"`:      {ToolChoice: llm.ToolChoice{Name: "gone"}},
		`must call a tool`:      {ToolChoice: llm.ToolChoice{Mode: llm.ToolsRequired}},
	} {
		if _, err := e.provider(t, Options{}).Generate(t.Context(), req, nil); err == nil || !strings.Contains(err.Error(), want) || len(e.all()) > 0 {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestResponsesAsAPlainReply(t *testing.T) {
	e := serve(t, ok(`{"object":"response","model":"m-1","status":"incomplete","error":null,"incomplete_details":{"reason":"max_output_tokens"},
		"output":[{"type":"message","content":[{"type":"output_text","text":"hel"}]}],
		"usage":{"input_tokens":9,"output_tokens":5,"input_tokens_details":{"cached_tokens":4},"output_tokens_details":{"reasoning_tokens":2}}}`))
	want := &llm.Response{
		Message: llm.Assistant("hel"), Model: "m-1", StopReason: llm.StopMaxTokens,
		Usage: llm.Usage{InputTokens: 9, OutputTokens: 5, CachedTokens: 4, ReasoningTokens: 2},
	}
	if diff := cmp.Diff(want, generate(t, e.provider(t, Options{API: Responses}), ask())); diff != "" {
		t.Error(diff)
	}
}
