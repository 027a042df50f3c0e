package main

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
)

func addResources(srv *server.Server) error {
	fixed := func(name, mimeType string, contents mcp.ResourceContents) error {
		resource := mcp.Resource{URI: "test://" + name, Name: name, Description: "A fixed " + mimeType + " resource", MIMEType: mimeType}
		return srv.AddResource(resource, func(context.Context, *server.Request, string) (*mcp.ReadResourceResult, error) {
			return &mcp.ReadResourceResult{Contents: []mcp.ResourceContents{contents}}, nil
		})
	}
	return errors.Join(
		fixed("static-text", "text/plain", mcp.ResourceContents{Text: "This is the content of the static text resource."}),
		fixed("static-binary", "image/png", mcp.ResourceContents{Blob: pixel().Data}),
		fixed("watched-resource", "text/plain", mcp.ResourceContents{Text: "This resource can be followed."}),
		srv.AddTemplate(
			mcp.ResourceTemplate{URITemplate: "test://template/{id}/data", Name: "data", Description: "Data by id", MIMEType: "application/json"},
			func(_ context.Context, req *server.Request, _ string) (*mcp.ReadResourceResult, error) {
				text, err := json.Marshal(struct {
					ID           string `json:"id"`
					TemplateTest bool   `json:"templateTest"`
					Data         string `json:"data"`
				}{req.Var("id"), true, "Data for ID: " + req.Var("id")})
				return &mcp.ReadResourceResult{Contents: []mcp.ResourceContents{{Text: string(text)}}}, err
			}),
	)
}
