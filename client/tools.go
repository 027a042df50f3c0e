package client

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"github.com/patchbay/patchbay/internal/mcpcore/clientcore"
	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/header"
	"github.com/patchbay/patchbay/internal/mcpcore/schema"
	"github.com/patchbay/patchbay/mcp"
)

// relistAfter is how old a listing must be before a call of a tool that it lacks
// has the tools listed again, without the server having reported a change.
const relistAfter = time.Second

// distrustAfter is the same for arguments or output that a listed schema refuses.
const distrustAfter = time.Minute

// toolTable holds what calls need to know of the latest listing.
type toolTable struct {
	current atomic.Pointer[toolSet]
	changes atomic.Int64  // counts the server's notices
	turn    chan struct{} // held by the call that is listing
	schemas *schema.Cache
}

func (t *toolTable) init() { t.turn, t.schemas = make(chan struct{}, 1), schema.NewCache(0) }

type toolSet struct {
	byName   map[string]*tool
	listedAt time.Time
	changes  int64 // of the table, when the listing began
	partial  bool  // the listing failed, so a tool may exist without being here
}

// tool is a definition, with its schemas compiled on first use.
type tool struct {
	rawInput, rawOutput []byte
	tasks               mcp.TaskSupport
	headers             header.Set

	compile       sync.Once
	input, output *schema.Schema // nil if absent or unusable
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
		set := &toolSet{byName: make(map[string]*tool, expected), changes: c.tools.changes.Load()}
		mirrors := c.streamable && c.conn.Revision().Stateless
		var headers header.Set
		decode := func(raw []byte, t *mcp.Tool) (name string, err error) {
			switch err = codec.DecodeTool(raw, t); {
			case err != nil:
			case t.InputSchema == nil:
				t.InputSchema, headers = []byte(`{"type":"object"}`), nil
			case !codec.IsObject(t.InputSchema):
				err = errors.New("its input schema is not an object")
			case mirrors:
				headers, err = header.Params(t.InputSchema)
			}
			return t.Name, err
		}
		// A server that declares nothing at all has most likely forgotten to.
		caps := &c.conn.Info().Capabilities
		declared := caps.Tools != nil || caps.Resources == nil && caps.Prompts == nil
		for t, err := range list(ctx, c, opts, listing[mcp.Tool]{mcp.MethodListTools, "tools", declared, decode, expected}) {
			if err == nil {
				entry := &tool{rawInput: t.InputSchema, rawOutput: t.OutputSchema, headers: headers}
				if t.Execution != nil {
					entry.tasks = t.Execution.TaskSupport
				}
				set.byName[t.Name] = entry
			}
			if !yield(t, err) || err != nil {
				return
			}
		}
		set.listedAt = time.Now()
		c.tools.current.Store(set)
	}
}

// relist replaces the given set, unless another call has done so meanwhile. A
// server that cannot list its tools may still run them, so only a failure that
// would end the call anyway is an error.
func (c *Client) relist(ctx context.Context, old *toolSet, o *clientcore.CallOptions) (*toolSet, error) {
	spent := cmp.Or(o.Spent, new(time.Duration))
	o.Spent = spent
	limit, began := cmp.Or(o.Total, c.opts.Limits.Call), time.Now()
	select {
	case c.tools.turn <- struct{}{}:
		defer func() { <-c.tools.turn }()
	case <-time.After(limit - *spent):
		return nil, &clientcore.TimeoutError{What: "a call in all", Limit: limit}
	case <-ctx.Done():
		return nil, clientcore.ContextError(ctx)
	}
	*spent += time.Since(began)
	if set := c.tools.current.Load(); set != old {
		return set, nil
	}
	onSameClock := func(o *clientcore.CallOptions) { o.Spent = spent }
	for _, err := range c.Tools(ctx, WithoutCache(), WithTimeout(o.Total), WithIdleTimeout(o.Idle), onSameClock) {
		if err == nil {
			continue
		}
		_, refused := errors.AsType[*mcp.Error](err)
		_, limited := errors.AsType[*mcp.LimitError](err)
		if !refused && !limited || errors.Is(err, context.DeadlineExceeded) {
			return nil, err
		}
		c.report("calls go unchecked: %w", err)
		set := &toolSet{listedAt: time.Now(), changes: c.tools.changes.Load(), partial: true}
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
	return set.changes != c.tools.changes.Load() || time.Since(set.listedAt) > distrustAfter
}

// compiled returns t once its schemas are ready. One that will not compile is
// reported, and checks nothing.
func (c *Client) compiled(name string, t *tool) *tool {
	t.compile.Do(func() {
		var err error
		if t.input, err = c.tools.schemas.Compile(t.rawInput); err != nil {
			c.report("the arguments of tool %q go unchecked: %w", name, err)
		}
		if t.rawOutput == nil {
			return
		}
		if t.output, err = c.tools.schemas.Compile(t.rawOutput); err != nil {
			c.report("the output of tool %q goes unchecked: %w", name, err)
		}
	})
	return t
}
