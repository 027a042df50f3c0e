package model

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/llm/anthropic"
	"github.com/patchbay/patchbay/llm/openai"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/sampling"
	"github.com/patchbay/patchbay/server"
	"github.com/patchbay/patchbay/session"
)

func TestRealModel(t *testing.T) {
	origin := serve(t)
	model := overOpenAI(t, origin, openai.ChatCompletions)
	messages, err := anthropic.New(anthropic.Options{BaseURL: origin, Model: "local", APIKey: "none"})
	if err != nil {
		t.Fatal(err)
	}
	t.Run("turn over Chat Completions", func(t *testing.T) { testTurn(t, model) })
	t.Run("turn over Responses", func(t *testing.T) { testTurn(t, overOpenAI(t, origin, openai.Responses)) })
	t.Run("turn over Messages", func(t *testing.T) { testTurn(t, messages) })
	t.Run("output schema", func(t *testing.T) { testOutputSchema(t, model) })
	t.Run("too long", func(t *testing.T) { testTooLong(t, model, messages) })
	t.Run("chat over Messages", func(t *testing.T) { testChat(t, origin) })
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

	// Nothing forces a call, and the model has a wrong tool to choose as well.
	clock, err := agent.Func("time", "Get the time in a city", func(context.Context, place) (string, error) { return "It is noon.", nil })
	if err != nil {
		t.Fatal(err)
	}
	a, err := agent.New(s, agent.Options{Provider: model, Tools: []agent.Tool{clock}, Limits: agent.Limits{AnswerTokens: 80}})
	if err != nil {
		t.Fatal(err)
	}

	var streamed, returned string
	result, err := a.Run(t.Context(), nil, llm.User("What is the weather in Paris?"), func(e agent.Event) {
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

func testOutputSchema(t *testing.T, model llm.Provider) {
	resp, err := model.Generate(t.Context(), &llm.Request{
		Messages: []llm.Message{llm.User("What is the capital of France? Answer in JSON, under the key capital.")}, MaxTokens: 40,
		OutputSchema: json.RawMessage(`{"type":"object","properties":{"capital":{"type":"string"}},"required":["capital"]}`),
	}, nil)
	var got struct{ Capital string }
	if err != nil || json.Unmarshal([]byte(resp.Message.Text()), &got) != nil || !strings.Contains(got.Capital, "Paris") {
		t.Errorf("got %+v, %v", resp, err)
	}
}

func testTooLong(t *testing.T, models ...llm.Provider) {
	for _, model := range models {
		_, err := model.Generate(t.Context(), &llm.Request{Messages: []llm.Message{llm.User(strings.Repeat("word ", 5000))}}, nil)
		if llm.KindOf(err) != llm.KindTooLong {
			t.Errorf("got %v", err)
		}
	}
}

// testChat runs the terminal chat with its demo servers.
func testChat(t *testing.T, origin string) {
	chat := filepath.Join(t.TempDir(), "chat")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", chat, "../../examples/chat").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	cmd := exec.CommandContext(t.Context(), chat, "--model", "anthropic:local", "--yes", "-p", "Add 1234 and 4321.")
	var remarks strings.Builder
	cmd.Env, cmd.Stderr = append(os.Environ(), "ANTHROPIC_BASE_URL="+origin, "ANTHROPIC_API_KEY=none"), &remarks
	answer, err := cmd.Output()
	t.Logf("the chat answered %q, and remarked:\n%s", answer, &remarks)
	if err != nil || !strings.Contains(remarks.String(), "demo:add") || !strings.Contains(strings.ReplaceAll(string(answer), ",", ""), "5555") {
		t.Errorf("want the tool's result in the answer; the chat ended with %v", err)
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
