package demo

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/server"
	"github.com/patchbay/patchbay/session/search"
)

//go:embed pages/*.md
var pageFiles embed.FS

const (
	statsURI = "docs://stats"
	pagesURI = "docs://pages/"
)

// A page is a title, a paragraph that sums it up, and the rest.
type page struct{ title, summary, text string }

// library is the state of the docs server.
type library struct {
	server   *server.Server
	pages    map[string]page
	index    *search.Index
	searches atomic.Int64
}

func newDocs() (*server.Server, error) {
	files, err := pageFiles.ReadDir("pages")
	if err != nil {
		return nil, err
	}
	l := &library{pages: map[string]page{}}
	l.server = server.New(server.Options{
		Name: "docs", Version: "1.0", Complete: l.complete,
		Instructions: "Search these pages before answering a question about Patchbay.",
	})
	var documents []search.Document
	for _, file := range files {
		name := strings.TrimSuffix(file.Name(), ".md")
		p, err := l.addPage(name)
		if err != nil {
			return nil, err
		}
		documents = append(documents, search.Document{ID: name, Name: name, Title: p.title, Description: p.summary, Detail: p.text})
	}
	l.index = search.New(documents)

	readOnly := &mcp.ToolAnnotations{ReadOnlyHint: new(true)}
	return l.server, errors.Join(
		server.AddTool(l.server, mcp.Tool{Name: "search", Description: "Search the pages about Patchbay", Annotations: readOnly}, l.search),
		server.AddTool(l.server, mcp.Tool{Name: "read", Description: "Read a page that a search found", Annotations: readOnly}, l.read),
		l.server.AddResource(mcp.Resource{URI: statsURI, Name: "stats", Description: "Counts of pages, words and searches", MIMEType: "application/json"}, l.stats),
		l.server.AddPrompt(mcp.Prompt{
			Name: "explain", Description: "Have a page explained in plain words",
			Arguments: []mcp.PromptArgument{{Name: "page", Description: "the page's name", Required: true}},
		}, l.explain),
	)
}

func (l *library) addPage(name string) (page, error) {
	data, err := pageFiles.ReadFile("pages/" + name + ".md")
	if err != nil {
		return page{}, err
	}
	p := page{text: strings.ReplaceAll(string(data), "\r\n", "\n")}
	title, rest, _ := strings.Cut(strings.TrimPrefix(p.text, "# "), "\n\n")
	p.title = title
	p.summary, _, _ = strings.Cut(rest, "\n\n")
	l.pages[name] = p
	return p, l.server.AddResource(mcp.Resource{URI: pagesURI + name, Name: name, Description: title, MIMEType: "text/markdown"},
		func(context.Context, *server.Request, string) (*mcp.ReadResourceResult, error) {
			return &mcp.ReadResourceResult{Contents: []mcp.ResourceContents{{Text: p.text}}}, nil
		})
}

func (l *library) names() []string { return slices.Sorted(maps.Keys(l.pages)) }

type searchIn struct {
	Query string `json:"query" jsonschema:"what to look for, in plain words"`
}

func (l *library) search(ctx context.Context, _ *server.Request, in searchIn) (string, error) {
	hits, err := l.index.Search(ctx, in.Query, 3)
	if err != nil {
		return "", err
	}
	l.searches.Add(1)
	l.server.ResourceUpdated(statsURI)
	if len(hits) == 0 {
		return "No page matches. The pages are: " + strings.Join(l.names(), ", "), nil
	}
	lines := make([]string, len(hits))
	for i, hit := range hits {
		lines[i] = hit.ID + ": " + l.pages[hit.ID].summary
	}
	return strings.Join(lines, "\n"), nil
}

type readIn struct {
	Page string `json:"page" jsonschema:"the page's name"`
}

func (l *library) read(_ context.Context, _ *server.Request, in readIn) (string, error) {
	p, ok := l.pages[in.Page]
	if !ok {
		return "", fmt.Errorf("there is no page %q; the pages are: %s", in.Page, strings.Join(l.names(), ", "))
	}
	return p.text, nil
}

func (l *library) stats(context.Context, *server.Request, string) (*mcp.ReadResourceResult, error) {
	var words int64
	for _, p := range l.pages {
		words += int64(len(strings.Fields(p.text)))
	}
	data, err := json.Marshal(map[string]int64{"pages": int64(len(l.pages)), "words": words, "searches": l.searches.Load()})
	return &mcp.ReadResourceResult{Contents: []mcp.ResourceContents{{Text: string(data)}}}, err
}

func (l *library) explain(ctx context.Context, req *server.Request, args map[string]string) (*mcp.GetPromptResult, error) {
	text, err := l.read(ctx, req, readIn{args["page"]})
	if err != nil {
		return nil, mcp.Errorf(mcp.CodeInvalidParams, "%v", err)
	}
	return &mcp.GetPromptResult{Messages: []mcp.PromptMessage{{Content: mcp.Text("Explain this in plain words:\n\n" + text)}}}, nil
}

func (l *library) complete(_ context.Context, _ *server.Request, params *mcp.CompleteParams) (*mcp.Completion, error) {
	return &mcp.Completion{Values: slices.DeleteFunc(l.names(), func(name string) bool {
		return !strings.HasPrefix(name, params.Argument.Value)
	})}, nil
}
