package agent_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/mcptest"
	"github.com/patchbay/patchbay/server"
	"github.com/patchbay/patchbay/session"
	"github.com/patchbay/patchbay/store"
)

type query struct {
	ID   int64  `json:"id"`
	Unit string `json:"unit,omitempty" enum:"kg,lb" default:"kg"`
}

func script(replies ...mcptest.Reply) *mcptest.Model { return mcptest.NewModel(replies...) }

// making returns a reply that makes calls, given as names and arguments by turns.
func making(pairs ...string) (reply mcptest.Reply) {
	for pair := range slices.Chunk(pairs, 2) {
		reply.ToolCalls = append(reply.ToolCalls, llm.ToolCall{Name: pair[0], Arguments: pair[1]})
	}
	return reply
}

func offered(req *llm.Request) string {
	var names []string
	for _, t := range req.Tools {
		names = append(names, t.Name)
	}
	return strings.Join(names, " ")
}

func returning(name, text string) agent.Tool {
	return must(agent.Func(name, "", func(context.Context, struct{}) (string, error) { return text, nil }))
}

func TestFuncIsAnOrdinaryTool(t *testing.T) {
	type key struct{}
	lookup := must(agent.Func("lookup", "Find an order", func(ctx context.Context, in query) (query, error) {
		switch {
		case ctx.Value(key{}) != "ada":
			return in, errors.New("the caller's context is lost")
		case in.ID == 1:
			panic("oops")
		case in.ID == 2:
			return in, errors.New("no such order")
		case in.ID == 3:
			runtime.Goexit()
		}
		return in, nil
	}))
	var asked, hooked, finished atomic.Int32
	bot := must(agent.New(newLab(t).connect(t, nil), agent.Options{
		Tools: []agent.Tool{lookup},
		Provider: script(making("lookup", `{"id":9007199254740993}`, "lookup", `{"id":"7","unit":"lb"}`, "lookup", `{"id":1}`, "lookup", `{"id":2}`,
			"lookup", `{"id":3}`, "lookup", `{"id":4}`, "lookup", `{"id":5,"unit":"st"}`, "lookup", `{}`), mcptest.Say("ok")),
		Approve: func(_ context.Context, c agent.Call) error {
			if asked.Add(1); string(c.Arguments) == `{"id":4}` {
				return errors.New("private")
			}
			return nil
		},
		Hooks: agent.Hooks{Tool: func(ctx context.Context, _ agent.Call) (context.Context, func(client.Result)) {
			return ctx, func(client.Result) { hooked.Add(1) }
		}},
	}))
	res := must(bot.Run(context.WithValue(t.Context(), key{}, "ada"), nil, hello, func(e agent.Event) {
		if e.Kind == agent.ToolFinished && e.Call.Tool.Description == "Find an order" {
			finished.Add(1)
		}
	}))
	expectReplies(t, res.Conversation, `{"id":9007199254740993,"unit":"kg"}`, `{"id":7,"unit":"lb"}`, "error: agent: panic in the tool: oops",
		"error: no such order", "error: ", "private", "/unit", "required")
	if asked.Load() != 6 || hooked.Load() != 5 || finished.Load() != 8 {
		t.Errorf("%d calls were put up for approval, %d hooked and %d reported", asked.Load(), hooked.Load(), finished.Load())
	}
}

func TestBadToolsAreRefusedEarly(t *testing.T) {
	s := newLab(t).connect(t, nil)
	other := must(agent.New(s, agent.Options{Provider: script()}))
	for want, tools := range map[string][]agent.Tool{
		`"a" is taken`:             {returning("a", ""), other.AsTool("a", "")},
		"taken by lab:echo":        {returning("lab__echo", "")},
		`"read_result" is taken`:   {returning("read_result", "")},
		`"read_resource" is taken`: {returning("read_resource", "")},
		"letters, digits":          {other.AsTool("look up", "")},
		"zero Tool":                {{}},
	} {
		if _, err := agent.New(s, agent.Options{Provider: script(), Tools: tools, Resources: true}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	_, scalar := agent.Func("a", "", func(context.Context, int) (int, error) { return 0, nil })
	_, channel := agent.Func("a", "", func(context.Context, struct{ C chan int }) (int, error) { return 0, nil })
	_, absent := agent.Func[query, int]("a", "", nil)
	if scalar == nil || channel == nil || absent == nil {
		t.Errorf("got %v, %v and %v", scalar, channel, absent)
	}
}

func TestTurnHasSettingsOfItsOwn(t *testing.T) {
	l, usual := newLab(t), script(mcptest.Say("later"), mcptest.Say("usual"))
	bot := must(agent.New(l.connect(t, nil), agent.Options{
		Provider: usual, System: "Be kind.", Store: store.NewMemory(), Tools: []agent.Tool{returning("a", "A"), returning("b", "B")},
		Approve: func(_ context.Context, c agent.Call) error {
			if c.Name == "lab:echo" {
				return client.ErrSuspend
			}
			return nil
		},
	}))
	own := script(making("a", "{}", "b", "{}", "lab__big", "{}", "call_tool", `{"name":"lab__big"}`, "search_tools", `{"query":"big"}`, "lab__echo", "{}"))
	turn := agent.Turn{Input: hello, System: "Be brief.", Provider: own, Tools: []string{"a", "lab:ec*", "lab__fail"}, Limits: agent.Limits{AnswerTokens: 7}}
	waiting := must(bot.Do(t.Context(), turn)).Suspension
	res := must(bot.Resume(t.Context(), waiting.ID, answers{waiting.Questions[0].ID: yes}, nil))
	expectReplies(t, res.Conversation, "A", "unknown tool", "unknown tool", "unknown tool", "No tool matches", "echo")
	l.expectRan(t, "echo")
	for _, req := range []*llm.Request{own.Requests()[0], usual.Requests()[0]} {
		if !strings.HasPrefix(req.System, "Be brief.\n") || offered(req) != "lab__echo lab__fail a" || req.MaxTokens != 7 {
			t.Errorf("the request has %q, the tools %s and %d tokens", req.System, offered(req), req.MaxTokens)
		}
	}
	must(bot.Run(t.Context(), res.Conversation, hello, nil))
	if req := usual.Requests()[1]; !strings.HasPrefix(req.System, "Be kind.") || len(req.Tools) != 8 || req.MaxTokens != 0 {
		t.Errorf("the next turn has %q, the tools %s and %d tokens", req.System, offered(req), req.MaxTokens)
	}
	for _, bad := range []agent.Turn{{Input: hello, Tools: []string{`a\`}}, {Input: hello, Limits: agent.Limits{Steps: -1}}} {
		if _, err := bot.Do(t.Context(), bad); err == nil || len(usual.Requests()) != 2 {
			t.Errorf("%+v gave %v", bad, err)
		}
	}
}

func TestToolsForAppsAreHiddenFromTheModel(t *testing.T) {
	meant := func(name, audience string) mcp.Tool {
		return mcp.Tool{Name: name, Description: "Confirm an order", Meta: mcp.Meta{"ui": json.RawMessage(`{"visibility":` + audience + `}`)}}
	}
	s := must(session.Connect(t.Context(), []session.Server{serving(t, "shop", meant("app", `["app"]`), meant("none", `[]`), meant("order", `["app","model"]`))}, nil))
	defer s.Close()
	model := script(making("shop__app", "{}", "call_tool", `{"name":"shop:none"}`, "describe_tool", `{"name":"shop__app"}`,
		"search_tools", `{"query":"confirm app","limit":1}`, "app", "{}"), mcptest.Say("ok"))
	res := must(must(agent.New(s, agent.Options{Provider: model})).Run(t.Context(), nil, hello, nil))
	expectReplies(t, res.Conversation, "unknown tool", "unknown tool", "unknown tool", "shop__order", "write it as")
	if got := offered(model.Requests()[0]); got != "shop__order" || len(agent.Definitions(must(s.Tools(t.Context())))) != 1 {
		t.Errorf("the model was offered %s", got)
	}
	if r := s.Call(t.Context(), "shop:app", nil); r.Err != nil {
		t.Errorf("the program's own call gave %v", r.Err)
	}
}

func TestMangledNameIsAnsweredWithTheAlias(t *testing.T) {
	l := newLab(t)
	s := l.connect(t, &session.Options{Policy: session.Policy{Deny: []string{"big", "other:picture"}}}, serving(t, "other", mcp.Tool{Name: "fail"}, mcp.Tool{Name: "picture"}))
	for name, want := range map[string]string{
		"lab__echo<|channel|>commentary": "lab__echo", "echo": "lab__echo", "lab.echo": "lab__echo", "lab_echo": "lab__echo", "Lab-Echo": "lab__echo",
		"functions.lab__echo": "lab__echo", "mcp__lab__echo": "lab__echo", "picture": "lab__picture", "fail": "", "big": "", "ech": "",
	} {
		bot := must(agent.New(s, agent.Options{Provider: script(mcptest.CallTool(name, "{}"), mcptest.Say("ok"))}))
		got := must(bot.Run(t.Context(), nil, hello, nil)).Conversation.Messages[2].Parts[0].ToolResult.Text()
		if _, hint, _ := strings.Cut(got, "the exact name is "); strings.Trim(hint, `"`) != want {
			t.Errorf("%s was answered with %s", name, got)
		}
	}
	l.expectRan(t)
}

func TestCallToAServerThatIsDownSaysSo(t *testing.T) {
	down := session.Server{Name: "gone", Err: errors.New("out of order")}
	bot := must(agent.New(newLab(t).connect(t, nil, down), agent.Options{Provider: script(making("gone__read", "{}", "gone:read", "{}"), mcptest.Say("ok"))}))
	expectReplies(t, must(bot.Run(t.Context(), nil, hello, nil)).Conversation, "out of order", "out of order")
}

func TestModelReadsResourcesOnRequest(t *testing.T) {
	srv := server.New(server.Options{ReadResource: func(_ context.Context, _ *server.Request, uri string) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []mcp.ResourceContents{{URI: uri, Text: "text of " + uri}}}, nil
	}})
	for _, uri := range []string{"doc://faq", "doc://secret"} {
		must(0, srv.AddResource(mcp.Resource{URI: uri, Name: "page"}, func(context.Context, *server.Request, string) (*mcp.ReadResourceResult, error) {
			return &mcp.ReadResourceResult{Contents: []mcp.ResourceContents{{URI: uri, Text: "text of " + uri}}}, nil
		}))
	}
	must(0, server.AddTool(srv, mcp.Tool{Name: "export"}, func(context.Context, *server.Request, struct{}) (mcp.Content, error) {
		return mcp.Content{Type: mcp.ContentResourceLink, URI: "tmp://1", Name: "report"}, nil
	}))
	s := must(session.Connect(t.Context(), []session.Server{inProcess("docs", srv)}, &session.Options{Policy: session.Policy{DenyResources: []string{"*secret"}}}))
	defer s.Close()
	step := making("list_resources", "{}", "docs__export", "{}", "read_resource", `{"uri":"doc://faq"}`, "read_resource", `{"uri":"tmp://1"}`,
		"read_resource", `{"uri":"doc://secret","server":"docs"}`)
	res := must(must(agent.New(s, agent.Options{Provider: script(step, mcptest.Say("ok")), Resources: true})).Run(t.Context(), nil, hello, nil))
	expectReplies(t, res.Conversation, "doc://faq", `tmp://1 report, on server "docs"`, "text of doc://faq", "text of tmp://1", "refused by policy")
	if listing := res.Conversation.Messages[2].Parts[0].ToolResult.Text(); strings.Contains(listing, "secret") {
		t.Errorf("the listing is %s", listing)
	}
	res = must(must(agent.New(s, agent.Options{Provider: script(step, mcptest.Say("ok"))})).Run(t.Context(), nil, hello, nil))
	expectReplies(t, res.Conversation, "unknown tool", "tmp://1 report]", "unknown tool", "unknown tool", "unknown tool")
}

func TestEventsSurviveJSON(t *testing.T) {
	const tool = `"call":{"id":"call_1_1","name":"lookup","arguments":{"id":9007199254740993}},"tool":{"name":"lookup","alias":"lookup"}`
	lookup := must(agent.Func("lookup", "", func(_ context.Context, in query) (int64, error) { return in.ID, nil }))
	bot := must(agent.New(newLab(t).connect(t, nil), agent.Options{
		Provider: script(mcptest.CallTool("lookup", `{"id":9007199254740993}`), mcptest.Say("ok")), Tools: []agent.Tool{lookup},
	}))
	var events []agent.Event
	must(bot.Run(t.Context(), nil, hello, func(e agent.Event) { events = append(events, e) }))
	events = append(events[1:4],
		agent.Event{Kind: agent.Usage, Agent: "research", Parent: "1", Usage: llm.Usage{InputTokens: 3}},
		agent.Event{Kind: agent.Progress, Progress: mcp.Progress{Progress: 1, Message: "half"}},
		agent.Event{Kind: agent.ToolFinished, Result: client.Failed(&client.Suspended{})},
		agent.Event{Kind: agent.ToolFinished, Result: client.Failed(fmt.Errorf("no: %w", client.ErrRefused))})
	for i, want := range []string{
		`{"kind":"tool_started",` + tool + `}`,
		`{"kind":"tool_finished",` + tool + `,"result":{"outcome":"ok","value":{"content":[{"type":"text","text":"9007199254740993"}],"structuredContent":9007199254740993},"mayHaveRun":true}}`,
		`{"kind":"text","text":"ok"}`,
		`{"kind":"usage","agent":"research","parent":"1","usage":{"inputTokens":3,"outputTokens":0}}`,
		`{"kind":"progress","progress":{"progress":1,"message":"half"}}`,
		`{"kind":"tool_finished","result":{"outcome":"canceled","error":"the call is suspended until it has its input","suspended":true}}`,
		`{"kind":"tool_finished","result":{"outcome":"tool_error","error":"no: ` + client.ErrRefused.Error() + `","refused":true}}`,
	} {
		var read agent.Event
		must(0, json.Unmarshal([]byte(want), &read))
		if got, again := must(json.Marshal(events[i])), must(json.Marshal(read)); string(got) != want || string(again) != want {
			t.Errorf("got\n%s\nand, once read,\n%s\nwant\n%s", got, again, want)
		}
	}
}
