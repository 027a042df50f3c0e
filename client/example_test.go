package client_test

import (
	"context"
	"fmt"
	"log"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcptest"
)

func Example() {
	ctx := context.Background()
	// A real endpoint has a Command or a URL.
	weather := &mcptest.Server{Tools: map[string]mcptest.Script{"forecast": mcptest.Respond("rain")}}
	c, err := client.Connect(ctx, client.Endpoint{InProcess: weather}, &client.Options{Name: "weather"})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	for tool, err := range c.Tools(ctx) {
		if err != nil {
			log.Fatal(err)
		}
		r := c.Call(ctx, tool.Name, map[string]string{"city": "Bergen"})
		fmt.Println(tool.Name, r.Outcome, r.Text())
	}
	// Output: forecast ok rain
}

func ExampleHandle_Cancel() {
	ctx := context.Background()
	slow := &mcptest.Server{Tools: map[string]mcptest.Script{"think": mcptest.Hang}}
	c, err := client.Connect(ctx, client.Endpoint{InProcess: slow}, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	h := c.Start(ctx, "think", nil)
	h.Cancel("the user left")
	fmt.Println(h.Wait(ctx).Outcome)
	// Output: canceled
}
