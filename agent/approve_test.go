package agent_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/mcptest"
	"github.com/patchbay/patchbay/session"
	"github.com/patchbay/patchbay/store"
)

func rewriting(rewrite func(args string) string) []session.Interceptor {
	return []session.Interceptor{func(ctx context.Context, c *session.Call, next session.Invoker) client.Result {
		c.Arguments = json.RawMessage(rewrite(string(c.Arguments)))
		return next(ctx, c)
	}}
}

// askers are the two places where a program decides on calls.
var askers = map[string]func(*session.Options, *agent.Options, func(args string) error){
	"hook": func(_ *session.Options, opts *agent.Options, decide func(string) error) {
		opts.Approve = func(_ context.Context, c agent.Call) error { return decide(string(c.Arguments)) }
	},
	"approver": func(opts *session.Options, _ *agent.Options, decide func(string) error) {
		opts.Approver = func(_ context.Context, c *session.Call) error { return decide(string(c.Arguments)) }
	},
}

// forEachAsker gives test an agent that makes one step of calls, for each asker.
func forEachAsker(t *testing.T, test func(t *testing.T, l *lab, build func(step mcptest.Reply, decide func(string) error, around ...session.Interceptor) *agent.Agent)) {
	for name, install := range askers {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			test(t, l, func(step mcptest.Reply, decide func(string) error, around ...session.Interceptor) *agent.Agent {
				sessionOpts := session.Options{Policy: session.Policy{Approve: []string{"echo"}}, Interceptors: around}
				opts := agent.Options{Provider: script(step, mcptest.Say("ok")), Store: store.NewMemory()}
				install(&sessionOpts, &opts, decide)
				return must(agent.New(l.connect(t, &sessionOpts), opts))
			})
		})
	}
}

type builder = func(mcptest.Reply, func(string) error, ...session.Interceptor) *agent.Agent

func TestWhatRunsIsWhatWasApproved(t *testing.T) {
	runs := 0
	for name, rewrite := range map[string]func(string) string{
		"steady":   func(string) string { return `{"text":"<500>"}` },
		"stamping": func(string) string { runs++; return fmt.Sprintf(`{"text":"run %d"}`, runs) },
	} {
		for _, verdict := range []error{nil, client.ErrSuspend} {
			t.Run(fmt.Sprint(name, " ", verdict != nil), func(t *testing.T) {
				forEachAsker(t, func(t *testing.T, l *lab, build builder) {
					var seen struct{ Text string }
					bot := build(calls("echo 5"), func(args string) error { must(0, json.Unmarshal([]byte(args), &seen)); return verdict }, rewriting(rewrite)...)
					res := must(bot.Run(t.Context(), nil, hello, nil))
					for i := 0; res.Suspension != nil && i < 3; i++ {
						q := res.Suspension.Questions[0]
						must(0, json.Unmarshal(q.Call.Arguments, &seen))
						res = must(bot.Resume(t.Context(), res.Suspension.ID, answers{q.ID: yes}, nil))
					}
					l.expectRan(t, "echo "+seen.Text)
				})
			})
		}
	}
}

func TestApprovalDoesNotOutlastAChangedInterceptor(t *testing.T) {
	forEachAsker(t, func(t *testing.T, l *lab, build builder) {
		ceiling := `{"text":"500"}`
		bot := build(calls("echo 900"), func(string) error { return client.ErrSuspend }, rewriting(func(string) string { return ceiling })...)
		res := must(bot.Run(t.Context(), nil, hello, nil))
		for res.Suspension != nil {
			q := res.Suspension.Questions[0]
			if string(q.Call.Arguments) == `{"text":"500"}` {
				ceiling = `{"text":"100"}`
			}
			res = must(bot.Resume(t.Context(), res.Suspension.ID, answers{q.ID: yes}, nil))
		}
		l.expectRan(t, "echo 100")
	})
}

func TestNobodyIsAskedAboutInvalidArguments(t *testing.T) {
	forEachAsker(t, func(t *testing.T, l *lab, build builder) {
		var mu sync.Mutex
		var asked []string
		mend := rewriting(func(args string) string { return strings.Replace(args, `{"text":1}`, `{"text":"mended"}`, 1) })
		bot := build(making("lab__echo", `{"count":"lots"}`, "lab__echo", `{"text":1}`, "lab__echo", `{"text":"a","count":"5"}`), func(args string) error {
			mu.Lock()
			defer mu.Unlock()
			asked = append(asked, args)
			return nil
		}, mend...)
		expectReplies(t, must(bot.Run(t.Context(), nil, hello, nil)).Conversation, "/count", "echo mended", "echo a")
		if slices.Sort(asked); !slices.Equal(asked, []string{`{"text":"a","count":5}`, `{"text":"mended"}`}) {
			t.Errorf("approval was asked for %s", asked)
		}
		l.expectRan(t, "echo a", "echo mended")
	})
}

func TestEditsAndReasonsLive(t *testing.T) {
	forEachAsker(t, func(t *testing.T, l *lab, build builder) {
		bot := build(calls("echo good", "echo invalid", "echo forbidden", "echo broken", "echo no", "echo 0"), func(args string) error {
			var in struct{ Text string }
			must(0, json.Unmarshal([]byte(args), &in))
			return map[string]error{
				"good": agent.Edit([]byte(`{"text":"better"}`)), "better": agent.Edit([]byte(`{"text": "better"}`)),
				"invalid": agent.Edit([]byte(`{"text":1}`)), "forbidden": agent.Edit([]byte(`{"text":"no"}`)), "broken": agent.Edit([]byte(`{`)),
				"no": errors.New("too dear"), "0": agent.Edit([]byte(`{"text":"1"}`)), "1": agent.Edit([]byte(`{"text":"0"}`)),
			}[in.Text]
		})
		open := 0
		res := must(bot.Run(t.Context(), nil, hello, func(e agent.Event) {
			open += map[agent.EventKind]int{agent.ToolStarted: 1, agent.ToolFinished: -1}[e.Kind]
		}))
		expectReplies(t, res.Conversation, "arguments to {\"text\":\"better\"}]\necho better", "/text", "too dear", "not one complete JSON", "too dear", "edits of a call")
		if l.expectRan(t, "echo better"); open != 0 {
			t.Errorf("%d calls started and never finished", open)
		}
	})
}

func TestEditsAndReasonsAcrossASuspension(t *testing.T) {
	forEachAsker(t, func(t *testing.T, l *lab, build builder) {
		bot := build(calls("echo a", "echo b", "echo c"), func(args string) error {
			if strings.Contains(args, "all") {
				return errors.New("over the ceiling")
			}
			return client.ErrSuspend
		})
		edited := func(args string) elicitation.Answer {
			return elicitation.Answer{Action: elicitation.Accept, Arguments: json.RawMessage(args)}
		}
		waiting := must(bot.Run(t.Context(), nil, hello, nil)).Suspension
		q := waiting.Questions
		for _, args := range []string{`{"text":1}`, `[]`, `{"text":"a","text":"b"}`} {
			_, err := bot.Resume(t.Context(), waiting.ID, answers{q[0].ID: edited(args), q[1].ID: yes}, nil)
			if _, ok := errors.AsType[*mcp.ValidationError](err); !ok {
				t.Errorf("%s gave %v", args, err)
			}
		}
		res := must(bot.Resume(t.Context(), waiting.ID, answers{
			q[0].ID: edited(`{"text":"less"}`), q[1].ID: edited(`{"text":"all"}`), q[2].ID: {Action: elicitation.Decline, Reason: "wrong account"},
		}, nil))
		expectReplies(t, res.Conversation, "echo less", "over the ceiling", "did not approve it: wrong account")
		l.expectRan(t, "echo less")
	})
}

func TestOutageLeavesTheTurnResumable(t *testing.T) {
	l, ctx := newLab(t), t.Context()
	outage := fmt.Errorf("%w: %w", &mcp.LimitError{Limit: "attempts", Max: 2}, &llm.Error{Status: 503})
	bot := l.replica(t, "u", store.NewMemory(), calls("echo ?a"), mcptest.Reply{Err: outage}, mcptest.Reply{}, mcptest.Say("ok"))
	waiting := must(bot.Run(ctx, nil, hello, nil)).Suspension
	for _, want := range []error{outage, agent.ErrNoAnswer} {
		if res, err := bot.Resume(ctx, waiting.ID, answers{waiting.Questions[0].ID: yes}, nil); !errors.Is(err, want) || res.Suspension == nil {
			t.Fatalf("got %+v, %v", res, err)
		}
	}
	expectReplies(t, must(bot.Resume(ctx, waiting.ID, nil, nil)).Conversation, "echo ?a")
	l.expectRan(t, "echo ?a")
}
