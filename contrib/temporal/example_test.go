package temporal_test

import (
	"context"
	"fmt"
	"log"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/agent/thread"
	"github.com/patchbay/patchbay/contrib/temporal"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcptest"
)

// This runs against "temporal server start-dev". A fleet also needs a store that
// its workers share.
func Example() {
	h, err := host.New(host.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer h.Close()
	model := mcptest.NewModel(mcptest.Say("Hello."))

	c, err := client.Dial(client.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	threads, err := thread.New(h, thread.Options{
		Agent:    agent.Options{Provider: model},
		Dispatch: temporal.Dispatch(c, "turns", temporal.Options{}),
	})
	if err != nil {
		log.Fatal(err)
	}
	w := worker.New(c, "turns", worker.Options{})
	temporal.Register(w, threads)
	if err := w.Start(); err != nil {
		log.Fatal(err)
	}
	defer w.Stop()
	defer threads.Close()

	res, err := threads.Send(context.Background(), thread.Key{User: "ada", ID: "chat"}, llm.User("Hi."), nil)
	fmt.Println(res.Text, err)
}
