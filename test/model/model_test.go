package model

import (
	"context"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/sampling"
	"github.com/patchbay/patchbay/server"
	"github.com/patchbay/patchbay/session"
)

func TestRealModel(t *testing.T) {
	model := serveModel(t)
	t.Run("agent turn", func(t *testing.T) { testTurn(t, model) })
	for _, protocol := range []string{"2025-11-25", "2026-07-28"} {
		t.Run("sampling in "+protocol, func(t *testing.T) { testSampling(t, model, protocol) })
	}
}

// connect returns a Session whose one server, demo, has the given tool.
func connect[In, Out any](t *testing.T, protocol string, handlers client.Handlers, tool mcp.Tool, run func(context.Context, *server.Request, In) (Out, error)) *session.Session {
	srv := server.New(server.Options{Name: "demo", Version: "1"})
	if err := server.AddTool(srv, tool, run); err != nil {
		t.Fatal(err)
	}
	h, err := host.New(host.Options{Servers: []host.Server{{Name: "demo", InProcess: srv, Protocol: protocol}}, Handlers: handlers})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { h.Close() })
	s, err := h.Connect(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func testTurn(t *testing.T, model llm.Provider) {
	type place struct {
		City string `json:"city"`
	}
	s := connect(t, "", client.Handlers{}, mcp.Tool{Name: "weather", Description: "Get the weather in a city"},
		func(_ context.Context, _ *server.Request, in place) (string, error) {
			return "It is foggy in " + in.City + ".", nil
		})

	// So small a model needs an example, and to be told when to call.
	conv := &agent.Conversation{Messages: []llm.Message{
		llm.User("What is the weather in Oslo?"),
		{Role: llm.RoleAssistant, Parts: []llm.Part{llm.ToolCall{ID: "1", Name: "demo__weather", Arguments: `{"city":"Oslo"}`}.Part()}},
		{Role: llm.RoleTool, Parts: []llm.Part{llm.ToolResult{CallID: "1", Parts: []llm.Part{llm.Text("It is snowing in Oslo.")}}.Part()}},
		llm.Assistant("It is snowing in Oslo."),
	}}
	steer := func(ctx context.Context, req *llm.Request) (context.Context, func(*llm.Response, error)) {
		req.Temperature, req.ToolChoice.Mode = new(0.0), llm.ToolsNone
		if req.Messages[len(req.Messages)-1].Role == llm.RoleUser {
			req.ToolChoice.Mode = llm.ToolsRequired
		}
		return ctx, nil
	}
	a, err := agent.New(s, agent.Options{Provider: model, Limits: agent.Limits{AnswerTokens: 80}, Hooks: agent.Hooks{Model: steer}})
	if err != nil {
		t.Fatal(err)
	}

	var streamed, returned string
	result, err := a.Run(t.Context(), conv, llm.User("What is the weather in Paris?"), func(e agent.Event) {
		switch e.Kind {
		case agent.Text:
			streamed += e.Text
		case agent.ToolFinished:
			returned += e.Result.Text()
			t.Logf("the model called %s %s", e.Call.Name, e.Call.Arguments)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Logf("the model answered %q, using %+v", result.Text, result.Usage)
	if returned != "It is foggy in Paris." {
		t.Errorf("the tool returned %q", returned)
	}
	// Only the tool's result can have told the model of the fog.
	if !strings.Contains(result.Text, "fog") || !strings.HasSuffix(streamed, result.Text) || result.Usage.OutputTokens == 0 {
		t.Errorf("got %+v, after streaming %q", result, streamed)
	}
}

func testSampling(t *testing.T, model llm.Provider, protocol string) {
	bridge, err := sampling.NewBridge(sampling.Options{Models: []sampling.Model{{Name: "local", Provider: model}}})
	if err != nil {
		t.Fatal(err)
	}
	type question struct {
		Text      string `json:"text"`
		MaxTokens int    `json:"maxTokens"`
	}
	type answer struct {
		Text       string `json:"text"`
		StopReason string `json:"stopReason"`
	}
	s := connect(t, protocol, client.Handlers{Sampling: bridge.Handler()}, mcp.Tool{Name: "ask"},
		func(_ context.Context, req *server.Request, in question) (answer, error) {
			result, err := req.Sample("question", &mcp.CreateMessageParams{
				Messages:  []mcp.SamplingMessage{{Role: mcp.RoleUser, Content: mcp.SamplingContent{mcp.Text(in.Text)}}},
				MaxTokens: in.MaxTokens, Temperature: new(0.0), StopSequences: []string{"."},
			})
			if err != nil {
				return answer{}, err
			}
			return answer{result.Content[0].Text, result.StopReason}, nil
		})

	ask := func(maxTokens int) (got answer) {
		r := s.Call(t.Context(), "demo:ask", question{"What is the capital of France?", maxTokens})
		if err := r.Decode(&got); r.Outcome != client.OK || err != nil {
			t.Fatalf("%v: %v, %v", r.Outcome, r.Err, err)
		}
		t.Logf("within %d tokens the model answered %+v", maxTokens, got)
		return got
	}
	if got := ask(40); !strings.HasSuffix(got.Text, "Paris") || got.StopReason == mcp.StopMaxTokens {
		t.Error("want an answer that ends with Paris, before the stop sequence")
	}
	if got := ask(2); got.StopReason != mcp.StopMaxTokens {
		t.Error("want an answer that the limit has cut")
	}
}
