package codemode_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/agent/codemode"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/testenv"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/mcptest"
	"github.com/patchbay/patchbay/session"
)

func names(tools []llm.Tool) (all []string) {
	for _, t := range tools {
		all = append(all, t.Name)
	}
	return all
}

func TestTheModelIsOfferedRunCodeWithDeclarations(t *testing.T) {
	double := must(agent.Func("double", "Double it", func(_ context.Context, in account) (account, error) { return account{2 * in.ID}, nil }))
	code := must(codemode.New(codemode.Options{Direct: []string{"bank:note"}}))
	model := mcptest.NewModel(mcptest.Say("hello"), mcptest.Say("hello"))
	bot := must(agent.New(newBank().connect(t, rules()), agent.Options{Provider: model, Tools: []agent.Tool{code, double}}))
	must(bot.Run(t.Context(), nil, llm.User("hi"), nil))
	offered := model.Requests()[0].Tools
	if !slices.Equal(names(offered), []string{"bank__note", "run_code"}) {
		t.Fatalf("offered %q", names(offered))
	}
	wantParts(t, offered[1].Description, "/** Give the next account */ bank__next(args: {", "id: number}): Promise<{", "double(args: {", "bank__note(")
	if strings.Contains(offered[1].Description, "wipe") {
		t.Error("a withheld tool is declared")
	}

	res := must(bot.Do(t.Context(), agent.Turn{Input: llm.User("hi"), Tools: []string{"bank:next"}, Provider: writer(`console.log(Object.keys(tools)); await tools.bank__note({memo: "a"})`)}))
	wantParts(t, res.Text, `["bank__next"]`, "unknown tool")
}

func TestALargeCatalogueIsFoundBySearch(t *testing.T) {
	var catalog map[string]struct{ Tools []mcp.Tool }
	check(json.Unmarshal(must(os.ReadFile(testenv.Data(t, "livemcpbench", "catalog.json"))), &catalog))
	var servers []session.Server
	for name, listed := range catalog {
		srv := &mcptest.Server{Definitions: listed.Tools, Tools: map[string]mcptest.Script{}}
		for _, tool := range listed.Tools {
			srv.Tools[tool.Name] = mcptest.Respond("an answer")
		}
		servers = append(servers, session.Server{Name: name, Required: true, Endpoint: client.Endpoint{InProcess: srv}})
	}
	s := must(session.Connect(t.Context(), servers, nil))
	defer s.Close()

	model := mcptest.NewModel(mcptest.CallTool("search_tools", `{"query":"bing search"}`),
		runCode(`return [Object.keys(tools).length, await tools["bing-cn-mcp__bing_search"]({query: "mcp"})]`), mcptest.Say("done"))
	res := must(newAgent(s, agent.Options{Provider: model}).Run(t.Context(), nil, llm.User("go"), nil))
	first := model.Requests()[0]
	size := len(must(json.Marshal(first.Tools))) + len(first.System)
	if t.Logf("the definitions and the system prompt have %d bytes", size); size >= 4000 || !slices.Equal(names(first.Tools), []string{"run_code", "search_tools"}) {
		t.Errorf("offered %q", names(first.Tools))
	}
	wantParts(t, res.Conversation.Messages[2].Parts[0].ToolResult.Text(), `"bing-cn-mcp__bing_search"(args: {`, "query: string")
	wantParts(t, res.Conversation.Messages[4].Parts[0].ToolResult.Text(), `[527,"an answer"]`)
}

func TestEachCallOfAScriptIsAnOrdinaryCall(t *testing.T) {
	var audit bytes.Buffer
	opts, b := rules(), newBank()
	opts.Audit.Logger = slog.New(slog.NewTextHandler(&audit, nil))
	var asked, events []string
	bot := newAgent(b.connect(t, opts), agent.Options{
		Limits: agent.Limits{Calls: 6},
		Approve: func(_ context.Context, c agent.Call) error {
			if asked = append(asked, c.Name+string(c.Arguments)); strings.Contains(string(c.Arguments), "yacht") {
				return errors.New("too dear")
			}
			return nil
		},
		Provider: writer(`for (const [name, args] of [["pay", {memo: "rent"}], ["pay", {memo: "yacht"}], ["note", {}], ["wipe", {memo: "all"}]])
			console.log(await tools["bank__" + name](args).catch(String))
			for (;;) await tools.bank__next({id: 1})`),
	})
	res := must(bot.Run(t.Context(), nil, llm.User("go"), func(e agent.Event) {
		if e.Kind == agent.ToolFinished && e.Parent != "" {
			events = append(events, e.Call.Name+" "+e.Result.Outcome.String())
		}
	}))
	wantParts(t, res.Text, "wrote rent", "too dear", "ToolError: bank__note", "ToolError: bank__wipe", "over the limit on tool calls")
	b.wantWrites(t, "rent")
	if want := []string{`bank:pay{"memo":"rent"}`, `bank:pay{"memo":"yacht"}`, `bank:next{"id":1}`}; !slices.Equal(asked[:3], want) {
		t.Errorf("asked about %q", asked)
	}
	wantParts(t, strings.Join(events, ","), "bank:pay ok,bank:pay tool_error,bank:note tool_error,", "wipe tool_error,bank:next ok")
	wantParts(t, audit.String(), "rent", "yacht", "bank:note", "wipe", "bank:next")
}

func TestAToolThatDiffersFromItsPinIsWithheld(t *testing.T) {
	b := newBank()
	s := b.connect(t, nil)
	pins, _ := s.Pin(nil)
	pins.Tools["bank:note"] = pins.Tools["bank:pay"]
	check(s.SetPolicy(session.Policy{Pins: pins}))
	res := must(newAgent(s, agent.Options{Provider: writer(`console.log("bank__note" in tools); await tools.bank__note({memo: "a"})`)}).Run(t.Context(), nil, llm.User("go"), nil))
	wantParts(t, res.Text, "false", "not run")
	b.wantWrites(t)
}

func TestABigIntegerPassesFromToolToTool(t *testing.T) {
	double := must(agent.Func("double", "", func(_ context.Context, in account) (account, error) { return account{2 * in.ID}, nil }))
	bot := newAgent(newBank().connect(t, nil), agent.Options{
		Tools: []agent.Tool{double}, Provider: writer(`return tools.bank__next(await tools.double(await tools.bank__next({id: 9007199254740993})))`),
	})
	if res := must(bot.Run(t.Context(), nil, llm.User("go"), nil)); res.Text != `{"id":18014398509481989}` {
		t.Errorf("got %s", res.Text)
	}
}

func TestTheTurnGoesOnAfterALimit(t *testing.T) {
	code := must(codemode.New(codemode.Options{Limits: codemode.Limits{StackDepth: 10}}))
	bot := must(agent.New(newBank().connect(t, nil), agent.Options{Tools: []agent.Tool{code}, Provider: writer(`(function f() { f() })()`)}))
	var limit *mcp.LimitError
	res := must(bot.Run(t.Context(), nil, llm.User("go"), func(e agent.Event) { errors.As(e.Result.Err, &limit) }))
	if wantParts(t, res.Text, "stack depth (10)"); limit == nil || !res.Conversation.Messages[2].Parts[0].ToolResult.IsError {
		t.Error("it is not a tool error with a limit")
	}
}

func TestCancelingTheTurnEndsTheScriptsCalls(t *testing.T) {
	b := newBank()
	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-b.hanging; cancel() }()
	bot := newAgent(b.connect(t, nil), agent.Options{Provider: writer(`await tools.bank__hang({memo: "a"}).catch(String); await tools.bank__note({memo: "b"})`)})
	res, err := bot.Run(ctx, nil, llm.User("go"), nil)
	if !errors.Is(err, context.Canceled) || res.Conversation.Validate() != nil {
		t.Fatal(err)
	}
	wantParts(t, res.Conversation.Messages[2].Parts[0].ToolResult.Text(), "hang")
	b.wantWrites(t, "a")
}

func TestBadOptionsAreRefused(t *testing.T) {
	for _, opts := range []codemode.Options{{DeclarationBytes: -1}, {Direct: []string{`a\`}}, {Limits: codemode.Limits{Calls: -1}}} {
		if _, err := codemode.New(opts); err == nil {
			t.Errorf("%+v: no error", opts)
		}
	}
}

// BenchmarkTrivialScript is a whole turn, with a scripted model.
func BenchmarkTrivialScript(b *testing.B) {
	bot := newAgent(newBank().connect(b, nil), agent.Options{Provider: writer(`return 1 + 1`)})
	for b.Loop() {
		if res := must(bot.Run(b.Context(), nil, llm.User("go"), nil)); res.Text != "2" {
			b.Fatal(res.Text)
		}
	}
}
