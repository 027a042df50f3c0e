// Package resources has the tools with which a model lists and reads the servers'
// resources. They go through the Session, whose policy applies.
package resources

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/patchbay/patchbay/agent/internal/tool"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/internal/clip"
	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session"
)

// Tools returns list_resources and read_resource.
func Tools() []tool.Tool {
	return []tool.Tool{
		tool.New(tool.Define("list_resources", "List the documents and data that the tool servers offer for reading, and templates for their URIs.",
			json.RawMessage(`{"type":"object","properties":{"server":{"type":"string","description":"List only this server's"}}}`)), list),
		tool.New(tool.Define("read_resource", "Read a resource: one that is listed, one that fits a template, or one that a tool's result links to.",
			json.RawMessage(`{"type":"object","properties":{"uri":{"type":"string"},"server":{"type":"string","description":"The server that listed it or linked to it"}},"required":["uri"]}`)), read),
	}
}

func list(ctx context.Context, c *tool.Call) client.Result {
	resources, err := c.Offer.Session.Resources(ctx)
	if err != nil {
		return client.Failed(err)
	}
	templates, err := c.Offer.Session.Templates(ctx)
	if err != nil {
		return client.Failed(err)
	}
	only := codec.Unquote(codec.Get(c.Arguments, "server"))
	var b strings.Builder
	add := func(server, uri string, about ...string) {
		if (only == "" || only == server) && !strings.HasPrefix(uri, "ui://") { // an app's page is of no use to a model
			fmt.Fprintf(&b, "%s (server %q) %s\n", uri, server, strings.Join(strings.Fields(clip.Prefix(strings.Join(about, " "), 300)), " "))
		}
	}
	for _, r := range resources {
		add(r.Server, r.URI, cmp.Or(r.Title, r.Name), r.MIMEType, r.Description)
	}
	for _, t := range templates {
		add(t.Server, t.URITemplate, "template:", cmp.Or(t.Title, t.Name), t.MIMEType, t.Description)
	}
	return tool.Text(cmp.Or(b.String(), "There are no resources."), nil)
}

func read(ctx context.Context, c *tool.Call) client.Result {
	s := c.Offer.Session
	uri, server := codec.Unquote(codec.Get(c.Arguments, "uri")), codec.Unquote(codec.Get(c.Arguments, "server"))
	got, err := s.ReadResource(ctx, server, uri)
	if server == "" && errors.Is(err, session.ErrUnknownResource) { // what a result links to need not be listed
		if servers := offering(s); len(servers) == 1 {
			got, err = s.ReadResource(ctx, servers[0], uri)
		} else {
			err = fmt.Errorf("%w: if a result linked to it, name its server, one of %q", err, servers)
		}
	}
	if err != nil {
		return client.Failed(err)
	}
	value := new(mcp.CallToolResult)
	for i := range got.Contents {
		value.Content = append(value.Content, mcp.Content{Type: mcp.ContentResource, Resource: &got.Contents[i]})
	}
	return client.Result{Outcome: client.OK, Value: value}
}

func offering(s *session.Session) (servers []string) {
	for _, status := range s.Status() {
		if status.Info.Capabilities.Resources != nil {
			servers = append(servers, status.Name)
		}
	}
	return servers
}
