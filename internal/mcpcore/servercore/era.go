package servercore

import (
	"context"
	"encoding/json"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/servercore/adapt"
	"github.com/patchbay/patchbay/mcp"
)

// An era is everything that differs between the revisions with a handshake and
// those without. Each request has its own.
type era interface {
	// admit sets the call's revision and what is known of its client.
	admit(c *Call) error
	// handler returns what serves the call's method, or nil.
	handler(c *Call) func(*Call) error
	// cacheHints adds to a result how it may be cached. Zero means the default.
	cacheHints(c *Call, ttlMs *int64, scope mcp.CacheScope)
	// closeResult adds what every result has, and closes the object.
	closeResult(c *Call) error
	logLevel(c *Call) mcp.LogLevel

	// twoWay reports whether the server can send requests, which request does.
	twoWay() bool
	request(ctx context.Context, c *Call, method string, params []byte) (json.RawMessage, error)
	// resume restores what the earlier rounds of a call left.
	resume(c *Call) error
	// collect gets the inputs that a handler asked for. It returns nil when they
	// are at hand, or errInterim when it has made a result that asks for them.
	collect(c *Call) error
	// missing returns the error for an input that the client cannot give.
	missing(lack *adapt.Unsupported) error

	// wantsTask decides whether a tool call becomes a task.
	wantsTask(c *Call, support mcp.TaskSupport) (bool, error)
	// announce makes the result that hands a new task to the client.
	announce(c *Call, t *task) error
}

// pickEra goes by the request alone where that names a revision, so that both
// eras can share a connection.
func (c *Call) pickEra() era {
	if c.conn == c.srv.shared {
		return stateless{}
	}
	if c.srv.Newest(true) == nil {
		return handshake{}
	}
	greeted := c.conn.Revision()
	if c.version != nil {
		if greeted != nil && string(c.StatedVersion()) == greeted.Version {
			return handshake{}
		}
		return stateless{}
	}
	if c.method != mcp.MethodDiscover && (greeted != nil || c.method == mcp.MethodInitialize || c.method == mcp.MethodPing) {
		return handshake{}
	}
	return stateless{}
}

// commonHandler returns what serves a method that is the same in both eras.
func commonHandler(c *Call) func(*Call) error {
	caps := c.srv.declared.Load()
	switch c.method {
	case mcp.MethodCallTool:
		return when(caps.Tools != nil, callTool)
	case mcp.MethodListTools:
		return when(caps.Tools != nil, func(c *Call) error { return c.srv.tools.list(c, "tools") })
	case mcp.MethodListResources:
		return when(caps.Resources != nil, func(c *Call) error { return c.srv.resources.list(c, "resources") })
	case mcp.MethodListTemplates:
		return when(caps.Resources != nil, func(c *Call) error { return c.srv.templates.list(c, "resourceTemplates") })
	case mcp.MethodReadResource:
		return when(caps.Resources != nil, readResource)
	case mcp.MethodListPrompts:
		return when(caps.Prompts != nil, func(c *Call) error { return c.srv.prompts.list(c, "prompts") })
	case mcp.MethodGetPrompt:
		return when(caps.Prompts != nil, getPrompt)
	case mcp.MethodComplete:
		return when(caps.Completions != nil && c.srv.cfg.Complete != nil, complete)
	case mcp.MethodListSkills, mcp.MethodGetSkill, mcp.MethodReadDirectory:
		if c.srv.hasSkills.Load() { // or else a program may serve them itself
			return when(caps.Extensions[mcp.ExtensionSkills] != nil, serveSkills)
		}
	case mcp.MethodInitialize, mcp.MethodDiscover, mcp.MethodPing, mcp.MethodSetLogLevel,
		mcp.MethodSubscribe, mcp.MethodUnsubscribe, mcp.MethodListen:
		return nil // of the other era
	}
	return when(c.srv.cfg.OnRequest != nil && !servesTask(c.method), custom)
}

func when(served bool, handler func(*Call) error) func(*Call) error {
	if served {
		return handler
	}
	return nil
}

// custom serves a method that the protocol does not define.
func custom(c *Call) error {
	value, err := c.srv.cfg.OnRequest(c.ctx, c, c.params)
	if err != nil {
		return err
	}
	object, err := codec.Arguments(value, c.srv.cfg.Limits.Depth)
	if err != nil {
		return mcp.Errorf(mcp.CodeInternalError, "the result of %s: %v", c.method, err)
	}
	var result mcp.Result
	if err := codec.Unmarshal(object, &result); err != nil {
		return err
	}
	c.resultMeta = result.Meta
	return c.put(result.Extra)
}
