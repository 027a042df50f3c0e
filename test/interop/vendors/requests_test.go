package vendors

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	anthropicsdk "github.com/anthropics/anthropic-sdk-go"

	"github.com/patchbay/patchbay/internal/testenv"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/llm/anthropic"
	"github.com/patchbay/patchbay/llm/gemini"
	"github.com/patchbay/patchbay/llm/openai"
)

// An api is a provider, its vendor's type for a request, and a recorded answer
// with reasoning and a call.
type api struct {
	name, vendor, recording string
	open                    func(url string) (llm.Provider, error)
	decode                  func(body []byte) (params any, err error)
}

func claude(model string) api {
	return api{
		model, "anthropic", "anthropic/AnthropicThinking.claude-sonnet-4.thinking-streaming.json",
		func(url string) (llm.Provider, error) {
			return anthropic.New(anthropic.Options{Model: model, BaseURL: url, APIKey: "k"})
		},
		decodeAs[anthropicsdk.MessageNewParams],
	}
}

func google(model string) api {
	return api{
		model, "gemini", "gemini/GoogleThinking.gemini-3-pro-preview.thinking-streaming.json",
		func(url string) (llm.Provider, error) {
			return gemini.New(gemini.Options{Model: model, BaseURL: url, APIKey: "k"})
		},
		decodeAs[generateContent],
	}
}

func gpt(format openai.API, model, recording string, decode func([]byte) (any, error)) api {
	return api{string(format), "openai", recording, func(url string) (llm.Provider, error) {
		return openai.New(openai.Options{Preset: openai.OpenAI, API: format, Model: model, BaseURL: url, APIKey: "k"})
	}, decode}
}

var apis = []api{
	claude("claude-sonnet-5-5"), claude("claude-haiku-4-5"), google("gemini-flash-latest"), google("gemini-2.5-flash"),
	gpt(openai.ChatCompletions, "gpt-4.1", "chat/OpenAICommon.openai-gpt-5.tool_streaming.json", decodeChat),
	gpt(openai.Responses, "gpt-6-luna", "responses/OpenAIResponsesWithSummaryThinking.openai-gpt-5.thinking-streaming.json", decodeResponses),
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func load[T any](t *testing.T, path string) (v T) {
	if err := json.Unmarshal(must(os.ReadFile(testenv.Data(t, filepath.FromSlash(path)))), &v); err != nil {
		t.Fatal(err)
	}
	return v
}

// connect returns a function that makes a request, and gives the answer and what
// the vendor's type loses of the body.
func (a api) connect(t *testing.T) func(*llm.Request) (llm.Message, []string) {
	stream, bodies := load[[]struct{ Stream string }](t, "model-recordings/"+a.recording)[0].Stream, make(chan []byte, 1)
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		bodies <- must(io.ReadAll(r.Body))
		fmt.Fprint(w, stream)
	}))
	t.Cleanup(service.Close)
	model := must(a.open(service.URL))
	return func(req *llm.Request) (llm.Message, []string) {
		resp, err := model.Generate(t.Context(), req, nil)
		if err != nil || len(resp.Omitted) > 0 {
			t.Fatalf("got %+v, %v", resp, err)
		}
		body := <-bodies
		var sent, kept map[string]any
		params, err := a.decode(body)
		if err != nil {
			t.Fatalf("%v in %s", err, body)
		}
		if json.Unmarshal(body, &sent) != nil || json.Unmarshal(must(json.Marshal(params)), &kept) != nil {
			t.Fatalf("sent %s", body)
		}
		delete(sent, "stream") // the SDKs' methods add it
		return resp.Message, lost("", sent, kept)
	}
}

// lost returns the paths at which kept lacks or differs from sent. The vendors'
// types leave out an empty string or object, which says no more than none.
func lost(path string, sent, kept any) (paths []string) {
	switch sent := sent.(type) {
	case map[string]any:
		members, _ := kept.(map[string]any)
		for name, value := range sent {
			paths = append(paths, lost(path+"."+name, value, members[name])...)
		}
	case []any:
		elements, _ := kept.([]any)
		if len(elements) != len(sent) {
			return []string{path}
		}
		for i, value := range sent {
			paths = append(paths, lost(fmt.Sprintf("%s[%d]", path, i), value, elements[i])...)
		}
	default:
		if !reflect.DeepEqual(sent, kept) && (sent != "" || kept != nil) {
			return []string{fmt.Sprintf("%s: %.40v became %.40v", path, fmt.Sprint(sent), fmt.Sprint(kept))}
		}
	}
	return paths
}

func TestNoFieldIsLost(t *testing.T) {
	png, pdf := llm.Image([]byte("png"), "image/png"), llm.Document([]byte("pdf"), "application/pdf", "a.pdf")
	for _, a := range apis {
		t.Run(a.name, func(t *testing.T) {
			send := a.connect(t)
			req := llm.Request{
				System: "Be brief.", Messages: []llm.Message{{Role: llm.RoleUser, Parts: []llm.Part{llm.Text("Look."), png, pdf}}},
				Tools: []llm.Tool{{Name: "weather", Description: "d", InputSchema: json.RawMessage(`{"properties":{"location":{"type":"string"}},"required":["location"]}`)}},
			}
			answer, _ := send(&req)
			req.Messages = append(req.Messages,
				answer, llm.Message{Role: llm.RoleTool, Parts: []llm.Part{llm.ToolResult{CallID: answer.ToolCalls()[0].ID, Parts: []llm.Part{llm.Text("40 C"), png, pdf}}.Part()}},
				llm.Message{Role: llm.RoleAssistant, Parts: []llm.Part{llm.Text("Again."), llm.ToolCall{ID: "a.b:0", Name: "weather", Arguments: `{"location":"x"}`}.Part()}},
				llm.Message{Role: llm.RoleTool, Parts: []llm.Part{llm.ToolResult{CallID: "a.b:0", Parts: []llm.Part{llm.Text("no")}, IsError: true}.Part()}},
				llm.Assistant("It is hot."), llm.User("Thanks."))

			for name, change := range map[string]func(*llm.Request){
				"limits":    func(r *llm.Request) { r.MaxTokens, r.Temperature, r.Stop = 100, new(0.5), []string{"END"} },
				"one tool":  func(r *llm.Request) { r.ToolChoice.Name = "weather" },
				"any tool":  func(r *llm.Request) { r.ToolChoice.Mode = llm.ToolsRequired },
				"no tool":   func(r *llm.Request) { r.ToolChoice.Mode = llm.ToolsNone },
				"effort":    func(r *llm.Request) { r.Effort = llm.EffortHigh },
				"no effort": func(r *llm.Request) { r.Effort = llm.EffortNone },
				"schema":    func(r *llm.Request) { r.OutputSchema = r.Tools[0].InputSchema },
			} {
				changed := req
				change(&changed)
				if _, paths := send(&changed); len(paths) > 0 {
					t.Errorf("%s: lost %q", name, paths)
				}
			}

			// The check must be able to fail.
			req.VendorFields = map[string]json.RawMessage{a.vendor: json.RawMessage(`{"no_such_field":1}`)}
			if _, paths := send(&req); len(paths) != 1 {
				t.Errorf("with one unknown field it lost %q", paths)
			}
		})
	}
}

func TestNoFieldOfARealToolIsLost(t *testing.T) {
	servers := load[map[string]struct{ Tools []llm.Tool }](t, "livemcpbench/catalog.json")
	var tools []llm.Tool
	for _, server := range slices.Sorted(maps.Keys(servers)) {
		for _, tool := range servers[server].Tools {
			tool.Name = server + "__" + tool.Name
			tools = append(tools, tool)
		}
	}
	for _, a := range apis {
		t.Run(a.name, func(t *testing.T) {
			send := a.connect(t)
			for batch := range slices.Chunk(tools, 128) {
				if _, paths := send(&llm.Request{Messages: []llm.Message{llm.User("hi")}, Tools: batch}); len(paths) > 0 {
					t.Errorf("lost %d fields, such as %q", len(paths), paths[:min(len(paths), 5)])
				}
			}
		})
	}
}
