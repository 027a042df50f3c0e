package thread_test

import (
	"context"
	"fmt"
	"log"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/agent/thread"
	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/mcptest"
	"github.com/patchbay/patchbay/server"
	"github.com/patchbay/patchbay/session"
	"github.com/patchbay/patchbay/store"
)

// newShop returns a Host with one tool, shop:order, which needs approval.
func newShop() *host.Host {
	shop := server.New(server.Options{Name: "shop"})
	err := server.AddTool(shop, mcp.Tool{Name: "order"}, func(context.Context, *server.Request, struct{}) (string, error) {
		return "ordered", nil
	})
	if err != nil {
		log.Fatal(err)
	}
	h, err := host.New(host.Options{
		Servers: []host.Server{{Name: "shop", InProcess: shop}},
		Policy:  session.Policy{Approve: []string{"shop:order"}},
	})
	if err != nil {
		log.Fatal(err)
	}
	return h
}

func Example() {
	ctx, h, st := context.Background(), newShop(), store.NewMemory()
	defer h.Close()
	model := mcptest.NewModel(mcptest.CallTool("shop__order", `{}`), mcptest.Say("Your tea is on its way."))

	threads, err := thread.New(h, thread.Options{Store: st, Agent: agent.Options{Provider: model}})
	if err != nil {
		log.Fatal(err)
	}
	defer threads.Close()

	key := thread.Key{User: "ada", ID: "ticket-42"}
	res, err := threads.Send(ctx, key, llm.User("Order some tea."), nil)
	for err == nil && res.Suspension != nil {
		question := res.Suspension.Questions[0]
		fmt.Println("approving", question.Call.Name)
		res, err = threads.Answer(ctx, key, map[string]elicitation.Answer{question.ID: {Action: elicitation.Accept}}, nil)
	}
	fmt.Println(res.Text, err)
	// Output:
	// approving shop:order
	// Your tea is on its way. <nil>
}

func ExampleThreads_Follow() {
	ctx, h := context.Background(), newShop()
	defer h.Close()
	threads, err := thread.New(h, thread.Options{Agent: agent.Options{Provider: mcptest.NewModel(mcptest.Say("We open at nine."))}})
	if err != nil {
		log.Fatal(err)
	}
	defer threads.Close()
	key := thread.Key{User: "ada", ID: "ticket-42"}

	cursor, err := threads.Start(ctx, key, thread.Input{ID: "message-1", Message: llm.User("When do you open?")})
	if err != nil {
		log.Fatal(err)
	}
	for update, err := range threads.Follow(ctx, key, cursor) {
		switch {
		case err != nil:
			log.Fatal(err)
		case update.Event.Kind == agent.Text:
			fmt.Print(update.Event.Text)
		case update.Kind == thread.StatusChange:
			fmt.Printf("[%s]", update.Status)
		}
	}
	// Output: [running]We open at nine.[done]
}

func ExampleOptions_forUser() {
	ctx, h := context.Background(), newShop()
	defer h.Close()
	model := mcptest.NewModel(mcptest.Say("Hello."))

	threads, err := thread.New(h, thread.Options{
		Agent: agent.Options{Provider: model},
		ForUser: func(_ context.Context, user string, opts *thread.UserOptions) error {
			opts.Agent.System = "You are talking to " + user + "."
			opts.Agent.Limits.TurnTokens = 50_000
			if user == "guest" {
				opts.Session.Policy.Deny = []string{"shop:order"}
			}
			return nil
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer threads.Close()

	if _, err := threads.Send(ctx, thread.Key{User: "guest"}, llm.User("Hi."), nil); err != nil {
		log.Fatal(err)
	}
	fmt.Println(model.Requests()[0].System, len(model.Requests()[0].Tools), "tools")
	// Output: You are talking to guest. 0 tools
}
