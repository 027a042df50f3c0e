package openai

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"testing"

	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/llm/internal/wiretest"
)

var reasoningStream = events(
	delta(`"reasoning_content":"let me ","reasoning":null,"reasoning_details":[{"type":"reasoning.text","index":0,"text":"SEC"}]`),
	delta(`"reasoning_content":"think","reasoning_details":[{"type":"reasoning.text","index":0,"text":"RET"}]`),
	delta(`"reasoning":"r","reasoning_details":[{"type":"reasoning.text","index":0,"signature":"s"},{"type":"reasoning.encrypted","data":"d"}]`),
	fragment(`"id":"1","extra_content":{"google":{"thought_signature":"SECRET"}}`, "a", "{}"),
	finish("tool_calls"), done)

var responsesStream = "event: response.created\n" + events(
	`{"type":"response.created","response":{"status":"in_progress","error":null}}`,
	`{"type":"response.reasoning_summary_text.delta","delta":"let me thinkr"}`,
	`{"type":"response.output_item.done","item":{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"SECRET"}}`,
	`{"type":"response.output_item.done","item":{"type":"reasoning","id":"rs_stored","summary":[]}}`,
	`{"type":"response.function_call_arguments.delta","delta":"{}"}`,
	`{"type":"response.output_item.done","item":{"type":"function_call","id":"fc_1","call_id":"1","name":"a","arguments":"{}"}}`,
	completed)

// saved returns m as another process would read it from a file.
func saved(t *testing.T, m llm.Message) (out llm.Message) {
	t.Helper()
	data, err := json.Marshal(m)
	if err == nil {
		err = json.Unmarshal(data, &out)
	}
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func results(list ...llm.ToolResult) llm.Message {
	m := llm.Message{Role: llm.RoleTool}
	for _, r := range list {
		m.Parts = append(m.Parts, r.Part())
	}
	return m
}

func TestReasoningReturnsToItsProviderOnly(t *testing.T) {
	for _, tt := range []struct {
		api                  API
		stream, member, want string
	}{
		{ChatCompletions, reasoningStream, "messages", `[{"role":"user","content":"hi"},
			{"role":"assistant","content":null,"reasoning_content":"let me think","reasoning":"r",
			 "reasoning_details":[{"type":"reasoning.text","index":0,"text":"SECRET","signature":"s"},{"type":"reasoning.encrypted","data":"d"}],
			 "tool_calls":[{"id":"1","type":"function","function":{"name":"a","arguments":"{}"},"extra_content":{"google":{"thought_signature":"SECRET"}}}]},
			{"role":"tool","tool_call_id":"1","content":""}]`},
		{Responses, responsesStream, "input", `[{"role":"user","content":"hi"},
			{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"SECRET"},
			{"type":"function_call","call_id":"1","name":"a","arguments":"{}"},
			{"type":"function_call_output","call_id":"1","output":""}]`},
	} {
		t.Run(string(tt.api), func(t *testing.T) {
			e, shown := serve(t, ok(tt.stream), hello), ""
			resp, err := e.provider(t, Options{API: tt.api}).Generate(t.Context(), ask(), func(d llm.Delta) { shown += d.Reasoning })
			if err != nil || shown != "let me thinkr" || resp.Message.Text() != "" {
				t.Fatalf("got %+v, %v, showing %q", resp, err, shown)
			}
			next := ask(saved(t, resp.Message), results(llm.ToolResult{CallID: "1"}))
			generate(t, e.provider(t, Options{API: tt.api}), next)
			e.last().has(t, map[string]string{tt.member: tt.want})

			other := serve(t, hello)
			generate(t, other.provider(t, Options{API: tt.api}), next)
			generate(t, e.provider(t, Options{API: tt.api, Model: "another"}), next)
			for _, r := range []received{other.last(), e.last()} {
				if bytes.Contains(r.body, []byte("SECRET")) || bytes.Contains(r.body, []byte("let me")) {
					t.Errorf("another provider got %s", r.body)
				}
			}
		})
	}
}

func TestAMessageKeepsItsPhase(t *testing.T) {
	said := `{"type":"message","phase":"commentary","content":[{"type":"output_text","text":"let me look"}]}`
	e := serve(t, ok(events(`{"type":"response.output_item.done","item":`+said+`}`, completed)), hello)
	p := e.provider(t, Options{API: Responses})
	generate(t, p, ask(saved(t, generate(t, p, ask()).Message)))
	e.last().has(t, map[string]string{"input": `[{"role":"user","content":"hi"},{"role":"assistant","content":"let me look","phase":"commentary"}]`})
}

// The samples are messages of a version 1 conversation, which must go on being replayed.
func TestSavedReasoningIsReplayed(t *testing.T) {
	var samples struct{ Chat, Responses llm.Message }
	data, err := os.ReadFile("testdata/messages-v1.json")
	if err := errors.Join(err, json.Unmarshal(data, &samples)); err != nil {
		t.Fatal(err)
	}
	s := wiretest.Serve(wiretest.Events(says("ok"), done), wiretest.Events(completed))

	wiretest.Generate(t, at(t, s, Options{API: ChatCompletions}), ask(samples.Chat))
	s.Last().Has(t, map[string]string{"messages": `[{"role":"user","content":"hi"},
		{"role":"assistant","content":"<think>hm</think>\n\nok","reasoning_details":[{"data":"d","type":"reasoning.encrypted"}],
		 "tool_calls":[{"id":"1","type":"function","function":{"name":"a","arguments":"{}"},"extra_content":{"google":{"thought_signature":"s"}}}]}]`})

	wiretest.Generate(t, at(t, s, Options{API: Responses}), ask(samples.Responses))
	s.Last().Has(t, map[string]string{"input": `[{"role":"user","content":"hi"},
		{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"e"},
		{"role":"assistant","content":"let me look","phase":"commentary"}]`})
}

func TestGeminiIsToldOfCallsThatItDidNotSign(t *testing.T) {
	e := serve(t, hello)
	call := llm.Message{Role: llm.RoleAssistant, Parts: []llm.Part{llm.ToolCall{ID: "1", Name: "a"}.Part()}}
	generate(t, e.provider(t, Options{Preset: Gemini}), ask(call, results(llm.ToolResult{CallID: "1"})))
	if !bytes.Contains(e.last().body, []byte(`"thought_signature":"skip_thought_signature_validator"`)) {
		t.Errorf("sent %s", e.last().body)
	}
}
