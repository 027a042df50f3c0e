package server

import (
	"context"
	"fmt"

	"github.com/patchbay/patchbay/internal/mcpcore/servercore"
	"github.com/patchbay/patchbay/mcp"
)

// ResourceHandler reads the resource at uri. Contents without a URI get that one,
// and the MIME type of their definition.
//
// A nil result, or an error that matches [io/fs.ErrNotExist], says that there is
// no such resource. An *[mcp.Error] goes to the client as it is, and any other
// error as an internal one.
type ResourceHandler func(ctx context.Context, req *Request, uri string) (*mcp.ReadResourceResult, error)

func (h ResourceHandler) core(ctx context.Context, c *servercore.Call, vars map[string]string) (*mcp.ReadResourceResult, error) {
	req := &Request{call: c, vars: vars}
	return h(ctx, req, req.Name())
}

// AddResource serves a resource, in place of any with the same URI.
func (s *Server) AddResource(resource mcp.Resource, handler ResourceHandler) error {
	if handler == nil {
		return fmt.Errorf("resource %q: %w", resource.URI, errNoHandler)
	}
	return s.core.AddResource(resource, handler.core)
}

// RemoveResource reports whether there was such a resource.
func (s *Server) RemoveResource(uri string) bool { return s.core.RemoveResource(uri) }

// AddTemplate serves the URIs that match a template, in place of any template with
// the same text. [Request.Var] gives the values of its variables. Of several
// templates that match, the one with the most fixed characters is used.
func (s *Server) AddTemplate(template mcp.ResourceTemplate, handler ResourceHandler) error {
	if handler == nil {
		return fmt.Errorf("resource template %q: %w", template.URITemplate, errNoHandler)
	}
	return s.core.AddTemplate(template, handler.core)
}

// RemoveTemplate reports whether there was such a template.
func (s *Server) RemoveTemplate(uriTemplate string) bool { return s.core.RemoveTemplate(uriTemplate) }

// ResourceUpdated tells the clients that follow uri that it has changed. It does
// not wait for them.
func (s *Server) ResourceUpdated(uri string) { s.core.ResourceUpdated(uri) }
