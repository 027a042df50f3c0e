// Package markdown shows Markdown on a terminal while it is still being written.
package markdown

import (
	"bytes"
	"time"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	east "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"github.com/patchbay/patchbay/examples/chat/internal/styled"
	"github.com/patchbay/patchbay/examples/internal/nesting"
)

const (
	// openLines is how many lines at the end may still change their look, as
	// when the closing half of an emphasis arrives.
	openLines = 6
	// Above cheapBytes of unfinished text, rendering pauses between pieces.
	cheapBytes = 4 << 10
)

// A Stream renders text piece by piece. It hands out each line once the line is
// unlikely to change, and keeps the rest as its tail.
type Stream struct {
	width  int
	parser parser.Parser
	source []byte        // from the first block that is not finished
	given  []styled.Text // the lines of source that were handed out
	tail   []styled.Text
	next   time.Time // when a long source may be rendered again
}

// NewStream returns a Stream that wraps at width columns.
func NewStream(width int) *Stream {
	// Link definitions are left as text: they would change lines that are long gone.
	return &Stream{width: width, parser: parser.NewParser(
		parser.WithBlockParsers(nesting.BlockParsers()...),
		parser.WithInlineParsers(inlineParsers()...),
		parser.WithParagraphTransformers(util.Prioritized(extension.NewTableParagraphTransformer(), 200)),
	)}
}

// Write adds a piece and returns the lines that it finished.
func (s *Stream) Write(piece string) []styled.Text {
	s.source = append(s.source, piece...)
	began := time.Now()
	if len(s.source) > cheapBytes && began.Before(s.next) {
		return nil
	}
	defer func() { s.next = time.Now().Add(10 * time.Since(began)) }()

	lines, last, lastAt := s.render()
	if last == nil {
		return nil
	}
	settled := max(len(lines)-openLines, 0)
	if last.Kind() == east.KindTable { // any row can widen a column
		settled = min(settled, lastAt)
	}
	start := s.startOf(last)
	if start > 0 {
		settled = max(settled, lastAt)
	}
	finished := s.give(lines, settled)
	if start > 0 {
		s.source, s.given = s.source[start:], s.given[lastAt:]
	}
	return finished
}

// Tail returns the lines after those that were handed out, as they look so far.
func (s *Stream) Tail() []styled.Text { return s.tail }

// Flush ends the text and returns its last lines. The Stream is then empty.
func (s *Stream) Flush() []styled.Text {
	lines, _, _ := s.render()
	finished := s.give(lines, len(lines))
	s.source, s.given = nil, nil
	return finished
}

// render also returns the last block, and the index of its first line.
func (s *Stream) render() (lines []styled.Text, last ast.Node, lastAt int) {
	r := renderer{s.source}
	for block := s.parser.Parse(text.NewReader(s.source)).FirstChild(); block != nil; block = block.NextSibling() {
		if last != nil {
			lines = append(lines, "")
		}
		last, lastAt = block, len(lines)
		lines = append(lines, r.block(block, s.width)...)
	}
	return lines, last, lastAt
}

// startOf returns the offset of a block's first line if nothing that follows can
// change what comes before it, and otherwise 0.
func (s *Stream) startOf(block ast.Node) int {
	pos := block.Pos()
	if !block.HasBlankPreviousLines() || block.PreviousSibling() == nil ||
		pos <= 0 || pos > len(s.source) || !bytes.Contains(s.source[pos:], []byte("\n")) {
		return 0
	}
	return bytes.LastIndexByte(s.source[:pos], '\n') + 1
}

// give hands out lines up to settled. If the words of a line have changed since it
// was handed out, it is given again: better twice than wrong.
func (s *Stream) give(lines []styled.Text, settled int) []styled.Text {
	same := 0
	for same < min(len(s.given), len(lines)) && (s.given[same] == lines[same] || s.given[same].Strip() == lines[same].Strip()) {
		same++
	}
	settled = max(settled, same)
	s.given, s.tail = lines[:settled], lines[settled:]
	return lines[same:settled:settled]
}
