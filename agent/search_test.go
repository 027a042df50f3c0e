package agent_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/internal/testenv"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/mcptest"
	"github.com/patchbay/patchbay/server"
	"github.com/patchbay/patchbay/session"
)

func serving(tb testing.TB, name string, tools ...mcp.Tool) session.Server {
	srv := server.New(server.Options{Name: name, Version: "1"})
	for _, tool := range tools {
		if err := srv.AddRawTool(tool, func(context.Context, *server.Request, json.RawMessage) (*mcp.CallToolResult, error) {
			return new(mcp.CallToolResult), nil
		}, &server.ToolOptions{SkipValidation: true}); err != nil {
			tb.Fatal(err)
		}
	}
	return inProcess(name, srv)
}

func numbered(n int) (tools []mcp.Tool) {
	for i := range n {
		tools = append(tools, mcp.Tool{Name: fmt.Sprint("tool", i), Description: "Does a thing"})
	}
	return tools
}

func TestWireToolOrderIsStable(t *testing.T) {
	tools := numbered(122) // with the lab's, exactly 128
	model, requests := endpoint(t, answerOK, answerOK)
	for range 2 {
		s := newLab(t).connect(t, nil, serving(t, "many", tools...))
		must(must(agent.New(s, agent.Options{Provider: model})).Run(t.Context(), nil, hello, nil))
		slices.Reverse(tools)
	}
	if a, b := string(requests()[0].Tools), string(requests()[1].Tools); a != b || strings.Count(a, "many__tool") != 122 {
		t.Errorf("the tools went out as\n%s\nand\n%s", a, b)
	}
}

func TestWireSearchAbove128Tools(t *testing.T) {
	l := newLab(t)
	var audit strings.Builder
	s := l.connect(t, &session.Options{
		Policy: session.Policy{Deny: []string{"lab:big"}, Approve: []string{"lab:echo"}},
		Audit:  session.Audit{Logger: slog.New(slog.NewTextHandler(&audit, nil))},
	}, serving(t, "many", numbered(124)...))
	model, requests := endpoint(t,
		calling("search_tools", `{"query":"echo","limit":null}`, "search_tools", `{"query":"big"}`, "search_tools", `{}`),
		calling("describe_tool", `{"name":"lab__echo"}`, "describe_tool", `{"name":"lab__big"}`),
		calling("call_tool", `{"name":"lab__echo","arguments":"{\"text\":\"a\",\"count\":null}"}`,
			"call_tool", `{"name":"lab:echo","arguments":{"text":"b"}}`,
			"lab__echo", `{"text":"c"}`,
			"call_tool", `{"name":"lab__picture"}`,
			"call_tool", `{"name":"lab__big","arguments":"{}"}`,
			"call_tool", `{"name":"lab__echo","arguments":"{\"text\":"}`,
			"call_tool", `{"name":"lab__echo","text":"misplaced"}`,
			"call_tool", `{"name":"call_tool","arguments":{"name":"lab__big"}}`),
		answerOK)
	var asked []string
	bot := must(agent.New(s, agent.Options{Provider: model, Approve: func(_ context.Context, c agent.Call) error {
		if asked = append(asked, c.Tool.QualifiedName+string(c.Arguments)); c.Name == "lab:picture" {
			return errors.New("no pictures")
		}
		return nil
	}}))
	expectReplies(t, must(bot.Run(t.Context(), nil, hello, nil)).Conversation,
		"lab__echo", "No tool matches", "error: ", `"count":{"type":"integer"}`, "error: ",
		"echo a", "echo b", "echo c", "no pictures", "error: ", "not run", "not a parameter", "error: ")
	l.expectRan(t, "echo a", "echo b", "echo c")
	if want := []string{`lab:echo{"text":"a"}`, `lab:echo{"text":"b"}`, `lab:echo{"text":"c"}`, `lab:picture{}`}; !slices.Equal(asked, want) {
		t.Errorf("approval was asked for %q", asked)
	}
	for record, n := range map[string]int{"tool call": 8, "lab:echo .* outcome=ok": 3, "lab:big .* cause=policy:deny": 1, "lab:picture .* cause=refused": 1} {
		if len(regexp.MustCompile(record).FindAllString(audit.String(), -1)) != n {
			t.Errorf("want %d of %q in the audit trail:\n%s", n, record, &audit)
		}
	}
	for _, req := range requests() {
		if strings.Contains(string(req.Tools), "__") || string(req.Tools) != string(requests()[0].Tools) {
			t.Errorf("the model was offered %s", req.Tools)
		}
	}
}

func TestRealCatalogueShrinksUnder4KB(t *testing.T) {
	var catalog map[string]struct{ Tools []mcp.Tool }
	if err := json.Unmarshal(must(os.ReadFile(testenv.Data(t, "livemcpbench", "catalog.json"))), &catalog); err != nil {
		t.Fatal(err)
	}
	var servers []session.Server
	for name, entry := range catalog {
		servers = append(servers, serving(t, name, entry.Tools...))
	}
	s := must(session.Connect(t.Context(), servers, nil))
	defer s.Close()
	model, requests := endpoint(t, answerOK)
	must(must(agent.New(s, agent.Options{Provider: model})).Run(t.Context(), nil, hello, nil))
	req, tools := requests()[0], must(s.Tools(t.Context()))
	t.Logf("%d tools: %d bytes of definitions, %d in the whole request", len(tools), len(req.Tools), req.size)
	if len(tools) != 527 || req.size >= 4000 {
		t.Error("want 527 tools in a request of under 4 KB")
	}
}

func TestSessionBudgetSwitchesToSearch(t *testing.T) {
	for _, budget := range []session.ToolBudget{{Count: 5}, {Bytes: 500}} {
		model := mcptest.NewModel(mcptest.Say("ok"))
		must(must(agent.New(newLab(t).connect(t, &session.Options{ToolBudget: budget}), agent.Options{Provider: model})).Run(t.Context(), nil, hello, nil))
		if got := model.Requests()[0].Tools; len(got) != 3 {
			t.Errorf("%+v: the model was offered %d tools", budget, len(got))
		}
	}
}

// terse is a model that answers at once, and keeps the tools that it was offered.
type terse struct{ tools []llm.Tool }

func (m *terse) Generate(_ context.Context, req *llm.Request, _ func(llm.Delta)) (*llm.Response, error) {
	m.tools = req.Tools
	return &llm.Response{Message: llm.Assistant("ok")}, nil
}

func TestDefinitionsAreRebuiltOnlyOnChange(t *testing.T) {
	s, model := newLab(t).connect(t, nil), new(terse)
	bot := must(agent.New(s, agent.Options{Provider: model}))
	offered := func() []llm.Tool { must(bot.Run(t.Context(), nil, hello, nil)); return model.tools }
	if a, b := offered(), offered(); &a[0] != &b[0] {
		t.Error("unchanged definitions were built again")
	}
	if err := s.Add(t.Context(), serving(t, "more", numbered(1)...)); err != nil {
		t.Fatal(err)
	}
	if got := offered(); len(got) != 7 {
		t.Errorf("after a server was added there are %d tools", len(got))
	}
}

// BenchmarkHistory measures the agent's own work in a turn of one step, by the
// length of the conversation.
func BenchmarkHistory(b *testing.B) {
	s := must(session.Connect(b.Context(), []session.Server{serving(b, "many", numbered(100)...)}, nil))
	defer s.Close()
	bot := must(agent.New(s, agent.Options{Provider: new(terse)}))
	for _, n := range []int{10, 100, 1000} {
		messages := slices.Repeat([]llm.Message{hello, llm.Assistant("Hello to you")}, n/2)
		b.Run(fmt.Sprint("messages=", n), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				must(bot.Run(b.Context(), &agent.Conversation{Messages: messages}, hello, nil))
			}
		})
	}
}

// BenchmarkStep measures the agent's own work in a step, with every tool offered.
func BenchmarkStep(b *testing.B) {
	for _, n := range []int{10, 1000, 10_000} {
		s := must(session.Connect(b.Context(), []session.Server{serving(b, "many", numbered(n)...)}, nil))
		opts := agent.Options{Provider: new(terse), Limits: agent.Limits{Tools: n, ToolBytes: 1 << 30, ContextTokens: 1 << 28}}
		for _, catalogue := range []string{"unchanged", "new"} {
			b.Run(fmt.Sprintf("tools=%d/catalogue=%s", n, catalogue), func(b *testing.B) {
				bot := must(agent.New(s, opts))
				must(bot.Run(b.Context(), nil, hello, nil))
				b.ReportAllocs()
				for b.Loop() {
					if catalogue == "new" {
						bot = must(agent.New(s, opts))
					}
					must(bot.Run(b.Context(), nil, hello, nil))
				}
			})
		}
		s.Close()
	}
}
