package demo_test

import (
	"context"
	"fmt"
	"log"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/examples/chat/demo"
)

func ExampleNew() {
	ctx := context.Background()
	docs, err := demo.New("docs")
	if err != nil {
		log.Fatal(err)
	}
	c, err := client.Connect(ctx, client.Endpoint{InProcess: docs}, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	fmt.Println(c.Call(ctx, "search", `{"query": "pinned definitions"}`).Text())
	// Output: policy: Allow and deny lists, read-only mode and approvals are enforced at the call.
}
