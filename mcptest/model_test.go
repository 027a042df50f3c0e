package mcptest_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"testing"

	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcptest"
)

func ExampleModel() {
	model := mcptest.NewModel(mcptest.CallTool("calc__add", `{"a":1,"b":2}`), mcptest.Say("It is 3."))
	for range 2 {
		resp, err := model.Generate(context.Background(), &llm.Request{Messages: []llm.Message{llm.User("1 + 2?")}}, nil)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s %v %q\n", resp.StopReason, resp.Message.ToolCalls(), resp.Message.Text())
	}
	// Output:
	// tool_calls [{call_1_1 calc__add {"a":1,"b":2}}] ""
	// end [] "It is 3."
}

func ExampleReply_repeat() {
	echo := func(_ context.Context, req *llm.Request) mcptest.Reply {
		return mcptest.Say(req.Messages[0].Text() + "!")
	}
	model := mcptest.NewModel(mcptest.Say("Welcome."), mcptest.Reply{Func: echo, Repeat: true})
	for _, said := range []string{"a", "b", "c"} {
		resp, err := model.Generate(context.Background(), &llm.Request{Messages: []llm.Message{llm.User(said)}}, nil)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(resp.Message.Text())
	}
	// Output:
	// Welcome.
	// b!
	// c!
}

func TestModelFailsAsScripted(t *testing.T) {
	model := mcptest.NewModel(mcptest.Reply{Text: "one two", Err: llm.ErrIncomplete}, mcptest.Reply{Text: "wait", Hang: true})
	var pieces []string
	_, err := model.Generate(t.Context(), &llm.Request{}, func(d llm.Delta) { pieces = append(pieces, d.Text) })
	if !errors.Is(err, llm.ErrIncomplete) || len(pieces) != 2 {
		t.Errorf("got %v after %q", err, pieces)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if _, err := model.Generate(ctx, &llm.Request{}, func(llm.Delta) { go cancel() }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	if _, err := model.Generate(t.Context(), &llm.Request{}, nil); !errors.Is(err, mcptest.ErrScriptEnded) {
		t.Errorf("got %v", err)
	}
}

func TestModelRecordsRequestsAsTheyWere(t *testing.T) {
	model := mcptest.NewModel(mcptest.Reply{Func: func(_ context.Context, req *llm.Request) mcptest.Reply {
		return mcptest.Say("re: " + req.Messages[0].Text())
	}})
	req := &llm.Request{Messages: []llm.Message{llm.User("first")}}
	resp, err := model.Generate(t.Context(), req, nil)
	req.Messages[0].Parts[0].Text = "edited"
	if err != nil || resp.Message.Text() != "re: first" || model.Requests()[0].Messages[0].Text() != "first" {
		t.Errorf("got %+v, %v, and recorded %+v", resp, err, model.Requests()[0])
	}
}
