package openai

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/llm/internal/wiretest"
)

// at returns a provider for a service in memory.
func at(t testing.TB, s *wiretest.Service, opts Options) *Provider {
	if opts.BaseURL == "" {
		opts.BaseURL = wiretest.URL + "/v1"
	}
	if opts.Model == "" {
		opts.Model = "m"
	}
	opts.HTTPClient, opts.Attempts = s.Client(), 1
	return mustNew(t, opts)
}

var saysHello = wiretest.Events(says("hello"), done)

func TestALeadingThinkElementIsReasoning(t *testing.T) {
	for written, want := range map[string]llm.Delta{
		"<think>a < b</think>\n\n42":   {Reasoning: "a < b", Text: "42"},
		"\n <think></think>1 <think>2": {Text: "1 <think>2"},
		"<think>never closed</thi":     {Reasoning: "never closed</thi"},
		"Write <think>x</think>":       {Text: "Write <think>x</think>"},
		" <thing>":                     {Text: " <thing>"},
		" <thi":                        {Text: " <thi"},
	} {
		for size := 1; size <= len(written); size++ {
			var chat, responses []string
			for i := 0; i < len(written); i += size {
				piece := written[i:min(i+size, len(written))]
				chat = append(chat, delta(fmt.Sprintf(`"content":%q`, piece)))
				responses = append(responses, fmt.Sprintf(`{"type":"response.output_text.delta","delta":%q}`, piece))
			}
			for api, stream := range map[API][]string{ChatCompletions: append(chat, done), Responses: append(responses, completed)} {
				var got llm.Delta
				resp, err := at(t, wiretest.Serve(wiretest.Events(stream...)), Options{API: api}).Generate(t.Context(), ask(), func(d llm.Delta) {
					got.Text, got.Reasoning = got.Text+d.Text, got.Reasoning+d.Reasoning
				})
				if err != nil || got != want || resp.Message.Text() != want.Text {
					t.Fatalf("%s, %q in pieces of %d: got %+v, %v", api, written, size, got, err)
				}
			}
		}
	}
}

func TestAThinkElementGoesBackWithItsCalls(t *testing.T) {
	s := wiretest.Serve(wiretest.Events(says("<think>hm</think>ok"), fragment(`"id":"1"`, "a", "{}"), done))
	p := at(t, s, Options{})
	wiretest.Generate(t, p, ask(wiretest.Generate(t, p, ask()).Message))
	if !bytes.Contains(s.Last().Body, []byte(`"content":"<think>hm</think>\n\nok"`)) {
		t.Errorf("sent %s", s.Last().Body)
	}
}

func TestAnAnswerThatIsOnlyAnImage(t *testing.T) {
	const image = `[{"type":"image_url","image_url":{"url":"data:image/png;base64,cG5n"}}]`
	for stream, api := range map[string]API{
		events(delta(`"images":`+image), done):  ChatCompletions,
		events(delta(`"content":`+image), done): ChatCompletions,
		events(`{"type":"response.output_item.done","item":{"type":"image_generation_call","result":"cG5n"}}`, completed): Responses,
	} {
		resp := wiretest.Generate(t, at(t, wiretest.Serve(wiretest.Reply{Body: stream}), Options{API: api}), ask())
		if diff := cmp.Diff([]llm.Part{llm.Image([]byte("png"), "image/png")}, resp.Message.Parts); diff != "" {
			t.Error(diff)
		}
	}
}

func TestFinishReasons(t *testing.T) {
	for reason, want := range map[string]llm.StopReason{
		"STOP": llm.StopEnd, "eos": llm.StopEnd, "content_filter: PROHIBITED_CONTENT": llm.StopRefusal, "length: full": llm.StopMaxTokens,
		"function_call_filter: MALFORMED_FUNCTION_CALL": "", "stop: OTHER": "", "something_new": "", `stop","native_finish_reason":"MALFORMED_FUNCTION_CALL`: "",
	} {
		resp, err := wiretest.Try(t, at(t, wiretest.Serve(wiretest.Events(says("a"), finish(reason), done)), Options{}), ask())
		named := errors.Is(err, llm.ErrIncomplete) && strings.Contains(err.Error(), reason[strings.LastIndexByte(reason, '"')+1:])
		if want == "" && !named || want != "" && (err != nil || resp.StopReason != want) {
			t.Errorf("%s: got %+v, %v", reason, resp, err)
		}
	}
}
