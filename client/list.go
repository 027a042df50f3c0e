package client

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/patchbay/patchbay/internal/mcpcore/clientcore"
	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/mcp"
)

// listingMessages is how many messages of the largest size a listing may add up to.
const listingMessages = 4

// listing describes one of the four paged lists.
type listing[T any] struct {
	method, member string
	declared       bool                                      // the server has the capability
	decode         func(raw []byte, item *T) (string, error) // returns the item's key
	expected       int                                       // how many items are likely, or 0
}

// Resources yields the server's resources. See [Client.Tools] for how listings work.
func (c *Client) Resources(ctx context.Context, opts ...CallOption) iter.Seq2[mcp.Resource, error] {
	return list(ctx, c, opts, listing[mcp.Resource]{
		method: mcp.MethodListResources, member: "resources", declared: c.conn.Info().Capabilities.Resources != nil,
		decode: keyed(func(r *mcp.Resource) string { return r.URI }),
	})
}

// Templates yields the server's resource templates.
func (c *Client) Templates(ctx context.Context, opts ...CallOption) iter.Seq2[mcp.ResourceTemplate, error] {
	return list(ctx, c, opts, listing[mcp.ResourceTemplate]{
		method: mcp.MethodListTemplates, member: "resourceTemplates", declared: c.conn.Info().Capabilities.Resources != nil,
		decode: keyed(func(t *mcp.ResourceTemplate) string { return t.URITemplate }),
	})
}

// Prompts yields the server's prompts.
func (c *Client) Prompts(ctx context.Context, opts ...CallOption) iter.Seq2[mcp.Prompt, error] {
	return list(ctx, c, opts, listing[mcp.Prompt]{
		method: mcp.MethodListPrompts, member: "prompts", declared: c.conn.Info().Capabilities.Prompts != nil,
		decode: keyed(func(p *mcp.Prompt) string { return p.Name }),
	})
}

func keyed[T any](key func(*T) string) func([]byte, *T) (string, error) {
	return func(raw []byte, item *T) (string, error) {
		err := codec.Unmarshal(raw, item)
		return key(item), err
	}
}

func list[T any](ctx context.Context, c *Client, opts []CallOption, l listing[T]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var item, zero T
		seen := make(map[string]bool, l.expected)
		for items, err := range c.pages(ctx, opts, l.method, l.member, l.declared) {
			if err != nil {
				yield(zero, c.wrap(fmt.Errorf("%s: %w", l.method, err)))
				return
			}
			for raw := range codec.Elements(items) {
				item = zero
				key, err := l.decode(raw, &item)
				if err == nil && key == "" {
					err = errors.New("it has no name")
				}
				if err != nil {
					c.report("skipped the entry %.80q of %s: %w", key, l.method, err)
				} else if !seen[key] {
					if seen[key] = true; !yield(item, nil) {
						return
					}
				}
			}
		}
	}
}

// pages yields the array of each page. An error ends it.
func (c *Client) pages(ctx context.Context, opts []CallOption, method, member string, declared bool) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		o := clientcore.CallOptions{Request: clientcore.Request{Method: method}}
		if err := clientcore.Apply(&o, opts); err != nil {
			yield(nil, err)
			return
		}
		limits, followed, cursor := &c.opts.Limits, map[string]bool{}, ""
		for size, restarted := 0, false; declared; {
			result, err := c.page(ctx, &o)
			refusal, refused := errors.AsType[*mcp.Error](err)
			switch first := len(followed) == 0; {
			case refused && first && refusal.Code == mcp.CodeMethodNotFound:
				return
			case refused && !first && cursor == "":
				return // for this server an empty cursor meant the end
			case refused && !first && refusal.Code == mcp.CodeInvalidParams && !restarted:
				// The cursor may be from a cached page, or from before a redeploy.
				c.cache.drop("", method)
				clear(followed)
				o.Params, size, restarted = nil, 0, true
				continue
			case err != nil:
				c.cache.drop("", method)
				yield(nil, err)
				return
			}
			var items, next, kind []byte
			for name, value := range codec.Members(result) {
				switch string(name) {
				case member:
					items = value
				case "nextCursor":
					next = value
				case "resultType":
					kind = codec.UnquoteBytes(value)
				}
			}
			if len(kind) > 0 && string(kind) != string(mcp.ResultComplete) {
				yield(nil, fmt.Errorf("a listing cannot be a result of the type %.40q", kind))
				return
			}
			if !codec.IsObject(result) || !codec.IsArray(items) && !codec.IsNull(items) {
				yield(nil, fmt.Errorf("the result has no array of %s", member))
				return
			}
			if cursor = codec.Unquote(next); !yield(items, nil) || !codec.IsString(next) || followed[cursor] {
				return
			}
			followed[cursor], o.Params = true, clientcore.Object("cursor", cursor)
			switch size += len(result); {
			case len(followed) >= limits.Pages && cursor == "":
				return
			case len(followed) >= limits.Pages:
				yield(nil, &mcp.LimitError{Limit: "pages in a listing", Max: int64(limits.Pages)})
				return
			case size/listingMessages > limits.MessageBytes:
				yield(nil, &mcp.LimitError{Limit: "listing size in bytes", Max: listingMessages * int64(limits.MessageBytes)})
				return
			}
		}
	}
}

// page fetches one page. It has all the time of a call, unless the listing is part
// of one.
func (c *Client) page(ctx context.Context, o *clientcore.CallOptions) ([]byte, error) {
	if o.Spent = 0; o.Within != nil {
		o.Clock = *o.Within
		defer func() { *o.Within = o.Clock }()
	}
	return c.fetch(ctx, o)
}
