package servercore

import (
	"bytes"
	"context"
	"encoding/json"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/servercore/adapt"
	"github.com/patchbay/patchbay/mcp"
)

// handshake is the era in which initialize settles things for a connection.
type handshake struct{}

func (handshake) admit(c *Call) error {
	if g := c.conn.greeting.Load(); g != nil && c.method != mcp.MethodInitialize {
		c.rev, c.info, c.caps = g.rev, g.info, g.caps
		c.conn.startWatching() // some clients never say that they are initialized
		return nil
	}
	requested := codec.Unquote(codec.Get(c.params, "protocolVersion"))
	if c.rev = c.srv.Revision(requested); c.rev == nil || c.rev.Stateless {
		c.rev = c.srv.Newest(false)
	}
	switch {
	case c.rev == nil:
		return c.srv.Unsupported(requested)
	case c.method == mcp.MethodInitialize && requested == "":
		return invalidParams("initialize needs a protocolVersion")
	case c.method == mcp.MethodInitialize, c.method == mcp.MethodPing, c.method == mcp.MethodDiscover:
		return nil
	}
	return mcp.Errorf(mcp.CodeInvalidRequest, "initialize must come before %.100q", c.method)
}

func (handshake) handler(c *Call) func(*Call) error {
	caps := c.srv.declared.Load()
	tasks := c.rev.CoreTasks && c.hasTasks()
	switch c.method {
	case mcp.MethodInitialize:
		c.inline = true
		return initialize
	case mcp.MethodPing:
		c.inline = true
		return func(*Call) error { return nil }
	case mcp.MethodSetLogLevel:
		c.inline = true
		return when(caps.Logging != nil, setLogLevel)
	case mcp.MethodSubscribe:
		return when(caps.Resources != nil && caps.Resources.Subscribe, func(c *Call) error {
			return c.srv.subscribe(c, c.conn.watching.Load(), c.name)
		})
	case mcp.MethodUnsubscribe:
		return when(caps.Resources != nil && caps.Resources.Subscribe, func(c *Call) error {
			c.srv.unsubscribe(c.conn.watching.Load(), c.name)
			return nil
		})
	case mcp.MethodGetTask:
		return when(tasks, withTask(func(c *Call, t *task) error { return c.put(t.summary()) }))
	case mcp.MethodTaskResult:
		return when(tasks, withTask(awaitTask))
	case mcp.MethodCancelTask:
		return when(tasks, withTask(cancelTask))
	case mcp.MethodListTasks:
		return when(tasks, listTasks)
	}
	return commonHandler(c)
}

func initialize(c *Call) error {
	c.conn.greeting.Store(&greeting{
		rev:  c.rev,
		info: bytes.Clone(codec.Get(c.params, "clientInfo")),
		caps: bytes.Clone(codec.Get(c.params, "capabilities")),
	})
	return c.put(mcp.InitializeResult{
		ProtocolVersion: c.rev.Version,
		Capabilities:    adapt.Capabilities(c.rev, *c.srv.declared.Load()),
		ServerInfo:      adapt.Implementation(c.rev, c.srv.cfg.Info),
		Instructions:    c.srv.currentInstructions(),
	})
}

// startWatching has the connection told of changes, once it has had a handshake.
func (c *Conn) startWatching() {
	if c.watching.Load() != nil || c.Revision() == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.watching.Load() == nil && c.ctx.Err() == nil {
		w := &watcher{lists: allLists, sink: c.out}
		c.srv.watchers.add(w)
		c.watching.Store(w)
	}
}

func setLogLevel(c *Call) error {
	level := mcp.LogLevel(codec.Unquote(codec.Get(c.params, "level")))
	if level.Severity() < 0 {
		return invalidParams("%.40q is not a log level", level)
	}
	c.conn.level.Store(&level)
	return nil
}

func (handshake) cacheHints(*Call, *int64, mcp.CacheScope) {}

func (handshake) closeResult(c *Call) error { return c.closeObject(nil) }

func (handshake) logLevel(c *Call) mcp.LogLevel { return c.conn.logLevel() }

func (handshake) twoWay() bool { return true }

func (handshake) request(ctx context.Context, c *Call, method string, params []byte) (json.RawMessage, error) {
	return c.conn.roundTrip(ctx, c, method, params)
}

func (handshake) resume(*Call) error { return nil }

func (handshake) collect(c *Call) error { return c.gather() }

// missing makes no protocol error, since this era has no code for it.
func (handshake) missing(lack *adapt.Unsupported) error { return lack }
