package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
	"github.com/patchbay/patchbay/session"
)

func (g *Gateway) callTool(ctx context.Context, req *server.Request, owner, name string, args json.RawMessage) (*mcp.CallToolResult, error) {
	c := g.callerOf(req)
	if c.mayPark {
		args = bytes.Clone(args) // the call may outlive the request
	}
	out := g.relay(ctx, req, c, owner, func(ctx context.Context, opts []client.CallOption) outcome {
		r := g.session.Call(ctx, name, args, opts...)
		switch {
		case r.Outcome == client.OK, r.Outcome == client.ToolError && r.Value != nil:
			delete(r.Value.Meta, mcp.MetaRelatedTask) // the task is not the client's
			return outcome{tool: r.Value}
		case r.Outcome == client.ToolError:
			return outcome{tool: refusal(r)}
		}
		return outcome{err: r.Err, mayHaveRun: r.MayHaveRun}
	})
	return out.tool, out.err
}

// callUnlisted leaves it to the Session to judge a name that is not mirrored: the
// tool may be brand new, and a call that policy refuses belongs in the audit log.
func (g *Gateway) callUnlisted(ctx context.Context, req *server.Request, args json.RawMessage) (*mcp.CallToolResult, error) {
	name := req.Name()
	if g.opts.Unprefixed {
		name = g.bare + ":" + name
	}
	tool, _ := g.session.Tool(name) // the call gives the same error, and records it
	return g.callTool(ctx, req, tool.Server, name, args)
}

func (g *Gateway) getPrompt(ctx context.Context, req *server.Request, p session.Prompt, args map[string]string) (*mcp.GetPromptResult, error) {
	out := g.relay(ctx, req, g.callerOf(req), p.Server, func(ctx context.Context, opts []client.CallOption) outcome {
		result, err := g.session.GetPrompt(ctx, p.QualifiedName, args, opts...)
		return outcome{prompt: result, err: err}
	})
	return out.prompt, out.err
}

// reader returns the handler for the resources of one upstream.
func (g *Gateway) reader(owner string) server.ResourceHandler {
	return func(ctx context.Context, req *server.Request, uri string) (*mcp.ReadResourceResult, error) {
		out := g.relay(ctx, req, g.callerOf(req), owner, func(ctx context.Context, opts []client.CallOption) outcome {
			// The client caches by the result's own hint, to which a cache here would add its age.
			result, err := g.session.ReadResource(ctx, owner, uri, append(opts, client.WithoutCache())...)
			if e, ok := errors.AsType[*mcp.Error](err); ok && e.Code == mcp.CodeInvalidParams {
				// That is how newer servers say it. Each client gets its revision's code.
				err = &mcp.Error{Code: mcp.CodeResourceNotFound, Message: e.Message, Data: e.Data}
			}
			return outcome{resource: result, err: err}
		})
		return out.resource, out.err
	}
}

// readUnlisted serves a URI that is not mirrored, such as a link in a tool's result.
// It is tried where only one upstream could have it, and never shown around.
func (g *Gateway) readUnlisted(ctx context.Context, req *server.Request, uri string) (*mcp.ReadResourceResult, error) {
	var owners []string
	for _, s := range g.session.Status() {
		if s.Info.Capabilities.Resources != nil {
			owners = append(owners, s.Name)
		}
	}
	if len(owners) != 1 {
		owner, err := g.locate(ctx, uri)
		if err != nil {
			return nil, err
		}
		owners = []string{owner}
	}
	return g.reader(owners[0])(ctx, req, uri)
}

// locate returns the upstream that serves a URI or a template.
func (g *Gateway) locate(ctx context.Context, uri string) (string, error) {
	if r, ok := g.catalog.resourceByURI.find(uri); ok {
		return r.Server, nil
	}
	if t, ok := g.catalog.templateByURI.find(uri); ok {
		return t.Server, nil
	}
	owner, err := g.session.Locate(ctx, uri)
	switch {
	case errors.Is(err, session.ErrUnknownResource):
		err = fs.ErrNotExist
	case errors.Is(err, session.ErrAmbiguousResource):
		err = mcp.Errorf(mcp.CodeInvalidParams, "several servers have the resource %.200q", uri)
	}
	return owner, err
}

func (g *Gateway) complete(ctx context.Context, req *server.Request, asked *mcp.CompleteParams) (*mcp.Completion, error) {
	params := mcp.CompleteParams{
		Ref:      mcp.Reference{Type: asked.Ref.Type},
		Argument: mcp.CompleteArgument{Name: asked.Argument.Name, Value: asked.Argument.Value},
	}
	if asked.Context != nil {
		params.Context = &mcp.CompleteContext{Arguments: asked.Context.Arguments}
	}
	var owner string
	err := fs.ErrNotExist
	if asked.Ref.Type == mcp.RefResource {
		params.Ref.URI = asked.Ref.URI
		owner, err = g.locate(ctx, asked.Ref.URI)
	} else if p, ok := g.catalog.promptByName.find(asked.Ref.Name); ok {
		owner, params.Ref.Name, err = p.Server, p.Name, nil
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, mcp.Errorf(mcp.CodeInvalidParams, "no server has %.200q", asked.Ref.Name+asked.Ref.URI)
	} else if err != nil {
		return nil, err
	}
	result, err := g.session.Complete(ctx, owner, params)
	if err != nil {
		return nil, g.explain(ctx, req, outcome{err: err})
	}
	return &result.Completion, nil
}
