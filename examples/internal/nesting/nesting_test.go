package nesting_test

import (
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/parser"

	"github.com/patchbay/patchbay/examples/internal/nesting"
)

func TestDeeperMarkersStayText(t *testing.T) {
	markdown := goldmark.New(goldmark.WithParser(parser.NewParser(parser.WithBlockParsers(nesting.BlockParsers()...))))
	for _, tt := range []struct{ marker, tag, text string }{{"- ", "<ul>", "- "}, {"1. ", "<ol>", "1. "}, {">", "<blockquote>", "&gt;"}} {
		for _, depth := range []int{nesting.Max, 20_000} {
			var page strings.Builder
			err := markdown.Convert([]byte(strings.Repeat(tt.marker, depth)+"x"), &page)
			if tags, left := strings.Count(page.String(), tt.tag), strings.Count(page.String(), tt.text); err != nil || tags != nesting.Max || left != depth-tags {
				t.Errorf("%d of %q gave %d tags and left %d, %v", depth, tt.marker, tags, left, err)
			}
		}
	}
}
