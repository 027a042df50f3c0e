package main

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	patchbaymcp "github.com/patchbay/patchbay/mcp"
)

// official is the official Go SDK, with plain JSON responses and pooled connections.
type official struct{}

func (official) server(j job) *mcp.Server {
	srv := mcp.NewServer(&mcp.Implementation{Name: "bench", Version: "1"}, nil)
	picture, _ := base64.StdEncoding.DecodeString(j.text) // used only if it is an image
	reply := func(text string) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, nil
	}
	echo := func(_ context.Context, _ *mcp.CallToolRequest, in echoArgs) (*mcp.CallToolResult, any, error) {
		return reply(in.Text)
	}
	mcp.AddTool(srv, &mcp.Tool{Name: "echo", InputSchema: json.RawMessage(echoSchema)}, echo)
	mcp.AddTool(srv, &mcp.Tool{Name: "fetch", InputSchema: json.RawMessage(fetchSchema)},
		func(_ context.Context, _ *mcp.CallToolRequest, in fetchArgs) (*mcp.CallToolResult, any, error) {
			if j.Work.Payload == image {
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.ImageContent{MIMEType: "image/png", Data: picture}}}, nil, nil
			}
			return reply(j.text[:in.Size])
		})
	if all := j.Work.orders(); all.Orders != nil {
		mcp.AddTool(srv, &mcp.Tool{Name: "orders"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, orders, error) {
			return nil, all, nil
		})
	}
	for _, f := range j.Work.fillers() {
		mcp.AddTool(srv, &mcp.Tool{Name: f.name, Description: f.description, InputSchema: f.schema}, echo)
	}
	return srv
}

func (o official) serveStdio(ctx context.Context, j job) error {
	_ = o.server(j).Run(ctx, &mcp.StdioTransport{MaxLineLength: maxMessage}) // it reports the end of its input as an error
	return nil
}

func (o official) handler(j job) (http.Handler, error) {
	srv := o.server(j)
	opts := &mcp.StreamableHTTPOptions{JSONResponse: true, Stateless: j.Protocol == patchbaymcp.Protocol20260728}
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return srv }, opts), nil
}

func (official) connect(ctx context.Context, j job, url string) (caller, error) {
	c := officialCaller{stop: func() error { return nil }}
	var wire mcp.Transport = &mcp.StreamableClientTransport{Endpoint: url, HTTPClient: pooledClient(), DisableStandaloneSSE: true}
	if url == "" {
		// Its CommandTransport has no way to raise the limit on a line.
		in, out, stop, err := startServer()
		if err != nil {
			return nil, err
		}
		c.stop, wire = stop, &mcp.IOTransport{Reader: io.NopCloser(out), Writer: in, MaxLineLength: maxMessage}
	}
	var err error
	c.session, err = mcp.NewClient(&mcp.Implementation{Name: "bench", Version: "1"}, nil).Connect(ctx, wire, &mcp.ClientSessionOptions{ProtocolVersion: j.Protocol})
	if err != nil {
		return nil, err
	}
	return c, wantProtocol(j, c.session.InitializeResult().ProtocolVersion)
}

type officialCaller struct {
	session *mcp.ClientSession
	stop    func() error
}

func (c officialCaller) Close() error {
	defer c.session.Close()
	return c.stop()
}

func (c officialCaller) call(ctx context.Context, params *mcp.CallToolParams) (string, error) {
	result, err := c.session.CallTool(ctx, params)
	if err != nil {
		return "", err
	}
	if len(result.Content) == 1 && !result.IsError {
		switch block := result.Content[0].(type) {
		case *mcp.TextContent:
			return block.Text, nil
		case *mcp.ImageContent:
			return base64.StdEncoding.EncodeToString(block.Data), nil
		}
	}
	return "", fmt.Errorf("got %.200v", result)
}

func (c officialCaller) echo(ctx context.Context, text string) (string, error) {
	return c.call(ctx, &mcp.CallToolParams{Name: "echo", Arguments: echoArgs{text}})
}

func (c officialCaller) fetch(ctx context.Context, size int) (string, error) {
	return c.call(ctx, &mcp.CallToolParams{Name: "fetch", Arguments: fetchArgs{size}})
}

func (c officialCaller) orders(ctx context.Context) (int, error) {
	result, err := c.session.CallTool(ctx, &mcp.CallToolParams{Name: "orders"})
	if err != nil {
		return 0, err
	}
	return countOrders(result.StructuredContent), nil
}

func (c officialCaller) list(ctx context.Context) (int, error) {
	result, err := c.session.ListTools(ctx, nil)
	if err != nil {
		return 0, err
	}
	return len(result.Tools), nil
}
