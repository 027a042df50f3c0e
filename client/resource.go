package client

import (
	"context"
	"fmt"

	"github.com/patchbay/patchbay/internal/mcpcore/clientcore"
	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/mcp"
)

// ReadResource returns the contents of a resource, from the cache while the
// server says that they are fresh. If there is no such resource, the error is an
// *mcp.Error with the code that the server's revision has for that.
func (c *Client) ReadResource(ctx context.Context, uri string, opts ...CallOption) (*mcp.ReadResourceResult, error) {
	o := clientcore.CallOptions{Request: clientcore.Request{Method: mcp.MethodReadResource, Name: uri, Params: clientcore.Object("uri", uri)}}
	if err := clientcore.Apply(&o, opts); err != nil {
		return nil, err
	}
	raw, err := c.fetch(ctx, &o)
	if err != nil {
		return nil, c.wrap(err)
	}
	result := new(mcp.ReadResourceResult)
	if err := codec.Unmarshal(raw, result); err != nil {
		return nil, c.wrap(fmt.Errorf("a malformed result of %s: %w", o.Method, err))
	}
	return result, nil
}

// Subscribe asks for a [ResourceUpdated] event whenever the resource changes.
func (c *Client) Subscribe(ctx context.Context, uri string) error {
	err := c.conn.Subscribe(ctx, uri)
	if err == nil {
		c.cache.drop(uri, mcp.MethodReadResource) // no notice will tell of an earlier change
	}
	return c.wrap(err)
}

// Unsubscribe undoes [Client.Subscribe].
func (c *Client) Unsubscribe(ctx context.Context, uri string) error {
	return c.wrap(c.conn.Unsubscribe(ctx, uri))
}

// GetPrompt returns a prompt, filled with args.
func (c *Client) GetPrompt(ctx context.Context, name string, args map[string]string, opts ...CallOption) (*mcp.GetPromptResult, error) {
	return request[mcp.GetPromptResult](ctx, c, mcp.MethodGetPrompt, mcp.GetPromptParams{Name: name, Arguments: args}, opts)
}

// Complete suggests values for an argument of a prompt or resource template. A
// server that has no completions suggests none.
func (c *Client) Complete(ctx context.Context, params mcp.CompleteParams, opts ...CallOption) (*mcp.CompleteResult, error) {
	if c.conn.Revision().Completions && c.conn.Info().Capabilities.Completions == nil {
		return &mcp.CompleteResult{}, nil
	}
	return request[mcp.CompleteResult](ctx, c, mcp.MethodComplete, params, opts)
}

func request[R, P any](ctx context.Context, c *Client, method string, params P, opts []CallOption) (*R, error) {
	result := new(R)
	if err := c.Request(ctx, method, params, result, opts...); err != nil {
		return nil, err
	}
	return result, nil
}
