package gemini_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/llm/gemini"
	"github.com/patchbay/patchbay/llm/internal/wiretest"
	"github.com/patchbay/patchbay/mcp"
)

func provider(t testing.TB, s *wiretest.Service, model string) llm.Provider {
	t.Helper()
	p, err := gemini.New(gemini.Options{Model: model, APIKey: "k", BaseURL: wiretest.URL, HTTPClient: s.Client(), Attempts: 1})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// answer streams a chunk for each part.
func answer(stop string, parts ...string) wiretest.Reply {
	var chunks []string
	for _, part := range parts {
		chunks = append(chunks, `{"candidates":[{"content":{"parts":[`+part+`]}}]}`)
	}
	return wiretest.Events(append(chunks, `{"candidates":[{"finishReason":"`+stop+`"}],"modelVersion":"g-1",`+
		`"usageMetadata":{"promptTokenCount":125,"cachedContentTokenCount":100,"candidatesTokenCount":5,"thoughtsTokenCount":4}}`)...)
}

var (
	hello = answer("STOP", `{"text":"hello"}`)
	mixed = answer("STOP", `{"text":"hm","thought":true}`, `{"text":"one "}`, `{"hologram":{}}`, `{"text":"two"}`, `{"text":"","thoughtSignature":"dGV4dA=="}`,
		`{"executableCode":{"code":"1"}}`, `{"inlineData":{"mimeType":"image/png","data":"cG5n"},"thoughtSignature":"aW1n"}`,
		`{"functionCall":{"id":"a","name":"look","args":{"n":9007199254740993}},"thoughtSignature":"Y2FsbA=="},{"functionCall":{"id":"b","name":"look"}}`)
)

func TestAnAnswerGoesBackAsItCame(t *testing.T) {
	s, shown := wiretest.Serve(mixed), ""
	p := provider(t, s, "g")
	resp, err := p.Generate(t.Context(), wiretest.Ask(), func(d llm.Delta) { shown += d.Reasoning + "|" + d.Text })
	if err != nil || shown != "hm||one |two" || resp.Model != "g-1" || resp.StopReason != llm.StopToolCalls {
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
		s.Last().Has(t, map[string]string{"contents": `[{"role":"user","parts":[{"text":"hi"}]},{"role":"model","parts":[
			{"text":"one two"},{"text":"","thoughtSignature":"dGV4dA=="},{"executableCode":{"code":"1"}},
			{"inlineData":{"mimeType":"image/png","data":"cG5n"},"thoughtSignature":"aW1n"},
			{"functionCall":{"id":"a","name":"look","args":{"n":9007199254740993}},"thoughtSignature":"Y2FsbA=="},{"functionCall":{"id":"b","name":"look","args":{}}}]}]`})
	}

	saved.Parts = append(saved.Parts[:1], llm.Text("edited: é"))
	wiretest.Generate(t, p, wiretest.Ask(saved))
	if body := s.Last().Body; !bytes.Contains(body, []byte(`"edited:"`)) || !bytes.Contains(body, []byte(`" é"`)) || bytes.Contains(body, []byte("look")) {
		t.Errorf("for an edited message it sent %s", body)
	}
}

func TestStopReasons(t *testing.T) {
	for reason, want := range map[string]llm.StopReason{
		"STOP": llm.StopEnd, "MAX_TOKENS": llm.StopMaxTokens, "CONTINUATION": llm.StopMaxTokens,
		"SAFETY": llm.StopRefusal, "RECITATION": llm.StopRefusal, "PROHIBITED_CONTENT": llm.StopRefusal, "SPII": llm.StopRefusal,
		"MALFORMED_FUNCTION_CALL": "", "UNEXPECTED_TOOL_CALL": "", "OTHER": "", "FINISH_REASON_UNSPECIFIED": "", "SOMETHING_NEW": "",
	} {
		resp, err := wiretest.Try(t, provider(t, wiretest.Serve(answer(reason, `{"text":"a"}`)), ""), wiretest.Ask())
		if want == "" && !errors.Is(err, llm.ErrIncomplete) || want != "" && (err != nil || resp.StopReason != want) {
			t.Errorf("%s: got %+v, %v", reason, resp, err)
		}
	}
	_, err := wiretest.Try(t, provider(t, wiretest.Serve(wiretest.Events(`{"promptFeedback":{"blockReason":"JAILBREAK"}}`)), ""), wiretest.Ask())
	if llm.KindOf(err) != llm.KindFiltered || !strings.Contains(err.Error(), "JAILBREAK") {
		t.Errorf("got %v", err)
	}
}

func TestAListOfChunksAsAPlainReply(t *testing.T) {
	s := wiretest.Serve(wiretest.Reply{Body: `[{"candidates":[{"content":{"parts":[{"text":"hel"}]}}]},
		{"candidates":[{"content":{"parts":[{"text":"lo"}]},"finishReason":"STOP"}]}]`})
	if resp := wiretest.Generate(t, provider(t, s, ""), wiretest.Ask()); resp.Message.Text() != "hello" {
		t.Errorf("got %+v", resp)
	}
}

func TestRequest(t *testing.T) {
	png, pdf := llm.Image([]byte("png"), "image/png"), llm.Document([]byte("pdf"), "application/pdf", "a.pdf")
	s := wiretest.Serve(hello)
	wiretest.Generate(t, provider(t, s, "models/a b"), &llm.Request{
		System: "be brief", ToolChoice: llm.ToolChoice{Name: "look"}, MaxTokens: 50, Temperature: new(0.0), Stop: []string{"END"}, Effort: llm.EffortLow,
		Tools:        []llm.Tool{{Name: "look"}, {Name: "pick", InputSchema: json.RawMessage(`{"properties":{"n":{"enum":[1,2]}},"additionalProperties":false}`)}},
		OutputSchema: json.RawMessage(`{"type":"array","items":{"type":"string"}}`),
		Messages: []llm.Message{{Role: llm.RoleUser, Parts: []llm.Part{pdf}}, wiretest.Calls("1", "2"), {Role: llm.RoleTool, Parts: []llm.Part{
			llm.ToolResult{CallID: "2", Parts: []llm.Part{llm.Text("no")}, IsError: true}.Part(), llm.ToolResult{CallID: "1", Parts: []llm.Part{png, pdf}}.Part(),
		}}, llm.User("and?")},
	})
	r := s.Last()
	if r.URL != wiretest.URL+"/v1beta/models/a%20b:streamGenerateContent?alt=sse" || r.Header.Get("X-Goog-Api-Key") != "k" {
		t.Errorf("asked %s with %v", r.URL, r.Header)
	}
	const document = `{"inlineData":{"mimeType":"application/pdf","data":"cGRm"}}`
	r.Has(t, map[string]string{
		"generationConfig": `{"maxOutputTokens":50,"temperature":0,"stopSequences":["END"],"thinkingConfig":{"includeThoughts":true,"thinkingLevel":"LOW"},
			"responseMimeType":"application/json","responseJsonSchema":{"type":"array","items":{"type":"string"}}}`,
		"toolConfig":        `{"functionCallingConfig":{"mode":"ANY","allowedFunctionNames":["look"]}}`,
		"systemInstruction": `{"parts":[{"text":"be brief"}]}`,
		"tools": `[{"functionDeclarations":[{"name":"look"},
			{"name":"pick","parameters":{"type":"object","properties":{"n":{"type":"number","description":"(one of: 1, 2)"}}}}]}]`,
		"contents": `[{"role":"user","parts":[` + document + `]},
			{"role":"model","parts":[{"functionCall":{"id":"1","name":"look","args":{}},"thoughtSignature":"c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I="},
				{"functionCall":{"id":"2","name":"look","args":{}}}]},
			{"role":"user","parts":[
				{"functionResponse":{"id":"1","name":"look","response":{"output":""},"parts":[{"inlineData":{"mimeType":"image/png","data":"cG5n"}},` + document + `]}},
				{"functionResponse":{"id":"2","name":"look","response":{"error":"no"}}}]},
			{"role":"user","parts":[{"text":"and?"}]}]`,
	})
}

func TestOlderModels(t *testing.T) {
	calls := wiretest.Calls("1")
	req := wiretest.Ask(calls, wiretest.Replies(calls, llm.Image([]byte("png"), "image/png")))
	req.Effort = llm.EffortMedium
	for model, s := range map[string]*wiretest.Service{
		"gemini-2.5-flash": wiretest.Serve(hello),
		"an-alias": wiretest.Serve(wiretest.Refuse(400, "Thinking level is not supported for this model."),
			wiretest.Refuse(400, "Multimodal function responses are not supported for this model."), hello),
	} {
		wiretest.Generate(t, provider(t, s, model), req)
		s.Last().Has(t, map[string]string{"generationConfig.thinkingConfig": `{"includeThoughts":true,"thinkingBudget":8192}`})
		if !bytes.Contains(s.Last().Body, []byte(`message]"}}}]},{"role":"user","parts":[{"text":"The image from tool call 1:"},{"inlineData"`)) {
			t.Errorf("%s: sent %s", model, s.Last().Body)
		}
	}
}

func TestARefusedSignatureIsLeftOut(t *testing.T) {
	s := wiretest.Serve(mixed, wiretest.Refuse(400, "Corrupted thought signature."), hello)
	p := provider(t, s, "")
	m := wiretest.Generate(t, p, wiretest.Ask()).Message
	wiretest.Generate(t, p, wiretest.Ask(m, wiretest.Replies(m)))
	if body := s.Last().Body; bytes.Count(body, []byte("thoughtSignature")) != 1 || !bytes.Contains(body, []byte("c2tpcF90")) {
		t.Errorf("sent %s", body)
	}
}

func TestTheLimitOnTools(t *testing.T) {
	for count, omitted := range map[int]int{128: 0, 1000: 872} {
		req := wiretest.Ask()
		for i := range count {
			req.Tools = append(req.Tools, llm.Tool{Name: fmt.Sprint("t", i)})
		}
		resp := wiretest.Generate(t, provider(t, wiretest.Serve(hello), ""), req)
		unexplained := func(o llm.OmittedTool) bool { return !errors.As(o.Err, new(*mcp.LimitError)) }
		if len(resp.Omitted) != omitted || slices.ContainsFunc(resp.Omitted, unexplained) {
			t.Errorf("of %d tools, %d were left out", count, len(resp.Omitted))
		}
	}
}

func FuzzStream(f *testing.F) {
	wiretest.Fuzz(f, func(t testing.TB, s *wiretest.Service) llm.Provider { return provider(t, s, "") }, hello, mixed)
}
