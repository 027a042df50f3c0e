package main

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/patchbay/patchbay/examples/chat/internal/styled"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcp"
)

func (c *chat) listResources(ctx context.Context, _ string) error {
	defer c.board.busy("Listing resources")()
	resources, err := c.session.Resources(ctx)
	templates, templatesErr := c.session.Templates(ctx)
	var rows [][]styled.Text
	for _, r := range resources {
		rows = append(rows, []styled.Text{styled.Bold.Line(r.URI), styled.Plain.Line(r.Server), headline(cmp.Or(r.Description, r.Title, r.Name))})
	}
	for _, t := range templates {
		rows = append(rows, []styled.Text{styled.Bold.Line(t.URITemplate), styled.Plain.Line(t.Server), headline(cmp.Or(t.Description, t.Title, t.Name))})
	}
	c.table(rows, "No server has a resource.")
	return errors.Join(err, templatesErr)
}

// fetch reads the resource that "[SERVER] URI" names, as blocks of content.
func (c *chat) fetch(ctx context.Context, args string) (blocks []mcp.Content, err error) {
	defer c.board.busy("Reading")()
	servers := c.serverNames()
	server, uri := cutName(args, servers)
	if uri == "" || !slices.Contains(servers, server) {
		server, uri = "", args
	}
	result, err := c.session.ReadResource(ctx, server, uri)
	if err != nil {
		return nil, err
	}
	for i := range result.Contents {
		blocks = append(blocks, mcp.Content{Type: mcp.ContentResource, Resource: &result.Contents[i]})
	}
	return blocks, nil
}

func (c *chat) read(ctx context.Context, args string) error {
	blocks, err := c.fetch(ctx, args)
	for _, block := range blocks {
		c.ui.Print(styled.Plain.Block(strings.TrimSuffix(describe(block), "\n")))
	}
	return err
}

func (c *chat) attach(ctx context.Context, args string) error {
	blocks, err := c.fetch(ctx, args)
	for _, block := range blocks {
		c.attached = append(c.attached, modelPart(block))
		c.ui.Print(styled.Plain.Linef("%s will go with your next message.", block.Resource.URI))
	}
	return err
}

// modelPart turns a block into what a model takes: text, an image, a PDF or audio.
func modelPart(block mcp.Content) llm.Part {
	mimeType, encoded := block.MIMEType, block.Data
	if r := block.Resource; r != nil {
		if r.Blob == "" {
			return llm.Text(fmt.Sprintf("The resource %s:\n%s", r.URI, r.Text))
		}
		mimeType, encoded = r.MIMEType, r.Blob
	}
	switch data, err := base64.StdEncoding.DecodeString(encoded); {
	case err != nil || len(data) == 0:
	case slices.Contains(imageTypes, mimeType):
		return llm.Image(data, mimeType)
	case mimeType == pdfType && block.Resource != nil:
		return llm.Document(data, mimeType, block.Resource.URI)
	case strings.HasPrefix(mimeType, "audio/"):
		return llm.Audio(data, mimeType)
	}
	return llm.Text(describe(block))
}
