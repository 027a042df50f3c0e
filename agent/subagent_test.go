package agent_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/mcptest"
	"github.com/patchbay/patchbay/session"
	"github.com/patchbay/patchbay/store"
)

var delegating = mcptest.CallTool("research", `{"task":"dig"}`)

// over returns an agent that has sub as its tool "research".
func over(s *session.Session, sub *agent.Agent, opts agent.Options) *agent.Agent {
	opts.Tools = []agent.Tool{sub.AsTool("research", "Look into a question")}
	return must(agent.New(s, opts))
}

func costing(tokens int, reply mcptest.Reply) mcptest.Reply {
	reply.Usage.InputTokens = tokens
	return reply
}

func TestSubAgentIsPartOfTheTurn(t *testing.T) {
	s := newLab(t).connect(t, nil)
	model := script(costing(100, calls("echo a")), costing(10, mcptest.Say("found")))
	sub := must(agent.New(s, agent.Options{Provider: model, System: "Dig."}))
	var got []string
	bot := over(s, over(s, sub, agent.Options{Provider: script(costing(1000, delegating), mcptest.Say("passed"))}), agent.Options{
		Provider: script(costing(1, delegating), mcptest.Say("ok")),
		Approve:  func(_ context.Context, c agent.Call) error { got = append(got, "approve "+c.ID); return nil },
	})
	res := must(bot.Run(t.Context(), nil, hello, func(e agent.Event) {
		if e.Kind == agent.Text || e.Kind == agent.ToolFinished {
			got = append(got, fmt.Sprintf("%s|%s|%s%s", e.Agent, e.Parent, e.Text, e.Call.Name))
		}
	}))
	const one, two = "call_1_1", "call_1_1/call_1_1"
	want := []string{"approve " + one, "approve " + two, "approve " + two + "/" + one, "research/research|" + two + "|lab:echo", "research/research|" + two + "|found",
		"research|" + one + "|research", "research|" + one + "|passed", "||research", "||ok"}
	if first := model.Requests()[0]; !slices.Equal(got, want) || res.Usage.Total() != 1111 || len(first.Messages) != 1 || first.Messages[0].Text() != "dig" {
		t.Errorf("%d tokens, and\n%s", res.Usage.Total(), strings.Join(got, "\n"))
	}
	expectReplies(t, res.Conversation, "passed")
}

func TestSubAgentSpendsTheParentsBudget(t *testing.T) {
	s, model := newLab(t).connect(t, nil), script(slices.Repeat([]mcptest.Reply{costing(4000, calls("echo"))}, 20)...)
	bot := over(s, must(agent.New(s, agent.Options{Provider: model})), agent.Options{Provider: script(delegating), Limits: agent.Limits{TurnTokens: 10_000}})
	res, err := bot.Run(t.Context(), nil, hello, nil)
	if limit, ok := errors.AsType[*mcp.LimitError](err); !ok || limit.Max != 10_000 || len(model.Requests()) != 3 {
		t.Errorf("got %v after %d requests", err, len(model.Requests()))
	}
	expectReplies(t, res.Conversation, "may have taken effect: lab__echo, lab__echo, lab__echo.")
}

func TestDepthOfSubAgentsIsBounded(t *testing.T) {
	s := newLab(t).connect(t, nil)
	relay := mcptest.Reply{Func: func(_ context.Context, req *llm.Request) mcptest.Reply {
		return mcptest.Say(req.Messages[2].Parts[0].ToolResult.Text())
	}}
	for depth, want := range map[int]string{4: "bottom", 5: "depth of sub-agents (4)", 40: "depth of sub-agents (4)"} {
		bot := must(agent.New(s, agent.Options{Provider: script(mcptest.Say("bottom"))}))
		for range depth {
			bot = over(s, bot, agent.Options{Provider: script(delegating, relay)})
		}
		if res := must(bot.Run(t.Context(), nil, hello, nil)); !strings.Contains(res.Text, want) {
			t.Errorf("at depth %d: %s", depth, res.Text)
		}
	}
}

func TestCancellationReachesASubAgent(t *testing.T) {
	s := newLab(t).connect(t, nil)
	ctx, cancel := context.WithCancel(t.Context())
	bot := over(s, must(agent.New(s, agent.Options{Provider: script(calls("hang"))})), agent.Options{Provider: script(delegating)})
	res, err := bot.Run(ctx, nil, hello, func(e agent.Event) {
		if e.Kind == agent.Progress {
			cancel()
		}
	})
	if cancel(); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	expectReplies(t, res.Conversation, "may have run")
}

// team returns a fresh parent and sub-agent, whose models go by the history alone.
func (l *lab) team(t *testing.T, shared store.Store, subSteps ...mcptest.Reply) *agent.Agent {
	byHistory := func(steps ...mcptest.Reply) *mcptest.Model {
		return script(slices.Repeat([]mcptest.Reply{{Func: func(_ context.Context, req *llm.Request) mcptest.Reply { return steps[len(req.Messages)/2] }}}, 9)...)
	}
	s := l.connect(t, &session.Options{Handlers: client.Handlers{Elicitation: agent.SuspendElicitation(elicitation.Handler{})}})
	sub := must(agent.New(s, agent.Options{Provider: byHistory(subSteps...), Approve: func(_ context.Context, c agent.Call) error {
		if strings.Contains(string(c.Arguments), `"?`) {
			return client.ErrSuspend
		}
		return nil
	}}))
	return over(s, sub, agent.Options{Provider: byHistory(delegating, mcptest.Say("ok")), Store: shared})
}

func TestSubAgentSuspendsTheWholeTurn(t *testing.T) {
	l, shared, ctx := newLab(t), store.NewMemory(), t.Context()
	replica := func() *agent.Agent {
		return l.team(t, shared, costing(5, calls("echo a", "echo ?b", "ask c")), costing(2, mcptest.Say("found")))
	}
	waiting := must(replica().Run(ctx, nil, hello, nil)).Suspension
	q := waiting.Questions
	if len(q) != 2 || q[0].Agent != "research" || q[0].Call.ID != "call_1_1/call_1_2" || q[0].Call.Name != "lab:echo" || q[1].Form == nil {
		t.Fatalf("the questions are %+v", q)
	}
	res := must(replica().Resume(ctx, waiting.ID, answers{q[0].ID: yes}, nil))
	if left := res.Suspension.Questions; len(left) != 1 || left[0].ID != q[1].ID {
		t.Fatalf("then they are %+v", left)
	}
	expectReplies(t, res.Conversation, "Not finished")
	res = must(replica().Resume(ctx, waiting.ID, answers{q[1].ID: {Action: elicitation.Accept, Values: map[string]any{"color": "red"}}}, nil))
	if expectReplies(t, res.Conversation, "found"); res.Text != "ok" || res.Usage.Total() != 7 {
		t.Errorf("got %+v", res)
	}
	l.expectRan(t, "ask c", "echo ?b", "echo a")
}

func TestOutageInASubAgentLeavesTheTurnResumable(t *testing.T) {
	l, shared, ctx := newLab(t), store.NewMemory(), t.Context()
	down := l.team(t, shared, calls("echo ?a"), mcptest.Reply{Err: &llm.Error{Status: 503}})
	waiting := must(down.Run(ctx, nil, hello, nil)).Suspension
	if _, err := down.Resume(ctx, waiting.ID, answers{waiting.Questions[0].ID: yes}, nil); !llm.KindOf(err).Temporary() {
		t.Fatalf("got %v", err)
	}
	expectReplies(t, must(l.team(t, shared, calls("echo ?a"), mcptest.Say("found")).Resume(ctx, waiting.ID, nil, nil)).Conversation, "found")
	l.expectRan(t, "echo ?a")
}

func TestDeathAtEveryWriteOfASubAgentRunsNothingTwice(t *testing.T) {
	for writes, survived := 0, false; !survived && !t.Failed(); writes++ {
		synctest.Test(t, func(t *testing.T) {
			l, shared, ctx := newLab(t), store.NewMemory(), t.Context()
			steps := []mcptest.Reply{calls("echo ?a"), calls("echo b"), mcptest.Say("found")}
			waiting := must(l.team(t, shared, steps...).Run(ctx, nil, hello, nil)).Suspension
			approval, left := answers{waiting.Questions[0].ID: yes}, writes
			_, err := l.team(t, flaky{shared, func() bool { left--; return left < 0 }}, steps...).Resume(ctx, waiting.ID, approval, nil)
			if survived = err == nil; !survived {
				time.Sleep(time.Minute)
				expectReplies(t, must(l.team(t, shared, steps...).Resume(ctx, waiting.ID, approval, nil)).Conversation, "found")
			}
			l.expectRan(t, "echo ?a", "echo b")
		})
	}
}

func TestParentsYesDoesNotSpeakForAnotherSession(t *testing.T) {
	l := newLab(t)
	guarded := l.connect(t, &session.Options{Policy: session.Policy{Approve: []string{"echo"}}})
	for _, s := range []*session.Session{l.connect(t, nil), guarded} {
		sub := must(agent.New(guarded, agent.Options{Provider: script(calls(fmt.Sprint("echo ", s == guarded)), mcptest.Say("found"))}))
		must(over(s, sub, agent.Options{Provider: script(delegating, mcptest.Say("ok")), Approve: func(context.Context, agent.Call) error { return nil }}).Run(t.Context(), nil, hello, nil))
	}
	l.expectRan(t, "echo true")
}
