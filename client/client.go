package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/patchbay/patchbay/internal/contain"
	"github.com/patchbay/patchbay/internal/mcpcore/clientcore"
	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/proc"
	"github.com/patchbay/patchbay/internal/mcpcore/revision"
	"github.com/patchbay/patchbay/mcp"
)

// Client is a connection to one server. It is safe for concurrent use.
type Client struct {
	link
	opts       Options // with the defaults filled in
	conn       *clientcore.Conn
	process    *proc.Process // nil unless the server is a child
	streamable bool          // it speaks Streamable HTTP

	events  eventQueue
	cache   cache
	tools   toolTable
	unwatch func()
}

type link = clientcore.Link

// Info is what a server said of itself.
type Info struct {
	Protocol     string // the revision in use
	Server       mcp.Implementation
	Capabilities mcp.ServerCapabilities
	Instructions string // how to use the server, meant for a model
}

// Connect reaches the server and agrees on a revision. The context bounds only
// that, not the life of the server. Opts may be nil.
func Connect(ctx context.Context, endpoint Endpoint, opts *Options) (*Client, error) {
	c := &Client{unwatch: func() {}}
	if opts != nil {
		c.opts = *opts
	}
	if err := errors.Join(c.configure(), endpoint.check()); err != nil {
		return nil, c.wrap(err)
	}
	limits := &c.opts.Limits
	conn, err := c.open(ctx, &endpoint, clientcore.Config{
		Name: c.opts.Name, Info: c.opts.Info, Extensions: c.opts.Extensions, Logger: c.opts.Logger,
		Responder: (*responder)(&c.opts.Handlers), OnNotify: c.notified, OnRequest: c.opts.OnRequest,
		Limits: clientcore.Limits{
			MessageBytes: limits.MessageBytes, Depth: limits.Depth, InFlight: limits.InFlight, Rounds: limits.Rounds,
			Start: limits.Start, Probe: limits.Probe, Idle: limits.Idle, Call: limits.Call, Person: limits.Person,
		},
	})
	if err != nil {
		return nil, c.wrap(&StartError{Err: err, Stderr: c.Stderr()})
	}
	c.conn, c.link = conn, clientcore.NewLink(conn)
	c.events.start(conn)
	if watch := c.opts.Handlers.Roots.Watch; watch != nil {
		changed := func() {
			conn.Go(func() { _ = conn.RootsChanged(context.Background()) }) // it fails only with the connection
		}
		if err := contain.Call(func() { c.unwatch = watch(changed) }); err != nil {
			c.report("changes of the roots go unannounced: %w", err)
		}
	}
	return c, nil
}

func (c *Client) configure() (err error) {
	o := &c.opts
	if o.Info.Name == "" {
		o.Info.Name = "patchbay"
	}
	o.Info.Version = cmp.Or(o.Info.Version, "0")
	if o.Logger = contain.Logger(o.Logger); o.Name != "" {
		o.Logger = o.Logger.With("server", o.Name)
	}
	if o.Protocol != "" && revision.Find(o.Protocol) == nil {
		return fmt.Errorf("the protocol revision %q is none of %q", o.Protocol, revision.Versions())
	}
	for name, settings := range o.Extensions {
		if codec.Valid(settings, codec.DefaultMaxDepth) != nil || !codec.IsObject(settings) {
			return fmt.Errorf("the settings of the extension %q are not a JSON object", name)
		}
	}
	o.Limits, err = o.Limits.withDefaults()
	c.events.deliver, c.events.logger = o.OnEvent, o.Logger
	c.cache.maxBytes = o.Limits.CacheBytes
	c.tools.init()
	return err
}

// Close cancels the calls in flight and ends the connection. A child process, and
// all that it started, is gone when Close returns. It may be called many times.
func (c *Client) Close() error {
	if err := contain.Call(c.unwatch); err != nil {
		c.opts.Logger.Error("could not stop watching the roots", "error", err)
	}
	c.conn.Close()
	return nil
}

// Done is closed when the connection has ended, by Close or by itself.
func (c *Client) Done() <-chan struct{} { return c.conn.Done() }

// Err says why the connection ended: it matches [ErrClosed] or [ErrDisconnected].
// It is nil until then.
func (c *Client) Err() error { return c.wrap(c.conn.Err()) }

// Info describes the server. The maps and pointers in it must not be changed.
func (c *Client) Info() Info { return Info(*c.conn.Info()) }

// Stderr returns the last lines that a child process wrote to standard error.
func (c *Client) Stderr() []string {
	if c.process == nil {
		return nil
	}
	return c.process.Stderr()
}

// Ping checks that the server answers.
func (c *Client) Ping(ctx context.Context) error { return c.wrap(c.conn.Ping(ctx)) }

// SetLogLevel asks for the server's log from level up, as [Log] events.
func (c *Client) SetLogLevel(ctx context.Context, level mcp.LogLevel) error {
	if level.Severity() < 0 {
		return fmt.Errorf("%q is not a log level", level)
	}
	return c.wrap(c.conn.SetLogLevel(ctx, level))
}

// Request makes a request that has no method of its own here. Params are given
// like the arguments of [Client.Call]. The result is decoded into result, unless
// that is nil.
func (c *Client) Request(ctx context.Context, method string, params, result any, opts ...CallOption) error {
	raw, err := codec.Arguments(params, c.opts.Limits.Depth)
	if err != nil {
		return fmt.Errorf("the params of %s: %w", method, err)
	}
	var members mcp.Fields
	if err := codec.Unmarshal(raw, &members); err != nil {
		return fmt.Errorf("the params of %s: %w", method, err)
	}
	if meta := members["_meta"]; meta != nil {
		opts = append([]CallOption{WithMeta(codec.DecodeMeta(meta))}, opts...)
		delete(members, "_meta")
		if raw, err = codec.Marshal(members); err != nil {
			return err
		}
	}
	req := clientcore.Request{Method: method, Params: raw}
	switch method {
	case mcp.MethodCallTool:
		return fmt.Errorf("%s is sent with Call", method)
	case mcp.MethodReadResource:
		req.Name = codec.Unquote(members["uri"])
	case mcp.MethodGetPrompt:
		req.Name = codec.Unquote(members["name"])
	case mcp.MethodGetTask, mcp.MethodUpdateTask, mcp.MethodCancelTask:
		req.Name = codec.Unquote(members["taskId"])
	}
	o := clientcore.CallOptions{Request: req}
	if err := clientcore.Apply(&o, opts); err != nil {
		return err
	}
	reply, err := c.conn.Do(ctx, &o.Request)
	if err == nil && result != nil {
		if err = codec.UnmarshalFolded(reply.Result, result); err != nil {
			err = fmt.Errorf("a malformed result of %s: %w", method, err)
		}
	}
	return c.wrap(err)
}

// Notify sends a notification that has no method of its own here.
func (c *Client) Notify(ctx context.Context, method string, params any) error {
	raw, err := codec.Arguments(params, c.opts.Limits.Depth)
	if err != nil {
		return fmt.Errorf("the params of %s: %w", method, err)
	}
	return c.wrap(c.conn.Notify(ctx, method, raw))
}
