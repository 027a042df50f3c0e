package agent_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcptest"
	"github.com/patchbay/patchbay/session"
	"github.com/patchbay/patchbay/store"
)

// rows returns 2 MB of orders on one line of JSON, or as a log.
func rows(log bool) string {
	var lines []string
	for i := range 30_000 {
		format := `{"id":%d,"customer":"customer %d","note":"nothing to report at all"}`
		if log {
			format = `12:00:00 INFO id=%d customer="customer %d" note="nothing to report"`
		}
		lines = append(lines, fmt.Sprintf(format, i, i))
	}
	lines[23456] = strings.Replace(lines[23456], "nothing", "quince", 1)
	if log {
		return strings.Join(lines, "\n")
	}
	return `{"orders":[` + strings.Join(lines, ",") + `]}`
}

var (
	fetching  = mcptest.Reply{ToolCalls: []llm.ToolCall{{ID: "big", Name: "fetch", Arguments: "{}"}}}
	searching = mcptest.CallTool("search_result", `{"id":"big","query":"QUINCE"}`)
)

func TestOneRowIsFoundIn2MB(t *testing.T) {
	for log, shape := range map[bool]string{false: "{orders: [30000 × {id: number, customer: string, note: string}]}", true: "text of 30000 lines"} {
		text := rows(log)
		model := script(fetching, searching, making("read_result", `{"id":"big","offset":"8192"}`, "read_result", `{"id":"big","offset":1e9}`), mcptest.Say("ok"))
		bot := must(agent.New(newLab(t).connect(t, nil), agent.Options{Provider: model, Tools: []agent.Tool{returning("fetch", text)}}))
		expectReplies(t, must(bot.Run(t.Context(), nil, hello, nil)).Conversation, shape, "customer 23456", text[8192:20_000], "past the end")
		for i, req := range model.Requests() {
			if size := len(must(json.Marshal(req))); size > 40_000 || len(text) < 2e6 || strings.HasSuffix(offered(req), "read_result search_result") != (i > 0) {
				t.Errorf("request %d has %d bytes, and the tools %s", i, size, offered(req))
			}
		}
	}
}

func TestKeptResultBelongsToItsConversation(t *testing.T) {
	l, shared, ctx := newLab(t), store.NewMemory(), t.Context()
	fetch := returning("fetch", rows(true)[1_600_000:1_800_000])
	replica := func(user string, replies ...mcptest.Reply) *agent.Agent {
		return must(agent.New(l.connect(t, &session.Options{User: user}), agent.Options{
			Provider: script(append(replies, mcptest.Say("ok"))...), Store: shared, Tools: []agent.Tool{fetch},
			Approve: func(_ context.Context, c agent.Call) error {
				return map[string]error{"lab:echo": client.ErrSuspend}[c.Name]
			},
		}))
	}
	waiting := must(replica("ada", fetching, calls("echo")).Run(ctx, nil, hello, nil)).Suspension
	conv := must(replica("ada", searching).Resume(ctx, waiting.ID, answers{waiting.Questions[0].ID: yes}, nil)).Conversation
	expectReplies(t, conv, "kept whole", "echo", "customer 23456")

	stolen := *conv
	expectReplies(t, must(replica("bob", searching).Run(ctx, &stolen, hello, nil)).Conversation, "kept whole", "echo", "customer 23456", "no longer kept")
	expectReplies(t, must(replica("ada", searching).Run(ctx, nil, hello, nil)).Conversation, "unknown tool")
	expectReplies(t, must(replica("ada", calls("big"), searching).Run(ctx, nil, hello, nil)).Conversation, "kept whole", "no result is kept")

	// A model may use an ID again, which must not hide the earlier result.
	again := mcptest.Reply{ToolCalls: []llm.ToolCall{{ID: "big", Name: "lab__big"}}}
	expectReplies(t, must(replica("ada", again, searching).Run(ctx, conv, hello, nil)).Conversation, "kept whole", "echo", "customer 23456", `the id "call_`, "customer 23456")
}

func TestLimitsOnResults(t *testing.T) {
	s := newLab(t).connect(t, nil)
	for _, c := range []struct {
		size  int
		store store.Store
		want  string
	}{
		{1000, nil, strings.Repeat("x", 1000)},
		{1001, nil, "kept whole"},
		{5000, nil, "kept whole"},
		{500_000, nil, "limit on kept bytes (5000)"},
		{5000, flaky{store.NewMemory(), func() bool { return true }}, "could not be kept"},
		{5000, flaky{store.NewMemory(), func() bool { panic("oops") }}, "could not be kept"},
	} {
		bot := must(agent.New(s, agent.Options{
			Provider: script(fetching, mcptest.Say("ok")), Store: c.store, Limits: agent.Limits{ResultBytes: 1000, KeptBytes: 5000},
			Tools: []agent.Tool{returning("fetch", strings.Repeat("x", c.size))},
		}))
		expectReplies(t, must(bot.Run(t.Context(), nil, hello, nil)).Conversation, c.want)
	}
}

func TestResultsThatCrowdTheWindowAreKept(t *testing.T) {
	model := script(making("fetch", "{}", "fetch", "{}", "fetch", "{}", "fetch", "{}"), mcptest.Say("ok"))
	bot := must(agent.New(newLab(t).connect(t, nil), agent.Options{
		Provider: model, Tools: []agent.Tool{returning("fetch", strings.Repeat("x", 15_000))}, Limits: agent.Limits{ContextTokens: 16_000},
	}))
	must(bot.Run(t.Context(), nil, hello, nil))
	if text := textOf(model.Requests()[1]); strings.Count(text, "kept whole") != 2 || strings.Contains(text, "cut to fit") {
		t.Errorf("the request is %s", strings.ReplaceAll(text, "xx", ""))
	}
}
