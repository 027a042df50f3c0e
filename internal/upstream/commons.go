package upstream

import (
	"context"
	"slices"
	"strings"
	"sync"
	"weak"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/patchbay/patchbay/internal/mcpcore/schema"
	"github.com/patchbay/patchbay/mcp"
)

// recentToolsets is how many of the latest toolsets a new one is compared with.
const recentToolsets = 32

// Commons is what the servers of one Host share although their connections are
// apart. Where many users each connect to one server and are shown the same tools,
// those are kept, compiled and indexed once.
type Commons struct {
	schemas *schema.Cache

	mu     sync.Mutex
	recent *simplelru.LRU[weak.Pointer[Toolset], string] // the server of each
}

// NewCommons returns empty Commons.
func NewCommons() *Commons {
	recent, _ := simplelru.NewLRU[weak.Pointer[Toolset], string](recentToolsets, nil) // fails only for a size below one
	return &Commons{schemas: schema.NewCache(0), recent: recent}
}

type commonsKey struct{}

// WithCommons returns a context whose Sessions use c.
func WithCommons(ctx context.Context, c *Commons) context.Context {
	return context.WithValue(ctx, commonsKey{}, c)
}

// CommonsOf returns the Commons of ctx, or new ones.
func CommonsOf(ctx context.Context) *Commons {
	if c, ok := ctx.Value(commonsKey{}).(*Commons); ok {
		return c
	}
	return NewCommons()
}

// toolset returns a Toolset of a server's tools: current if nothing has changed,
// else one that another Session has, else a new one.
func (c *Commons) toolset(server string, tools []mcp.Tool, current *Toolset) *Toolset {
	slices.SortStableFunc(tools, func(a, b mcp.Tool) int { return strings.Compare(a.Name, b.Name) })
	tools = slices.CompactFunc(tools, func(a, b mcp.Tool) bool { return a.Name == b.Name })
	if current.is(tools) {
		return current
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, known := range c.recent.Keys() {
		if owner, _ := c.recent.Peek(known); owner == server {
			if set := known.Value(); set.is(tools) {
				c.recent.Get(known)
				return set
			}
		}
	}
	set := newToolset(server, tools, c.schemas)
	c.recent.Add(weak.Make(set), server)
	return set
}
