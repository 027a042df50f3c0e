package codemode_test

import (
	"context"
	"fmt"
	"log"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/agent/codemode"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcptest"
	"github.com/patchbay/patchbay/session"
)

func Example() {
	codemode.Main() // the first line of main

	ctx := context.Background()
	s, err := session.Connect(ctx, nil, nil) // your servers' tools are declared too
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()

	type Query struct {
		ID int `json:"id"`
	}
	type Order struct {
		Total int `json:"total"`
	}
	order, err := agent.Func("order", "Find an order", func(_ context.Context, q Query) (Order, error) {
		return Order{Total: 10 * q.ID}, nil
	})
	if err != nil {
		log.Fatal(err)
	}

	// A real model would write this script itself.
	model := mcptest.NewModel(mcptest.CallTool("run_code", `{"code": "`+
		`const orders = await Promise.all([1, 2, 3].map(id => tools.order({id})));`+
		`return orders.reduce((sum, order) => sum + order.total, 0)"}`), mcptest.Say("They come to 60."))

	code, err := codemode.New(codemode.Options{})
	if err != nil {
		log.Fatal(err)
	}
	bot, err := agent.New(s, agent.Options{Provider: model, Tools: []agent.Tool{code, order}})
	if err != nil {
		log.Fatal(err)
	}
	res, err := bot.Run(ctx, nil, llm.User("What do orders 1 to 3 come to?"), func(e agent.Event) {
		if e.Kind == agent.ToolFinished && e.Parent == "" {
			fmt.Println("The model reads:", e.Result.Text())
		}
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(res.Text)
	// Output:
	// The model reads: 60
	// They come to 60.
}
