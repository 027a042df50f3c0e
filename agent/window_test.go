package agent_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/mcptest"
	"github.com/patchbay/patchbay/server"
)

func addIdleTool(srv *server.Server, name, description string) error {
	return server.AddTool(srv, mcp.Tool{Name: name, Description: description},
		func(context.Context, *server.Request, struct{}) (string, error) { return "done", nil })
}

// A local model often has a window of 4,096 tokens, and nobody tells the Agent.
func TestModelWithASmallWindow(t *testing.T) {
	for _, c := range []struct {
		tools, turns int
		refusal      llm.Error
		first        string
	}{
		{0, 400, llm.Error{Status: 400, Message: "the request exceeds the available context size, try increasing it"}, "lab__ask"},
		{60, 0, llm.Error{Status: 400, Message: "This model's maximum prompt length is 4096"}, "search_tools"},
		{60, 400, llm.Error{Status: 413}, "search_tools"},
	} {
		lab, conv := newLab(t), new(agent.Conversation)
		for i := range c.tools {
			must(0, addIdleTool(lab.Server, fmt.Sprint("tool", i), strings.Repeat("word ", 100)))
		}
		for range c.turns {
			conv.Messages = append(conv.Messages, llm.User("and then?"), llm.Assistant(strings.Repeat("word ", 200)))
		}
		small := mcptest.Reply{Func: func(_ context.Context, req *llm.Request) mcptest.Reply {
			if len(must(json.Marshal(req.Messages)))+len(must(json.Marshal(req.Tools))) > 4096*3 {
				return mcptest.Reply{Err: &c.refusal}
			}
			return mcptest.Say(req.Tools[0].Name)
		}}
		bot := must(agent.New(lab.connect(t, nil), agent.Options{Provider: mcptest.NewModel(slices.Repeat([]mcptest.Reply{small}, 20)...)}))
		if res, err := bot.Run(t.Context(), conv, hello, nil); err != nil || res.Text != c.first {
			t.Errorf("with %d tools after %d turns: got %q, %v", c.tools, c.turns, res.Text, err)
		}
	}
}

func TestRefusedMediaFailsOnlyTheTurnThatBringsIt(t *testing.T) {
	blind := mcptest.Reply{Func: func(_ context.Context, req *llm.Request) mcptest.Reply {
		if strings.Contains(string(must(json.Marshal(req.Messages))), "image/png") {
			return mcptest.Reply{Err: &llm.Error{Status: 400, Message: "image input is not supported"}}
		}
		return mcptest.Say("ok")
	}}
	model := mcptest.NewModel(blind, mcptest.CallTool("lab__picture", ""), blind, blind)
	bot := must(agent.New(newLab(t).connect(t, nil), agent.Options{Provider: model}))
	var conv agent.Conversation
	if _, err := bot.Run(t.Context(), &conv, llm.Message{Role: llm.RoleUser, Parts: []llm.Part{llm.Image(png, "image/png")}}, nil); err == nil {
		t.Error("the user's image was left out without a word")
	}
	if res, err := bot.Run(t.Context(), &conv, hello, nil); err != nil || res.Text != "ok" {
		t.Errorf("the next turn gave %q, %v", res.Text, err)
	}
	if conv.Messages[0].Parts[0].Type != llm.PartImage {
		t.Error("the conversation lost the image")
	}
}

func TestNextStepOffersTheToolsThatACallAdded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := server.New(server.Options{BeforeList: func(context.Context, *server.Request) { time.Sleep(300 * time.Millisecond) }})
		must(0, server.AddTool(srv, mcp.Tool{Name: "enable"}, func(context.Context, *server.Request, struct{}) (string, error) {
			defer time.Sleep(50 * time.Millisecond) // so that the notice comes before the result
			return "enabled", addIdleTool(srv, "added", "")
		}))
		model := mcptest.NewModel(mcptest.CallTool("dyn__enable", ""), mcptest.Say("ok"))
		bot := must(agent.New(newLab(t).connect(t, nil, inProcess("dyn", srv)), agent.Options{Provider: model}))
		must(bot.Run(t.Context(), nil, hello, nil))
		if got := model.Requests()[1].Tools[0].Name; got != "dyn__added" {
			t.Errorf("the first tool is %s", got)
		}
	})
}
