package gateway

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/mcpcore/servercore"
	"github.com/patchbay/patchbay/internal/mcpcore/servercore/adapt"
	"github.com/patchbay/patchbay/internal/toolargs"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session"
)

// A tool is one that clients are shown.
type tool struct {
	def  mcp.Tool
	kind toolKind
	target
	qualified string
}

type toolKind int

const (
	upstreamTool toolKind = iota
	loginTool             // stands for an upstream until its user has logged in
	modeTool              // one of the gateway's own, in search mode or code mode
)

// listTools returns what clients are to be shown.
func (d *desk) listTools(ctx context.Context) (all []*tool, err error) {
	switch d.opts.Tools {
	case SearchTools:
		all, err = d.searchTools(ctx)
	case CodeTools:
		all, err = d.codeTools(ctx)
	default:
		all, err = d.upstreamTools(ctx)
	}
	return d.withLoginTools(all), err
}

func (d *desk) upstreamTools(ctx context.Context) ([]*tool, error) {
	listed, err := d.session.Tools(ctx)
	all := make([]*tool, len(listed))
	var server session.Status
	for i, t := range listed {
		if t.Server != server.Name {
			server = d.status(t.Server)
		}
		all[i] = served(t, server)
		if !d.opts.Unprefixed || !servercore.IsToolName(t.Name) {
			all[i].def.Name = t.Alias
		}
	}
	return all, err
}

// served returns an upstream's tool as the gateway serves it.
func served(t session.Tool, server session.Status) *tool {
	// Without a handshake, a server does not say beforehand which tools make tasks.
	declared := t.Execution != nil && (t.Execution.TaskSupport == mcp.TaskOptional || t.Execution.TaskSupport == mcp.TaskRequired)
	tasks := adapt.HasTasks(&server.Info.Capabilities) && (declared || !hadHandshake(server))
	if t.Execution = nil; tasks {
		t.Execution = optionalTask // for a client that asks for none, the gateway follows the task itself
	}
	return &tool{def: t.Tool, target: target{owner: t.Server, tasks: tasks}, qualified: t.QualifiedName}
}

var optionalTask = &mcp.ToolExecution{TaskSupport: mcp.TaskOptional}

func (d *desk) addTool(t *tool) error {
	return d.server.AddTool(&servercore.Tool{
		Def: t.def, Unchecked: true,
		Call: func(ctx context.Context, req *request, args json.RawMessage) (*mcp.CallToolResult, error) {
			return d.callTool(ctx, req, t, args)
		},
	})
}

// callUnlisted leaves it to the Session to judge a name that is not mirrored: the
// tool may be brand new, and a call that policy refuses belongs in the audit log.
func (d *desk) callUnlisted(ctx context.Context, req *request, args json.RawMessage) (*mcp.CallToolResult, error) {
	name := req.Name()
	if servers := d.session.Status(); d.opts.Unprefixed && d.opts.Tools == AllTools && len(servers) == 1 {
		name = servers[0].Name + ":" + name
	}
	return d.callNamed(ctx, req, name, args)
}

// callNamed calls a tool by its alias or qualified name.
func (d *desk) callNamed(ctx context.Context, req *request, name string, args json.RawMessage) (*mcp.CallToolResult, error) {
	found, _ := d.session.Tool(name) // the call gives the same error, and records it
	t := served(found, d.status(found.Server))
	t.qualified = name
	return d.callTool(ctx, req, t, args)
}

func (d *desk) callTool(ctx context.Context, req *request, t *tool, args json.RawMessage) (*mcp.CallToolResult, error) {
	// Behind a client there is most likely a model, whose slips are mended before
	// policy or a person sees the call.
	if codec.IsString(args) {
		if inner, err := toolargs.Read(args); err == nil {
			args = inner
		}
	}
	if !codec.IsObject(args) {
		return nil, mcp.Errorf(mcp.CodeInvalidParams, "the arguments must be an object")
	}
	args = toolargs.Repair(args, t.def.InputSchema)
	switch {
	case t.kind == loginTool:
		return d.logIn(ctx, req, t.owner)
	case t.kind == modeTool && d.opts.Tools == CodeTools:
		return d.callCodeTool(ctx, req, args)
	case t.kind == modeTool:
		return d.callSearchTool(ctx, req, args)
	}
	out := d.relay(ctx, req, t.target, func(ctx context.Context, opts []client.CallOption) outcome {
		r := d.session.Call(d.approving(ctx), t.qualified, args, opts...)
		switch {
		case r.Outcome == client.OK, r.Outcome == client.ToolError && r.Value != nil:
			delete(r.Value.Meta, mcp.MetaRelatedTask) // the task is not the client's
			return outcome{tool: r.Value}
		case r.Outcome == client.ToolError && !errors.As(r.Err, new(*client.Suspended)):
			return outcome{tool: refusal(r)}
		}
		return outcome{err: r.Err, mayHaveRun: r.MayHaveRun}
	})
	return out.tool, out.err
}

func textResult(text string, isError bool) *mcp.CallToolResult {
	return &mcp.CallToolResult{IsError: isError, Content: []mcp.Content{mcp.Text(text)}}
}
