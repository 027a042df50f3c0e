package openai

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/llm/internal/wiretest"
)

func TestRolesAlternateOnceAServiceHasAskedForIt(t *testing.T) {
	calls := wiretest.Calls("1")
	req := &llm.Request{Messages: []llm.Message{
		llm.Assistant("welcome"), llm.User("a"), llm.User("b"), calls, wiretest.Replies(calls, llm.Image([]byte("png"), "image/png")), llm.User("c"),
	}}
	for _, refusal := range []wiretest.Reply{
		wiretest.Refuse(400, "Unexpected role 'user' after role 'tool'"),
		wiretest.Refuse(400, "deepseek-reasoner does not support successive user or assistant messages"),
		wiretest.Refuse(500, "Conversation roles must alternate user/assistant/user/assistant/..."),
	} {
		s := wiretest.Serve(refusal, saysHello)
		p := at(t, s, Options{})
		wiretest.Generate(t, p, req)
		wiretest.Generate(t, p, req)
		body := s.Last().Body
		roles := bytes.Join(regexp.MustCompile(`user"|assistant"|tool"`).FindAll(body, -1), nil)
		if string(roles) != `user"assistant"user"assistant"tool"assistant"user"` || len(s.Requests) != 3 || !regexp.MustCompile(`"a\\nb".*cG5n.*"c"`).Match(body) {
			t.Errorf("request %d was %s", len(s.Requests), body)
		}
	}
}

func TestCallIDsAreShortenedOnceAServiceHasAskedForIt(t *testing.T) {
	calls := wiretest.Calls("toolu_01Js4AMfx5qpTLhwTusnvT68", "abcDEF123")
	s := wiretest.Serve(wiretest.Refuse(400, "Tool call id was toolu_01 but must be a-z, A-Z, 0-9, with a length of 9."), saysHello)
	wiretest.Generate(t, at(t, s, Options{}), ask(calls, wiretest.Replies(calls)))
	if body := s.Last().Body; len(regexp.MustCompile(`id":"[a-zA-Z0-9]{9}"`).FindAll(body, -1)) != 4 || bytes.Count(body, []byte("abcDEF123")) != 2 {
		t.Errorf("sent %s", body)
	}
}

func TestAThinkingModelGoesOnWithAnothersCalls(t *testing.T) {
	calls := wiretest.Calls("1")
	for refusal, standIn := range map[string]string{
		"thinking is enabled but reasoning_content is missing in assistant tool call message at index 1": `"reasoning_content":" "`,
		"The `reasoning_content` in the thinking mode must be passed back to the API.":                   `"reasoning_content":" "`,
		"Function call is missing a thought_signature in functionCall parts.":                            unsignedCall,
	} {
		s := wiretest.Serve(wiretest.Refuse(400, refusal), saysHello)
		wiretest.Generate(t, at(t, s, Options{}), ask(calls, wiretest.Replies(calls)))
		if bytes.Contains(s.Requests[0].Body, []byte(standIn)) || !bytes.Contains(s.Last().Body, []byte(standIn)) {
			t.Errorf("%s: sent %s", refusal, s.Last().Body)
		}
	}
}

func TestDocumentsSchemasAndEffort(t *testing.T) {
	const (
		file   = `"filename":"a.pdf","file_data":"data:application/pdf;base64,cGRm"`
		format = `"name":"answer","strict":true,"schema":{"type":"object","properties":{"n":{"type":"integer"}},"required":["n"],"additionalProperties":false}`
	)
	req := &llm.Request{
		Messages: []llm.Message{{Role: llm.RoleUser, Parts: []llm.Part{llm.Document([]byte("pdf"), "application/pdf", "a.pdf")}}},
		Effort:   llm.EffortHigh, OutputSchema: json.RawMessage(`{"properties":{"n":{"type":"integer"}},"required":["n"]}`),
	}
	s := wiretest.Serve(saysHello, wiretest.Events(completed))
	wiretest.Generate(t, at(t, s, Options{ReasoningEffort: "low"}), req)
	s.Last().Has(t, map[string]string{
		"reasoning_effort": `"high"`, "response_format": `{"type":"json_schema","json_schema":{` + format + `}}`,
		"messages": `[{"role":"user","content":[{"type":"file","file":{` + file + `}}]}]`,
	})
	wiretest.Generate(t, at(t, s, Options{API: Responses}), req)
	s.Last().Has(t, map[string]string{
		"reasoning": `{"effort":"high"}`, "text.format": `{"type":"json_schema",` + format + `}`,
		"input": `[{"role":"user","content":[{"type":"input_file",` + file + `}]}]`,
	})
	for preset, name := range map[Preset]string{Anthropic: "OutputSchema", Ollama: "application/pdf"} {
		if _, err := wiretest.Try(t, at(t, s, Options{Preset: preset}), req); llm.KindOf(err) != llm.KindUnsupportedInput || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v", preset, err)
		}
	}
}

func TestAzuresOlderAPIsHaveNoResponses(t *testing.T) {
	for version, path := range map[string]string{"2024-10-21": "/chat/completions", "2025-01-01-preview": "/chat/completions", "2025-03-01-preview": "/openai/responses"} {
		s := wiretest.Serve(wiretest.Refuse(400, "Please use /v1/responses."))
		opts := Options{Preset: Azure, Model: "gpt-5", APIVersion: version, BaseURL: wiretest.URL}
		if _, err := wiretest.Try(t, at(t, s, opts), ask()); err == nil || !strings.HasSuffix(s.Last().URL, path+"?api-version="+version) {
			t.Errorf("asked %s", s.Last().URL)
		}
		opts.API = Responses
		if _, err := New(opts); (err == nil) != (path == "/openai/responses") {
			t.Errorf("%s: got %v", version, err)
		}
	}
}
