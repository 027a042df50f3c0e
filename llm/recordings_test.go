package llm_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"

	"github.com/patchbay/patchbay/internal/testenv"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/llm/internal/wiretest"
)

// A reading is what matters of an answer.
type reading struct {
	Text      string
	Names     []string
	Arguments []string
	In, Out   int
}

// A recordedEvent has the members of all four APIs that make up a reading.
type recordedEvent struct {
	Type    string
	Delta   json.RawMessage
	Choices []struct {
		Delta struct {
			Content   string
			ToolCalls []struct {
				Function struct{ Name, Arguments string }
			} `json:"tool_calls"`
		}
	}
	Item         struct{ Type, Name, Arguments string }
	ContentBlock struct{ Type, Name string } `json:"content_block"`
	Candidates   []struct {
		Content struct {
			Parts []struct {
				Text         string
				Thought      bool
				FunctionCall *struct {
					Name string
					Args json.RawMessage
				}
			}
		}
	}
	Response      struct{ Usage *recordedUsage }
	Usage         *recordedUsage
	UsageMetadata *struct{ PromptTokenCount, TotalTokenCount int }
}

type recordedUsage struct {
	Prompt  int `json:"prompt_tokens"`
	Total   int `json:"total_tokens"`
	Input   int `json:"input_tokens"`
	Output  int `json:"output_tokens"`
	Written int `json:"cache_creation_input_tokens"`
	Read    int `json:"cache_read_input_tokens"`
}

// plainReading reads a well-formed stream with encoding/json, and so apart from the providers.
func plainReading(t *testing.T, stream string) (r reading) {
	call := func(name, arguments string) {
		if name != "" {
			r.Names, r.Arguments = append(r.Names, name), append(r.Arguments, "")
		}
		r.Arguments[len(r.Arguments)-1] += arguments
	}
	inCall := false
	for line := range strings.Lines(stream) {
		data, ok := strings.CutPrefix(line, "data:")
		if !ok || strings.Contains(data, "[DONE]") {
			continue
		}
		var e recordedEvent
		if err := json.Unmarshal([]byte(data), &e); err != nil {
			t.Fatal(err)
		}
		for _, choice := range e.Choices {
			r.Text += choice.Delta.Content
			for _, c := range choice.Delta.ToolCalls {
				call(c.Function.Name, c.Function.Arguments)
			}
		}
		for _, candidate := range e.Candidates {
			for _, p := range candidate.Content.Parts {
				if p.FunctionCall != nil {
					call(p.FunctionCall.Name, string(p.FunctionCall.Args))
				} else if !p.Thought {
					r.Text += p.Text
				}
			}
		}
		var text string
		var delta struct {
			Text    string
			Partial string `json:"partial_json"`
		}
		switch {
		case e.Type == "response.output_text.delta" && json.Unmarshal(e.Delta, &text) == nil:
			r.Text += text
		case e.Type == "response.output_item.done" && e.Item.Type == "function_call":
			call(e.Item.Name, e.Item.Arguments)
		case e.Type == "content_block_start":
			if inCall = e.ContentBlock.Type == "tool_use"; inCall {
				call(e.ContentBlock.Name, "")
			}
		case e.Type == "content_block_delta" && json.Unmarshal(e.Delta, &delta) == nil:
			if r.Text += delta.Text; inCall {
				call("", delta.Partial)
			}
		case e.Response.Usage != nil:
			r.In, r.Out = e.Response.Usage.Input, e.Response.Usage.Output
		case e.Type == "message_delta":
			r.In, r.Out = e.Usage.Input+e.Usage.Written+e.Usage.Read, e.Usage.Output
		case e.Usage != nil:
			r.In, r.Out = e.Usage.Prompt, e.Usage.Total-e.Usage.Prompt
		case e.UsageMetadata != nil:
			r.In, r.Out = e.UsageMetadata.PromptTokenCount, e.UsageMetadata.TotalTokenCount-e.UsageMetadata.PromptTokenCount
		}
	}
	return r
}

// splitReader returns a few bytes at a time.
type splitReader struct {
	io.Reader
	random *rand.Rand
}

func (r splitReader) Read(p []byte) (int, error) {
	return r.Reader.Read(p[:min(len(p), 1+r.random.IntN(60))])
}

func TestRecordedStreams(t *testing.T) {
	count, dir := 0, testenv.Data(t, "model-recordings")
	for _, a := range apis {
		for _, file := range must(filepath.Glob(filepath.Join(dir, a.name, "*.json"))) {
			var recordings []struct{ Stream string }
			if err := json.Unmarshal(must(os.ReadFile(file)), &recordings); err != nil {
				t.Fatal(err)
			}
			for i, r := range recordings {
				count++
				t.Run(fmt.Sprint(a.name, "/", filepath.Base(file), "/", i), func(t *testing.T) { testRecording(t, a, r.Stream, uint64(count)) })
			}
		}
	}
	if count != 256 {
		t.Errorf("found %d recordings", count)
	}
}

var signature = regexp.MustCompile(`"(?:signature|thoughtSignature)": ?"([^"]+)"`)

func testRecording(t *testing.T, a api, stream string, seed uint64) {
	s := wiretest.Serve(wiretest.Reply{Body: stream})
	p := a.provider(t, s, 1)
	whole := wiretest.Generate(t, p, wiretest.Ask())
	got := reading{Text: whole.Message.Text(), In: whole.Usage.InputTokens, Out: whole.Usage.OutputTokens}
	stop := llm.StopEnd
	for _, call := range whole.Message.ToolCalls() {
		got.Names, got.Arguments, stop = append(got.Names, call.Name), append(got.Arguments, call.Arguments), llm.StopToolCalls
	}
	if diff := cmp.Diff(plainReading(t, stream), got); diff != "" || whole.StopReason != stop {
		t.Fatalf("stopped for %q (-want +got):\n%s", whole.StopReason, diff)
	}

	s.Replies = []wiretest.Reply{a.hello}
	wiretest.Generate(t, p, wiretest.Ask(whole.Message, wiretest.Replies(whole.Message, llm.Text("ok"))))
	if a.vendor != "openai" {
		for _, match := range signature.FindAllStringSubmatch(stream, -1) {
			if !bytes.Contains(s.Last().Body, []byte(`"`+match[1]+`"`)) {
				t.Errorf("the signature %.20s… was not sent back", match[1])
			}
		}
	}

	replay := func(r io.Reader) (*llm.Response, error) {
		s.Replies = []wiretest.Reply{{Reader: r}}
		return wiretest.Try(t, p, wiretest.Ask())
	}
	random := rand.New(rand.NewPCG(seed, 0))
	if split, err := replay(splitReader{strings.NewReader(stream), random}); err != nil || !sameAnswer(whole, split) || split.Usage != whole.Usage {
		t.Errorf("split at random bytes: got %+v, %v", split, err)
	}

	// Besides random points, try the last few ends of events, where a cut is best hidden.
	end := len(strings.TrimSpace(stream))
	cuts := []int{random.IntN(end), random.IntN(end), random.IntN(end), end - 1 - random.IntN(min(end, 400))}
	for at := end; len(cuts) < 7 && at > 0; {
		at = max(strings.LastIndex(stream[:at], "data:"), 0)
		cuts = append(cuts, at)
	}
	for i, at := range cuts {
		var cut io.Reader = strings.NewReader(stream[:at])
		if i == 0 {
			cut = io.MultiReader(cut, iotest.ErrReader(io.ErrUnexpectedEOF))
		}
		// Chat Completions may end cleanly after its finish reason, with all of the answer there.
		resp, err := replay(cut)
		if !errors.Is(err, llm.ErrIncomplete) && (err != nil || a.name != "chat" || i == 0 || !sameAnswer(whole, resp)) {
			t.Errorf("cut at %d of %d: got %+v, %v", at, end, resp, err)
		}
	}
}

// sameAnswer compares all but the ids of calls, which may be made up.
func sameAnswer(a, b *llm.Response) bool {
	for _, resp := range []*llm.Response{a, b} {
		for _, p := range resp.Message.Parts {
			if p.ToolCall != nil {
				p.ToolCall.ID = ""
			}
		}
	}
	return a.StopReason == b.StopReason && reflect.DeepEqual(a.Message, b.Message)
}
