package agent_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcptest"
	"github.com/patchbay/patchbay/session"
)

// A talker answers at length. Asked for a summary, it keeps the facts that it is shown.
type talker struct {
	tool      string // called once in each turn
	density   int    // reported tokens for every 12 bytes of text
	fail      error  // of summaries
	steps     []*llm.Request
	summaries int
}

func textOf(req *llm.Request) string {
	var text strings.Builder
	text.WriteString(req.System)
	for _, m := range req.Messages {
		for _, p := range m.Parts {
			if text.WriteString(p.Text); p.ToolResult != nil {
				text.WriteString(p.ToolResult.Text())
			}
		}
	}
	return text.String()
}

func (m *talker) Generate(_ context.Context, req *llm.Request, _ func(llm.Delta)) (*llm.Response, error) {
	text := textOf(req)
	res := &llm.Response{Message: llm.Assistant(strings.Repeat("word ", 120)), Usage: llm.Usage{InputTokens: len(text) * m.density / 12}}
	if strings.HasPrefix(req.System, "Summarize") {
		m.summaries++
		res.Message = llm.Assistant("They talked. " + strings.Join(regexp.MustCompile(`FACT-\d+`).FindAllString(text, -1), " "))
		return res, m.fail
	}
	if m.steps = append(m.steps, req); m.tool != "" && req.Messages[len(req.Messages)-1].Role == llm.RoleUser {
		res.Message.Parts = []llm.Part{llm.ToolCall{ID: "1", Name: m.tool, Arguments: "{}"}.Part()}
	}
	return res, nil
}

// chat takes turns in a 4,000-token window, each on a new Agent and a conversation
// that was stored, and counts the events.
func (m *talker) chat(t *testing.T, turns int, tools ...agent.Tool) (conv agent.Conversation, events map[agent.EventKind]int) {
	s := must(session.Connect(t.Context(), nil, nil))
	defer s.Close()
	events = map[agent.EventKind]int{}
	for i := range turns {
		bot := must(agent.New(s, agent.Options{Provider: m, Tools: tools, Compaction: &agent.Compaction{}, Limits: agent.Limits{ContextTokens: 4000}}))
		input := fmt.Sprint("Question ", i, strings.Repeat(" and so on", 20))
		if i == 0 {
			input = "Remember FACT-1."
		}
		must(bot.Run(t.Context(), &conv, llm.User(input), func(e agent.Event) { events[e.Kind]++ }))
		if i%10 == 0 {
			must(0, json.Unmarshal(must(json.Marshal(conv)), &conv))
		}
	}
	return conv, events
}

// restarts counts the requests that do not begin with the one before.
func restarts(requests []*llm.Request) (n int) {
	for i, req := range requests[1:] {
		before := requests[i]
		if len(req.Messages) < len(before.Messages) || !reflect.DeepEqual(req.Messages[:len(before.Messages)], before.Messages) ||
			req.System != before.System || !reflect.DeepEqual(req.Tools, before.Tools) {
			n++
		}
	}
	return n
}

func TestFirstFactOutlasts150Turns(t *testing.T) {
	for _, model := range []*talker{{}, {density: 3}, {density: 3, tool: "fetch"}} {
		conv, events := model.chat(t, 150, returning("fetch", strings.Repeat("data ", 400)))
		t.Logf("%d summaries, and %d compactions in all", model.summaries, events[agent.Compacted])
		for i, req := range model.steps {
			if text := textOf(req); !strings.Contains(text, "FACT-1") || len(text) > 4000*4 || (&agent.Conversation{Messages: req.Messages}).Validate() != nil {
				t.Fatalf("request %d has %d bytes: %.200s", i, len(text), text)
			}
		}
		if model.summaries == 0 || model.summaries >= 150/5 || restarts(model.steps) != events[agent.Compacted] {
			t.Errorf("the start of the request changed %d times", restarts(model.steps))
		}
		if len(conv.Messages) != 2*len(model.steps) || conv.Messages[0].Text() != "Remember FACT-1." {
			t.Errorf("the history has %d messages", len(conv.Messages))
		}
	}
}

func TestOldResultsGiveWayFirst(t *testing.T) {
	model := &talker{tool: "fetch"}
	conv, events := model.chat(t, 4, returning("fetch", strings.Repeat("data ", 800)))
	last := textOf(model.steps[len(model.steps)-1])
	if model.summaries != 0 || events[agent.Compacted] == 0 || !strings.Contains(last, "was cleared") || !strings.HasSuffix(last, strings.Repeat("data ", 800)) {
		t.Errorf("after %d summaries and the events %v, the request is %s", model.summaries, events, last)
	}
	expectReplies(t, &conv, "data", "data", "data", "data")
}

func TestFailedSummaryFallsBackToTrimming(t *testing.T) {
	model := &talker{fail: io.ErrClosedPipe, tool: "fetch"}
	conv, events := model.chat(t, 20, returning("fetch", "data"))
	last := textOf(model.steps[len(model.steps)-1])
	if n := events[agent.CompactionFailed]; n == 0 || n != model.summaries || n > 10 || len(last) > 4000*3 || conv.Memory.Summary != "" {
		t.Errorf("%d of %d summaries were reported to fail, and the request has %d bytes", n, model.summaries, len(last))
	}
}

func TestReportedTokensCorrectTheEstimate(t *testing.T) {
	model := &talker{density: 12} // three times the estimate
	model.chat(t, 30)
	for i, req := range model.steps {
		if tokens := len(textOf(req)); tokens > 4000 {
			t.Fatalf("request %d has %d tokens", i, tokens)
		}
	}
}

func TestCompactOnRequest(t *testing.T) {
	model := new(talker)
	bot := must(agent.New(newLab(t).connect(t, nil), agent.Options{Provider: model, Limits: agent.Limits{ContextTokens: 4000}}))
	var conv agent.Conversation
	for i := range 40 { // many windows' worth
		conv.Messages = append(conv.Messages, llm.User(fmt.Sprint("FACT-", i)), llm.Assistant(strings.Repeat("word ", 200)))
	}
	must(0, bot.Compact(t.Context(), &conv))
	must(bot.Run(t.Context(), &conv, hello, nil))
	if req := model.steps[0]; len(req.Messages) != 1 || strings.Count(textOf(req), "FACT-") != 40 || model.summaries < 4 {
		t.Errorf("after %d summaries the request is %s", model.summaries, textOf(req))
	}
	conv.Messages = conv.Messages[:2]
	if must(bot.Run(t.Context(), &conv, hello, nil)); strings.Count(textOf(model.steps[1]), "FACT-") != 1 {
		t.Errorf("after going back, the request is %s", textOf(model.steps[1]))
	}
}

func TestEachRequestBeginsWithTheOneBefore(t *testing.T) {
	for window, most := range map[int]int{100_000: 0, 6000: 6} {
		model := script(append(slices.Repeat([]mcptest.Reply{making("fetch", "{}", "lab__picture", "{}")}, 24), mcptest.Say("ok"))...)
		bot := must(agent.New(newLab(t).connect(t, nil), agent.Options{
			Provider: model, Tools: []agent.Tool{returning("fetch", strings.Repeat("data ", 160))}, Media: []string{}, Limits: agent.Limits{ContextTokens: window},
		}))
		if must(bot.Run(t.Context(), nil, hello, nil)); restarts(model.Requests()) > most {
			t.Errorf("in a window of %d, %d requests began anew", window, restarts(model.Requests()))
		}
	}
}
