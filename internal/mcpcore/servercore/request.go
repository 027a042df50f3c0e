package servercore

// This file has what handlers and transports may read of a request.

import (
	"encoding/json"
	"slices"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/mcp"
)

// Method returns the request's method.
func (c *Call) Method() string { return c.method }

// Name returns the tool, prompt, URI or task that the request names, or "".
func (c *Call) Name() string { return c.name }

// Served reports whether the request's era has its method.
func (c *Call) Served() bool { return c.handler != nil }

// InTask reports whether the call runs as a task.
func (c *Call) InTask() bool { return c.task != nil }

// Tool returns the tool that the request calls, if it calls one that exists.
func (c *Call) Tool() *Tool { return c.tool }

// Arguments returns the raw arguments of a tool call: {} if there are none.
func (c *Call) Arguments() json.RawMessage {
	if codec.IsNull(c.args) {
		return json.RawMessage("{}")
	}
	return c.args[:len(c.args):len(c.args)]
}

// StatedVersion returns the version in the request's _meta, or "".
func (c *Call) StatedVersion() []byte { return codec.UnquoteBytes(c.version) }

// Protocol returns the version of the request's revision.
func (c *Call) Protocol() string { return c.rev.Version }

// Principal returns whom the request's credentials name.
func (c *Call) Principal() Principal { return c.principal }

// Conn returns the call's connection, or nil if it has none.
func (c *Call) Conn() *Conn {
	if c.conn == c.srv.shared {
		return nil
	}
	return c.conn
}

// Meta returns the request's _meta without the keys that the core acts on.
func (c *Call) Meta() mcp.Meta {
	return without(codec.DecodeMeta(c.meta), mcp.MetaProtocolVersion, mcp.MetaClientInfo,
		mcp.MetaClientCapabilities, mcp.MetaLogLevel, mcp.MetaProgressToken)
}

// Client returns what the client says of itself, as far as that can be read.
func (c *Call) Client() (info mcp.Implementation) {
	_ = codec.Unmarshal(c.info, &info) // it is optional, and only for display
	return info
}

// Declares reports whether the client's capabilities have any of the named members.
// It is far cheaper than decoding them.
func (c *Call) Declares(names ...string) bool {
	for member := range codec.Members(c.caps) {
		if slices.Contains(names, string(member)) {
			return true
		}
	}
	return false
}

// Capabilities returns what the client serves. One that is malformed is absent.
func (c *Call) Capabilities() (caps mcp.ClientCapabilities) {
	if codec.Unmarshal(c.caps, &caps) == nil {
		return caps
	}
	caps = mcp.ClientCapabilities{}
	sound := []byte{'{'}
	for name, value := range codec.Members(c.caps) {
		member := append(append(append(codec.AppendString([]byte{'{'}, string(name)), ':'), value...), '}')
		if codec.Unmarshal(member, new(mcp.ClientCapabilities)) == nil {
			sound = codec.AppendMembers(sound, member)
		}
	}
	_ = codec.Unmarshal(append(sound, '}'), &caps) // each member was tried
	return caps
}

// LogLevel returns the least level that the client wants, or "" for no logs.
func (c *Call) LogLevel() mcp.LogLevel { return c.era.logLevel(c) }
