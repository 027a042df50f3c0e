package anthropic_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/llm/anthropic"
	"github.com/patchbay/patchbay/llm/internal/wiretest"
)

func provider(t testing.TB, s *wiretest.Service, opts anthropic.Options) llm.Provider {
	t.Helper()
	opts.BaseURL, opts.HTTPClient, opts.Attempts = wiretest.URL, s.Client(), 1
	p, err := anthropic.New(opts)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// answer streams blocks, each of which is its start and then its deltas.
func answer(stop string, blocks ...[]string) wiretest.Reply {
	events := []string{`{"type":"message_start","message":{"model":"c-1","usage":{"input_tokens":5,"cache_creation_input_tokens":20,"cache_read_input_tokens":100,"output_tokens":1}}}`}
	for i, block := range blocks {
		events = append(events, fmt.Sprintf(`{"type":"content_block_start","index":%d,"content_block":%s}`, i, block[0]))
		for _, delta := range block[1:] {
			events = append(events, fmt.Sprintf(`{"type":"content_block_delta","index":%d,"delta":%s}`, i, delta))
		}
		events = append(events, fmt.Sprintf(`{"type":"content_block_stop","index":%d}`, i), `{"type":"an_event_to_come"}`)
	}
	return wiretest.Events(append(events,
		`{"type":"message_delta","delta":{"stop_reason":"`+stop+`"},"usage":{"input_tokens":null,"output_tokens":9,"output_tokens_details":{"thinking_tokens":4}}}`,
		`{"type":"message_stop"}`)...)
}

func text(s string) []string {
	return []string{`{"type":"text","text":""}`, `{"type":"text_delta","text":"` + s + `"}`}
}

func call(id string, input ...string) []string {
	block := []string{`{"type":"tool_use","id":"` + id + `","name":"look","input":{}}`}
	for _, piece := range input {
		block = append(block, fmt.Sprintf(`{"type":"input_json_delta","partial_json":%q}`, piece))
	}
	return block
}

var (
	hello = answer("end_turn", text("hello"))
	mixed = answer("tool_use",
		[]string{`{"type":"thinking","thinking":""}`, `{"type":"thinking_delta","thinking":"let <me> "}`, `{"type":"thinking_delta","thinking":"see"}`, `{"type":"signature_delta","signature":"s+/="}`},
		text("one "),
		[]string{`{"type":"hologram","text":"no"}`, `{"type":"hologram_delta","text":"no"}`},
		[]string{`{"type":"redacted_thinking","data":"opaque"}`},
		[]string{`{"type":"server_tool_use","id":"srv","name":"web_search","input":{}}`, `{"type":"input_json_delta","partial_json":"{\"q\":1}"}`},
		[]string{`{"type":"web_search_tool_result","tool_use_id":"srv","content":[]}`},
		append(text("two"), `{"type":"citations_delta","citation":{}}`),
		call("a", `{"n":9007199`, `254740993}`), call("b"))
)

func TestAnAnswerGoesBackAsItCame(t *testing.T) {
	s, shown := wiretest.Serve(mixed), ""
	p := provider(t, s, anthropic.Options{Model: "claude-sonnet-5-5", NoCache: true})
	resp, err := p.Generate(t.Context(), wiretest.Ask(), func(d llm.Delta) { shown += d.Reasoning + "|" + d.Text })
	if err != nil || shown != "let <me> |see||one |two" || resp.Model != "c-1" || resp.StopReason != llm.StopToolCalls {
		t.Fatalf("got %+v, %v, showing %q", resp, err, shown)
	}
	if want := (llm.Usage{InputTokens: 125, CachedTokens: 100, OutputTokens: 9, ReasoningTokens: 4}); resp.Usage != want {
		t.Errorf("got %+v", resp.Usage)
	}

	// The sample is version 1 of the saved form, which must go on being replayed.
	var saved llm.Message
	sample, err := os.ReadFile("testdata/message-v1.json")
	if err := errors.Join(err, json.Unmarshal(sample, &saved)); err != nil {
		t.Fatal(err)
	}
	for _, m := range []llm.Message{resp.Message, saved} {
		wiretest.Generate(t, p, wiretest.Ask(m))
		s.Last().Has(t, map[string]string{"messages": `[{"role":"user","content":[{"type":"text","text":"hi"}]},{"role":"assistant","content":[
			{"type":"thinking","thinking":"let <me> see","signature":"s+/="},{"type":"text","text":"one "},{"type":"redacted_thinking","data":"opaque"},
			{"type":"server_tool_use","id":"srv","name":"web_search","input":{"q":1}},{"type":"web_search_tool_result","tool_use_id":"srv","content":[]},
			{"type":"text","text":"two"},{"type":"tool_use","id":"a","name":"look","input":{"n":9007199254740993}},{"type":"tool_use","id":"b","name":"look","input":{}}]}]`})
		if !bytes.Contains(s.Last().Body, []byte("9007199254740993")) {
			t.Errorf("sent %s", s.Last().Body)
		}
	}
}

func TestStopReasons(t *testing.T) {
	for reason, want := range map[string]llm.StopReason{
		"end_turn": llm.StopEnd, "stop_sequence": llm.StopSequence, "max_tokens": llm.StopMaxTokens, "refusal": llm.StopRefusal,
		"model_context_window_exceeded": llm.StopMaxTokens, "pause_turn": llm.StopPaused, "something_new": "",
	} {
		resp, err := wiretest.Try(t, provider(t, wiretest.Serve(answer(reason, text("a"))), anthropic.Options{}), wiretest.Ask())
		if want == "" && !errors.Is(err, llm.ErrIncomplete) || want != "" && (err != nil || resp.StopReason != want) {
			t.Errorf("%s: got %+v, %v", reason, resp, err)
		}
	}
}

func TestWhatWasCutOffIsNotUsed(t *testing.T) {
	for _, block := range [][]string{call("a"), call("a", `{"path":"/et`)} {
		resp := wiretest.Generate(t, provider(t, wiretest.Serve(answer("max_tokens", block)), anthropic.Options{}), wiretest.Ask())
		if input, err := resp.Message.ToolCalls()[0].Input(); err == nil {
			t.Errorf("got the arguments %s", input)
		}
	}
	unsigned := answer("max_tokens", text("a"), []string{`{"type":"thinking","thinking":"and"}`})
	resp := wiretest.Generate(t, provider(t, wiretest.Serve(unsigned), anthropic.Options{}), wiretest.Ask())
	if diff := cmp.Diff(llm.Assistant("a"), resp.Message); diff != "" {
		t.Error(diff)
	}
}

func TestRequest(t *testing.T) {
	const mark = `"cache_control":{"type":"ephemeral"}`
	png, pdf, calls := llm.Image([]byte("png"), "image/PNG"), llm.Document([]byte("pdf"), "application/pdf", "a.pdf"), wiretest.Calls("1", "2")
	s := wiretest.Serve(hello)
	wiretest.Generate(t, provider(t, s, anthropic.Options{APIKey: "k"}), &llm.Request{
		System: "be brief", Tools: []llm.Tool{{Name: "look", Description: "d"}}, ToolChoice: llm.ToolChoice{Name: "look"},
		Temperature: new(1.5), Stop: []string{"\n", "END"}, OutputSchema: json.RawMessage(`{"properties":{"n":{"type":"integer","minimum":1}}}`),
		Messages: []llm.Message{
			llm.User(" "), llm.Assistant("\n"), calls,
			{Role: llm.RoleTool, Parts: []llm.Part{llm.ToolResult{CallID: "1", Parts: []llm.Part{png, pdf, llm.Audio([]byte("wav"), "audio/wav")}}.Part()}},
			{Role: llm.RoleTool, Parts: []llm.Part{llm.ToolResult{CallID: "2", IsError: true}.Part()}}, llm.User("and?"),
		},
	})
	r := s.Last()
	if r.URL != wiretest.URL+"/v1/messages" || r.Header.Get("X-Api-Key") != "k" || r.Header.Get("Anthropic-Version") != "2023-06-01" {
		t.Errorf("asked %s with %v", r.URL, r.Header)
	}
	r.Has(t, map[string]string{
		"model": `"claude-sonnet-5-5"`, "max_tokens": "32000", "stream": "true", "temperature": "1", "stop_sequences": `["END"]`, "thinking": "",
		"tool_choice": `{"type":"tool","name":"look"}`,
		"tools":       `[{"name":"look","description":"d","input_schema":{"type":"object","properties":{}},` + mark + `}]`,
		"system":      `[{"type":"text","text":"be brief",` + mark + `}]`,
		"output_config": `{"format":{"type":"json_schema","schema":{"type":"object","additionalProperties":false,
			"properties":{"n":{"type":"integer","description":"(minimum: 1)"}}}}}`,
		"messages": `[{"role":"user","content":[{"type":"text","text":"(empty)",` + mark + `}]},
			{"role":"assistant","content":[{"type":"tool_use","id":"1","name":"look","input":{}},{"type":"tool_use","id":"2","name":"look","input":{}}]},
			{"role":"user","content":[
				{"type":"tool_result","tool_use_id":"1","content":[
					{"type":"image","source":{"type":"base64","media_type":"image/png","data":"cG5n"}},
					{"type":"document","title":"a.pdf","source":{"type":"base64","media_type":"application/pdf","data":"cGRm"}},
					{"type":"text","text":"[audio (audio/wav, 3 bytes): this model cannot take it]"}]},
				{"type":"tool_result","tool_use_id":"2","is_error":true,"content":[{"type":"text","text":"(empty)"}]},
				{"type":"text","text":"and?",` + mark + `}]}]`,
	})
}

func TestACallersCacheMarkReplacesOurs(t *testing.T) {
	s, req := wiretest.Serve(hello), wiretest.Ask()
	req.System, req.VendorFields = "s", map[string]json.RawMessage{"anthropic": json.RawMessage(`{"cache_control":{"type":"ephemeral","ttl":"1h"}}`)}
	wiretest.Generate(t, provider(t, s, anthropic.Options{}), req)
	if bytes.Count(s.Last().Body, []byte("cache_control")) != 1 {
		t.Errorf("sent %s", s.Last().Body)
	}
}

func TestEffort(t *testing.T) {
	const older = "claude-haiku-4-5"
	foreign, tools, required := wiretest.Calls("1"), []llm.Tool{{Name: "look"}}, llm.ToolChoice{Mode: llm.ToolsRequired}
	for name, tt := range map[string]struct {
		model            string
		req              llm.Request
		thinking, effort string
	}{
		"adaptive":          {"", llm.Request{}, `{"type":"adaptive","display":"summarized"}`, `"low"`},
		"none":              {"", llm.Request{Effort: llm.EffortNone}, `{"type":"disabled"}`, ""},
		"a forced tool":     {"claude-opus-4-6", llm.Request{Effort: "max", Tools: tools, ToolChoice: required}, "", `"max"`},
		"a budget":          {older, llm.Request{}, `{"type":"enabled","budget_tokens":2048}`, ""},
		"within the answer": {"claude-sonnet-4-20250514", llm.Request{MaxTokens: 2000}, `{"type":"enabled","budget_tokens":1500}`, ""},
		"no room":           {older, llm.Request{MaxTokens: 100}, "", ""},
		"another's turn":    {older, *wiretest.Ask(foreign, wiretest.Replies(foreign)), "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := wiretest.Serve(hello)
			wiretest.Generate(t, provider(t, s, anthropic.Options{Model: tt.model, Effort: llm.EffortLow}), &tt.req)
			s.Last().Has(t, map[string]string{"thinking": tt.thinking, "output_config.effort": tt.effort})
		})
	}
	_, err := wiretest.Try(t, provider(t, wiretest.Serve(hello), anthropic.Options{Model: older}), &llm.Request{Effort: llm.EffortLow, Tools: tools, ToolChoice: required})
	if llm.KindOf(err) != llm.KindUnsupportedInput || !strings.Contains(err.Error(), "Effort") {
		t.Errorf("got %v", err)
	}
}

func TestARefusedRequestIsMended(t *testing.T) {
	for refusal, gone := range map[string]string{
		"messages.1.content.0: Invalid `signature` in `thinking` block":     `"signature"`,
		"Expected `thinking` or `redacted_thinking`, but found `tool_use`.": "adaptive",
		"adaptive thinking is not supported on this model":                  "adaptive",
		"cache_control: Extra inputs are not permitted":                     "cache_control",
		"max_tokens: 32000 > 8192, which is the maximum":                    "32000",
		"Could not process image":                                           "cG5n",
		"`temperature` is deprecated for this model.":                       "temperature",
	} {
		s := wiretest.Serve(mixed, wiretest.Refuse(400, refusal), hello)
		p := provider(t, s, anthropic.Options{})
		m := wiretest.Generate(t, p, wiretest.Ask()).Message
		req := wiretest.Ask(m, wiretest.Replies(m, llm.Image([]byte("png"), "image/png")))
		if req.Temperature = new(0.5); gone != "temperature" {
			req.Effort = llm.EffortLow
		}
		wiretest.Generate(t, p, req)
		if slices.IndexFunc(s.Requests[1:], func(r wiretest.Request) bool { return !bytes.Contains(r.Body, []byte(gone)) }) != 1 {
			t.Errorf("%s: sent %s", refusal, s.Last().Body)
		}
	}
}

func TestThinkingIsTurnedOffByTheNameThatTheModelKnows(t *testing.T) {
	s := wiretest.Serve(wiretest.Refuse(400, `To turn thinking off on this model, send "thinking": {"type": "between_tools"}`), hello)
	p := provider(t, s, anthropic.Options{Effort: llm.EffortNone})
	wiretest.Generate(t, p, wiretest.Ask())
	wiretest.Generate(t, p, wiretest.Ask())
	if s.Last().Has(t, map[string]string{"thinking": `{"type":"between_tools"}`}); len(s.Requests) != 3 {
		t.Errorf("%d requests were sent", len(s.Requests))
	}
}

func TestAPausedAnswerWithoutTextGoesBack(t *testing.T) {
	const search = `{"type":"server_tool_use","id":"srv","name":"web_search","input":{}}`
	s := wiretest.Serve(answer("pause_turn", []string{search}))
	p := provider(t, s, anthropic.Options{NoCache: true})
	wiretest.Generate(t, p, wiretest.Ask(wiretest.Generate(t, p, wiretest.Ask()).Message))
	s.Last().Has(t, map[string]string{"messages": `[{"role":"user","content":[{"type":"text","text":"hi"}]},{"role":"assistant","content":[` + search + `]}]`})
}

func TestABlockThatWasNotAnnouncedIsNotLost(t *testing.T) {
	only := func(delta string) llm.Provider {
		return provider(t, wiretest.Serve(wiretest.Events(`{"type":"content_block_delta","index":0,"delta":`+delta+`}`, `{"type":"message_stop"}`)), anthropic.Options{})
	}
	if resp := wiretest.Generate(t, only(`{"type":"text_delta","text":"a"}`), wiretest.Ask()); resp.Message.Text() != "a" {
		t.Errorf("got %+v", resp)
	}
	if _, err := wiretest.Try(t, only(`{"type":"input_json_delta","partial_json":"{}"}`), wiretest.Ask()); !errors.Is(err, llm.ErrIncomplete) {
		t.Errorf("got %v", err)
	}
}

func FuzzStream(f *testing.F) {
	wiretest.Fuzz(f, func(t testing.TB, s *wiretest.Service) llm.Provider { return provider(t, s, anthropic.Options{}) }, hello, mixed)
}
