package client

import (
	"context"
	"errors"
	"iter"
	"sync/atomic"
	"time"

	"github.com/patchbay/patchbay/internal/mcpcore/clientcore"
	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/header"
	"github.com/patchbay/patchbay/internal/mcpcore/schema"
	"github.com/patchbay/patchbay/internal/mcpcore/tooldef"
	"github.com/patchbay/patchbay/mcp"
)

// relistAfter is how old a listing must be before a call of a tool that it lacks
// has the tools listed again, without the server having reported a change.
const relistAfter = time.Second

// toolTable is the catalogue of a Client that is used by itself. Under a Session it
// stays empty, since the Session's catalogue outlives the connection.
type toolTable struct {
	current atomic.Pointer[toolSet]
	listing chan struct{} // held by the call that is listing
	schemas *schema.Cache
}

func (t *toolTable) init() { t.listing, t.schemas = make(chan struct{}, 1), schema.NewCache(0) }

type toolSet struct {
	byName   map[string]*tooldef.Def
	listedAt time.Time
	changes  int64 // of the connection, when the listing began
	partial  bool  // the listing failed, so a tool may exist without being here
}

// Tools yields the server's tools, fetching pages as they are needed. An error is
// the last thing that it yields. An entry that is malformed is skipped and
// reported as a [Problem], and one that repeats is dropped. A server without the
// capability has none.
func (c *Client) Tools(ctx context.Context, opts ...CallOption) iter.Seq2[mcp.Tool, error] {
	return func(yield func(mcp.Tool, error) bool) {
		expected := 0
		if last := c.tools.current.Load(); last != nil {
			expected = len(last.byName) // so that a long listing does not grow its maps step by step
		}
		set := &toolSet{byName: make(map[string]*tooldef.Def, expected), changes: c.conn.ToolChanges()}
		var o clientcore.CallOptions
		_ = clientcore.Apply(&o, opts) // the listing reports a bad one
		decode := func(raw []byte, t *mcp.Tool) (name string, err error) {
			switch err = codec.DecodeTool(raw, t); {
			case err != nil:
			case t.InputSchema == nil:
				t.InputSchema = []byte(`{"type":"object"}`)
			case !codec.IsObject(t.InputSchema):
				err = errors.New("its input schema is not an object")
			case c.mirrors():
				_, err = header.Params(t.InputSchema)
			}
			return t.Name, err
		}
		// A server that declares nothing at all has most likely forgotten to.
		caps := &c.conn.Info().Capabilities
		declared := caps.Tools != nil || caps.Resources == nil && caps.Prompts == nil
		for t, err := range list(ctx, c, opts, listing[mcp.Tool]{mcp.MethodListTools, "tools", declared, decode, expected}) {
			if err == nil && !o.Unkept {
				set.byName[t.Name] = tooldef.New(&t, c.tools.schemas)
			}
			if !yield(t, err) || err != nil {
				return
			}
		}
		if set.listedAt = time.Now(); !o.Unkept {
			c.tools.current.Store(set)
		}
	}
}

// relist replaces the given set, unless another call has done so meanwhile. A
// server that cannot list its tools may still run them, so only a failure that
// would end the call anyway is an error.
func (c *Client) relist(ctx context.Context, old *toolSet, o *clientcore.CallOptions) (*toolSet, error) {
	clock := o.Clock // a copy, so that o need not be on the heap
	defer func() { o.Clock = clock }()
	err := clock.Wait(ctx, c.opts.Limits.Call, func(ctx context.Context) error {
		select {
		case c.tools.listing <- struct{}{}:
			return nil
		case <-ctx.Done():
			return clientcore.ContextError(ctx)
		}
	})
	if err != nil {
		return nil, err
	}
	defer func() { <-c.tools.listing }()
	if set := c.tools.current.Load(); set != old {
		return set, nil
	}
	for _, err := range c.Tools(ctx, WithoutCache(), func(o *callOptions) { o.Within = &clock }) {
		if err == nil {
			continue
		}
		_, refused := errors.AsType[*mcp.Error](err)
		_, limited := errors.AsType[*mcp.LimitError](err)
		if !refused && !limited || errors.Is(err, context.DeadlineExceeded) {
			return nil, err
		}
		c.report("calls go unchecked: %w", err)
		set := &toolSet{listedAt: time.Now(), changes: c.conn.ToolChanges(), partial: true}
		if old != nil {
			set.byName = old.byName
		}
		c.tools.current.CompareAndSwap(old, set)
	}
	return c.tools.current.Load(), nil
}

// outdated reports whether the server has announced a change since the listing,
// or may have been replaced unannounced.
func (c *Client) outdated(set *toolSet) bool {
	return set.changes != c.conn.ToolChanges() || time.Since(set.listedAt) > tooldef.DistrustAfter
}

// mirrors reports whether requests repeat some of a tool's arguments as headers.
func (c *Client) mirrors() bool { return c.streamable && c.conn.Revision().Stateless }
