package server

import (
	"context"

	"github.com/patchbay/patchbay/internal/mcpcore/servercore"
	"github.com/patchbay/patchbay/mcp"
)

// Request is the request that a handler serves, and its way back to the client.
// It is safe for concurrent use. Once the request has ended, nothing is sent.
//
// Only a Server makes one. To test a handler that uses its Request, give the Server
// to a host as InProcess.
type Request struct {
	call *servercore.Call
	vars map[string]string
}

// Method returns the request's method, such as "tools/call".
func (r *Request) Method() string { return r.call.Method() }

// Name returns the tool, prompt or resource URI that the request names.
func (r *Request) Name() string { return r.call.Name() }

// Var returns the decoded value of a variable of the resource template that the
// URI matched. It comes from the client: it may hold "/" or "..".
func (r *Request) Var(name string) string { return r.vars[name] }

// Protocol returns the revision that the client speaks, such as "2026-07-28".
func (r *Request) Protocol() string { return r.call.Protocol() }

// Client returns what the client says of itself, which nothing has checked.
func (r *Request) Client() mcp.Implementation { return r.call.Client() }

// Capabilities returns what the client serves.
func (r *Request) Capabilities() mcp.ClientCapabilities { return r.call.Capabilities() }

// Meta returns a copy of the request's _meta, without the keys that the other
// methods stand for: version, client, capabilities, log level and progress token.
func (r *Request) Meta() mcp.Meta { return r.call.Meta() }

// Principal returns whom the request's token names, or nil without [Auth].
func (r *Request) Principal() *Principal {
	p, _ := r.call.Principal().Value.(*Principal)
	return p
}

// Conn returns the stream connection or protocol session that the request came
// on. It is nil for HTTP requests of 2026-07-28, which have neither.
func (r *Request) Conn() *Conn { return wrapConn(r.call.Conn()) }

// WantsProgress reports whether the client asked for progress reports.
func (r *Request) WantsProgress() bool { return r.call.WantsProgress() }

// Progress tells the client how far the request has come, if it asked. A report
// that does not advance is dropped. In a task, the message becomes its status.
func (r *Request) Progress(p mcp.Progress) { r.call.Progress(p) }

// LogLevel returns the least severe level that the client wants, or "" for none.
// A client that made a handshake and set no level gets [mcp.LogInfo].
func (r *Request) LogLevel() mcp.LogLevel { return r.call.LogLevel() }

// Log sends a log message to the client, if it wants that level.
func (r *Request) Log(m mcp.LogMessage) error { return r.call.Log(m) }

// Notify sends a notification that belongs to this request. Params must encode as
// an object, or be nil.
func (r *Request) Notify(method string, params any) error { return notify(r.call, method, params) }

// Call sends a request that belongs to this one, and decodes the answer into
// result unless that is nil. A client's refusal matches *[mcp.Error]. From
// 2026-07-28 a server sends no requests, and the error is [errors.ErrUnsupported].
func (r *Request) Call(ctx context.Context, method string, params, result any) error {
	return call(ctx, r.call, method, params, result)
}
