package agent_test

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcptest"
	"github.com/patchbay/patchbay/session"
	"github.com/patchbay/patchbay/store"
)

func TestPolicyCoversOwnTools(t *testing.T) {
	const nobody = "nobody to ask"
	for _, c := range []struct {
		policy              session.Policy
		offered             string
		refund, look, clerk string
	}{
		{session.Policy{Allow: []string{"lab:echo"}}, "refund look clerk", "paid", "seen", "filed"},
		{session.Policy{Deny: []string{"ref*", "clerk"}}, "look", "deny list", "seen", "deny list"},
		{session.Policy{Deny: []string{"lab:*"}}, "refund look clerk", "paid", "seen", "filed"},
		{session.Policy{ReadOnly: true, Harmless: []string{"look"}}, "look clerk", "read-only", "seen", "filed"},
		{session.Policy{Approve: []string{"refund", "clerk"}}, "refund look clerk", nobody, "seen", nobody},
		{session.Policy{ApproveMutating: true, AutoApprove: []string{"look"}}, "refund look clerk", nobody, "seen", "filed"},
	} {
		model := script(making("refund", "{}", "look", "{}", "clerk", `{"task":"file it"}`), mcptest.Say("ok"))
		clerk := must(agent.SubAgent("clerk", "", agent.Options{Provider: script(mcptest.Say("filed"))}))
		bot := must(agent.New(newLab(t).connect(t, &session.Options{Policy: c.policy}), agent.Options{
			Provider: model, Tools: []agent.Tool{returning("refund", "paid"), returning("look", "seen"), clerk},
		}))
		res := must(bot.Do(t.Context(), agent.Turn{Input: hello, Tools: []string{"refund", "look", "clerk"}}))
		if expectReplies(t, res.Conversation, c.refund, c.look, c.clerk); offered(model.Requests()[0]) != c.offered {
			t.Errorf("%+v offers %s", c.policy, offered(model.Requests()[0]))
		}
	}
}

func TestTheApproverAndTheAuditSeeOwnTools(t *testing.T) {
	var audit bytes.Buffer
	var asked atomic.Int32
	l := newLab(t)
	s := l.connect(t, &session.Options{
		Policy: session.Policy{Approve: []string{"refund", "clerk", "lab:echo"}},
		Audit:  session.Audit{Logger: slog.New(slog.NewTextHandler(&audit, nil))},
		Approver: func(_ context.Context, c *session.Call) error {
			switch {
			case c.Tool.Name == "clerk":
				asked.Add(1)
				return nil
			case string(c.Arguments) == `{"id":500}`:
				return agent.Edit(json.RawMessage(`{"id":5}`))
			case string(c.Arguments) == `{"id":5}`:
				return nil
			}
			return client.ErrSuspend
		},
	})
	refund := must(agent.Func("refund", "", func(_ context.Context, in query) (int64, error) { return in.ID, nil }))
	clerk := must(agent.SubAgent("clerk", "", agent.Options{Provider: script(calls("echo a"), mcptest.Say("filed"))}))
	bot := must(agent.New(s, agent.Options{
		Store: store.NewMemory(), Tools: []agent.Tool{refund, clerk},
		Provider: script(making("refund", `{"id":500}`, "refund", `{"id":61}`, "refund", `{"id":62}`, "clerk", `{"task":"file it"}`), mcptest.Say("ok")),
	}))
	waiting := must(bot.Run(t.Context(), nil, hello, nil)).Suspension
	q := waiting.Questions
	res := must(bot.Resume(t.Context(), waiting.ID, answers{q[0].ID: yes, q[1].ID: no, q[2].ID: yes}, nil))
	expectReplies(t, res.Conversation, "]\n5", "61", "did not approve", "filed")
	if l.expectRan(t, "echo a"); asked.Load() != 1 {
		t.Errorf("the sub-agent was put up for approval %d times", asked.Load())
	}
	for _, want := range []string{`tool=refund arguments="{\"id\":5}" outcome=ok`, `61}" outcome=ok`, `62}" outcome=tool_error may_have_run=false`, "tool=clerk", "approved=true"} {
		if !strings.Contains(audit.String(), want) {
			t.Errorf("the audit lacks %s:\n%s", want, &audit)
		}
	}
}

func TestASubAgentThatIsDeniedWhileItWaitsSaysWhatItDid(t *testing.T) {
	l := newLab(t)
	s := l.connect(t, &session.Options{
		Policy:   session.Policy{Approve: []string{"lab:fail"}},
		Approver: func(context.Context, *session.Call) error { return client.ErrSuspend },
	})
	clerk := must(agent.SubAgent("clerk", "", agent.Options{Provider: script(calls("echo a"), calls("fail"))}))
	bot := must(agent.New(s, agent.Options{Store: store.NewMemory(), Tools: []agent.Tool{clerk}, Provider: script(making("clerk", `{"task":"go"}`), mcptest.Say("ok"))}))
	waiting := must(bot.Run(t.Context(), nil, hello, nil)).Suspension
	must(0, s.SetPolicy(session.Policy{Deny: []string{"clerk"}}))
	res := must(bot.Resume(t.Context(), waiting.ID, answers{waiting.Questions[0].ID: yes}, nil))
	expectReplies(t, res.Conversation, "deny list\nIt had already made these calls, which may have taken effect: lab__echo.")
}

func TestAFuncDoesNotBeginAfterCancellation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	pay := must(agent.Func("pay", "", func(context.Context, struct{}) (string, error) {
		t.Error("the function ran")
		return "", nil
	}))
	bot := must(agent.New(newLab(t).connect(t, nil), agent.Options{Provider: script(making("pay", "{}")), Tools: []agent.Tool{pay}}))
	res, _ := bot.Run(ctx, nil, hello, func(e agent.Event) {
		if e.Kind == agent.ToolStarted {
			cancel()
		}
	})
	if text := res.Conversation.Messages[2].Parts[0].ToolResult.Text(); !strings.Contains(text, "canceled") || strings.Contains(text, "may have run") {
		t.Errorf("the model reads %q", text)
	}
}
