package server

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/servercore"
	"github.com/patchbay/patchbay/mcp"
)

// Conn is a stream connection, or a protocol session over HTTP. Only a client that
// made a handshake can be sent something outside a request: for any other, the
// methods that send give [errors.ErrUnsupported].
type Conn struct{ core *servercore.Conn }

func wrapConn(c *servercore.Conn) *Conn {
	if c == nil {
		return nil
	}
	return &Conn{c}
}

// ID returns a name that this connection alone has, and keeps. It is no secret.
// Compare connections by it, not by pointer.
func (c *Conn) ID() string { return c.core.ID() }

// Done is closed when the connection has ended.
func (c *Conn) Done() <-chan struct{} { return c.core.Context().Done() }

// Close ends the connection and cancels its calls.
func (c *Conn) Close() { c.core.Close(servercore.ErrDisconnected) }

// Ping waits for the client to answer. Over Streamable HTTP, only a client that
// holds its GET stream open can.
func (c *Conn) Ping(ctx context.Context) error { return c.Call(ctx, mcp.MethodPing, nil, nil) }

// Call is [Request.Call] outside any request.
func (c *Conn) Call(ctx context.Context, method string, params, result any) error {
	return call(ctx, c.core, method, params, result)
}

// Wait is [Request.Wait] outside any request.
func (c *Conn) Wait(ctx context.Context, request mcp.InputRequest) (json.RawMessage, error) {
	return c.core.Wait(ctx, request)
}

// Notify is [Request.Notify] outside any request.
func (c *Conn) Notify(method string, params any) error { return notify(c.core, method, params) }

// Log is [Request.Log] outside any request.
func (c *Conn) Log(m mcp.LogMessage) error { return c.core.Log(m) }

// A sender is a call or a connection.
type sender interface {
	Notify(method string, params []byte) error
	Request(ctx context.Context, method string, params []byte) (json.RawMessage, error)
}

func encodeParams(method string, params any) (json.RawMessage, error) {
	raw, err := codec.Arguments(params, codec.DefaultMaxDepth)
	if err != nil {
		return nil, fmt.Errorf("the params of %s: %w", method, err)
	}
	return raw, nil
}

func notify(via sender, method string, params any) error {
	raw, err := encodeParams(method, params)
	if err != nil {
		return err
	}
	return via.Notify(method, raw)
}

func call(ctx context.Context, via sender, method string, params, result any) error {
	raw, err := encodeParams(method, params)
	if err == nil {
		raw, err = via.Request(ctx, method, raw)
	}
	if err != nil || result == nil {
		return err
	}
	return decodeAnswer(method, raw, result)
}

func decodeAnswer(method string, raw []byte, result any) error {
	if err := codec.Unmarshal(raw, result); err != nil {
		return fmt.Errorf("the client's answer to %s: %w", method, err)
	}
	return nil
}
