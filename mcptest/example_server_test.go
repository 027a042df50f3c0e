package mcptest_test

import (
	"context"
	"fmt"
	"log"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/mcptest"
)

func ExampleServer() {
	ctx := context.Background()
	srv := &mcptest.Server{Tools: map[string]mcptest.Script{
		"quote": mcptest.Respond(mcp.Errorf(mcp.CodeInternalError, "warming up"), "42"),
	}}
	c, err := client.Connect(ctx, client.Endpoint{InProcess: srv}, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	fmt.Println(c.Call(ctx, "quote", nil).Outcome)
	fmt.Println(c.Call(ctx, "quote", nil).Text())
	fmt.Println(len(srv.Received(mcp.MethodCallTool)), "calls")
	// Output:
	// protocol_error
	// 42
	// 2 calls
}
