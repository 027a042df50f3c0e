package agent_test

import (
	"context"
	"fmt"
	"log"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/mcptest"
	"github.com/patchbay/patchbay/server"
	"github.com/patchbay/patchbay/session"
	"github.com/patchbay/patchbay/store"
)

// calculator returns a Session with the one tool "calc:add".
func calculator(ctx context.Context) (*host.Host, *session.Session) {
	type addends struct {
		A int `json:"a"`
		B int `json:"b"`
	}
	srv := server.New(server.Options{Name: "calc", Version: "1.0"})
	err := server.AddTool(srv, mcp.Tool{Name: "add", Description: "Add two numbers"},
		func(_ context.Context, _ *server.Request, in addends) (string, error) {
			return fmt.Sprint(in.A + in.B), nil
		})
	if err != nil {
		log.Fatal(err)
	}
	h, err := host.New(host.Options{Servers: []host.Server{{Name: "calc", InProcess: srv}}})
	if err != nil {
		log.Fatal(err)
	}
	s, err := h.Connect(ctx, nil)
	if err != nil {
		log.Fatal(err)
	}
	return h, s
}

func Example() {
	ctx := context.Background()
	h, s := calculator(ctx)
	defer h.Close()
	model := mcptest.NewModel(mcptest.CallTool("calc__add", `{"a":2,"b":3}`), mcptest.Say("It is 5.")) // or openai.FromEnv

	bot, err := agent.New(s, agent.Options{Provider: model, System: "You are a careful accountant."})
	if err != nil {
		log.Fatal(err)
	}
	var conv agent.Conversation
	res, err := bot.Run(ctx, &conv, llm.User("What is 2 + 3?"), func(e agent.Event) {
		if e.Kind == agent.ToolFinished {
			fmt.Println(e.Call.Name, string(e.Call.Arguments), "gave", e.Result.Text())
		}
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(res.Text)
	// Output:
	// calc:add {"a":2,"b":3} gave 5
	// It is 5.
}

func ExampleAgent_Resume() {
	ctx := context.Background()
	h, s := calculator(ctx)
	defer h.Close()
	opts := agent.Options{
		Provider: mcptest.NewModel(mcptest.CallTool("calc__add", `{"a":2,"b":3}`), mcptest.Say("It is 5.")),
		Store:    store.NewMemory(), // or one that processes share
		Approve:  func(context.Context, agent.Call) error { return client.ErrSuspend },
	}
	bot, err := agent.New(s, opts)
	if err != nil {
		log.Fatal(err)
	}
	res, err := bot.Run(ctx, nil, llm.User("What is 2 + 3?"), nil)
	if err != nil {
		log.Fatal(err)
	}
	question := res.Suspension.Questions[0]
	fmt.Println("Allow", question.Call.Name, string(question.Call.Arguments))

	// Later, and anywhere.
	other, err := agent.New(s, opts)
	if err != nil {
		log.Fatal(err)
	}
	answers := map[string]elicitation.Answer{question.ID: {Action: elicitation.Accept}}
	res, err = other.Resume(ctx, res.Suspension.ID, answers, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(res.Text)
	// Output:
	// Allow calc:add {"a":2,"b":3}
	// It is 5.
}
