package sampling_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/llm/openai"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/mcptest"
	"github.com/patchbay/patchbay/sampling"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const question = `{"role":"user","content":{"type":"text","text":"hi"}}`

// simple returns the params of a plain request, with further members.
func simple(members ...string) string {
	return `{` + strings.Join(append(members, `"maxTokens":100,"messages":[`+question+`]`), ",") + `}`
}

func repeating(r mcptest.Reply) *mcptest.Model {
	return mcptest.NewModel(slices.Repeat([]mcptest.Reply{r}, 100)...)
}

type sampler func(ctx context.Context, server, params string) (*mcp.CreateMessageResult, error)

func bridge(t *testing.T, model llm.Provider, opts sampling.Options) sampler {
	t.Helper()
	if model != nil {
		opts.Models = []sampling.Model{{Name: "m", Provider: model}}
	}
	b, err := sampling.NewBridge(opts)
	if err != nil {
		t.Fatal(err)
	}
	return func(ctx context.Context, server, params string) (*mcp.CreateMessageResult, error) {
		req := &sampling.Request{Origin: mcp.Origin{Server: server}}
		if err := json.Unmarshal([]byte(params), &req.Params); err != nil {
			t.Errorf("%s: %v", params, err)
		}
		return b.Handler().Sample(ctx, req)
	}
}

func TestEverythingInARequestReachesTheModel(t *testing.T) {
	model := repeating(mcptest.Say("ok"))
	_, err := bridge(t, model, sampling.Options{})(t.Context(), "s", `{
		"systemPrompt":"be brief","maxTokens":100,"temperature":0,"stopSequences":["END",""],"toolChoice":{"mode":"required"},
		"tools":[{"name":"a.b","description":"d","inputSchema":{"type":"object"}}],
		"messages":[
			{"role":"user","content":[{"type":"image","mimeType":"image/png","data":"cG5n"},{"type":"audio","mimeType":"audio/wav","data":"d2F2"}]},
			{"role":"assistant","content":[{"type":"tool_use","id":"1","name":"a.b","input":{"n":9007199254740993}},{"type":"tool_use","id":"2","name":"a.b","input":{}}]},
			{"role":"user","content":[
				{"type":"tool_result","toolUseId":"2","content":[],"structuredContent":{"t":1}},
				{"type":"tool_result","toolUseId":"1","isError":true,"content":[
					{"type":"resource_link","uri":"x:a","name":"a"},{"type":"resource","resource":{"uri":"x:b","text":"b"}},
					{"type":"resource","resource":{"uri":"x:c","mimeType":"application/pdf","blob":"cGRm"}}]}]}]}`)
	if err != nil {
		t.Fatal(err)
	}
	want := &llm.Request{
		System: "be brief", MaxTokens: 100, Temperature: new(0.0), Stop: []string{"END"}, ToolChoice: llm.ToolChoice{Mode: llm.ToolsRequired},
		Tools: []llm.Tool{{Name: "a.b", Description: "d", InputSchema: json.RawMessage(`{"type":"object"}`)}},
		Messages: []llm.Message{
			{Role: llm.RoleUser, Parts: []llm.Part{llm.Image([]byte("png"), "image/png"), llm.Audio([]byte("wav"), "audio/wav")}},
			{Role: llm.RoleAssistant, Parts: []llm.Part{
				llm.ToolCall{ID: "1", Name: "a.b", Arguments: `{"n":9007199254740993}`}.Part(), llm.ToolCall{ID: "2", Name: "a.b", Arguments: `{}`}.Part(),
			}},
			{Role: llm.RoleTool, Parts: []llm.Part{
				llm.ToolResult{CallID: "2", Parts: []llm.Part{llm.Text(`{"t":1}`)}}.Part(),
				llm.ToolResult{CallID: "1", IsError: true, Parts: []llm.Part{
					llm.Text("[link to x:a] a"), llm.Text("[resource x:b]\nb"), llm.Text("[resource x:c: 3 bytes of application/pdf, not shown]"),
				}}.Part(),
			}},
		},
	}
	if diff := cmp.Diff(want, model.Requests()[0]); diff != "" {
		t.Error(diff)
	}
}

func TestResults(t *testing.T) {
	const tools = `"tools":[{"name":"a","inputSchema":{"type":"object"}}]`
	call := func(arguments string) []llm.ToolCall {
		return []llm.ToolCall{{ID: "1", Name: "a", Arguments: arguments}}
	}
	for _, tt := range []struct {
		params          string
		reply           mcptest.Reply
		content, reason string
	}{
		{simple(), mcptest.Reply{}, `{"type":"text","text":""}`, "endTurn"},
		{simple(), mcptest.Reply{Text: "a", StopReason: llm.StopSequence}, `{"type":"text","text":"a"}`, "stopSequence"},
		{simple(), mcptest.Reply{Text: "no", StopReason: llm.StopRefusal}, `{"type":"text","text":"no"}`, "refusal"},
		{simple(), mcptest.Reply{Text: "a", ToolCalls: call("")}, `{"type":"text","text":"a"}`, "endTurn"},
		{simple(tools), mcptest.Reply{Text: "a", ToolCalls: call("")}, `[{"type":"text","text":"a"},{"type":"tool_use","name":"a","id":"1","input":{}}]`, "toolUse"},
		{simple(tools, `"toolChoice":{"mode":"none"}`), mcptest.Reply{Text: "a", ToolCalls: call("")}, `{"type":"text","text":"a"}`, "endTurn"},
		{simple(tools), mcptest.Reply{Text: "a", ToolCalls: call(`{"cu`), StopReason: llm.StopMaxTokens}, `{"type":"text","text":"a"}`, "maxTokens"},
	} {
		got, err := bridge(t, repeating(tt.reply), sampling.Options{})(t.Context(), "s", tt.params)
		if err != nil {
			t.Fatal(err)
		}
		var have, want map[string]any
		data, err := json.Marshal(got)
		wanted := `{"role":"assistant","model":"scripted","stopReason":"` + tt.reason + `","content":` + tt.content + `}`
		if err := errors.Join(err, json.Unmarshal(data, &have), json.Unmarshal([]byte(wanted), &want)); err != nil || !cmp.Equal(have, want) {
			t.Errorf("got %s, %v\nwant %s", data, err, wanted)
		}
	}
	_, err := bridge(t, repeating(mcptest.Reply{ToolCalls: call("{oops")}), sampling.Options{})(t.Context(), "s", simple(tools))
	if !errors.Is(err, llm.ErrBadArguments) {
		t.Errorf("for malformed arguments: %v", err)
	}
}

func TestMalformedRequestsReachNobody(t *testing.T) {
	const (
		use    = `{"role":"assistant","content":{"type":"tool_use","id":"1","name":"a","input":{}}}`
		result = `{"type":"tool_result","toolUseId":"1","content":[]}`
	)
	with := func(messages ...string) string {
		return `{"maxTokens":1,"messages":[` + strings.Join(messages, ",") + `]}`
	}
	model := mcptest.NewModel()
	sample := bridge(t, model, sampling.Options{Approve: func(context.Context, *sampling.Request) error { return errors.New("was asked") }})
	for _, tt := range [][2]string{
		{with(), "no messages"},
		{`{"messages":[` + question + `]}`, "maxTokens"},
		{with(`{"role":"system","content":{"type":"text","text":"a"}}`), "unknown role"},
		{with(`{"role":"user","content":{"type":"image","mimeType":"image/png","data":"!"}}`), "base64"},
		{with(`{"role":"user","content":{"type":"video"}}`), `"video"`},
		{with(question, use), "is missing"},
		{with(question, use, question), "is missing"},
		{with(`{"role":"user","content":` + result + `}`), "no open tool use"},
		{with(use, `{"role":"user","content":[`+result+`,{"type":"text","text":"a"}]}`), "nothing else"},
		{simple(`"toolChoice":{"mode":"required"}`), "none is given"},
		{simple(`"stopSequences":["` + strings.Repeat("a", 1<<20) + `"]`), "stop sequences in bytes"},
	} {
		_, err := sample(t.Context(), "s", tt[0])
		if !errors.Is(err, &mcp.Error{Code: mcp.CodeInvalidParams}) || !strings.Contains(err.Error(), tt[1]) {
			t.Errorf("got %v, want %q", err, tt[1])
		}
	}
	if _, err := sample(t.Context(), "s", simple(`"stopSequences":["`+strings.Repeat("a", 4096)+`"]`)); err == nil || err.Error() != "was asked" {
		t.Errorf("just under the limit: %v", err)
	}
	if len(model.Requests()) > 0 {
		t.Error("the model was asked")
	}
}

func TestChoiceOfModel(t *testing.T) {
	models := []sampling.Model{
		{Name: "gpt-mid", Cost: 0.5, Speed: 0.5, Intelligence: 0.5},
		{Name: "gpt-big", Cost: 1, Intelligence: 1, Aliases: []string{"claude-opus"}},
		{Name: "Llama", Speed: 1},
	}
	for i := range models {
		models[i].Provider = repeating(mcptest.Say(models[i].Name))
	}
	sample := bridge(t, nil, sampling.Options{Models: models})
	for prefs, want := range map[string]string{
		`{}`: "gpt-mid",
		`{"hints":[{},{"name":"unknown"},{"name":"llama"},{"name":"gpt"}]}`: "Llama",
		`{"hints":[{"name":"opus"}],"costPriority":1}`:                      "gpt-big",
		`{"hints":[{"name":"gpt"}],"speedPriority":1}`:                      "gpt-mid",
		`{"intelligencePriority":0.9,"costPriority":0.3}`:                   "gpt-big",
		`{"intelligencePriority":0.3,"costPriority":0.9}`:                   "Llama",
	} {
		if got, err := sample(t.Context(), "s", simple(`"modelPreferences":`+prefs)); err != nil || got.Content[0].Text != want {
			t.Errorf("%s: got %+v, %v", prefs, got, err)
		}
	}
}

func TestHooksEditAndWithhold(t *testing.T) {
	model := repeating(mcptest.Say("raw"))
	sample := bridge(t, model, sampling.Options{
		Approve: func(_ context.Context, req *sampling.Request) error {
			if req.Origin.Server == "refused" {
				return sampling.ErrDeclined
			}
			req.Params.Messages[0].Content[0].Text = "edited"
			return nil
		},
		Review: func(_ context.Context, req *sampling.Request, result *mcp.CreateMessageResult) error {
			if req.Origin.Server == "withheld" {
				return sampling.ErrDeclined
			}
			result.Content[0].Text = "reviewed"
			return nil
		},
	})
	if got, err := sample(t.Context(), "s", simple()); err != nil || got.Content[0].Text != "reviewed" || model.Requests()[0].Messages[0].Text() != "edited" {
		t.Errorf("got %+v, %v", got, err)
	}
	for i, server := range []string{"refused", "withheld"} {
		if got, err := sample(t.Context(), server, simple()); got != nil || !errors.Is(err, &mcp.Error{Code: -1}) || len(model.Requests()) != i+1 {
			t.Errorf("%s: got %+v, %v", server, got, err)
		}
	}
}

func TestAServerLearnsNothingOfOthersOrOfTheHost(t *testing.T) {
	cause := &llm.Error{Status: 429, Message: "organization SECRET is over its quota"}
	model := mcptest.NewModel(mcptest.Say("SECRET"), mcptest.Reply{Err: cause})
	sample := bridge(t, model, sampling.Options{})
	if _, err := sample(t.Context(), "a", simple(`"systemPrompt":"SECRET"`)); err != nil {
		t.Fatal(err)
	}
	_, err := sample(t.Context(), "b", simple(`"includeContext":"allServers"`))
	if diff := cmp.Diff(&llm.Request{Messages: []llm.Message{llm.User("hi")}, MaxTokens: 100}, model.Requests()[1]); diff != "" {
		t.Error(diff)
	}
	if public, ok := errors.AsType[*mcp.Error](err); !ok || strings.Contains(public.Message+err.Error(), "SECRET") || !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
}

func TestSamplingAReasoningModelOverHTTP(t *testing.T) {
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); !strings.Contains(string(body), `"max_output_tokens":100`) || strings.Contains(string(body), "temperature") {
			t.Errorf("sent %s", body)
		}
		fmt.Fprint(w, `{"status":"completed","output":[{"type":"reasoning","encrypted_content":"x"},{"type":"message","content":[{"type":"output_text","text":"yes END no"}]}]}`)
	}))
	defer service.Close()
	model, err := openai.New(openai.Options{Preset: openai.OpenAI, Model: "gpt-5", BaseURL: service.URL, APIKey: "k"})
	if err != nil {
		t.Fatal(err)
	}
	got, err := bridge(t, model, sampling.Options{})(t.Context(), "s", simple(`"temperature":0.7`, `"stopSequences":[" END"]`))
	want := &mcp.CreateMessageResult{Role: mcp.RoleAssistant, Content: mcp.SamplingContent{mcp.Text("yes")}, Model: "gpt-5", StopReason: mcp.StopSequence}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestABridgeNeedsModels(t *testing.T) {
	for _, models := range [][]sampling.Model{nil, {{Name: "m"}}} {
		if _, err := sampling.NewBridge(sampling.Options{Models: models}); err == nil {
			t.Errorf("accepted %v", models)
		}
	}
}
