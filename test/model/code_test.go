package model

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/agent/codemode"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

func TestMain(m *testing.M) {
	codemode.Main()
	os.Exit(m.Run())
}

// TestRealModelInCodeMode reports how many jobs the model gets right with run_code.
// So small a model often fails, so it demands only that a script of the model's
// own making has called a tool.
func TestRealModelInCodeMode(t *testing.T) {
	type query struct {
		ID int `json:"id"`
	}
	type order struct {
		Total int `json:"total"`
	}
	s := connect(t, "", client.Handlers{}, mcp.Tool{Name: "order", Description: "Get an order"},
		func(_ context.Context, _ *server.Request, in query) (order, error) {
			return order{in.ID*in.ID + 100}, nil
		})
	code, err := codemode.New(codemode.Options{})
	if err != nil {
		t.Fatal(err)
	}
	greedy := func(ctx context.Context, req *llm.Request) (context.Context, func(*llm.Response, error)) {
		req.Temperature = new(0.0)
		return ctx, nil
	}
	bot, err := agent.New(s, agent.Options{
		Provider: serveModel(t), Tools: []agent.Tool{code}, Limits: agent.Limits{Steps: 3, AnswerTokens: 200}, Hooks: agent.Hooks{Model: greedy},
	})
	if err != nil {
		t.Fatal(err)
	}

	const hint = `Answer by calling run_code. An example of its code: const order = await tools.demo__order({id: 99}); return order.total`
	nested := 0
	for _, system := range []string{"", hint} {
		right := 0
		for _, job := range [][2]string{
			{"What is the total of order 7?", "149"},
			{"What is the sum of the totals of orders 2 and 3?", "213"},
			{"What is the sum of the totals of orders 1 to 10?", "1385"},
		} {
			res, err := bot.Do(t.Context(), agent.Turn{System: system, Input: llm.User(job[0]), OnEvent: func(e agent.Event) {
				if e.Kind == agent.ToolFinished && e.Parent == "" {
					t.Logf("%s %s gave %q", e.Call.Name, e.Call.Arguments, e.Result.Text())
				} else if e.Kind == agent.ToolFinished && e.Result.Outcome == client.OK {
					nested++
				}
			}})
			if t.Logf("%s %q %v", job[0], res.Text, err); strings.Contains(strings.ReplaceAll(res.Text, ",", ""), job[1]) {
				right++
			}
		}
		t.Logf("with the system prompt %q, %d of 3 answers are right", system, right)
	}
	if nested == 0 {
		t.Error("no script called a tool")
	}
}
