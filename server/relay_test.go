package server_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

func TestHooksServeWhatWasNotAdded(t *testing.T) {
	var srv *server.Server
	srv = newServer(t, server.Options{
		CallTool: func(_ context.Context, req *server.Request, args json.RawMessage) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{mcp.Text(req.Name() + string(args))}}, nil
		},
		BeforeList: func(context.Context, *server.Request) { addTool(t, srv, "late", sayOK) },
	})
	p := open(t, srv, mcp.Protocol20260728, `{}`)
	equal(t, p.tool("late", `{"a":1}`).said(), `late{"a":1}`)
	contains(t, p.call(mcp.MethodListTools, ``), `"late"`)
	equal(t, p.tool("late", `{}`).said(), "ok")
}

func TestConnWaitKeepsToTheClientsCapabilities(t *testing.T) {
	srv := newServer(t, server.Options{})
	addTool(t, srv, "ask", func(ctx context.Context, req *server.Request) (string, error) {
		answer, err := req.Conn().Wait(ctx, mcp.InputRequest{Method: mcp.MethodListRoots})
		return string(answer), err
	})
	contains(t, dial(t, srv, mcp.Protocol20251125, `{}`).tool("ask", `{}`).said(), "does not support roots")
	p := dial(t, srv, mcp.Protocol20251125, `{"roots":{}}`)
	contains(t, p.converse(mcp.MethodCallTool, `"name":"ask"`, func(frame) string { return `{"roots":[]}` }).said(), `{"roots":[]}`)
}
