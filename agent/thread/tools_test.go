package thread_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/agent/thread"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
)

func TestAFuncLearnsWhomItServes(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		who := must(agent.Func("who_is", "", func(ctx context.Context, _ struct{}) (string, error) {
			key, _ := thread.KeyFrom(ctx)
			return key.User + " in " + key.ID, nil
		}))
		opts := thread.Options{Agent: agent.Options{Tools: []agent.Tool{who}}}
		a, b := w.replica(opts), w.replica(opts)
		asked := must(a.send(key, "/buy a/who_is {}"))
		equal(t, "the answer", must(b.Answer(w.ctx, key, answer(asked, elicitation.Accept), nil)).Text, "got a and ada in chat")
		_, ok := thread.KeyFrom(w.ctx)
		equal(t, "a key outside a turn", ok, false)
	})
}

func TestASubAgentHasEachUsersSession(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		clerk := must(agent.SubAgent("the_clerk", "", agent.Options{Provider: w}))
		opts := thread.Options{Agent: agent.Options{Tools: []agent.Tool{clerk}}, ForUser: func(_ context.Context, user string, opts *thread.UserOptions) error {
			if user == "guest" {
				opts.Session.Policy.Deny = []string{"lab:buy"}
			}
			return nil
		}}
		const message = `/the_clerk {"task":"\u002fbuy a"}`
		a, b := w.replica(opts), w.replica(opts)
		equal(t, "the guest is refused", strings.Contains(must(a.send(thread.Key{User: "guest"}, message)).Text, "deny list"), true)
		asked := must(a.send(key, message))
		equal(t, "who asks", asked.Suspension.Questions[0].Agent, "the_clerk")
		equal(t, "the answer", must(b.Answer(w.ctx, key, answer(asked, elicitation.Accept), nil)).Text, "got got a")
		equal(t, "the calls", w.calls(), "buy a")
	})
}

func TestNewRefusesOptionsThatWouldFailEachTurn(t *testing.T) {
	w := newWorld(t)
	h, twice := w.replica(thread.Options{}).host, must(agent.SubAgent("twice", "", agent.Options{Provider: w}))
	for _, opts := range []agent.Options{{Provider: w, Tools: []agent.Tool{twice, twice}}, {Provider: w, Limits: agent.Limits{Steps: -1}}, {}} {
		_, threadErr := thread.New(h, thread.Options{Agent: opts})
		if _, subErr := agent.SubAgent("sub", "", opts); threadErr == nil || subErr == nil {
			t.Errorf("%+v gave %v and %v", opts, threadErr, subErr)
		}
	}
}

// odd is a model that answers "go" with its parts, and anything else with "fine".
type odd []llm.Part

func (parts odd) Generate(_ context.Context, req *llm.Request, _ func(llm.Delta)) (*llm.Response, error) {
	if req.Messages[len(req.Messages)-1].Text() != "go" {
		parts = odd{llm.Text("fine")}
	}
	return &llm.Response{Message: llm.Message{Parts: parts}}, nil
}

func TestWhatJSONCannotHoldSpoilsNoThread(t *testing.T) {
	results := []mcp.CallToolResult{
		{}, {Content: []mcp.Content{{}}}, {StructuredContent: json.RawMessage(`{bad`)}, {Meta: mcp.Meta{"a": json.RawMessage("x")}},
		{StructuredContent: json.RawMessage(strings.Repeat("[", 9995) + strings.Repeat("]", 9995))},
	}
	give := must(agent.Func("give", "", func(_ context.Context, in struct{ N int }) (mcp.CallToolResult, error) { return results[in.N], nil }))
	call := func(id string, n int) llm.Part {
		return llm.Part{Type: llm.PartToolCall, ToolCall: &llm.ToolCall{ID: id, Name: "give", Arguments: fmt.Sprintf(`{"N":%d}`, n)}}
	}
	const refused = "<the tool ran, but its output cannot be encoded"
	for _, c := range []struct {
		model odd
		want  string
	}{
		{odd{call("a", 1)}, refused}, {odd{call("a", 2)}, refused}, {odd{call("a", 3)}, refused}, {odd{call("a", 4)}, refused},
		{odd{call("\xff", 0), call("\xfe", 0)}, "<[no output]> | fine"},
		{odd{{Type: llm.PartReasoning, Reasoning: &llm.Reasoning{Data: []byte("hm")}}, llm.Text("so")}, "go | so"},
	} {
		w := newWorld(t)
		r := w.replica(thread.Options{ForUser: func(_ context.Context, _ string, opts *thread.UserOptions) error {
			opts.Agent.Provider, opts.Agent.Tools = c.model, []agent.Tool{give}
			return nil
		}})
		must(r.send(key, "go"))
		if history := r.history(key); !strings.Contains(history, c.want) {
			t.Errorf("the history is %.300s, want %s", history, c.want)
		}
	}
}
