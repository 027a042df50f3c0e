package gateway

import (
	"context"
	"errors"
	"io/fs"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/mcpcore/servercore"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session"
)

func (d *desk) getPrompt(ctx context.Context, req *request, p session.Prompt, args map[string]string) (*mcp.GetPromptResult, error) {
	out := d.relay(ctx, req, target{owner: p.Server}, func(ctx context.Context, opts []client.CallOption) outcome {
		result, err := d.session.GetPrompt(ctx, p.QualifiedName, args, opts...)
		return outcome{prompt: result, err: err}
	})
	return out.prompt, out.err
}

// reader returns the handler for the resources of one upstream.
func (d *desk) reader(owner string) servercore.ReadFunc {
	return func(ctx context.Context, req *request, _ map[string]string) (*mcp.ReadResourceResult, error) {
		uri := req.Name()
		out := d.relay(ctx, req, target{owner: owner}, func(ctx context.Context, opts []client.CallOption) outcome {
			// The client caches by the result's own hint, to which a cache here would add its age.
			result, err := d.session.ReadResource(ctx, owner, uri, append(opts, client.WithoutCache())...)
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
func (d *desk) readUnlisted(ctx context.Context, req *request, _ map[string]string) (*mcp.ReadResourceResult, error) {
	var owners []string
	for _, s := range d.session.Status() {
		if s.Info.Capabilities.Resources != nil {
			owners = append(owners, s.Name)
		}
	}
	if len(owners) != 1 {
		owner, err := d.locate(ctx, req.Name())
		if err != nil {
			return nil, err
		}
		owners = []string{owner}
	}
	return d.reader(owners[0])(ctx, req, nil)
}

// locate returns the upstream that serves a URI or a template.
func (d *desk) locate(ctx context.Context, uri string) (string, error) {
	if r, ok := d.catalog.resourceByURI.find(uri); ok {
		return r.Server, nil
	}
	if t, ok := d.catalog.templateByURI.find(uri); ok {
		return t.Server, nil
	}
	owner, err := d.session.Locate(ctx, uri)
	switch {
	case errors.Is(err, session.ErrUnknownResource):
		err = fs.ErrNotExist
	case errors.Is(err, session.ErrAmbiguousResource):
		err = mcp.Errorf(mcp.CodeInvalidParams, "several servers have the resource %.200q", uri)
	}
	return owner, err
}

func (d *desk) complete(ctx context.Context, req *request, asked *mcp.CompleteParams) (*mcp.Completion, error) {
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
		owner, err = d.locate(ctx, asked.Ref.URI)
	} else if p, ok := d.catalog.promptByName.find(asked.Ref.Name); ok {
		owner, params.Ref.Name, err = p.Server, p.Name, nil
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, mcp.Errorf(mcp.CodeInvalidParams, "no server has %.200q", asked.Ref.Name+asked.Ref.URI)
	} else if err != nil {
		return nil, err
	}
	result, err := d.session.Complete(ctx, owner, params)
	if err != nil {
		return nil, d.explain(ctx, req, outcome{err: err})
	}
	return &result.Completion, nil
}
