package server

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/patchbay/patchbay/internal/mcpcore/servercore"
	"github.com/patchbay/patchbay/internal/mcpcore/servercore/typed"
	"github.com/patchbay/patchbay/mcp"
)

// AddTool serves a function as a tool, in place of any tool of the same name. A
// name has 1 to 128 characters out of A-Z, a-z, 0-9, "_", "-" and ".".
//
// The schemas that tool lacks come from the types. In is a struct, a pointer to one
// or a map; struct{} takes no arguments. Of a field's tags, these count and no others:
//
//	json:"name,omitempty"  names it; it is required unless omitempty or omitzero is there
//	jsonschema:"text"      describes it
//	enum:"a,b"             lists the choices for a string, a number or a slice of them
//	default:"a"            is its value when it is left out, and makes it optional
//
// A default in the tool's own input schema counts too. Arguments that do not fit never
// reach the handler: they are a tool error, which also lists its reasons under
// [mcp.MetaViolations].
//
// A string result is text. An [mcp.Content], a slice of them or a
// *[mcp.CallToolResult] goes as it is. Anything else is structured content, and
// also text for the clients that read only that. A pointer counts as what it
// points to, and a nil pointer to a struct as the zero struct.
//
// An error is a tool error that the model can read; only an *[mcp.Error] becomes
// a protocol error. A panic fails the one call. With tool.Execution set, the call
// runs as a task for the clients that have tasks.
func AddTool[In, Out any](s *Server, tool mcp.Tool, handler func(ctx context.Context, req *Request, in In) (Out, error)) error {
	err := errNoHandler
	if handler != nil {
		err = typed.Describe[In, Out](&tool)
	}
	if err != nil {
		return fmt.Errorf("tool %q: %w", tool.Name, err)
	}
	decode, defaults := typed.Decoder[In](), typed.DefaultsOf(tool.InputSchema)
	return s.AddRawTool(tool, func(ctx context.Context, req *Request, args json.RawMessage) (*mcp.CallToolResult, error) {
		var in In
		if err := decode(defaults.Apply(args), &in); err != nil {
			return nil, fmt.Errorf("invalid arguments: %w", err)
		}
		out, err := handler(ctx, req, in)
		if err != nil {
			return nil, err
		}
		return typed.Result(out)
	}, nil)
}

// ToolHandler runs a tool on its raw arguments, which are always an object and
// must not be changed. Its errors are treated as [AddTool] says.
type ToolHandler func(ctx context.Context, req *Request, args json.RawMessage) (*mcp.CallToolResult, error)

// ToolOptions adjust a tool of [Server.AddRawTool].
type ToolOptions struct {
	// SkipValidation leaves the schemas uncompiled, and the arguments and the
	// output unchecked. It is for tools that pass calls on to one that checks.
	SkipValidation bool

	// Before runs before the call becomes a task, so that it can refuse the call or
	// ask for input while the client still waits. The handler sees its answers. Like
	// a handler it may be run more than once.
	Before func(ctx context.Context, req *Request, args json.RawMessage) error
}

// AddRawTool is [AddTool] for a tool whose schemas are not known as Go types.
// Without an input schema the tool takes any object. Opts may be nil.
func (s *Server) AddRawTool(tool mcp.Tool, handler ToolHandler, opts *ToolOptions) error {
	if handler == nil {
		return fmt.Errorf("tool %q: %w", tool.Name, errNoHandler)
	}
	t := &servercore.Tool{Def: tool, Call: func(ctx context.Context, c *servercore.Call, args json.RawMessage) (*mcp.CallToolResult, error) {
		return handler(ctx, &Request{call: c}, args)
	}}
	if opts != nil {
		t.Unchecked = opts.SkipValidation
		if before := opts.Before; before != nil {
			t.Before = func(ctx context.Context, c *servercore.Call, args json.RawMessage) error {
				return before(ctx, &Request{call: c}, args)
			}
		}
	}
	return s.core.AddTool(t)
}

// RemoveTool reports whether there was such a tool. Its running calls go on.
func (s *Server) RemoveTool(name string) bool { return s.core.RemoveTool(name) }
