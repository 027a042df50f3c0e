package main

import (
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"github.com/patchbay/patchbay/examples/internal/nesting"
)

const (
	maxMarkdown = 192 << 10 // bytes in one request
	maxMarks    = 2000      // brackets, stars, tildes and underscores in one paragraph
)

// markdown has no parser for HTML, which therefore stays text. Nor does it have
// link definitions, with which a short text can repeat a long address many times.
var markdown = goldmark.New(
	goldmark.WithParser(parser.NewParser(
		parser.WithBlockParsers(without(nesting.BlockParsers(), parser.NewHTMLBlockParser())...),
		parser.WithInlineParsers(without(parser.DefaultInlineParsers(), parser.NewRawHTMLParser())...),
		parser.WithASTTransformers(util.Prioritized(linksOnly{}, 0)),
	)),
	goldmark.WithExtensions(
		extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute)), // the page allows no inline style
		extension.Strikethrough, extension.Linkify, extension.TaskList,
	),
	goldmark.WithRendererOptions(html.WithHardWraps()),
)

func without[T any](parsers []util.PrioritizedValue, unwanted T) []util.PrioritizedValue {
	return slices.DeleteFunc(parsers, func(p util.PrioritizedValue) bool { return reflect.TypeOf(p.Value) == reflect.TypeOf(unwanted) })
}

// linksOnly turns each image into a link, since loading one could hand the
// conversation to any site. It also makes links open in a tab of their own.
type linksOnly struct{}

func (linksOnly) Transform(doc *ast.Document, _ text.Reader, _ parser.Context) {
	var links []ast.Node
	_ = ast.Walk(doc, func(n ast.Node, entering bool) (ast.WalkStatus, error) {
		if entering && (n.Kind() == ast.KindImage || n.Kind() == ast.KindLink || n.Kind() == ast.KindAutoLink) {
			links = append(links, n)
		}
		return ast.WalkContinue, nil
	})
	for _, n := range links {
		if image, ok := n.(*ast.Image); ok {
			link := ast.NewLink()
			link.Destination = image.Destination
			link.AppendChild(link, ast.NewString([]byte("Image: ")))
			for image.HasChildren() {
				link.AppendChild(link, image.FirstChild())
			}
			image.Parent().ReplaceChild(image.Parent(), image, link)
			n = link
		}
		n.SetAttributeString("target", "_blank")
		n.SetAttributeString("rel", "noopener noreferrer")
	}
}

// costly reports whether a text could take time or memory by the square of its
// length, as do many marks that never close, and a wide table of short rows.
func costly(source string) bool {
	for paragraph := range strings.SplitSeq(source, "\n\n") {
		marks, columns, rows := 0, 0, 0
		for _, mark := range []string{"[", "*", "_", "~"} {
			marks += strings.Count(paragraph, mark)
		}
		for line := range strings.Lines(paragraph) {
			columns, rows = max(columns, strings.Count(line, "|")), rows+1
		}
		if marks > maxMarks || columns*rows > 2*len(paragraph) {
			return true
		}
	}
	return false
}

// renderMarkdown returns the HTML of each text, or "" for one to be shown as it is.
func renderMarkdown(_ *http.Request, _ string, texts []string) ([]string, error) {
	if len(strings.Join(texts, "")) > maxMarkdown {
		return nil, complaint("The text is too long to render.")
	}
	pages := make([]string, len(texts))
	for i, source := range texts {
		if costly(source) {
			continue
		}
		var page strings.Builder
		if err := markdown.Convert([]byte(source), &page); err != nil {
			return nil, err
		}
		pages[i] = page.String()
	}
	return pages, nil
}
