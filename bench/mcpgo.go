package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

// markLabs is mcp-go, with a worker for each call in flight and pooled connections.
type markLabs struct{}

func (markLabs) server(j job) *server.MCPServer {
	srv := server.NewMCPServer("bench", "1", server.WithToolCapabilities(false), server.WithInputSchemaValidation(), server.WithOutputSchemaValidation())
	echo := func(_ context.Context, req mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return mcp.NewToolResultText(req.GetString("text", "")), nil
	}
	srv.AddTool(mcp.NewToolWithRawSchema("echo", "", json.RawMessage(echoSchema)), echo)
	srv.AddTool(mcp.NewToolWithRawSchema("fetch", "", json.RawMessage(fetchSchema)), func(_ context.Context, req mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		text := j.text[:req.GetInt("size", 0)]
		if j.Work.Payload == image {
			return &mcp.CallToolResult{Content: []mcp.Content{mcp.NewImageContent(text, "image/png")}}, nil
		}
		return mcp.NewToolResultText(text), nil
	})
	if all := j.Work.orders(); all.Orders != nil {
		srv.AddTool(mcp.NewTool("orders", mcp.WithOutputSchema[orders]()), func(context.Context, mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return mcp.NewToolResultStructuredOnly(all), nil
		})
	}
	for _, f := range j.Work.fillers() {
		srv.AddTool(mcp.NewToolWithRawSchema(f.name, f.description, f.schema), echo)
	}
	return srv
}

func (m markLabs) serveStdio(_ context.Context, j job) error {
	return server.ServeStdio(m.server(j), server.WithWorkerPoolSize(max(j.Work.InFlight, 1)), server.WithQueueSize(4*inFlight))
}

func (m markLabs) handler(j job) (http.Handler, error) {
	return server.NewStreamableHTTPServer(m.server(j)), nil
}

func (markLabs) connect(ctx context.Context, j job, url string) (caller, error) {
	cmd := serverCommand()
	var wire transport.Interface = transport.NewStdio(cmd.Path, cmd.Env)
	if url != "" {
		var err error
		if wire, err = transport.NewStreamableHTTP(url, transport.WithHTTPBasicClient(pooledClient())); err != nil {
			return nil, err
		}
	}
	c := client.NewClient(wire, client.WithProtocolVersion(j.Protocol))
	if err := c.Start(ctx); err != nil {
		return nil, err
	}
	result, err := c.Initialize(ctx, mcp.InitializeRequest{Params: mcp.InitializeParams{ClientInfo: mcp.Implementation{Name: "bench", Version: "1"}}})
	if err != nil {
		return nil, err
	}
	return markLabsCaller{c}, wantProtocol(j, result.ProtocolVersion)
}

type markLabsCaller struct{ *client.Client }

func (c markLabsCaller) call(ctx context.Context, params mcp.CallToolParams) (string, error) {
	result, err := c.CallTool(ctx, mcp.CallToolRequest{Params: params})
	if err != nil {
		return "", err
	}
	if result.IsError || len(result.Content) != 1 {
		return "", fmt.Errorf("got %.200v", result)
	}
	if block, ok := mcp.AsImageContent(result.Content[0]); ok {
		return block.Data, nil
	}
	return mcp.GetTextFromContent(result.Content[0]), nil
}

func (c markLabsCaller) echo(ctx context.Context, text string) (string, error) {
	return c.call(ctx, mcp.CallToolParams{Name: "echo", Arguments: echoArgs{text}})
}

func (c markLabsCaller) fetch(ctx context.Context, size int) (string, error) {
	return c.call(ctx, mcp.CallToolParams{Name: "fetch", Arguments: fetchArgs{size}})
}

func (c markLabsCaller) orders(ctx context.Context) (int, error) {
	result, err := c.CallTool(ctx, mcp.CallToolRequest{Params: mcp.CallToolParams{Name: "orders"}})
	if err != nil {
		return 0, err
	}
	return countOrders(result.StructuredContent), nil
}

func (c markLabsCaller) list(ctx context.Context) (int, error) {
	result, err := c.ListTools(ctx, mcp.ListToolsRequest{})
	if err != nil {
		return 0, err
	}
	return len(result.Tools), nil
}
